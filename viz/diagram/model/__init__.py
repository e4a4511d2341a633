"""What a diagram shows: one view of the network, which every style reads.

Read the files in the order in which they work:

    steps.py     the layers, or a graph's nodes, as a flat list
    parts.py     runs of steps that can be drawn as one thing
    tree.py      those parts as a tree, in which `folding.py` finds the repeats
    view.py      what is visible of the tree at one depth
    viewer.py    the depths that are worth trying
    labels.py   what is written about a part

`training.py` and `backward_wording.py` add the backward pass. A *rider* is a layer, such as an
activation, that is drawn on the layer before it.
"""
