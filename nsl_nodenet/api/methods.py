"""The methods that `compare` knows, by what they do with the graph. The command's help needs no more."""

WITHOUT_GRAPH = ("logistic", "linear-svm", "mlp")
GRAPH_IN_TRAINING = ("linear-svm-links", "ngl", "paper", "auto", "auto-shuffled")
GNNS = ("sum", "self-loop", "mean", "gcn", "appnp")
METHODS = (*WITHOUT_GRAPH, *GRAPH_IN_TRAINING, *GNNS)
