"""Handing the join to NSL's own packer or to Apache Beam. Both start from NSL's input files."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.example_inputs import JoinInputs, edge_lines
from nsl_nodenet.records.examples import Examples, Feature, serialize
from nsl_nodenet.records.join import EDGES_AT_ONCE, Join, write_shards
from nsl_nodenet.records.options import NEIGHBOR_PREFIX
from nsl_nodenet.records.parallel import pieces
from nsl_nodenet.records.spool import Spool, spool_for
from nsl_nodenet.records.tfrecord import frame, read_batches, write_file

# A node has one key as a seed and another as a neighbour, so that no engine copies a seed's label.
_KEY = "NL_key"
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
        nsl.tools.pack_nbrs(
            labeled,
            unlabeled,
            graph,
            joined,
            inputs.add_undirected_edges,
            inputs.max_neighbors,
            inputs.id_feature,
        )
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
    with spool_for(first) as spool:
        inputs = _as_inputs(join, storage.folder_of(first))  # where Beam's workers can read them
        if engine == "nsl":
            joined = [join_with_nsl(inputs, spool.folder)]
        else:
            from nsl_nodenet.records.beam_engine import join_with_beam

            joined = [f"{path}.joined" for path in shards]
            join_with_beam(inputs, joined, False, beam_options)
        seeds = [_spool_without_keys(batch, spool) for path in joined for batch in read_batches(path)]
        if len(spool.sizes) != len(join.sizes):
            raise InputError(
                f"The engine gave {len(spool.sizes):,} of {len(join.sizes):,} records. Pack again."
            )
        order = np.argsort(np.concatenate(seeds))
        write_shards(lambda run: spool.take(order[run]), join.sizes, shards, compress)


def _as_inputs(join: Join, folder: str) -> JoinInputs:
    """Writes the seeds, the nodes they copy and the chosen edges into `folder`."""
    seeds, copies, graph = (storage.join(folder, name) for name in ("seeds.tfr", "copies.tfr", "graph.tsv"))
    targets = np.unique(join.neighbors.targets)
    _write_keyed(seeds, join.seeds, "s", np.arange(len(join.sizes)), join.sizes)
    typical = np.full(len(targets), int(join.sizes.mean()))
    _write_keyed(copies, lambda run: join.copies(targets[run]), "n", targets, typical)
    write_file(graph, _edge_lines(join))
    return JoinInputs([seeds], [copies], [graph], False, None, _KEY)


def _spool_without_keys(records: Bytes, spool: Spool) -> np.ndarray:
    """Returns the number of each record's seed."""
    examples = Examples.parse(records)
    spool.append(
        examples.rename([None if _ANY_KEY.fullmatch(name) else name for name in examples.names]).serialize()
    )
    return np.array([int(key[1:]) for key in arrays.to_list(examples.feature(_KEY).values)])


def _key(side: str, number: int) -> str:
    return f"{side}{number:010d}"  # padded, because NSL breaks ties by comparing ids as text


def _write_keyed(
    path: str, build: Callable[[slice], Bytes], side: str, numbers: np.ndarray, sizes: np.ndarray
) -> None:
    def keyed(run: slice) -> Bytes:
        keys = arrays.from_list([_key(side, number) for number in numbers[run].tolist()])
        # Messages merge when they are run together.
        return arrays.join([build(run), serialize({_KEY: Feature.of(keys)})])

    write_shards(keyed, sizes, {path: slice(0, len(numbers))})


def _edge_lines(join: Join) -> Iterator[bytes]:
    for run in pieces(join.neighbors.counts, EDGES_AT_ONCE):
        chosen = join.neighbors[run]
        seeds = arrays.owners_of(chosen.counts) + run.start
        edges = zip(seeds.tolist(), chosen.targets.tolist(), chosen.weights.tolist(), strict=True)
        yield "".join(
            f"{_key('s', seed)}\t{_key('n', target)}\t{weight!r}\n" for seed, target, weight in edges
        ).encode()
