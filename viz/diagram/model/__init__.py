"""What a diagram shows: one view of the network, which every style reads.

Begin with `steps.py`, and read the files in the order in which they work:

    steps.py      the layers, or a graph's nodes, as a flat list
    parts.py      those steps grouped into a tree of parts, with repeats folded
    view.py       the parts that are visible at one depth, and the depths worth trying
    labels.py     the text that describes a part
    training.py   the same for the backward pass
"""
