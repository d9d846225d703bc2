"""Handing the join to NSL's own packer or to Apache Beam. Both start from NSL's input files."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.example_inputs import JoinInputs, edge_lines
from nsl_nodenet.records.examples import Examples, Feature, serialize
from nsl_nodenet.records.join import EDGES_AT_ONCE, Join, write_shards
from nsl_nodenet.records.options import NEIGHBOR_PREFIX
from nsl_nodenet.records.spool import Spool
from nsl_nodenet.records.tfrecord import frame, map_batches, read_batches, write_file

# A node has one key as a seed and another as a neighbour, so that no engine copies a seed's label.
# The numbers are padded because NSL breaks ties by comparing ids as text.
_KEY, _SEED_KEY, _COPY_KEY = "NL_key", "s%010d", "n%010d"
_ANY_KEY = re.compile(f"({NEIGHBOR_PREFIX}[0-9]+_)?{_KEY}")


def join_with_nsl(inputs: JoinInputs, scratch: str) -> str:
    """Runs `nsl.tools.pack_nbrs`, which holds every Example in memory. Returns the local file it wrote."""
    from nsl_nodenet.nsl_import import nsl

    # NSL reads neither globs nor gzip, and its graph must be a local file without blank lines.
    labeled, unlabeled, graph, joined = (
        storage.join(scratch, name) for name in ("labeled", "unlabeled", "graph", "joined")
    )
    for single, paths in ((labeled, inputs.labeled), (unlabeled, inputs.unlabeled)):
        write_file(single, (frame(batch) for path in paths for batch in read_batches(path)))
    lines = (line for path in inputs.graph for block in edge_lines(path) for line in block)
    write_file(graph, (line + b"\n" for line in lines if line))

    logger = logging.getLogger("absl")
    was_disabled, logger.disabled = logger.disabled, True  # it warns of every edge to an unknown id
    try:
        options = (inputs.add_undirected_edges, inputs.max_neighbors, inputs.id_feature)
        nsl.tools.pack_nbrs(labeled, unlabeled, graph, joined, *options)
    except UnicodeDecodeError as error:
        raise InputError(
            f"NSL needs ids in UTF-8. Convert them, or leave out {option('engine', 'nsl')}."
        ) from error
    finally:
        logger.disabled = was_disabled
    return joined


def write_join(
    join: Join, shards: Mapping[str, slice], compress: bool, engine: str, beam_options: Sequence[str]
) -> None:
    """Has the engine copy the neighbours of a graph's join, and writes the records in the join's order."""
    first = next(iter(shards))
    inputs = _as_inputs(join, storage.folder_of(first))  # where Beam's workers can read them
    with storage.scratch(first) as scratch:
        if engine == "nsl":
            joined = [join_with_nsl(inputs, scratch)]
        else:
            from nsl_nodenet.records.beam_engine import join_with_beam

            joined = [f"{path}.joined" for path in shards]
            join_with_beam(inputs, joined, False, beam_options)
        spool, seeds = Spool(scratch), []
        for _, (records, keys) in map_batches(_without_keys, joined):
            spool.append(records)
            seeds += [int(key[1:]) for key in arrays.to_list(keys)]
        if len(seeds) != len(join.sizes):
            raise InputError(f"The engine gave {len(seeds):,} of {len(join.sizes):,} records. Pack again.")
        order = np.argsort(seeds)
        write_shards(lambda run: spool.take(order[run]), join.sizes, shards, compress)


def _as_inputs(join: Join, folder: str) -> JoinInputs:
    """Writes the seeds, the nodes they copy and the chosen edges into `folder`."""
    seeds, copies, graph = (storage.join(folder, name) for name in ("seeds.tfr", "copies.tfr", "graph.tsv"))
    targets = np.unique(join.neighbors.targets)
    _write_keyed(seeds, join.seeds, _SEED_KEY, np.arange(len(join.sizes)), join.sizes)
    typical = np.full(len(targets), int(join.sizes.mean()))
    _write_keyed(copies, lambda run: join.copies(targets[run]), _COPY_KEY, targets, typical)

    def lines(run: slice) -> bytes:
        chosen = join.neighbors[run]
        owners = arrays.owners_of(chosen.counts) + run.start
        edges = zip(owners.tolist(), chosen.targets.tolist(), chosen.weights.tolist(), strict=True)
        return "".join(f"{_SEED_KEY}\t{_COPY_KEY}\t%r\n" % edge for edge in edges).encode()

    write_file(graph, map(lines, arrays.runs_of(join.neighbors.counts, EDGES_AT_ONCE)))
    return JoinInputs([seeds], [copies], [graph], False, None, _KEY)


def _write_keyed(
    path: str, build: Callable[[slice], Bytes], key: str, numbers: np.ndarray, sizes: np.ndarray
) -> None:
    def keyed(run: slice) -> Bytes:
        keys = arrays.from_list([key % number for number in numbers[run].tolist()])
        # Messages merge when they are run together.
        return arrays.join([build(run), serialize({_KEY: Feature.of(keys)})])

    write_shards(keyed, sizes, {path: slice(0, len(numbers))})


def _without_keys(records: Bytes) -> tuple[Bytes, Bytes]:
    """The records as the local engine writes them, and the key of each one's seed."""
    examples = Examples.parse(records)
    kept = examples.rename([None if _ANY_KEY.fullmatch(name) else name for name in examples.names])
    return kept.serialize(), examples.feature(_KEY).values
