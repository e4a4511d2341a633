"""Graph layout: where the nodes go, and the wires (edges) between them. Nothing here knows layers.

Begin with `nodes.py`. There are three layouts:

    placement.py, routing.py   a layered layout for any graph; `wrapping.py` cuts a long one up
    u_shape.py                 a U, for a chain with nested skip connections, such as U-Net
    pairs.py                   the forward pass beside the backward pass
"""
