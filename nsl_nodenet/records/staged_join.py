"""A graph's join written out as NSL's inputs, for the engines that start from files."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import storage
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples, Feature, serialize
from nsl_nodenet.records.join_inputs import JoinInputs
from nsl_nodenet.records.local_engine import Join, write_shards
from nsl_nodenet.records.neighbors import EDGES_AT_ONCE, NEIGHBOR_PREFIX
from nsl_nodenet.records.parallel import pieces
from nsl_nodenet.records.tfrecord import write_file

# A node has one key as a seed and another as a neighbour, so that no engine copies a seed's label.
KEY = "NL_key"
_ANY_KEY = re.compile(f"({NEIGHBOR_PREFIX}[0-9]+_)?{KEY}")


def stage(join: Join, folder: str) -> JoinInputs:
    """Writes the seeds, the nodes they copy and the chosen edges into `folder`."""
    seeds, copies, graph = (storage.join(folder, name) for name in ("seeds.tfr", "copies.tfr", "graph.tsv"))
    targets = np.unique(join.neighbors.targets)
    positions = np.arange(len(join.sizes))
    _write_keyed(seeds, join.seeds, "s", positions, join.sizes)
    typical = np.full(len(targets), int(join.sizes.mean()))
    _write_keyed(copies, lambda run: join.copies(targets[run]), "n", targets, typical)
    write_file(graph, _edge_lines(join))
    return JoinInputs([seeds], [copies], [graph], False, None, KEY)


def position_of(seed_key: bytes) -> int:
    return int(seed_key[1:])


def without_keys(records: Bytes) -> Bytes:
    examples = Examples.parse(records)
    return examples.rename(
        [None if _ANY_KEY.fullmatch(name) else name for name in examples.names]
    ).serialize()


def _key(side: str, number: int) -> str:
    return f"{side}{number:010d}"  # padded, because NSL breaks ties by comparing ids as text


def _write_keyed(
    path: str, build: Callable[[slice], Bytes], side: str, numbers: np.ndarray, sizes: np.ndarray
) -> None:
    def keyed(run: slice) -> Bytes:
        keys = arrays.from_list([_key(side, number) for number in numbers[run].tolist()])
        # Messages merge when they are run together.
        return arrays.join([build(run), serialize({KEY: Feature.of(keys)})])

    write_shards(keyed, sizes, {path: slice(0, len(numbers))})


def _edge_lines(join: Join) -> Iterator[bytes]:
    for run in pieces(join.neighbors.counts, EDGES_AT_ONCE):
        chosen = join.neighbors[run]
        seeds = arrays.owners_of(chosen.counts) + run.start
        edges = zip(seeds.tolist(), chosen.targets.tolist(), chosen.weights.tolist(), strict=True)
        yield "".join(
            f"{_key('s', seed)}\t{_key('n', target)}\t{weight!r}\n" for seed, target, weight in edges
        ).encode()
