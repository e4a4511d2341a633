"""Training data: named sets and users' files, fitted to a network."""
