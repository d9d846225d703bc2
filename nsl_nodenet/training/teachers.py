"""What the content says about every node, by models that have not learnt that node's label.

Each teacher is trained once for each of three folds of the labels, with that fold left out. So a training
node gets an opinion as uncertain as a new document's, and how far to trust its links can be learnt from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.features.encoder import Encoder
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph.columns import Kind, stack_columns
from nsl_nodenet.models.gnn import FoldNetworks
from nsl_nodenet.training.batches import Objective
from nsl_nodenet.training.data import TrainingData
from nsl_nodenet.training.optimizers import centre_and_length
from nsl_nodenet.training.page_rank import fit_page_rank, nodes_near
from nsl_nodenet.training.plan import Plan
from nsl_nodenet.training.sources import Features, NodeSource
from nsl_nodenet.training.trainer import Learner, Trainer
from nsl_nodenet.training.validation import Validation, bounded

FOLDS = 3
_DROPOUT = 0.15
_PAGE_RANK_WORD_DROPOUT = 5 / 3  # times the content teacher's
# A teacher with less than this part in the blend is not worth asking about every node.
_LEAST_PART = 0.15
# Encoders are compared on at most this many nodes, and fewer if the classes are many.
_COMPARED_NODES, _COMPARED_CELLS = 4_000, 40_000
_EXTRA_SHARES = (0.4, 0.1)
# Documents differ along few directions of a text model's vector, so at the words' length it would drown them.
_VECTOR_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Opinions:
    """The teachers' calibrated logits, float16 [nodes, folds, classes].

    Attributes:
        turns: int [nodes], a shuffle that alternates within each class. A node's fold is its turn modulo 3.
        page_rank: That teacher's own logits, ready to be spread; None if it was of no use.
        blend: Each teacher's weight in `logits`.
    """

    turns: np.ndarray
    logits: np.ndarray
    page_rank: np.ndarray | None
    blend: dict[str, float]

    def own(self, rows: Any, taught: np.ndarray) -> np.ndarray:
        """float32 [rows, classes]: the folds' mean, or for a `taught` node the fold that left it out."""
        logits = self.logits[rows]
        left_out = logits[np.arange(len(logits)), self.turns[rows] % FOLDS]
        return np.where(taught[rows, None], left_out, logits.mean(axis=1, dtype=np.float32))


def with_lighter_extras(encoder: Encoder) -> list[Encoder]:
    """It and, if it reads text, others in which the remaining columns count for less.

    With few labels, columns such as authors or the journal are mostly noise that drowns the text.
    """
    is_main = [transform.spec.kind is Kind.TEXT for transform in encoder.transforms]
    if encoder.text_model is not None:
        encoder = replace(encoder, gains=(*encoder.gains[:-1], _VECTOR_SHARE * encoder.gains[-1]))
        is_main[-1] = True
    shares = _EXTRA_SHARES if any(is_main) and not all(is_main) else ()
    lighter = (
        tuple(np.where(is_main, encoder.gains, share * np.array(encoder.gains)).tolist()) for share in shares
    )
    return [encoder, *(replace(encoder, gains=gains) for gains in lighter)]


