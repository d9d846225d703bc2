"""The small network that weighs a document's own content against what its links say."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# The kinds of link, in the order of the `means` and `counts` that the network reads.
CITES, CITED_BY, OUTSIDE = range(3)


@dataclass(frozen=True, eq=False)
class LinkNetwork:
    weights: dict[str, np.ndarray]
    multi: bool

    def __call__(self, logits: Any, means: Any, counts: Any, ops: Any = np) -> Any:
        """Calibrated logits [documents, classes].

        Args:
            logits: The MLP's, over its temperature.
            means: [documents, 3, tables, classes]: the mean row of each kind of link, 0 if there is none.
            counts: float32 [documents, 3]: how many distinct known ids of each kind.
            ops: NumPy, or its like for tensors: log, exp, maximum, sum, max, stack, concatenate, reshape.
        """
        return logits + self.weights["trust"] * ops.sum(means[:, :, 0] * counts[:, :, None], axis=1)
