"""What a model has learnt, so that neither `evaluate` nor a continued fit is tested on it."""

import hashlib
import io
from dataclasses import replace

import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Role, Split, SplitOptions, make_split
from nsl_nodenet.graph.copies import Contents, string_digests
from nsl_nodenet.progress import log
from nsl_nodenet.serving.known import KnownDocuments, find
from nsl_nodenet.serving.model import Model
from nsl_nodenet.training.sources import NodeSource

_FORMAT_1_ROLES = "node_roles.npy"
_LEARNT, _HELD_OUT = (Role.TRAIN, Role.VALIDATION), (Role.TEST, Role.NEW)
_UNMET = -1
_FEWEST_COMPARED = 30


def known_documents(
    source: NodeSource, split: Split, answers: np.ndarray | None, finished: bool, earlier: Model | None = None
) -> KnownDocuments:
    """The record of a fit.

    Args:
        answers: What the graph said about each node.
        finished: Whether the last pass took in the held-out documents and their labels.
        earlier: The model that the fit continued.
    """
    graph, roles, contents = source.graph, split.roles.copy(), _contents(source)
    if finished:
        held_out = np.isin(roles, _HELD_OUT)
        roles[held_out] = np.where(graph.labels.known[held_out], Role.TRAIN, Role.UNLABELLED)
    learnt = np.isin(roles, _LEARNT)
    if earlier is not None:
        learnt |= _earlier_roles(graph, contents, earlier) == Role.TRAIN
    inherited = None if earlier is None else earlier.known
    return KnownDocuments.of(graph.ids, contents, roles, learnt, answers, roles != Role.NEW, inherited)


def deal(source: NodeSource, options: SplitOptions, continued: Model | None, rival: Model | None) -> Split:
    """The split, arranged around what a continued model knows and for a fair test against a `rival`."""
    split, labels = make_split(source.graph, options), source.graph.labels
    if continued is not None:
        split = keep_earlier_roles(split, source, options, continued)
    if rival is not None:
        split = for_comparison(split, source, rival)
        if not labels.known[split.rows(*_HELD_OUT)].any():
            raise InputError(
                f"{option('if_better', True)} needs held-out documents to compare on, and there are none. "
                f"Add labelled documents, or give a {option('test_size')} above 0."
            )
    # The newest documents are held out with or without a label, but only those with one test anything.
    counts = replace(split, roles=np.where(labels.known, split.roles, Role.UNLABELLED)).counts
    titles = {"test": "test in the graph", "new": "test as new documents"}
    log.info("Split: " + ", ".join(f"{n:,} {titles.get(role, role)}" for role, n in counts.items() if n))
    return split


def keep_earlier_roles(split: Split, source: NodeSource, options: SplitOptions, earlier: Model) -> Split:
    """The split for a fit that continues `earlier`. What that has learnt neither tests nor validates."""
    before, roles = _earlier_roles(source.graph, _contents(source), earlier), split.roles.copy()
    if split.dealt and split.method == "random" and options.test_size:
        stays = np.isin(before, _HELD_OUT) & source.graph.labels.known
        roles[stays] = before[stays]
    # A node that was in the graph without a label is no longer new to the model.
    roles[np.isin(before, (Role.UNLABELLED, Role.TEST)) & (roles == Role.NEW)] = Role.TEST
    learnt = before == Role.TRAIN
    if not split.validation_only_selects:
        roles[learnt & (roles == Role.VALIDATION)] = Role.TRAIN
    if (spoilt := learnt & np.isin(roles, _HELD_OUT)).any():
        roles[spoilt] = Role.TRAIN if split.dealt else Role.UNLABELLED
        log.info(
            f"{spoilt.sum():,} nodes are not used for testing, as the earlier model may have learnt them."
        )
    roles[(roles != Role.NEW) & ~source.graph.labels.known] = Role.UNLABELLED
    return replace(split, roles=roles)


def for_comparison(split: Split, source: NodeSource, earlier: Model) -> Split:
    """A split on which a fresh model can be set against `earlier`, having learnt all that it has.

    Otherwise the fresh one would be scored with fewer and older labels, and look the worse for it.
    """
    learnt, held_out = learnt_by(earlier, source), np.isin(split.roles, _HELD_OUT) & source.graph.labels.known
    if not split.dealt or (held_out & ~learnt).sum() < _FEWEST_COMPARED:
        return split
    return replace(split, roles=np.where(held_out & learnt, Role.TRAIN, split.roles).astype(np.int8))


def learnt_by(model: Model, source: NodeSource) -> np.ndarray:
    """bool [nodes]: whether the model may have learnt the node's label."""
    return _earlier_roles(source.graph, _contents(source, model), model) == Role.TRAIN


def _contents(source: NodeSource, model: Model | None = None) -> Contents:
    """Of the columns that `model` reads, as far as the source has them."""
    names = [spec.name for spec in source.schema.columns]
    wanted = [] if model is None else [spec.name for spec in model.schema.columns]
    order = [names.index(name) for name in wanted if name in names] or range(len(names))
    count = source.graph.node_count
    chunks = ((rows, [columns[at] for at in order]) for rows, columns in source.chunks(np.arange(count)))
    return Contents.gather(chunks, count)


def _earlier_roles(graph: Graph, contents: Contents, earlier: Model) -> np.ndarray:
    """Each node's role for the earlier model: TRAIN if it was learnt in any way, and -1 if it was not met."""
    # An id that the source gives is enough, since a document may have been edited. A row number is not.
    numbered = graph.id_column is None and all(name == str(row) for row, name in enumerate(graph.ids))
    if (known := earlier.known) is None:
        roles = _format_1_roles(graph, str(earlier.path), numbered)
    else:
        positions = known.positions(graph.ids, contents.digests)
        if not numbered:
            positions = np.where(positions < 0, find(known.ids, string_digests(graph.ids)), positions)
        roles = np.where(positions < 0, _UNMET, known.roles[positions])
        roles[known.learnt(graph.ids, contents)] = Role.TRAIN
    learnt = np.isin(roles, _LEARNT)
    roles[learnt | np.isin(contents.keys, contents.keys[learnt & contents.distinctive()])] = Role.TRAIN
    return roles


def _format_1_roles(graph: Graph, version: str, numbered: bool) -> np.ndarray:
    """Format 1 knows documents by their ids alone."""
    if _FORMAT_1_ROLES not in storage.list_names(version):
        return np.full(graph.node_count, _UNMET)
    path = storage.join(version, _FORMAT_1_ROLES)
    try:
        table = np.load(io.BytesIO(storage.read_bytes(path)))
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is damaged. Copy the model again.") from error
    ids = (hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest() for name in graph.ids)
    positions = find(table["digest"], np.frombuffer(b"".join(ids), "<u8"))
    roles = np.where(positions < 0, _UNMET, table["role"][positions])
    if numbered and not _is_stratified(roles[roles > 0], graph.labels.codes[roles > 0]):
        return np.full(graph.node_count, Role.TRAIN)  # the rows have moved, so any of them may be learnt
    return roles


def _is_stratified(roles: np.ndarray, codes: np.ndarray) -> bool:
    """Whether every class has its exact share of each role, as it had when those row numbers were dealt."""
    counts = np.zeros((len(Role), codes.max(initial=0) + 2))
    np.add.at(counts, (roles, codes), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(len(roles), 1)
    return bool((abs(counts - expected) < 2).all())
