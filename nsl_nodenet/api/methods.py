"""The methods that `compare` knows, by what they do with the graph. The command's help needs no more."""

LINEAR = ("logistic", "linear-svm", "linear-svm-links")
WITHOUT_GRAPH = ("logistic", "linear-svm", "mlp")
GNNS = ("sum", "self-loop", "mean", "gcn", "appnp")
METHODS = (*WITHOUT_GRAPH, "linear-svm-links", "ngl", "paper", "auto", "auto-shuffled", *GNNS)
