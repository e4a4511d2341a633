"""The figure of a transformer. Its wires are read off the picture and compared with the graph."""

import re
from math import dist

import pytest

from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from dlfc.viz.diagram.canvas.shapes import Box
from support import geometry
from support.drawn_networks import program
from support.geometry import contains, groups, wire_paths, words
from support.transformers import Design

EXAMPLES = ["transformer", "gpt2", "bert", "vit_b16", "smollm2", "char_gpt", "dates"]
MLP = "add(identity, layernorm -> dense(24) -> gelu -> dense(8))"
SOURCES = {
    "detr": """
        block Res { add(input, conv(8, 3, padding=1) -> relu -> conv(8, 3, padding=1)) -> relu }
        block Attend(q, k, v) { attend(q -> dense(8), k -> dense(8), v -> dense(8)) -> dense(8) }
        block Feed { add(input, dense(24) -> relu -> dense(8)) -> layernorm }
        block Encoder { p: positions(sinusoidal); add(input, Attend(p, p, input)); layernorm; Feed }
        block Decoder(memory, queries) {
            p: add(input, queries); add(input, Attend(p, p, input)) -> x: layernorm
            q: add(x, queries); memory -> k: positions(sinusoidal)
            add(x, Attend(q, k, memory)) -> layernorm; Feed
        }
        network DETR {
            photo: input image(16, 16, rgb); conv(8, 4, stride=4); repeat 3 { Res }
            as_sequence -> memory: repeat 3 { Encoder }
            slots: input tokens(5, 5); queries: embedding(8)
            h: repeat 4 { Decoder(memory, queries) }
            h -> classes: dense(9); h -> dense(8) -> relu -> boxes: dense(4); output classes, boxes
        }""",
    "mixer": f"""network Mixer {{
        input tensor(6, 8)
        repeat 5 {{
            add(input, layernorm -> permute(1, 0) -> dense(9) -> gelu -> dense(6) -> permute(1, 0))
            {MLP}
        }}
        flatten -> dense(3) }}""",
    "luong": """network Luong {
        source: input tokens(9, 30); embedding(8) -> memory: gru(4, bidirectional=true)
        target: input tokens(7, 30); embedding(8) -> state: gru(8)
        concat(attend(state, memory, memory), state) -> dense(30) }""",
    "parallel": """network Parallel { input tokens(9, 30); embedding(8)
        repeat 3 { layernorm; add(input, attention(2), dense(24) -> gelu -> dense(8)) } }""",
    "separate_heads": f"""
        block Head {{ attend(dense(2), dense(2), dense(2), causal=true) }}
        network Heads {{ input tokens(9, 30); embedding(8)
            repeat 3 {{ add(input, concat(Head, Head, Head, Head) -> dense(8)); {MLP} }}
        }}""",
    "fused_qkv": f"""network Fused {{ input tokens(9, 30); embedding(8)
        repeat 2 {{
            add(input, dense(24) -> attend(part(0, 8), part(8, 8), part(16, 8)) -> dense(8)); {MLP}
        }} }}""",
    "albert": f"""network Albert {{ input tokens(9, 30); embedding(8)
        one: {{ add(input, attention(2)); {MLP} }}; repeat 4 {{ reuse(one) }} }}""",
    "tapped": f"""block Layer {{ add(input, attention(2)); {MLP} }}
        network Tapped {{ input tokens(9, 30); embedding(8)
            early: repeat 2 {{ Layer }}; late: repeat 3 {{ Layer }}; concat(early, late) }}""",
    "perceiver": f"""network Perceiver {{
        data: input sequence(20, 8); slots: input tokens(5, 5); slots -> embedding(8)
        repeat 4 {{ add(input, attention(2, over=data))
            repeat 3 {{ add(input, attention(2)); {MLP} }} }}
        }}""",
    "convolutional_blocks": """
        block Convolutions { add(input, conv(8, 3, padding=same) -> relu -> conv(8, 1)) }
        network Speech { input sequence(20, 8)
            repeat 3 { add(input, attention(2)); Convolutions }; Convolutions -> dense(3) }""",
    "experts": """
        block Expert(p, n) { mul(dense(24) -> silu -> dense(8), p -> part(n, 1)) }
        network Mixtral { input tokens(9, 30); embedding(8)
            repeat 4 {
                x: add(input, attention(2)); n: rmsnorm; dense(3) -> p: softmax
                add(x, n -> Expert(p, 0), n -> Expert(p, 1), n -> Expert(p, 2))
            } }""",
    "two_encoders": f"""block Layer {{ add(input, attention(2)); {MLP} }}
        network Both {{
            text: input tokens(9, 30); embedding(8) -> a: repeat 2 {{ Layer }}
            sound: input sequence(20, 8); b: repeat 3 {{ Layer }}
            target: input tokens(5, 30); embedding(8)
            repeat 2 {{ add(input, attention(2, over=a)); add(identity, attention(2, over=b)) }}
        }}""",
}


