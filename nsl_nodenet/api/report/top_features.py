"""The words or columns that speak most for each class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nsl_nodenet.api.report.sample import Sample, dense
from nsl_nodenet.serving.classifier import Classifier
from nsl_nodenet.serving.explanations import logit_gradients

_PER_CLASS = 6


class Feature(NamedTuple):
    """`strength` is relative to the class's strongest; `low` says that a low value is what counts."""

    name: str
    strength: float
    low: bool


def top_features(
    sample: Sample, classifier: Classifier, classes: tuple[str, ...], wanted: Sequence[int]
) -> dict[str, list[Feature]]:
    """How far a class's mean document differs from the overall mean, times its logit's gradient there."""
    codes = [code for code in wanted if classes[code] in classifier.classes and sample.truth[:, code].any()]
    if not codes:
        return {}
    members = sample.truth[:, codes].T
    means = dense(sparse.csr_array(members / members.sum(axis=1, keepdims=True)) @ sample.features)
    differences = means - sample.features.mean(axis=0)
    chosen = np.array(classes, object)[codes, None] == np.array(classifier.classes, object)
    weights = differences * logit_gradients(classifier.forward.logits, means, classifier.multi, chosen)
    # A measurement can be low, but the absence of a word tells a reader nothing.
    weights[(differences < 0) & (means >= 0) & sparse.issparse(sample.features)] = 0
    names, top = classifier.encoder.feature_names, {}
    if len(columns := classifier.schema.columns) == 1:
        names = [name.removeprefix(f"{columns[0].name}: ") for name in names]
    for code, weight, difference in zip(codes, weights, differences, strict=True):
        best = np.argsort(-weight)[:_PER_CLASS]
        top[classes[code]] = [
            Feature(names[i], weight[i] / weight[best[0]], difference[i] < 0) for i in best if weight[i] > 0
        ]
    return top
