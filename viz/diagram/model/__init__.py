"""What a diagram shows: one view of the network, which every style reads."""
