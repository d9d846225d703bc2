"""Dealing nodes into training, validation and test sets."""

import random
from dataclasses import dataclass

import numpy as np

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph.copies import originals
from nsl_nodenet.graph.graph import Graph
from nsl_nodenet.graph.labels import Labels
from nsl_nodenet.progress import log
from nsl_nodenet.split_options import Role, SplitOptions

# A time split is not the default if whole dates would hold out more than this share, and twice the one asked.
_MOST_HELD_OUT = 0.4


@dataclass(frozen=True, eq=False)
class Split:
    """The part that each node plays in training.

    Attributes:
        roles: int8 [nodes] of `Role`.
        dealt: Whether the test nodes were our own choice, so that their labels may be learnt once they
            are scored. Those of a benchmark, a packed folder or the user never are.
    """

    roles: np.ndarray
    method: str
    dealt: bool = False

    def rows(self, *roles: Role) -> np.ndarray:
        return np.flatnonzero(np.isin(self.roles, roles))

    @property
    def counts(self) -> dict[str, int]:
        return {role.name.lower(): int((self.roles == role).sum()) for role in Role}

    @property
    def validation_only_selects(self) -> bool:
        """The published protocol forbids fitting on validation labels."""
        return self.method == "public"


def make_split(graph: Graph, options: SplitOptions) -> Split:
    """Deals the labelled nodes. Copies of a document stay together, unless the source's split parts them."""
    known, codes = graph.labels.known, graph.labels.codes
    rng = np.random.default_rng(options.seed)
    brings_split = graph.roles is not None and graph.roles_are_default
    method = options.method or ("given" if brings_split else "random" if graph.times is None else "time")
    if method not in ("random", "time") and options.test_size != SplitOptions.test_size:
        log.warning(f"{option('test_size')} has no effect, as the {method} split fixes its test nodes.")
    roles = np.where(known, Role.TRAIN, Role.UNLABELLED).astype(np.int8)
    if method in ("public", "given"):
        if graph.roles is None:
            raise InputError(
                f"{graph.name} comes with no public split. Use {option('split', 'random')}, or one of "
                "planetoid-cora, planetoid-citeseer and pubmed."
            )
        roles = np.where(known | (graph.roles == Role.NEW), graph.roles, Role.UNLABELLED).astype(np.int8)
    elif method == "nsl":
        roles[_nsl_test_mask(graph.node_count) & known] = Role.TEST
    original = originals(graph.columns, preferred=roles == Role.TRAIN)
    is_original = original == np.arange(graph.node_count)

    def sample(share: float) -> np.ndarray:
        return stratified_sample(codes, np.flatnonzero(is_original & (roles == Role.TRAIN)), share, rng)

    def deal(rows: np.ndarray, role: Role) -> None:
        """Takes their copies along. A new document must not stay in the graph even as an unlabelled copy."""
        roles[np.isin(original, rows) & ((roles == Role.TRAIN) | (role == Role.NEW))] = role

    times = None
    if method == "time":
        times = _usable_times(graph, original, options)
        method = "random" if times is None else "time"
    if times is not None and graph.roles_method == "time":  # the user named the column
        deal(_newest(times, roles, options.test_size), Role.TEST)
        deal(_newest(times, np.where(known, Role.TRAIN, roles), options.test_size / 2), Role.NEW)
    elif times is not None:
        # Only the new documents are newer than training, so that they are the very next ones, as in use.
        deal(_newest(times, roles, options.test_size / 2), Role.NEW)
        deal(sample(options.test_size / (2 - options.test_size)), Role.TEST)
    elif method == "random":
        test = sample(options.test_size)
        deal(test[0::2], Role.TEST)
        deal(test[1::2], Role.NEW)

    if options.labelled is not None:
        surplus = 1 - options.labelled * known.sum() / max((roles == Role.TRAIN).sum(), 1)
        deal(sample(max(surplus, 0.0)), Role.UNLABELLED)
    if not (roles == Role.VALIDATION).any():
        # Confidence is calibrated on these nodes, so they should be ahead of training as new ones will be.
        rows = None if times is None else _newest(times, roles, options.validation_size)
        if rows is None or _obstacle(graph.labels, roles == Role.TRAIN, rows, options.validation_size):
            rows = sample(options.validation_size)
        deal(rows, Role.VALIDATION)
    dealt = method in ("random", "time") and not brings_split and options.labelled is None
    return Split(roles, graph.roles_method if method == "given" else method, dealt)


def stratified_sample(
    codes: np.ndarray, rows: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """That share of `rows`, grouped by class, always leaving each class at least one row."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    # A running quota rounds fairly however many tiny classes there are.
    taken = np.diff(np.floor(np.arange(len(rows) + 1) * share + 0.5)) > 0
    _, firsts = np.unique(codes[rows], return_index=True)
    if len(rows):
        taken[firsts[np.logical_and.reduceat(taken, firsts)]] = False
    return rows[taken]


def _nsl_test_mask(node_count: int) -> np.ndarray:
    """The split of NSL's Cora example: one draw per row, in file order, from seed 1."""
    draws = random.Random(1)
    return np.array([draws.uniform(0, 1) > 0.8 for _ in range(node_count)], bool)


def _usable_times(graph: Graph, original: np.ndarray, options: SplitOptions) -> np.ndarray | None:
    """Each node's time, which for copies is that of the earliest. None if a random split serves better."""
    if graph.times is None:
        raise InputError(
            f"{graph.name} has no year or date to split by. Name one with {option('split_column', 'COL')}."
        )
    times = np.full(graph.node_count, np.nan)
    np.fmin.at(times, original, graph.times)
    times, known, share = times[original], graph.labels.known, options.test_size / 2
    newest = _newest(times, known * Role.TRAIN, share)
    if options.method == "time" or graph.roles_method == "time":
        if share and not len(newest):
            raise InputError(f"Every labelled node has the same time. Give {option('split', 'random')}.")
        return times
    if not share:
        return None
    obstacle = _obstacle(graph.labels, known, newest, share)
    if 2 * np.isnan(times[known]).sum() > known.sum():
        obstacle = "most labelled documents have no date"
    if obstacle:
        log.info(f"The split is random, not by time, because {obstacle}.")
        return None
    log.info(
        "The documents are dated, so the newest are held out to stand for new ones. "
        f"{option('split', 'random')} draws them at random instead."
    )
    return times


def _obstacle(labels: Labels, pool: np.ndarray, newest: np.ndarray, share: float) -> str:
    """Why the older nodes of the mask `pool` cannot be judged on its `newest` rows, or ""."""
    new = labels.take(newest[pool[newest]])
    if not 0 < len(new.known) <= max(_MOST_HELD_OUT, 2 * share) * pool.sum():
        return "too many documents share the newest date"
    unlearnable = new.sizes == labels.take(pool).sizes
    if np.count_nonzero(new.sizes) < 2 or new.sizes[unlearnable].sum() > new.sizes.sum() / 2:
        return "the newest documents are of one class, or of classes that the older ones lack"
    return ""


def _newest(times: np.ndarray, roles: np.ndarray, share: float) -> np.ndarray:
    """The rows as late as that share of the training nodes. A date stays whole, and the oldest trains."""
    ordered = np.sort(times[(roles == Role.TRAIN) & ~np.isnan(times)])
    if not share or not len(ordered):
        return np.zeros(0, int)
    return np.flatnonzero((times >= ordered[-max(round(len(ordered) * share), 1)]) & (times > ordered[0]))
