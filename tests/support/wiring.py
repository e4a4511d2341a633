"""Reading a figure as its reader does, by following the wires, and holding it to the program."""

from math import dist

from dlfc.viz.diagram.canvas.shapes import Box, Group
from support.geometry import contains, groups, wire_paths, words


def untruths(figure, program):
    """Each wire that is no dependency, each dependency without a wire, and each hidden value."""
    close_ups = groups(figure.picture, "close-up")
    cards = groups(figure.picture, "card")
    panels = [each for panel in close_ups for each in _outermost(panel, "frame") or [panel]]
    aside = {each.bounds for panel in close_ups for each in groups(panel, "card")}
    found_links = links(figure, cards)
    main = [index for index, each in enumerate(cards) if each.bounds not in aside]
    found = _check(cards, main, found_links, program, is_whole=True)
    for panel in panels:
        inside = [x for x, each in enumerate(cards) if contains(panel.bounds, each.bounds)]
        found += _check(cards, inside, found_links, program, is_whole=False)
    return found


def links(figure, cards):
    """The pairs of cards that wires join, through frames' borders, wraps and numbered rings."""

    def card_at(point):
        near = (
            x
            for x, each in enumerate(cards)
            if contains(each.bounds.grown(3.5), Box(*point, *point))
        )
        return min(near, key=lambda x: _distance(cards[x].bounds, point), default=None)

    wires = [(card_at(p[0]), p[0], card_at(p[-1]), p[-1]) for p in wire_paths(figure)]
    loose = [wire for wire in wires if wire[0] is None]

    def ends(wire):
        *_, target, tip = wire
        if target is None:  # it goes on from the same point, or from under a frame's header
            under = [
                x for x in loose if abs(x[1].x - tip.x) < 0.5 and 0 <= x[1].y - tip.y + 0.5 < 70
            ]
            start = min((x[1] for x in under), key=lambda point: point.y, default=tip)
            onward = [x for x in loose if x is not wire and dist(x[1], start) < 0.5]
        elif _is_ring(cards[target]):
            rings = [
                x
                for x, each in enumerate(cards)
                if _is_ring(each) and words(each) == words(cards[target])
            ]
            onward = [x for x in wires if x[0] in rings]
        else:
            return {target}
        return {end for each in onward for end in ends(each)}

    starts = (x for x in wires if x[0] is not None and not _is_ring(cards[x[0]]))
    return {(wire[0], end) for wire in starts for end in ends(wire)}


def _check(cards, shown, drawn, program, is_whole):
    owner = {program.layers[name]: index for index in shown for name in cards[index].layers}
    reads = {index: set() for index in owner.values()}
    for layer, index in owner.items():
        reads[index] |= {_origin(source) for source in layer.sources}
    outputs = {_origin(layer) for layer in program.outputs.values()}
    for index in shown if is_whole else ():
        if not cards[index].layers and words(cards[index])[0] in program.outputs:
            reads[index] = {_origin(program.outputs[words(cards[index])[0]])}
    found = _false_wires(cards, drawn, reads, owner)
    leaving = {index: set() for index in reads}
    for target, values in reads.items():
        arriving = {source for source, end in drawn if end == target}
        held = _behind([x for x, index in owner.items() if index in arriving], owner)
        for value in (x for x in values if owner.get(x, target) != target):
            # A growing concat and one that lists every operand are drawn for each other.
            operands = _operands(value) & owner.keys()
            if value.kind == "concat" and len(arriving) > 1 and operands <= held:
                continue
            leaving[owner[value]].add(value)
            if value not in held:
                found.append(f"no wire takes {value.name} to {words(cards[target])[:2]}")
    for value in outputs & owner.keys() if is_whole else ():
        leaving[owner[value]].add(value)
    found += [
        f"{words(cards[index])[:2]} does not say that {len(values)} values leave it"
        for index, values in leaving.items()
        if len(values) > 1 and not any(x.endswith(" results") for x in words(cards[index]))
    ]
    return found


def _false_wires(cards, drawn, reads, owner):
    found = []
    for source, target in sorted(drawn):
        is_real = any(owner.get(x) == source for x in _behind(reads.get(target, ()), owner))
        if source in reads and target in reads and not is_real:
            found.append(
                f"a false wire from {words(cards[source])[:2]} to {words(cards[target])[:2]}"
            )
    return found


def _behind(values, drawn):
    """These values, the operands of those that are concats, and the sources of undrawn ones."""
    found, pending = set(), list(values)
    while pending:
        if (layer := pending.pop()) not in found:
            found.add(layer)
            if layer.kind in ("concat", "identity") or layer not in drawn:
                pending += layer.sources
    return found


def _operands(layer):
    layer = _origin(layer)
    return (
        {x for source in layer.sources for x in _operands(source)}
        if layer.kind == "concat"
        else {layer}
    )


def _origin(layer):
    while layer.kind == "identity":
        (layer,) = layer.sources
    return layer


def _is_ring(card):
    return not card.layers and len(words(card)) == 1 and words(card)[0].isdecimal()


def _distance(box, point):
    return max(box.left - point.x, point.x - box.right, box.top - point.y, point.y - box.bottom, 0)


def _outermost(shape, role):
    if not isinstance(shape, Group):
        return []
    return (
        [shape]
        if shape.role == role
        else [x for each in shape.members() for x in _outermost(each, role)]
    )
