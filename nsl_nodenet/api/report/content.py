"""What the model sees in the documents: a map of its latent layer, and each class's top words."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nsl_nodenet.api.report.charts import PALETTE, Axis, Chart, Series, colour
from nsl_nodenet.graph import Column, Kind, Labels
from nsl_nodenet.serving.explanations import logit_weights
from nsl_nodenet.serving.model import Model

_RIDGE = 1e-3
_TERMS_PER_CLASS = 7
_SPELLINGS = 20


class TopTerm(NamedTuple):
    """`strength` is relative to the class's strongest; `low` says that a low value is what counts."""

    name: str
    strength: float
    low: bool


def embedding_map(model: Model, columns: Sequence[Column], labels: Labels, by_size: np.ndarray) -> Chart:
    """A dot for each document. `by_size` lists the classes' positions, largest class first."""
    answers = model.new_answers(columns)
    points = _flattened(answers.latent, answers.probabilities)
    ranks = np.minimum(labels.membership.toarray()[:, by_size].argmax(axis=1), len(PALETTE))
    series = []
    for rank in np.unique(ranks):
        xs, ys = points[ranks == rank].T
        name = labels.classes[by_size[rank]] if rank < len(PALETTE) else "others"
        series.append(Series(name, colour(rank), xs, ys, np.full(len(xs), 2.8), joined=False))
    x, y = (Axis("", values.min() - 1e-6, values.max() + 1e-6, []) for values in points.T)
    return Chart("Map of the embeddings", x, y, series, height=380)


def _flattened(embeddings: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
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


def top_terms(
    model: Model, columns: Sequence[Column], labels: Labels, wanted: Sequence[int]
) -> dict[str, list[TopTerm]]:
    """How far a class's mean document differs from the overall mean, times its logit's gradient there."""
    codes = [code for code in wanted if labels.classes[code] in model.classes and labels.sizes[code]]
    if not codes:
        return {}
    terms, members = model.encoder.terms(columns), labels.membership[:, codes].T
    means = sparse.csr_array((members / labels.sizes[codes, None]) @ terms.values, dtype=np.float32)
    means.eliminate_zeros()
    classes = np.array(labels.classes, object)[codes]
    chosen = classes[:, None] == np.array(model.classes, object)
    shares = model.network.shares(means, terms.parts, logit_weights(chosen, model.multi)).toarray()
    typical = means.toarray()
    differences = typical - terms.values.mean(axis=0)
    weights = differences * np.divide(shares, typical, out=np.zeros_like(shares), where=typical != 0)
    # A measurement can be low, but the absence of a word tells a reader nothing.
    weights[(differences < 0) & (typical >= 0) & model.encoder.is_sparse] = 0
    # A word of one document alone would give that document away.
    holders = terms.values.tocsc()
    weights[:, np.diff(holders.indptr) < 2] = 0
    # A word needs no column's name before it, and nor does anything else if there is only one column.
    bare = {column.name for column in columns if column.kind is Kind.TEXT or len(columns) == 1}

    def shown(term: int) -> str:
        """As documents mostly spell it, since the term itself may be a stem."""
        rows = holders.indices[holders.indptr[term] : holders.indptr[term + 1]]
        name = statistics.mode(terms.spelled(term, row) for row in rows[:_SPELLINGS])
        column, colon, rest = name.partition(": ")
        return rest if colon and (column in bare or set(column.split("/")) <= bare) else name

    top = {}
    for name, weight, difference in zip(classes, weights, differences, strict=True):
        best = np.argsort(-weight)[:_TERMS_PER_CLASS]
        top[name] = [
            TopTerm(shown(i), weight[i] / weight[best[0]], difference[i] < 0) for i in best if weight[i] > 0
        ]
    return top
