"""The MLP, its graph-regularised wrapper and the GNNs."""
