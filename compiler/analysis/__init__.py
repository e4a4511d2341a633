"""Facts about a program that no single layer knows."""
