"""Graph layout: where the nodes go, and the wires (edges) between them. Nothing here knows layers.

Begin with `nodes.py`. The layouts are:

    placement.py, routing.py   a layered layout for any graph; `wrapping.py` cuts a long one up
    u_shape.py                 a U, for the nested skip connections that `ladder.py` recognizes
    heads.py                   the heads beside a trunk, with or without a U
    rows.py, valley.py         a row with arcs, a U of rows, and a U of volumes
    pairs.py                   the forward pass beside the backward pass

`towers.py` stands several finished layouts side by side, and leads the wires between them.
"""
