"""Learning without weights: nearest neighbours and k-means, on any features."""
