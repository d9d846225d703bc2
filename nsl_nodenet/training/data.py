"""What a recipe may know: the graph without its new nodes, and no held-out label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.scalings import candidate_scalings
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Graph, Role, Split
from nsl_nodenet.graph.references import References
from nsl_nodenet.training.plan import Statistics
from nsl_nodenet.training.sources import Features, NodeSource
from nsl_nodenet.training.validation import Validation

_MOST_VALIDATED = 10_000
_SAMPLE = 1_000
# Powers of the balanced class weights.
_CLASS_EMPHASIS, _TAG_EMPHASIS = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Arrays run over all the graph's rows. A node that is not `present` has no link and is never learnt.

    Attributes:
        truth: bool [nodes, classes]; all false outside `train` and `validation`.
        present, train, validation: bool [nodes].
        adjacency: With a mean weight of 1, so that the unit of the weights does not matter.
        citations: The links that point the way they were given, if the source tells.
        outside: bool [nodes, ids]: references to works that are no node.
        may_refit: Whether the validation labels may be learnt once they have selected.
    """

    classes: tuple[str, ...]
    multi: bool
    truth: np.ndarray
    present: np.ndarray
    train: np.ndarray
    validation: np.ndarray
    adjacency: sparse.csr_array
    directed: bool
    citations: sparse.csr_array | None
    outside: sparse.csr_array | None
    may_refit: bool

    @property
    def node_count(self) -> int:
        return len(self.present)

    @property
    def has_links(self) -> bool:
        return bool(self.adjacency.nnz or (self.outside is not None and self.outside.nnz))

    @property
    def learnable(self) -> np.ndarray:
        """The nodes whose labels the finished model has learnt."""
        return self.train | self.validation if self.may_refit else self.train

    def statistics(self, features: Features, streams: bool) -> Statistics:
        sample = features.sample
        filled = sample.nnz if sparse.issparse(sample) else np.count_nonzero(sample)
        if features.encoder.text_model:
            # Its vector would crowd the nodes out of the PageRank teacher's sample.
            filled -= sample.shape[0] * features.encoder.transforms[-1].width
        counts = (int(self.present.sum()), int(self.adjacency.nnz), int(self.train.sum()), len(self.classes))
        return Statistics(*counts, features.encoder.width, float(filled / sample.shape[0]), streams)

    def labelled(self, nodes: np.ndarray, class_weights: np.ndarray | None = None) -> Validation:
        """The labels of a bool mask's nodes. One whose classes no training node has could tell nothing."""
        rows = spread_sample(np.flatnonzero(nodes), _MOST_VALIDATED)
        rows = rows[(self.truth[rows] & (self.class_sizes > 0)).any(axis=1)]
        weights = 1.0 if class_weights is None else class_weights
        return Validation(rows, self.truth[rows].astype(np.float32), self.multi, weights)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return self.truth[self.train].sum(axis=0)

    @property
    def emphasis(self) -> np.ndarray:
        """Class weights that keep rare classes from being lost among common ones, in the default recipe."""
        balanced = self.class_weights("balanced")
        assert balanced is not None
        if self.multi:
            return balanced**_TAG_EMPHASIS
        weights = balanced**_CLASS_EMPHASIS
        return weights / np.float32(np.average(weights, weights=self.class_sizes))

    def class_weights(self, kind: str) -> np.ndarray | None:
        """For "balanced": each class weighs the same, or with several labels, as much as its absence."""
        if kind == "none":
            return None
        sizes, total = np.maximum(self.class_sizes, 1), self.train.sum()
        weights = np.maximum(total - sizes, 1) / sizes if self.multi else total / (len(sizes) * sizes)
        return weights.astype(np.float32)


def training_data(graph: Graph, split: Split, refit: bool = True) -> TrainingData:
    """Test labels cannot even add a class, unless a last pass is going to learn them."""
    train, validation = split.roles == Role.TRAIN, split.roles == Role.VALIDATION
    membership = graph.labels.only(train | validation).membership
    if (taught := len(np.unique(membership[train].indices))) < 2:
        raise InputError(
            f"The split leaves {train.sum():,} training nodes, in {taught} of the classes. "
            f"Label more nodes, or hold out fewer with {option('test_size')}."
        )
    columns = np.unique((graph.labels.membership if split.dealt and refit else membership).indices)
    present = split.roles != Role.NEW
    adjacency = among(graph.adjacency, present, present)
    if adjacency.nnz and (unit := adjacency.data.mean(dtype=float)) != 1:
        adjacency = sparse.csr_array(adjacency / unit, dtype=np.float32)
    return TrainingData(
        classes=tuple(graph.labels.classes[column] for column in columns),
        multi=graph.labels.multi,
        truth=membership[:, columns].toarray(),
        present=present,
        train=train,
        validation=validation,
        adjacency=adjacency,
        directed=graph.directed,
        citations=None if graph.citations is None else among(graph.citations, present, present),
        outside=None if graph.references is None else among(graph.references.cites, present),
        may_refit=refit and bool(validation.any()) and not split.validation_only_selects,
    )


def among(
    links: sparse.csr_array, sources: np.ndarray, targets: np.ndarray | None = None
) -> sparse.csr_array:
    """Only the links between the nodes of these bool masks, in a matrix of the same shape."""
    if sources.all():
        return links
    kept = np.repeat(sources, np.diff(links.indptr))
    if targets is not None:
        kept &= targets[links.indices]
    starts = np.concatenate([[0], np.cumsum(kept, dtype=links.indptr.dtype)], dtype=links.indptr.dtype)
    return sparse.csr_array((links.data[kept], links.indices[kept], starts[links.indptr]), links.shape)


def scalings_for(source: NodeSource, data: TrainingData) -> tuple[str, ...]:
    """Those worth trying, best guess first."""
    return candidate_scalings(source.sample(np.flatnonzero(data.present), _SAMPLE))


def fit_encoder(
    source: NodeSource, data: TrainingData, scaling: str, text_model: str | None = None
) -> Encoder:
    return Encoder.fit(source.fitting_sample(np.flatnonzero(data.present)), scaling, text_model)


def encode(source: NodeSource, data: TrainingData, encoder: Encoder) -> Features:
    return source.encoded(encoder, source.sample(np.flatnonzero(data.present), _SAMPLE))


def links_to(graph: Graph, rows: np.ndarray, visible: np.ndarray) -> References:
    """The links of the nodes `rows` as a new document would bring them: to `visible` nodes and outside ids.

    Where a source gives no direction, every link counts as a citation.
    """
    given = graph.adjacency if graph.citations is None else graph.citations
    cites = sparse.csr_array(given[rows][:, visible], dtype=bool)
    cited_by = sparse.csr_array(given[:, rows][visible].T, dtype=bool) > cites
    ids = pa.array(graph.ids[visible], pa.string())
    if (outside := graph.references) is None:
        return References(ids, cites, cited_by)
    return References(
        pa.concat_arrays([ids, outside.ids.cast(pa.string())]),
        sparse.hstack([cites, outside.cites[rows]], format="csr"),
        sparse.hstack([cited_by, outside.cited_by[rows]], format="csr"),
    )
