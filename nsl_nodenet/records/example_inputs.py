"""The inputs of NSL's `pack_nbrs`: Examples with ids, and edges as tab-separated lines."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples, ListType
from nsl_nodenet.records.join import WEIGHT, is_added_by_packing
from nsl_nodenet.records.tfrecord import BATCH_BYTES, open_uncompressed
from nsl_nodenet.records.wire import RecordError


@dataclass(frozen=True)
class JoinInputs:
    """What to join, and how. The first three are lists of files."""

    labeled: list[str]
    unlabeled: list[str]
    graph: list[str]
    add_undirected_edges: bool
    max_neighbors: int | None
    id_feature: str


class Edges(NamedTuple):
    sources: Bytes
    targets: Bytes
    weights: np.ndarray  # float64, since NSL orders neighbours before it rounds their weights


def identify(records: Bytes, id_feature: str) -> Bytes:
    """The id of each example. Refuses features that packing would overwrite, or be overwritten by."""
    examples = Examples.parse(records)
    if WEIGHT in examples.names:
        raise RecordError(
            f"a feature is called {WEIGHT!r}, so its copies would overwrite the edge weights "
            f"NL_nbr_<i>_{WEIGHT}. Rename it"
        )
    if packed := next(filter(is_added_by_packing, examples.names), None):
        raise RecordError(
            f"the records are packed already, as they have {packed!r}. Give the original Examples"
        )
    ids = examples.feature(id_feature, ListType.BYTES)
    if not ids.counts.all():
        raise RecordError(
            f"a record has no {id_feature!r} feature. Name the one that holds ids with "
            f"{option('id_feature_name')}; the records have: {', '.join(sorted(examples.names)[:20])}"
        )
    return ids.values.take(arrays.offsets_of(ids.counts)[:-1])


def duplicate_id(node: bytes, paths: Sequence[str]) -> InputError:
    files = " and ".join(sorted(set(paths)))
    return InputError(
        f"The id {node.decode(errors='replace')!r} has more than one record in {files}. "
        "Give each node one record."
    )


def split_lines(text: bytes) -> list[bytes]:
    return text.removeprefix(codecs.BOM_UTF8).splitlines()


def edge_lines(path: str) -> Iterator[list[bytes]]:
    """The file's lines, some megabytes at a time."""
    with open_uncompressed(path) as stream:
        while block := stream.read(BATCH_BYTES):
            yield split_lines(block + stream.readline())


def read_edges(path: str) -> Iterator[Edges]:
    done = 0
    for lines in edge_lines(path):
        yield parse_edges(lines, path, first_line=done + 1)
        done += len(lines)


def parse_edges(lines: list[bytes], path: str, first_line: int | None = None) -> Edges:
    """Reads `source<TAB>target[<TAB>weight]`. As in NSL, nothing is quoted and later cells are ignored."""
    every = arrays.from_list(lines)
    filled = np.flatnonzero(arrays.lengths(every))
    rows = pc.split_pattern(every.take(filled), b"\t")
    cells, starts, widths = rows.values, rows.offsets.to_numpy()[:-1], np.diff(rows.offsets.to_numpy())

    def bad_line(row: int, problem: str) -> InputError:
        where = path if first_line is None else f"{path}, line {first_line + filled[row]:,}"
        return InputError(
            f"{where}: {lines[filled[row]][:80].decode(errors='replace')!r} {problem}. "
            "Write each edge as source<TAB>target[<TAB>weight], in UTF-8, with no header."
        )

    if (widths < 2).any():
        raise bad_line(int((widths < 2).argmax()), "has no tab")
    weights, weighted = np.ones(len(filled)), np.flatnonzero(widths > 2)
    weights[weighted] = _numbers(cells.take(starts[weighted] + 2))
    if np.isnan(weights).any():
        raise bad_line(int(np.isnan(weights).argmax()), "has a weight that is not a number")
    return Edges(cells.take(starts), cells.take(starts + 1), weights)


def _numbers(cells: Bytes) -> np.ndarray:
    """What Python's `float`, which NSL uses, makes of each cell; NaN where it fails."""
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:  # Arrow is quicker, but refuses spaces and underscores
        return np.fromiter(map(_number, arrays.to_list(cells)), float)


def _number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
