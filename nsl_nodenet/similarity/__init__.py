"""Nearest-neighbour graphs: links between documents that have none, by cosine similarity."""
