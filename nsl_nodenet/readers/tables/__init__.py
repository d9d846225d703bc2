"""From a table of cells, whatever file it came from, to ids, labels, features and edges."""
