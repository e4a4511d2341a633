"""Aligning two networks, against cases worked by hand and against edits whose answer is known."""

import random
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from dlfc.compiler.analysis.alignment import Status, align, sequences
from dlfc.compiler.frontend import compile_text

IMAGE = "input image(16, 16, rgb)"
RESIDUAL = "block Res { add(conv(8, 3, padding=1) -> relu -> conv(8, 3, padding=1), input); relu }"


def net(body, start="input vector(8)", before=""):
    return compile_text(f"{before}\nnetwork N {{ {start}; {body} }}")


def edits(old, new):
    """The differences: `+name`, `-name`, and `old~new` with what changed."""
    found = []
    for pair in align(old, new):
        if pair.status is Status.CHANGED:
            found.append(f"{pair.old.name}~{pair.new.name}:{','.join(x[0] for x in pair.changes)}")
        elif not (pair.old and pair.new):
            found.append(("+" if pair.new else "-") + pair.layer.name)
    return found


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("dense(4); relu; dense(2)", "dense(4); batchnorm; relu; dense(2)", ["+batchnorm1"]),
        # Every later layer is renumbered.
        (
            "dense(32); relu; dense(16); relu; dense(2)",
            "dense(64); relu; dense(32); relu; dense(16); relu; dense(2)",
            ["+dense1", "+relu1"],
        ),
        (
            "dense(32); relu; dense(16); relu; dense(8); relu; dense(2)",
            "dense(32); relu; dense(8); relu; dense(2)",
            ["-dense2", "-relu2"],
        ),
        # Doubled widths are not one layer gone and another come.
        (
            "dense(8); dense(16); dense(32)",
            "dense(16); dense(32); dense(64)",
            [f"dense{n}~dense{n}:units" for n in (1, 2, 3)],
        ),
        ("dense(4); relu; dense(2)", "dense(4); tanh; dense(2)", ["relu1~tanh1:kind"]),
        ("dense(4); relu", "dense(4); dropout(0.1)", ["-relu1", "+dropout1"]),
        # Among equal layers, a label says which one is new.
        ("a: dense(8); c: dense(8)", "a: dense(8); b: dense(8); c: dense(8)", ["+b"]),
        ("repeat 2 { dense(8) }", "repeat 3 { dense(8) }", ["+repeat1.2"]),
        # The last layer stays the last, though its width has changed.
        (
            "dense(8); relu; dense(2)",
            "dense(8); relu; dense(6); relu; dense(3)",
            ["+dense2", "+relu2", "dense2~dense3:units"],
        ),
        ("a: dense(8); dense(8)", "a: dense(8); add(dense(8), a)", ["+add1"]),
        (
            "a: dense(8); b: dense(8); add(dense(8), a)",
            "a: dense(8); b: dense(8); add(dense(8), b)",
            ["add1~add1:reads"],
        ),
        (
            "concat(a: dense(3) -> relu, b: dense(5) -> tanh)",
            "concat(b: dense(5) -> tanh, a: dense(3) -> relu)",
            ["concat1~concat1:reads"],
        ),
        ("a: dense(8); b: dense(8)", "a: dense(8); b: reuse(a)", ["b~b:shared"]),
        (
            "a: dense(8); b: dense(2); output b",
            "a: dense(8); b: dense(2); output a, b",
            ["a~a:output"],
        ),
    ],
)
def test_edits_worked_by_hand(old, new, expected):
    assert edits(net(old), net(new)) == expected


@pytest.mark.parametrize(
    "other",
    [
        # Without blocks or loops, with other names, and with the operands of each sum swapped.
        "x: conv(8, 3x3, padding=same); conv(8, 3, padding=same); relu; y: conv(8, 3, padding=1);"
        "add(x, y); z: relu; add(identity, conv(8, 3, padding=1) -> relu -> conv(8, 3, padding=1));"
        "relu; "
        "maxpool(2x2, stride=2); reshape(-1); softmax(axis=0)",
        "stem: { conv(8, 3, padding=1); Res }; head: { Res; maxpool(2); flatten; softmax }",
    ],
)
def test_one_network_written_in_two_ways(other):
    first = "conv(8, 3, padding=1); repeat 2 { Res }; maxpool(2); flatten; softmax"
    pairs = align(net(first, IMAGE, RESIDUAL), net(other, IMAGE, RESIDUAL))
    assert [pair.status for pair in pairs] == [Status.SAME] * 15


