"""A flat picture of the latent layer."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nsl_nodenet.api.report.charts import PALETTE, Axis, Chart, Series, colour
from nsl_nodenet.api.report.sample import Sample
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.serving.classifier import Classifier

_MOST_POINTS = 1_200
_ENOUGH_HELD_OUT = 100
_RIDGE = 1e-3


class EmbeddingMap(NamedTuple):
    chart: Chart
    node_count: int
    held_out: bool


def embedding_map(
    sample: Sample,
    classifier: Classifier,
    test_rows: np.ndarray,
    classes: tuple[str, ...],
    by_size: np.ndarray,
) -> EmbeddingMap:
    """Of held-out nodes if there are enough, because training nodes lie flatteringly far apart."""
    tested = np.flatnonzero(np.isin(sample.rows, test_rows))
    held_out = len(tested) >= min(_ENOUGH_HELD_OUT, len(sample.rows))
    shown = spread_sample(tested if held_out else np.arange(len(sample.rows)), _MOST_POINTS)
    columns = [column.take(shown) for column in sample.columns]
    points = flatten(classifier.embeddings(columns), classifier.probabilities(columns))
    ranks = np.minimum(sample.truth[shown][:, by_size].argmax(axis=1), len(PALETTE))
    series = []
    for rank in np.unique(ranks):
        xs, ys = points[ranks == rank].T
        name = classes[by_size[rank]] if rank < len(PALETTE) else "others"
        series.append(Series(name, colour(rank), xs, ys, np.full(len(xs), 2.8), joined=False))
    x, y = (Axis("", values.min() - 1e-6, values.max() + 1e-6, []) for values in points.T)
    return EmbeddingMap(Chart("Map of the embeddings", x, y, series, height=380), len(shown), held_out)


def flatten(embeddings: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """[nodes, 2]: the linear view that best puts each predicted class at its own place on a circle.

    Principal components would lay most classes on top of each other, but serve for two classes or for many.
    """
    units = normalize(embeddings.astype(float))
    units -= units.mean(axis=0)
    left, sizes, _ = randomized_svd(units, 2, random_state=0)
    principal = np.pad(left * sizes, [(0, 0), (0, 2 - len(sizes))])
    class_count = probabilities.shape[1]
    if not 2 < class_count <= len(PALETTE):
        return principal
    centres = probabilities.T @ principal
    angles = np.argsort(np.argsort(np.arctan2(*centres.T))) * 2 * np.pi / class_count
    targets = probabilities @ np.stack([np.sin(angles), np.cos(angles)], axis=1)
    return Ridge(_RIDGE * len(units)).fit(units, targets).predict(units)
