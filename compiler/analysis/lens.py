"""Where a language model's blocks end, and where its head begins: the *logit lens*.

The head turns the last block's state into a score for each token. Given an earlier block's state
in its place, it shows what the model would say if it stopped there.

The blocks are found in the graph, so it does not matter how the source groups or names its layers.
A *cut* is a value through which all that the tokens tell must pass. A block begins where steps are
mixed (by self-attention, a cell or a window) between two cuts, and lasts until that happens again.

>>> import dlfc
>>> block = "add(identity, layernorm -> attention(2, causal=true)); add(identity, dense(8))"
>>> text = f"network N {{ input tokens(5, 9); embedding(8); {block}; {block}; dense(9) }}"
>>> graph = dlfc.parse(text).program.graph
>>> [str(state.origin) for state in block_states(graph, graph.inputs["input"])]
['embedding1', 'add2', 'add4']
"""

from collections.abc import Collection
from itertools import pairwise, takewhile

from dlfc.compiler import ops
from dlfc.compiler.ir import Graph, Node


def block_states(graph: Graph, tokens: Node) -> list[Node]:
    """The state before the first block and after each, as far as it has the last one's type.

    `graph` is pruned to one output, the scores. The head is all that follows the last state.
    """
    carried = _carrying(graph, tokens)
    mixers = [node for node in carried if _mixes_steps(node, carried)]
    if not mixers:
        return []
    blocks = _blocks(_cuts(graph, carried, mixers), mixers, carried)
    last = _end_of_last(blocks, carried)
    if last is None:
        return []
    ends = ([node for node in block if node.type == last.type] for block in blocks[:-1])
    return [*(alike[-1] for alike in ends if alike), last]


def adds_to_a_stream(graph: Graph, states: list[Node]) -> bool:
    """Whether each block has a shortcut. Only then do the states share the head's features."""
    return all(_has_shortcut(graph, state) for state in states[:-1])


def _has_shortcut(graph: Graph, state: Node) -> bool:
    users = graph.users[state]
    return len(users) > 1 and any(isinstance(user.op, ops.Elementwise) for user in users)


def takes_each_step_alone(graph: Graph, state: Node) -> bool:
    """Whether the head after this state can be given some of its steps without the others."""

    def is_local(node: Node) -> bool:
        if isinstance(node.op, ops.Elementwise):
            return all(x in head or x.type.rank < 2 or x.shape[0] == 1 for x in node.inputs)
        return isinstance(node.op, ops.Dense | ops.LayerNorm | ops.RmsNorm)

    head = graph.depending_on([state])
    return all(node.type.is_sequence and is_local(node) for node in head - {state})


def _carrying(graph: Graph, tokens: Node) -> dict[Node, int]:
    """The values that depend on which the tokens are, numbered in order. A mask does not."""
    found = {tokens: 0}
    for node in graph.nodes:
        if not isinstance(node.op, ops.Mask) and any(source in found for source in node.inputs):
            found[node] = len(found)
    return found


def _mixes_steps(node: Node, carried: Collection[Node]) -> bool:
    match node.op:
        case ops.MatMul(transpose_b=True):  # the keys of cross-attention are an encoder's
            return node.inputs[1] in carried
        case ops.Conv() | ops.MaxPool() | ops.AvgPool() as sliding:
            return sliding.window.axes[0].extent > 1
    return isinstance(node.op, ops.Recurrent)


def _cuts(graph: Graph, carried: dict[Node, int], mixers: list[Node]) -> list[Node]:
    """The values past which no earlier one is read. Some models add the embedding again in later
    blocks, and those shortcuts do not count."""

    def last_read(node: Node) -> int:
        users = [user for user in graph.users[node] if user in carried]
        if mixers[1:] and carried[node] < carried[mixers[0]]:
            second = carried[mixers[1]]
            users = [
                x for x in users if carried[x] < second or not isinstance(x.op, ops.Elementwise)
            ]
        return max((carried[user] for user in users), default=0)

    cuts, reach = [], 0
    for node, place in carried.items():
        if reach <= place:
            cuts.append(node)
        reach = max(reach, last_read(node))
    return cuts


def _blocks(cuts: list[Node], mixers: list[Node], carried: dict[Node, int]) -> list[list[Node]]:
    """The cuts before the first block, and then those of each. The last also has the head's."""
    blocks = [[cuts[0]]]
    for before, cut in pairwise(cuts):
        if any(carried[before] < carried[mixer] <= carried[cut] for mixer in mixers):
            blocks.append([])
        blocks[-1].append(cut)
    return blocks


def _end_of_last(blocks: list[list[Node]], carried: Collection[Node]) -> Node | None:
    """The last block lasts to its last shortcut, and for as long as it is like the one before.

    So the norm after a shortcut is the block's if every block ends so, and else it is the head's.
    """
    *earlier, cuts = blocks
    pairs = zip(cuts, earlier[-1] if earlier[1:] else (), strict=False)
    alike = list(takewhile(lambda pair: _are_alike(*pair), pairs))
    sums = [
        place
        for place, node in enumerate(cuts)
        if isinstance(node.op, ops.Add) and all(source in carried for source in node.inputs)
    ]
    end = max(len(alike) - 1, *sums, 0)
    # A window works on D×T, so a cut beside one may be no sequence.
    return next((x for x in (*cuts[end::-1], *cuts[end:]) if x.type.is_sequence), None)


def _are_alike(a: Node, b: Node) -> bool:
    return type(a.op) is type(b.op) and a.type == b.type
