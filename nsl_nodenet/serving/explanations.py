"""The words or columns behind a prediction, by gradient times input.

A ReLU network is linear around each input, so that product is a feature's share of the logit.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder, row_runs
from nsl_nodenet.graph import Column
from nsl_nodenet.metrics import decide
from nsl_nodenet.serving.forward import through_layers
from nsl_nodenet.tf_import import tf

REASONS = 5
_CELLS_AT_ONCE = 2048


class Differentiable(Protocol):
    """What a `Forward` and the SavedModel made from it both offer."""

    layers: list[Any]

    def logits(self, features: Any) -> Any: ...


def explanations(
    encoder: Encoder, network: Differentiable, columns: Sequence[Column], multi: bool
) -> pa.ListArray:
    """For each row, the features that speak most for its prediction as {feature, weight}, strongest first."""
    encoded = encoder.transform(columns)
    if network.layers and encoder.is_sparse:
        shares = _shares_of_filled_cells(network.layers, encoded, multi)
    else:
        runs = [_shares(network, encoded[rows], multi) for rows in row_runs(columns, encoder.width)]
        shares = sparse.vstack(runs, format="csr")
    shares.data[shares.data < 0] = 0
    shares.eliminate_zeros()
    rows = shares.tocoo().row
    places = np.arange(shares.nnz) - shares.indptr[rows]
    strongest = np.lexsort((-shares.data, rows))[places < REASONS]
    names = pa.array(encoder.feature_names).take(shares.indices[strongest])
    reasons = pa.StructArray.from_arrays([names, pa.array(shares.data[strongest])], ["feature", "weight"])
    starts = np.r_[0, np.minimum(np.diff(shares.indptr), REASONS).cumsum()]
    return pa.ListArray.from_arrays(starts.astype(np.int32), reasons)


def logit_gradients(
    logits_of: Callable[[Any], Any], points: np.ndarray, multi: bool, chosen: np.ndarray | None = None
) -> np.ndarray:
    """At each point, the gradient of the logits that `chosen` marks; by default, of those it predicts."""
    watched = tf.constant(points, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        logits = logits_of(watched)
    if chosen is None:
        chosen = decide(logits.numpy(), multi=False) | (multi & (logits.numpy() >= 0))
    weights = chosen.astype(np.float32)
    if not multi:
        weights -= weights.mean(axis=1, keepdims=True)  # a softmax ignores what all logits share
    return np.asarray(tape.gradient(logits, watched, output_gradients=tf.constant(weights)))


def _shares(network: Differentiable, encoded: Any, multi: bool) -> sparse.csr_array:
    features = encoded.toarray() if sparse.issparse(encoded) else encoded
    return sparse.csr_array(features * logit_gradients(network.logits, features, multi))


def _shares_of_filled_cells(
    layers: Sequence[Any], encoded: sparse.csr_array, multi: bool
) -> sparse.csr_array:
    """The same as `_shares`, at the cost of a document's words rather than of the whole vocabulary."""
    (kernel, bias), *later = layers
    kernel = kernel.numpy()
    slopes = logit_gradients(lambda first: through_layers(first + bias, later)[1], encoded @ kernel, multi)
    shares, rows = encoded.copy(), encoded.tocoo().row
    for start in range(0, shares.nnz, _CELLS_AT_ONCE):
        cells = slice(start, start + _CELLS_AT_ONCE)
        shares.data[cells] *= np.vecdot(kernel[shares.indices[cells]], slopes[rows[cells]])
    return shares
