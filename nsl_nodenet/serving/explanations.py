"""The words or columns behind a prediction, by gradient times input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder, row_runs
from nsl_nodenet.graph import Column
from nsl_nodenet.metrics import decide
from nsl_nodenet.tf_import import tf

REASONS = 5


def explanations(
    encoder: Encoder, logits_of: Callable[[Any], Any], columns: Sequence[Column], multi: bool
) -> pa.ListArray:
    """For each row, the features that speak most for its prediction, as {feature, weight}, strongest first.

    A ReLU network is linear around each input, so a weight is that feature's share of the logit.
    """
    encoded = encoder.transform(columns)
    runs = [_strongest(logits_of, encoded[rows], multi) for rows in row_runs(columns, encoder.width)]
    features, weights = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    supporting = weights > 0
    names = pa.array(encoder.feature_names).take(features[supporting])
    reasons = pa.StructArray.from_arrays([names, pa.array(weights[supporting])], ["feature", "weight"])
    return pa.ListArray.from_arrays(np.r_[0, supporting.sum(axis=1).cumsum()].astype(np.int32), reasons)


def _strongest(logits_of: Callable[[Any], Any], encoded: Any, multi: bool) -> tuple[np.ndarray, np.ndarray]:
    features = tf.constant(encoded.toarray() if sparse.issparse(encoded) else encoded)
    with tf.GradientTape() as tape:
        tape.watch(features)
        logits = logits_of(features)
    chosen = decide(logits.numpy(), multi=False).astype(np.float32)
    if multi:
        chosen = np.maximum(chosen, logits.numpy() >= 0)
    else:
        chosen -= chosen.mean(axis=1, keepdims=True)  # a softmax ignores what all logits share
    shares = tape.gradient(logits, features, output_gradients=tf.constant(chosen)) * features
    weights, positions = tf.math.top_k(shares, min(REASONS, features.shape[1]))
    return positions.numpy(), weights.numpy()
