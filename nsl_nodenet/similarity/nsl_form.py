"""What `nsl.tools.build_graph` does: from TFRecords of ids and embeddings to the same lines of TSV."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Column, Graph, Kind, edgeless
from nsl_nodenet.progress import log
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.examples import Examples, ListType
from nsl_nodenet.records.tfrecord import map_batches, starts_with_record
from nsl_nodenet.records.wire import RecordError, blame
from nsl_nodenet.similarity.build import report_unlinked
from nsl_nodenet.similarity.options import NSL_THRESHOLD, LinkOptions
from nsl_nodenet.similarity.pairs import Pairs, similar_pairs

_NSL_DEFAULTS = LinkOptions(threshold=NSL_THRESHOLD)
_PAIRS_PER_WRITE = 50_000


def build_nsl_graph(
    embedding_files: storage.Locations,
    out: storage.Location,
    options: LinkOptions = _NSL_DEFAULTS,
    **feature_names: str,
) -> int:
    """Writes NSL's TSV and returns the number of edges. A negative threshold gives negative weights.

    Args:
        feature_names: `id_feature_name` and `embedding_feature_name`, if not "id" and "embedding".
    """
    if Path(out).is_file() and starts_with_record(os.fspath(out)):
        raise InputError(f"{out} holds records, which would be lost. Put the TSV file's name last.")
    storage.check_not_an_input(out, embedding_files)
    with storage.atomic_file(out) as staged:
        graph = read_embeddings(embedding_files, **feature_names)
        pairs = similar_pairs(graph.columns[0].values, options)
        report_unlinked(graph.node_count, pairs)
        write_tsv(staged, graph.ids, pairs)
    return len(pairs.weights)


def read_embeddings(
    files: storage.Locations, id_feature_name: str = "id", embedding_feature_name: str = "embedding"
) -> Graph:
    """A graph without edges. As in NSL, an id's last complete record is the one that counts."""
    id_name, embedding_name = id_feature_name, embedding_feature_name
    paths = storage.expand(files)
    ids: list[str] = []
    blocks: list[np.ndarray] = []
    record_count, seen_names = 0, set()
    for path, examples in map_batches(Examples.parse, paths):
        with blame(path):
            names, block = _embeddings(examples, id_name, embedding_name, blocks[0] if blocks else None)
        if len(names):
            ids += names.tolist()
            blocks.append(block)
        record_count += examples.count
        seen_names.update(examples.names)
    if not ids:
        raise InputError(
            f"No record in {paths[0]} has both {id_name!r} and {embedding_name!r}. Features found: "
            f"{', '.join(sorted(seen_names)[:20]) or 'none'}. "
            f"Name the two with {option('id_feature_name')} and {option('embedding_feature_name')}."
        )
    if len(ids) < record_count:
        log.warning(f"Skipped {record_count - len(ids):,} records without {id_name!r} or {embedding_name!r}.")

    matrix = np.concatenate(blocks)
    blocks.clear()
    last_row = {name: row for row, name in enumerate(ids)}
    if len(last_row) < len(ids):
        log.warning(f"{len(ids) - len(last_row):,} records repeat an id. The last of each was used.")
        matrix = matrix[list(last_row.values())]
    columns = (Column(embedding_name, Kind.MATRIX, matrix),)
    return edgeless(np.array(list(last_row), object), columns, name=paths[0])


def _embeddings(
    examples: Examples, id_name: str, embedding_name: str, earlier: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and the embeddings of the examples that have both."""
    ids, embeddings = examples.feature(id_name), examples.feature(embedding_name, ListType.FLOAT)
    complete = (ids.counts > 0) & (embeddings.counts > 0)
    names, widths = ids.first_strings()[complete], embeddings.counts[complete]
    width = widths.max(initial=1) if earlier is None else earlier.shape[1]
    if (odd := widths != width).any():
        raise RecordError(
            f"{embedding_name!r} has {widths[odd][0]} numbers for the id {names[odd][0]!r} and {width} for "
            "others. Embed every document with the same model"
        )
    block = embeddings.values[np.repeat(complete, embeddings.counts)].reshape(-1, width)
    if (odd := ~np.isfinite(block).all(axis=1)).any():
        raise RecordError(
            f"{embedding_name!r} holds NaN or infinity for the id {names[odd][0]!r}. Embed it again"
        )
    return names, block


def in_runs(pairs: Pairs) -> Iterator[Pairs]:
    """At least one, and each small enough to write at once."""
    for start in range(0, max(len(pairs.weights), 1), _PAIRS_PER_WRITE):
        yield Pairs(*(part[start : start + _PAIRS_PER_WRITE] for part in pairs))


def write_tsv(path: Path, ids: np.ndarray, pairs: Pairs) -> None:
    """NSL's edge list: source, target and weight between tabs, without header or quoting."""
    if broken := next(filter(re.compile(r"[\t\r\n]").search, ids), None):
        raise InputError(
            f"The id {broken!r} holds a tab or a line break, which NSL's TSV cannot spell. "
            "Write a .csv, .parquet or .jsonl file."
        )
    cells = arrays.join([arrays.from_list(ids), b"\t"])
    with pa.output_stream(path, compression="detect") as file:
        for run in in_runs(pairs):
            source, target = cells.take(run.sources), cells.take(run.targets)
            weight = pa.array(run.weights).cast(pa.decimal128(7, 6)).cast(pa.string()).cast(cells.type)
            lines = arrays.join([source, target, weight, b"\n", target, source, weight, b"\n"])
            file.write(arrays.unpack(lines)[0])
