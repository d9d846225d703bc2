"""The join as NSL's own `pack_nbrs` does it: in memory, one Example at a time. It is the reference."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from unittest import mock

from nsl_nodenet.errors import InputError
from nsl_nodenet.nsl_import import nsl
from nsl_nodenet.records import staged_join, storage
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.join_inputs import JoinInputs, edge_lines
from nsl_nodenet.records.local_engine import Join, write_shards
from nsl_nodenet.records.spool import scratch_place, spool_for
from nsl_nodenet.records.tfrecord import frame, read_batches, write_file


def stock_pack_nbrs(*arguments: Any) -> None:
    """`nsl.tools.pack_nbrs`, on a Python whose `open` has no 'U' mode, without a warning for each edge."""

    def open_text(path: str, mode: str) -> IO[str]:
        return Path(path).open(mode.replace("U", ""), encoding="utf-8")

    with (
        mock.patch("neural_structured_learning.tools.graph_utils.open", open_text, create=True),
        mock.patch.object(logging.getLogger("absl"), "disabled", True),
    ):
        try:
            nsl.tools.pack_nbrs(*arguments)
        except UnicodeDecodeError as error:
            raise InputError("NSL needs ids in UTF-8. Convert them, or leave out --engine nsl.") from error


def write_inputs(inputs: JoinInputs, shards: Mapping[str, slice], compress: bool) -> None:
    with tempfile.TemporaryDirectory(dir=scratch_place(next(iter(shards)))) as scratch:
        _write(_as_single_files(inputs, scratch), scratch, shards, compress, lambda records: records)


def write_join(join: Join, shards: Mapping[str, slice], compress: bool) -> None:
    with tempfile.TemporaryDirectory(dir=scratch_place(next(iter(shards)))) as scratch:
        _write(staged_join.stage(join, scratch), scratch, shards, compress, staged_join.without_keys)


def _as_single_files(inputs: JoinInputs, scratch: str) -> JoinInputs:
    """NSL reads neither globs nor gzip, and its graph must be a local file without blank lines."""
    labeled, unlabeled, graph = (storage.join(scratch, name) for name in ("labeled", "unlabeled", "graph"))
    for single, paths in ((labeled, inputs.labeled), (unlabeled, inputs.unlabeled)):
        write_file(single, (frame(batch) for path in paths for batch in read_batches(path)))
    write_file(
        graph, (line + b"\n" for path in inputs.graph for lines in edge_lines(path) for line in lines if line)
    )
    return replace(inputs, labeled=[labeled], unlabeled=[unlabeled], graph=[graph])


def _write(
    inputs: JoinInputs,
    scratch: str,
    shards: Mapping[str, slice],
    compress: bool,
    finish: Callable[[Bytes], Bytes],
) -> None:
    merged = storage.join(scratch, "merged")
    stock_pack_nbrs(
        *inputs.labeled,
        *inputs.unlabeled,
        *inputs.graph,
        merged,
        inputs.add_undirected_edges,
        inputs.max_neighbors,
        inputs.id_feature,
    )
    with spool_for(merged) as spool:
        for batch in read_batches(merged):
            spool.append(finish(batch))
        write_shards(spool.run, spool.sizes, shards, compress)
