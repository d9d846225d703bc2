"""Dealing nodes into training, validation and test sets."""

import random
from dataclasses import dataclass

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph.graph import Graph
from nsl_nodenet.progress import log
from nsl_nodenet.split_options import Role, SplitOptions


@dataclass(frozen=True, eq=False)
class Split:
    """A `Role` for each node (int8), and the method that dealt them."""

    roles: np.ndarray
    method: str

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
    """Deals the labelled nodes. Validation nodes come from the training side or the split's own set."""
    known = graph.labels.known
    rng = np.random.default_rng(options.seed)
    method = options.method or _default_method(graph)
    if method not in ("random", "time") and options.test_size != SplitOptions.test_size:
        log.warning(f"--test-size has no effect, as the {method} split fixes its test nodes. See --split.")
    roles = np.where(known, Role.TRAIN, Role.UNLABELLED).astype(np.int8)
    if method in ("public", "given"):
        if graph.roles is None:
            raise InputError(
                f"{graph.name} comes with no public split. Use --split random, or one of "
                "planetoid-cora, planetoid-citeseer and pubmed."
            )
        roles = np.where(known | (graph.roles == Role.NEW), graph.roles, Role.UNLABELLED).astype(np.int8)
    elif method == "nsl":
        roles[_nsl_test_mask(graph.node_count) & known] = Role.TEST
    elif method == "time":
        _hold_out_newest(graph, roles, options.test_size)
    else:
        test = stratified_sample(graph.labels.codes, np.flatnonzero(known), options.test_size, rng)
        roles[test[0::2]] = Role.TEST
        roles[test[1::2]] = Role.NEW

    train = np.flatnonzero(roles == Role.TRAIN)
    if options.labelled is not None:
        surplus = max(0.0, 1 - options.labelled * known.sum() / max(len(train), 1))
        roles[stratified_sample(graph.labels.codes, train, surplus, rng)] = Role.UNLABELLED
        train = np.flatnonzero(roles == Role.TRAIN)
    if not (roles == Role.VALIDATION).any():
        roles[stratified_sample(graph.labels.codes, train, options.validation_size, rng)] = Role.VALIDATION
    return Split(roles, graph.roles_method if method == "given" else method)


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


def _default_method(graph: Graph) -> str:
    if graph.roles is not None and graph.roles_are_default:
        return "given"
    return "random" if graph.times is None else "time"


def _nsl_test_mask(node_count: int) -> np.ndarray:
    """The split of NSL's Cora example: one draw per row, in file order, from seed 1."""
    draws = random.Random(1)
    return np.array([draws.uniform(0, 1) > 0.8 for _ in range(node_count)], bool)


def _hold_out_newest(graph: Graph, roles: np.ndarray, share: float) -> None:
    """Tests on the newest nodes. The later half of them is new, as is any node that late."""
    assert graph.times is not None
    times = np.sort(graph.times[graph.labels.known & ~np.isnan(graph.times)])
    held_out = round(len(times) * share)
    if not held_out:
        return
    if times[0] == times[-1]:
        raise InputError("Every labelled node has the same time. Give another --split-column, or none.")
    # Nodes of one date stay together, and the oldest date always trains.
    earliest = times[times > times[0]][0]
    roles[(graph.times >= max(times[-held_out], earliest)) & graph.labels.known] = Role.TEST
    roles[graph.times >= max(times[-max(held_out // 2, 1)], earliest)] = Role.NEW
