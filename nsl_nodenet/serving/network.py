"""The trained network, from encoded features to logits, on NumPy and SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.graph import Column

_CELLS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Network:
    """An MLP with batch normalisation folded in: float32 (kernel, bias) pairs with ReLU between them.

    Features are float32 [rows, width], dense or a csr_array.
    """

    layers: Sequence[tuple[np.ndarray, np.ndarray]]

    def run(self, encoder: Encoder, columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
        """The latent layer and the logits of raw columns."""
        return self._from_product(encoder.times(columns, self.layers[0][0]))

    def latent_and_logits(self, features: Any) -> tuple[np.ndarray, np.ndarray]:
        return self._from_product(features @ self.layers[0][0])

    def shares(self, values: sparse.csr_array, parts: Any, weights: np.ndarray) -> sparse.csr_array:
        """Gradient times input for each stored cell of `values`, where the features are `values @ parts`.

        Args:
            weights: [rows, classes]: the sum of logits whose gradient is taken.
        """
        kernel = parts @ self.layers[0][0]
        slopes = weights.astype(np.float32)
        hidden = self._outputs(values @ kernel)[:-1]
        for outputs, (later, _) in zip(hidden[::-1], self.layers[:0:-1], strict=True):
            slopes = (slopes @ later.T) * (outputs > 0)
        shares, rows = values.copy(), values.tocoo().row
        for start in range(0, shares.nnz, _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            shares.data[cells] *= np.vecdot(kernel[shares.indices[cells]], slopes[rows[cells]])
        return shares

    def _from_product(self, product: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        *hidden, logits = self._outputs(product)
        # Without a hidden layer, the logits are the only compact representation.
        return hidden[-1] if hidden else logits, logits

    def _outputs(self, product: np.ndarray) -> list[np.ndarray]:
        """Each hidden layer after its ReLU and then the logits, from the features times the first kernel."""
        outputs = [product + self.layers[0][1]]
        for kernel, bias in self.layers[1:]:
            outputs.append(np.maximum(outputs[-1], 0, out=outputs[-1]) @ kernel + bias)
        return outputs


def to_probabilities(logits: np.ndarray, multi: bool) -> np.ndarray:
    """The softmax of each row or, with `multi`, the sigmoid of each logit."""
    if multi:
        return np.asarray(np.exp(-np.logaddexp(0, -logits)), np.float32)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True), np.float32)
