"""The input of `nsl.tools.build_graph`: TFRecords of Examples, each with an id and an embedding."""

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, Graph, Kind, edgeless
from nsl_nodenet.progress import log
from nsl_nodenet.records import storage
from nsl_nodenet.records.examples import Examples, ListType
from nsl_nodenet.records.foreign_columns import first_strings
from nsl_nodenet.records.tfrecord import read_batches
from nsl_nodenet.records.wire import RecordError, blame


def read_embeddings(
    files: storage.Paths, id_feature_name: str = "id", embedding_feature_name: str = "embedding"
) -> Graph:
    """A graph without edges. As in NSL, an id's last complete record is the one that counts."""
    id_name, embedding_name = id_feature_name, embedding_feature_name
    paths = storage.expand(files)
    ids: list[str] = []
    blocks: list[np.ndarray] = []
    record_count, seen_names = 0, set()
    for path in paths:
        for batch in read_batches(path):
            with blame(path):
                examples = Examples.parse(batch)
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
            "Name the two with --id_feature_name and --embedding_feature_name."
        )
    if len(ids) < record_count:
        log.warning(f"Skipped {record_count - len(ids):,} records without {id_name!r} or {embedding_name!r}.")

    matrix = np.concatenate(blocks)
    del blocks[:]
    last_row = dict(zip(ids, range(len(ids)), strict=True))
    if len(last_row) < len(ids):
        log.warning(f"{len(ids) - len(last_row):,} records repeat an id. The last of each was used.")
        matrix = matrix[list(last_row.values())]
    columns = (Column(embedding_name, Kind.MATRIX, matrix),)
    return edgeless(np.array(list(last_row), object), columns, name=paths[0])


def _embeddings(
    examples: Examples, id_name: str, embedding_name: str, earlier: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    ids, embeddings = examples.feature(id_name), examples.feature(embedding_name, ListType.FLOAT)
    complete = (ids.counts > 0) & (embeddings.counts > 0)
    names, widths = first_strings(ids)[complete], embeddings.counts[complete]
    width = widths.max(initial=1) if earlier is None else earlier.shape[1]
    if (odd := widths != width).any():
        raise RecordError(
            f"{embedding_name!r} has {widths[odd][0]} numbers for the id {names[odd][0]!r} and {width} for "
            "others. Embed every document with the same model"
        )
    values = (
        embeddings.values if complete.all() else embeddings.values[np.repeat(complete, embeddings.counts)]
    )
    block = values.reshape(-1, width)
    if (odd := ~np.isfinite(block).all(axis=1)).any():
        raise RecordError(
            f"{embedding_name!r} holds NaN or infinity for the id {names[odd][0]!r}. Embed it again"
        )
    return names, block
