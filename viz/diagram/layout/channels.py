"""Sharing out the channel between two rows.

A bus is the wires that run sideways together, out of one node or into one.
"""

from collections.abc import Iterator, Mapping, Sequence

Run = tuple[float, float]  # a wire comes down at the first x, and goes on down at the second


def levels(buses: Mapping[int, Sequence[Run]]) -> dict[int, int]:
    """How far down the channel each bus lies. Buses share a level unless they would touch."""
    found: dict[int, int] = {}
    taken: list[tuple[float, float, int]] = []
    for bus in _from_the_top(buses):
        start, end = min(map(min, buses[bus])), max(map(max, buses[bus]))
        touched = (level for left, right, level in taken if left <= end and start <= right)
        found[bus] = max(touched, default=-1) + 1
        taken.append((start, end, found[bus]))
    return found


def _from_the_top(buses: Mapping[int, Sequence[Run]]) -> Iterator[int]:
    """A wire has to leave a line before another joins it, or the two would look like one."""
    leaves = {bus: {round(start) for start, _ in runs} for bus, runs in buses.items()}
    joins = {bus: {round(end) for _, end in runs} for bus, runs in buses.items()}
    waiting = list(buses)

    def is_ready(bus: int) -> bool:
        return all(joins[bus].isdisjoint(leaves[other]) for other in waiting if other != bus)

    while waiting:
        bus = next(filter(is_ready, waiting), waiting[0])  # two that swap places cannot be helped
        waiting.remove(bus)
        yield bus
