"""Classify linked documents with a graph-regularised MLP that needs no graph at inference."""