def network(name):
    return compile_text(SOURCES[name]) if name in SOURCES else program(name)


def tower_cards(figure):
    close_ups = [each.bounds for each in groups(figure.picture, "close-up")]
    cards = groups(figure.picture, "card")
    return [x for x in cards if not any(contains(box, x.bounds) for box in close_ups)]


def drawn_wires(figure, cards):
    """Pairs of positions in `cards`. A wire may go on as another, where it enters a frame."""
    paths = wire_paths(figure)

    def card_at(point):
        near = (
            n for n, x in enumerate(cards) if contains(x.bounds.grown(0.6), Box(*point, *point))
        )
        return next(near, None)

    def reached(path):
        if (card := card_at(path[-1])) is not None:
            return {card}
        onward = [other for other in paths if other is not path and dist(other[0], path[-1]) < 0.6]
        assert onward, "a wire ends nowhere"
        return set().union(*map(reached, onward))

    starts = ((card_at(path[0]), path) for path in paths)
    return {(start, end) for start, path in starts if start is not None for end in reached(path)}


def ancestors(layer):
    found, pending = set(), [layer]
    while pending:
        fresh = set(pending.pop().sources) - found
        found |= fresh
        pending += fresh
    return {each.name for each in found}


def assert_wires_are_the_dependencies(source, figure):
    cards = tower_cards(figure)
    owner = {name: n for n, card in enumerate(cards) for name in card.layers}
    frames = [frame.bounds for frame in groups(figure.picture, "frame")]
    inside = ([n for n, x in enumerate(cards) if contains(box, x.bounds)] for box in frames)
    last_in_frames = [max(some, key=lambda n: cards[n].bounds.bottom) for some in inside if some]

    def giver(layer):
        """A layer of a copy that is not drawn is represented by the end of the latest frame."""
        if layer.name in owner:
            return owner[layer.name]
        before, order = ancestors(layer), list(source.layers)
        ends = [n for n in last_in_frames if cards[n].layers[0] in before]
        return max(ends, key=lambda n: order.index(cards[n].layers[0]))

    real = {(giver(x), owner[name]) for name in owner for x in source.layers[name].sources}
    for name, layer in source.outputs.items():
        (card,) = (n for n, x in enumerate(cards) if not x.layers and words(x)[0] == name)
        real.add((giver(layer), card))
    assert drawn_wires(figure, cards) == {(start, end) for start, end in real if start != end}


def assert_is_clean(figure):
    assert geometry.flaws(figure) + geometry.confusions(figure) == []
    assert geometry.smallest_text_on_a4(figure) >= 7


def badges(figure):
    return [word for word in words(figure.picture) if re.fullmatch(r"×\d+", word)]


@pytest.mark.parametrize("name", [*EXAMPLES, *SOURCES])
def test_the_wires_are_exactly_the_dependencies(name):
    figure = draw(network(name))
    assert {"self-attention", "cross-attention", "feed-forward"} & set(words(figure.picture))
    assert_wires_are_the_dependencies(network(name), figure)
    assert_is_clean(figure)


