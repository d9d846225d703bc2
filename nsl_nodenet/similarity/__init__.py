"""Nearest-neighbour graphs."""
