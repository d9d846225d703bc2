"""The small network that weighs a document's own content against what its links say."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# The kinds of link, in the order of the `means` and `counts` that the network reads.
CITES, CITED_BY, OUTSIDE = range(3)
# Links to training documents share one total, whichever way they point.
_TOTALS = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]], np.float32)
# What a class that no link speaks for still counts for, over all classes together.
_UNSEEN = 0.3


@dataclass(frozen=True, eq=False)
class LinkNetwork:
    """Adds to each class's logit a weighted sum of the evidence for it. Stored models depend on this formula.

    Attributes:
        weights: `mix` [views, 3] joins the kinds of link into views: both directions together, one against
            the other, or outside ids. `own` multiplies the content's logits. `trust` gives each piece of
            evidence its weight from the gates, and `offsets` each class. `pairs`, if present, lets a link to
            one class speak for another.
    """

    weights: dict[str, np.ndarray]
    multi: bool

    def __call__(self, logits: Any, means: Any, counts: Any, ops: Any = np) -> Any:
        """Calibrated logits [documents, classes].

        Args:
            logits: The MLP's, over its temperature.
            means: [documents, 3, tables, classes]: the mean row of each kind of link, 0 if there is none.
            counts: float32 [documents, 3]: how many distinct known ids of each kind.
            ops: NumPy, or its like for tensors.
        """
        return self.combine(logits, *self.inputs(logits, means, counts, ops))

    def inputs(self, logits: Any, means: Any, counts: Any, ops: Any = np) -> tuple[Any, Any, Any]:
        """What the output is linear in, so that fitting the weights is a convex problem.

        Returns:
            Evidence [documents, pieces, classes]; gates [documents, 2 × views], which tell how many links
            stand behind each view; and the linked documents' own classes [documents, views × classes].
        """
        mix, (tables, classes) = self.weights["mix"], means.shape[2:]
        inverse = 1 / ops.maximum(counts @ _TOTALS, 1)
        shares = counts * inverse
        gates = ops.concatenate([shares @ mix.T, (shares * (inverse - 0.4)) @ mix.T], axis=1)
        views = (shares[:, None] * mix) @ ops.reshape(means, (-1, 3, tables * classes))
        linear = ops.reshape(views, (-1, len(mix) * tables, classes))
        logarithms = ops.log1p(ops.maximum(linear, 0) * (classes / _UNSEEN))
        evidence = ops.concatenate([logits[:, None], 4 * linear, logarithms], axis=1)
        return evidence, gates, ops.reshape(views[:, :, :classes], (-1, len(mix) * classes))

    def combine(self, logits: Any, evidence: Any, gates: Any, linked: Any) -> Any:
        weights = self.weights
        trusted = ((gates @ weights["trust"])[:, None] @ evidence)[:, 0]
        result = logits * weights["own"] + trusted + gates @ weights["offsets"]
        return result + linked @ weights["pairs"] if "pairs" in weights else result

    def scaled(self, own: float, links: float) -> "LinkNetwork":
        """With the content's logits, and all that links add, multiplied by these factors."""
        factors = {"mix": 1, "own": own}
        return LinkNetwork(
            {
                name: np.asarray(values * factors.get(name, links), np.float32)
                for name, values in self.weights.items()
            },
            self.multi,
        )