@pytest.mark.parametrize("seed", range(12))
def test_a_flat_source_gives_the_figure_of_one_with_blocks(seed):
    design = Design.random(seed)
    sources = [compile_text(text) for text in (design.with_blocks(), design.flat())]
    figures = [draw(source) for source in sources]
    for source, figure in zip(sources, figures, strict=True):
        assert_wires_are_the_dependencies(source, figure)
        assert_is_clean(figure)
        assert badges(figure) == [f"×{n}" for n in (design.encoders, design.decoders) if n > 1]
    assert sorted(words(figures[0].picture)) == sorted(words(figures[1].picture))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("detr", ["×3", "×4"]),
        ("mixer", ["×5"]),
        ("parallel", ["×3"]),
        ("separate_heads", ["×3"]),
        ("perceiver", ["×4", "×3"]),
        ("convolutional_blocks", ["×3"]),
        ("experts", ["×4"]),
        ("albert", ["×5"]),
        ("tapped", ["×2", "×3"]),  # one ×5 would hide the value that leaves after two
    ],
)
def test_the_repeats(name, expected):
    assert badges(draw(network(name))) == expected


def test_the_encoder_stands_beside_the_decoder_and_the_tied_table_is_marked():
    figure = draw(program("transformer"))
    encoder, decoder = (x for x in groups(figure.picture, "frame") if "×6" in words(x))
    assert encoder.bounds.right < decoder.bounds.left
    assert encoder.bounds.top == pytest.approx(decoder.bounds.top)
    assert {"Encoder", "3,152,384 each"} <= set(words(encoder))  # as nn.TransformerEncoderLayer
    assert {"Decoder", "4,204,032 each"} <= set(words(decoder))
    assert words(figure.picture).count("shares words") == 2
    assert "k, v" in words(figure.picture)


def test_the_close_up_names_q_k_and_v_by_their_place_in_attend():
    design = Design(2, 2, *[False] * 5)
    source = compile_text(design.flat())
    (close_up,) = groups(draw(source).picture, "close-up")
    letters = {x.layers[0]: words(x)[0] for x in groups(close_up, "card") if x.layers}
    attends = [source.layers[name] for name, title in letters.items() if title == "attend"]
    assert [[letters[x.name] for x in each.sources] for each in attends] == [["q", "k", "v"]] * 2


@pytest.mark.parametrize("aspect", ["16:9", "4:3"])
def test_a_slide_keeps_the_towers(aspect):
    source = compile_text(Design(0, 4, *[True] * 5).flat())
    assert {"self-attention", "×4"} <= set(words(draw(source, aspect=aspect).picture))


def test_a_depth_shows_the_blocks_as_they_were_written():
    assert "Decoder(encoder)" in words(draw(program("transformer"), depth=0).picture)


def test_a_u_net_with_attention_is_no_tower():
    source = compile_text("""network U { input tensor(8, 8, 8); top: conv(8, 1); maxpool(2)
        as_sequence -> attention(2) -> permute(1, 0) -> reshape(8, 4, 4) -> upsample(2)
        concat(top, identity) -> conv(2, 1) }""")
    assert "self-attention" not in words(draw(source).picture)


def test_dot_has_the_wire_from_the_encoder_and_the_loops():
    def edges(name):
        return re.findall(r'(n\d+) -> (n\d+) \[label="(.*?)"', draw(network(name)).dot())

    text = draw(program("transformer")).dot()
    ((source, target, label),) = edges("transformer")
    assert label == "k, v"
    assert f'{target} [label="cross-attention' in text
    assert re.search(rf'{source} \[label="add\\nencoder\.0\.feedforward1', text)
    loops = [label.strip() for source, target, label in edges("luong") if source == target]
    assert loops == ["h(t−1)", "h(t+1)", "h(t−1)"]