def best_encoder(
    encoders: Sequence[Encoder], source: NodeSource, data: TrainingData, trainer: Trainer
) -> Encoder:
    """The one under which a linear model does best on some labelled nodes that it has not learnt."""
    if len(encoders) == 1:
        return encoders[0]
    count = min(_COMPARED_NODES, max(500, _COMPARED_CELLS // len(data.classes)))
    rows = spread_sample(np.flatnonzero(data.train | data.validation), count)
    found, chunks = zip(*source.chunks(rows), strict=True)
    rows, columns = np.concatenate(found), stack_columns(chunks)
    truth = data.truth[rows].astype(np.float32)
    no_edges = sparse.csr_array((len(rows), len(rows)), dtype=np.float32)
    left_out = np.random.default_rng(trainer.seed).permutation(len(rows)) % 2
    labels = Validation(rows, truth, data.multi)

    def loss(encoder: Encoder) -> float:
        features = encoder.transform(columns)
        linear = fit_page_rank(features, no_edges, truth, left_out[:, None] != np.arange(2), data.multi)
        return trainer.first_workers(labels.calibrated_loss(linear(features)[np.arange(len(rows)), left_out]))

    return min(encoders, key=loss)


def teach(features: Features, data: TrainingData, planned: Plan, trainer: Trainer) -> Opinions:
    """Trains the teachers, blends them by how well each does on the labels it left out, and asks them."""
    order = np.random.default_rng(trainer.seed).permutation(data.node_count)
    classes = np.where(data.train, data.truth.argmax(axis=1), len(data.classes) + ~data.present)
    turns = np.empty_like(order)
    turns[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(order))
    taught = data.train[:, None] & (turns[:, None] % FOLDS != np.arange(FOLDS))
    teachers = {"content": _fit_content(features, data, taught, planned, trainer)}
    if data.adjacency.nnz:
        teachers["page_rank"] = _fit_page_rank(features, data, taught, planned, trainer.seed)

    held = data.labelled(data.train)
    held_features, left_out = features.take(held.rows), (np.arange(len(held.rows)), turns[held.rows] % FOLDS)
    said = {name: teacher(held_features)[left_out] for name, teacher in teachers.items()}
    sharpness = {name: np.float32(1 / held.cautious_temperature(logits)) for name, logits in said.items()}
    parts = held.blend(
        [sharpness[name] * said[name] for name in said], [1 / len(said)] * len(said), caution=3
    )
    blend = dict(zip(said, parts, strict=True))
    if blend.get("page_rank", 0) <= _LEAST_PART * parts.sum():
        blend = {"content": np.float32(1)}

    shape = (data.node_count, FOLDS, len(data.classes))
    summed = np.zeros(shape, np.float16)
    spreadable = np.zeros(shape, np.float16) if "page_rank" in blend else None
    for rows, chunk in features.chunks(np.arange(data.node_count)):
        asked = {name: sharpness[name] * teachers[name](chunk) for name in blend}
        summed[rows] = bounded(np.sum([blend[name] * asked[name] for name in blend], axis=0), data.multi)
        if spreadable is not None:
            spreadable[rows] = np.clip(asked["page_rank"], -100, 100)
    return Opinions(turns, summed, spreadable, {name: round(float(part), 3) for name, part in blend.items()})


def _fit_content(
    features: Features, data: TrainingData, taught: np.ndarray, planned: Plan, trainer: Trainer
) -> Any:
    """A function from features to logits [rows, folds, classes]."""
    assert planned.teacher is not None
    with trainer.strategy.scope():
        model = FoldNetworks(
            features.encoder.width,
            len(data.classes),
            FOLDS,
            planned.teacher_units,
            _DROPOUT,
            data.multi,
            trainer.seed,
            data.emphasis,
        )
        start_centred(model.hidden, model.last, features, data)
        learner = Learner(model, "teacher", features.sample)
    no_edges = sparse.csr_array(data.adjacency.shape, dtype=np.float32)
    weights = data.train / taught.sum()
    objective = Objective(features, no_edges, data.truth, weights, data.present, data.train, hints=taught)
    objective = replace(objective, word_dropout=planned.teacher_word_dropout)
    trainer.run("teacher: content", learner, objective, planned.teacher)
    return model.frozen()


def start_centred(first: Any, last: Any, features: Features, data: TrainingData) -> None:
    """Suits a fresh network's first layer to the features, and starts its last at the classes' shares."""
    centre, length = centre_and_length(features.sample)
    kernel = first.kernel.numpy() / np.float32(length)
    first.set_weights([kernel, -centre @ kernel])
    shares = (data.class_sizes + 0.5) / (data.train.sum() + 1)
    logits = np.log(data.emphasis * (shares / (1 - shares) if data.multi else shares / shares.max()))
    last.bias.assign(np.resize(logits, last.bias.shape).astype(np.float32))
    first.by_rows = True


def _fit_page_rank(
    features: Features, data: TrainingData, taught: np.ndarray, planned: Plan, seed: int
) -> Any:
    """Trains on the part of the graph around some labels. Returns a function as `_fit_content` does."""
    rows = nodes_near(data.adjacency, np.flatnonzero(data.train), data.present, planned.page_rank_nodes)
    truth = (data.truth[rows] & data.train[rows, None]).astype(np.float32)
    dropout = _PAGE_RANK_WORD_DROPOUT * planned.teacher_word_dropout
    adjacency = data.adjacency[rows][:, rows]
    return fit_page_rank(features.take(rows), adjacency, truth, taught[rows], data.multi, dropout, seed)
