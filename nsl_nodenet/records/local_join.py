"""Joining NSL's inputs on one machine. Ids and edges stay in memory, and the Examples on disk."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.join_inputs import JoinInputs, duplicate_id, id_ranks, identify, read_edges
from nsl_nodenet.records.local_engine import Join
from nsl_nodenet.records.neighbors import Neighbors, choose_in_parallel
from nsl_nodenet.records.parallel import ordered_map
from nsl_nodenet.records.spool import Spool
from nsl_nodenet.records.tfrecord import read_batches
from nsl_nodenet.records.wire import blame

_NAME_BYTES = 60  # about what prefixes and a weight add to a neighbour's copy


def plan_join(inputs: JoinInputs, spool: Spool) -> Join:
    """Reads and checks the inputs, and chooses each labelled example's neighbours."""
    labeled = _read_examples(inputs.labeled, inputs.id_feature, spool)
    if not len(labeled):
        raise InputError(f"{inputs.labeled[0]} holds no records, so there is nothing to pack.")
    ids = arrays.concatenate([labeled, _read_examples(inputs.unlabeled, inputs.id_feature, spool)])
    ranks = id_ranks(ids)
    if repeated := len(ids) - int(ranks.max()):
        log.info(f"{repeated:,} ids are both labelled and unlabelled; as in NSL, the labelled record counts.")

    every = _out_edges(inputs, ids, len(labeled))

    def choose(run: slice) -> Neighbors:
        candidates = every[run]
        return candidates.strongest(ranks[candidates.targets], inputs.max_neighbors)

    neighbors = choose_in_parallel(every.counts, choose)
    if not len(every.targets):
        log.warning(
            "No edge leads from a labelled example to an example. Do the graph's ids match the records'?"
        )
    sizes = spool.sizes[: len(labeled)] + neighbors.total(spool.sizes + _NAME_BYTES)
    return Join(spool.run, spool.take, neighbors, sizes)


def _read_examples(paths: Sequence[str], id_feature: str, spool: Spool) -> Bytes:
    """Spools the examples and returns their ids, which are distinct."""

    def check(item: tuple[str, Bytes]) -> tuple[str, Bytes, Bytes]:
        with blame(item[0]):
            return *item, identify(item[1], id_feature)

    found: list[tuple[str, Bytes]] = []
    with progress_bar("Reading", None, " records") as bar:
        for path, records, ids in ordered_map(
            check, ((p, batch) for p in paths for batch in read_batches(p))
        ):
            spool.append(records)
            found.append((path, ids))
            bar.update(len(ids))
    every = arrays.concatenate([ids for _, ids in found])
    if len(pc.unique(every)) < len(every):
        counts = pc.value_counts(every)
        node = counts.field("values")[int(counts.field("counts").to_numpy().argmax())].as_py()
        holders = dict.fromkeys(path for path, ids in found if node in arrays.to_list(ids))
        raise duplicate_id(node, list(holders))
    return every


def _out_edges(inputs: JoinInputs, ids: Bytes, seed_count: int) -> Neighbors:
    """Every edge from a seed to a node that has an example, duplicates included."""
    sources, targets, weights = _numbered_edges(inputs.graph, ids)
    known = (sources >= 0) & (targets >= 0)
    if not known.all():
        log.info(f"Left out {len(known) - known.sum():,} of {len(known):,} edges: an end has no example.")
    sources, targets, weights = sources[known], targets[known], weights[known]
    if inputs.add_undirected_edges:
        sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
        weights = np.concatenate([weights, weights])
    counts = np.bincount(sources, minlength=seed_count)[:seed_count]
    # Sorting the positions along with the sources is several times quicker than argsort.
    order = np.sort(sources.astype(np.int64) << 32 | np.arange(len(sources))) & 0xFFFFFFFF
    order = order[: counts.sum()]  # seeds have the lowest numbers
    return Neighbors(arrays.offsets_of(counts), targets[order], weights[order])


def _numbered_edges(paths: Sequence[str], ids: Bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ends of each edge as the first position of that id in `ids`, or -1; and its weight."""
    batches = [edges for path in paths for edges in read_edges(path)]

    def number(ends: list[Bytes]) -> np.ndarray:
        return pc.index_in(pa.chunked_array(ends, ids.type), ids).fill_null(-1).to_numpy()

    sources, targets = ordered_map(number, ([e.sources for e in batches], [e.targets for e in batches]))
    return sources, targets, np.concatenate([np.zeros(0), *(edges.weights for edges in batches)])
