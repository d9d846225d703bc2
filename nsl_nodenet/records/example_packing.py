"""The stand-in for `nsl.tools.pack_nbrs`: Examples and a graph in, the same packed records out.

On one machine, ids and edges stay in memory and the Examples on disk.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.progress import log, progress_bar
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.engines import join_with_nsl
from nsl_nodenet.records.example_inputs import JoinInputs, duplicate_id, identify, read_edges
from nsl_nodenet.records.join import Join, Neighbors, choose_in_parallel, write_shards
from nsl_nodenet.records.options import check_options
from nsl_nodenet.records.spool import Spool
from nsl_nodenet.records.tfrecord import map_batches, read_batches, shard_name

MOST_SHARDS = 99_999
_NAME_BYTES = 60  # about what prefixes and a weight add to a neighbour's copy


def pack_nbrs(
    labeled_examples_path: storage.Locations,
    unlabeled_examples_path: storage.Locations,
    graph_path: storage.Locations,
    output_training_data_path: storage.Location,
    add_undirected_edges: bool = False,
    max_nbrs: int | None = None,
    id_feature_name: str = "id",
    *,
    engine: str = "local",
    shards: int | None = None,
    compress: bool = False,
    beam_options: Sequence[str] = (),
) -> list[str]:
    """Merges each labelled Example with its heaviest out-neighbours, and returns the files written.

    The arguments before `engine` are NSL's. Each input may also be a glob or a list of files, and
    `unlabeled_examples_path` may be "". Where NSL would silently lose data, this raises `InputError`.

    Args:
        engine: "local", "nsl" or "beam". All write the same records; Beam does not keep their order.
        shards: Write this many files, named `OUTPUT-00000-of-0000N`, rather than one.
        compress: Whether to gzip the output.
        beam_options: Pipeline options, such as "--runner=DataflowRunner".
    """
    check_options(max_nbrs, engine, beam_options)
    if shards is not None and not 1 <= shards <= MOST_SHARDS:
        raise InputError(f"{option('shards')} is {shards}. Give a number from 1 to {MOST_SHARDS:,}.")
    inputs = JoinInputs(
        storage.expand(labeled_examples_path),
        storage.expand(unlabeled_examples_path) if unlabeled_examples_path else [],
        storage.expand(graph_path),
        add_undirected_edges,
        max_nbrs,
        id_feature_name,
    )
    out = os.fspath(output_training_data_path)
    folder, stem = storage.folder_of(out), storage.name_of(out)
    names = [shard_name(stem, index, shards) for index in range(shards)] if shards else [stem]
    # Shards of an earlier run with another count must go too, or a glob would read both.
    earlier = re.compile(re.escape(stem) + ("-[0-9]{5}-of-[0-9]{5}" if shards else ""))
    _check_destination(out, earlier, inputs)
    if not any(len(batch) for path in inputs.labeled for batch in read_batches(path)):
        raise InputError(f"{inputs.labeled[0]} holds no records, so there is nothing to pack.")

    with storage.staged(folder, names, earlier, out) as staging:
        paths = [storage.join(staging, name) for name in names]
        if engine == "beam":
            from nsl_nodenet.records.beam_engine import join_with_beam

            join_with_beam(inputs, paths, compress, beam_options)
        else:
            _join_here(inputs, paths, compress, engine)
    return [out.removesuffix(stem) + name for name in names]


def _check_destination(out: str, replaced: re.Pattern[str], inputs: JoinInputs) -> None:
    folder = storage.folder_of(out)
    with storage.writing(out):
        storage.check_file_name(out)
        earlier = filter(replaced.fullmatch, storage.list_names(folder))
    lost = {os.path.realpath(storage.join(folder, name)) for name in earlier}
    for path in (*inputs.labeled, *inputs.unlabeled, *inputs.graph):
        if os.path.realpath(path) in lost:
            raise InputError(f"The output would replace the input {path}. Give the output another name.")


def _join_here(inputs: JoinInputs, paths: list[str], compress: bool, engine: str) -> None:
    with storage.scratch(paths[0]) as scratch:
        join = _plan_join(inputs, Spool(scratch))  # NSL needs these checks too, as it makes none
        build: Callable[[slice], Bytes] = join.records
        if engine == "nsl":
            joined = Spool(scratch)
            for batch in read_batches(join_with_nsl(inputs, scratch)):
                joined.append(batch)
            build = joined.run
        bounds = [len(join.sizes) * index // len(paths) for index in range(len(paths) + 1)]
        shards = {path: slice(*ends) for path, ends in zip(paths, pairwise(bounds), strict=True)}
        write_shards(build, join.sizes, shards, compress)


def _plan_join(inputs: JoinInputs, spool: Spool) -> Join:
    """Reads and checks the inputs, and chooses each labelled example's neighbours."""
    labeled = _spool_examples(inputs.labeled, inputs.id_feature, spool)
    ids = arrays.concatenate([labeled, _spool_examples(inputs.unlabeled, inputs.id_feature, spool)])
    # NSL breaks ties by comparing ids as strings, which is how their UTF-8 bytes compare.
    ranks = pc.rank(ids, tiebreaker="dense").to_numpy().astype(np.int64)
    if repeated := len(ids) - int(ranks.max()):
        log.info(f"{repeated:,} ids are both labelled and unlabelled; as in NSL, the labelled record counts.")
    every = _out_edges(inputs, ids, len(labeled))
    if not len(every.targets):
        log.warning(
            "No edge leads from a labelled example to an example. Do the graph's ids match the records'?"
        )
    neighbors = choose_in_parallel(
        every.counts, lambda run: every[run].strongest(ranks[every[run].targets], inputs.max_neighbors)
    )
    sizes = spool.sizes[: len(labeled)] + neighbors.total(spool.sizes + _NAME_BYTES)
    return Join(spool.run, spool.take, neighbors, sizes)


def _spool_examples(paths: Sequence[str], id_feature: str, spool: Spool) -> Bytes:
    """Returns their ids, which are distinct."""
    found: list[tuple[str, Bytes]] = []
    with progress_bar("Reading", None, " records") as bar:
        for path, (records, ids) in map_batches(lambda batch: (batch, identify(batch, id_feature)), paths):
            spool.append(records)
            found.append((path, ids))
            bar.update(len(ids))
    every = arrays.concatenate([ids for _, ids in found])
    if len(pc.unique(every)) < len(every):
        ((node, _),) = Counter(arrays.to_list(every)).most_common(1)
        raise duplicate_id(node, [path for path, ids in found if node in arrays.to_list(ids)])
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

    sources, targets = arrays.ordered_map(
        number, ([e.sources for e in batches], [e.targets for e in batches])
    )
    return sources, targets, np.concatenate([np.zeros(0), *(edges.weights for edges in batches)])