def test_branches_may_be_written_in_any_order():
    a, b = "input -> a: dense(3) -> relu", "input -> b: dense(3) -> tanh"
    old = net(f"{a} -> p: dense(4); {b} -> q: dense(4); add(p, q)")
    assert edits(old, net(f"{b} -> q: dense(4); {a} -> p: dense(4); add(q, p)")) == []
    longer = net(f"{a} -> p: dense(4); {b} -> dropout -> q: dense(4); add(p, q)")
    assert edits(old, longer) == ["+dropout1"]
    longer = net(f"{a} -> dropout -> p: dense(4); {b} -> q: dense(4); add(p, q)")
    assert edits(old, longer) == ["+dropout1"]


def test_an_inserted_block_is_found_whole():
    blocks = "block A { layernorm; dense(8); relu }\nblock B { layernorm; dense(4); dense(8) }"
    found = edits(net("A; A", before=blocks), net("A; B; A", before=blocks))
    assert found == ["+b1.layernorm1", "+b1.dense1", "+b1.dense2"]


@pytest.mark.parametrize("seed", range(30))
def test_random_insertions_and_removals_are_found(seed):
    """Each width is there once, so there is one right answer. No layer has a label."""
    rng = random.Random(seed)
    widths = rng.sample(range(1, 200), 30)
    old = [width for width in widths if rng.random() < 0.85]
    new = [width for width in widths if rng.random() < 0.85]
    chains = ("; ".join(f"dense({width}); relu" for width in each) for each in (old, new))
    nets = (net(f"features: {{ {chain} }}; dense(500)") for chain in chains)
    kept = [
        pair.new.shape[0]
        for pair in align(*nets)
        if pair.layer.kind == "dense" and pair.status in (Status.SAME, Status.RESIZED)
    ]
    assert kept == [*(width for width in old if width in new), 500]


@pytest.mark.parametrize("seed", range(40))
def test_the_tables_give_the_best_alignment(seed):
    rng, gap = np.random.default_rng(seed), 3
    scores = rng.integers(-8, 8, rng.integers(1, 7, 2))
    rows, columns = scores.shape

    def gaps(before, after):
        return gap * sum(b - a > 1 for a, b in zip(before, after, strict=True))

    @cache
    def best_after(last):
        """By trying every next pair."""
        later = [(i, j) for i in range(last[0] + 1, rows) for j in range(last[1] + 1, columns)]
        ways = (scores[pair] - gaps(last, pair) + best_after(pair) for pair in later)
        return max([-gaps(last, scores.shape), *ways])

    aligner = sequences.Aligner(lambda i, new: scores[i, new.start : new.stop], gap)
    pairs = aligner.align(range(rows), range(columns))
    cost = sum(gaps(*step) for step in pairwise([(-1, -1), *pairs, scores.shape]))
    assert sum(scores[pair] for pair in pairs) - cost == best_after((-1, -1))


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(sequences, "WINDOW", 32)
    monkeypatch.setattr(sequences, "MOST_CELLS", 4 * 32**2)


def stages(*runs):
    return net("; ".join(f"repeat {count} {{ {body} }}" for count, body in runs))


@pytest.mark.usefixtures("small_windows")
def test_a_gap_may_be_longer_than_a_window():
    first, second = "dense(8); relu", "dense(9); relu"
    found = edits(stages((150, first), (60, second)), stages((50, first), (60, second)))
    assert found == [f"-repeat1.{n}.{x}1" for n in range(50, 150) for x in ("dense", "relu")]


@pytest.mark.usefixtures("small_windows")
def test_a_layer_that_has_moved_far_misleads_nothing():
    body = "dense(8); relu"
    old = stages((20, body), (1, "dropout"), (150, body))
    found = edits(old, stages((150, body), (1, "dropout"), (20, body)))
    assert found == ["-repeat2.0", "+repeat2.0"]


@pytest.mark.usefixtures("small_windows")
def test_the_cells_that_are_filled_grow_with_the_length():
    def cells(length):
        counts = []

        def scores(i, new):
            counts.append(len(new))
            return np.where(np.array(new) % 5 == i % 5, 10, 1)

        sequences.Aligner(scores, 3).align(
            *([n % 5 for n in range(x)] for x in (length, length + 7))
        )
        return sum(counts)

    assert cells(2000) < 4.4 * cells(500)


def test_a_dense_block_that_grows_keeps_the_layers_after_it():
    """The last norm's old width is also that of a norm in one of the new layers."""
    layer = "block Layer { concat(input, batchnorm -> relu -> conv(4, 3, padding=1)) }"
    body = "conv(8, 1); grown: repeat {} {{ Layer }}; batchnorm; relu; global_avgpool; dense(2)"
    old, new = (net(body.format(count), IMAGE, layer) for count in (3, 5))
    names = ("batchnorm1", "relu1", "conv1", "concat1")
    assert edits(old, new) == [f"+grown.{copy}.{name}" for copy in (3, 4) for name in names]
