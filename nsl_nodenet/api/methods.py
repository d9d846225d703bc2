"""The methods that `compare` knows. Needs no TensorFlow."""

GNNS = ("sum", "self-loop", "mean", "gcn", "appnp")
METHODS = ("logistic", "mlp", "ngl", "paper", "auto", "auto-shuffled", *GNNS)
