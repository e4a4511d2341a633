"""Training: running the backward graph on batch after batch, and moving the weights downhill."""
