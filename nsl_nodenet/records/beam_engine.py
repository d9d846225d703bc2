"""Packing on Apache Beam: here on `FnApiRunner`, or on whichever runner the pipeline options name."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from nsl_nodenet.errors import InputError
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import staged_join, storage
from nsl_nodenet.records.beam_join import packed_records
from nsl_nodenet.records.join_inputs import JoinInputs
from nsl_nodenet.records.local_engine import Join
from nsl_nodenet.records.tfrecord import frame, shard_name, write_file


def write_inputs(inputs: JoinInputs, paths: Sequence[str], compress: bool, options: Sequence[str]) -> None:
    """Joins NSL's inputs into these files, in no particular order."""
    stem = storage.join(storage.folder_of(paths[0]), "joined")
    with _pipeline(options) as pipeline:
        _ = (
            packed_records(pipeline, inputs)
            | beam.Values()
            | beam.io.WriteToTFRecord(
                stem,
                num_shards=len(paths),
                compression_type=CompressionTypes.GZIP if compress else CompressionTypes.UNCOMPRESSED,
            )
        )
    for index, path in enumerate(paths):
        written = shard_name(stem, index, len(paths))
        if storage.files(written).exists(written):
            storage.files(written).rename(written, path)
        else:  # Beam writes no file for a shard that got no records
            write_file(path, [frame(arrays.from_list([]), compress)])


def write_join(join: Join, shards: Mapping[str, slice], compress: bool, options: Sequence[str]) -> None:
    """Writes a graph's join. Shards, records and their order are those of the local engine."""
    paths, starts = list(shards), [run.start for run in shards.values()]
    inputs = staged_join.stage(join, storage.folder_of(paths[0]))
    with _pipeline(options) as pipeline:
        _ = (
            packed_records(pipeline, inputs)
            | beam.Map(_to_shard, paths, starts)
            | "By shard" >> beam.GroupByKey()
            | beam.Map(_write_shard, compress)
        )


@contextmanager
def _pipeline(options: Sequence[str]) -> Iterator[Any]:
    # Beam's own default, DirectRunner, downloads and starts a runner binary. A later --runner wins.
    flags = ["--runner=FnApiRunner", *options]
    try:
        with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
            yield pipeline
    except Exception as error:  # each runner has exceptions of its own
        # Beam raises a worker's error again as a new one, with the name of the step added.
        reason = re.sub(r" \[while running .*", "", (str(error).strip() or repr(error)).splitlines()[-1])
        raise InputError(
            reason if isinstance(error, InputError) else f"The Beam pipeline failed: {reason}"
        ) from error


def _to_shard(
    item: tuple[bytes, bytes], paths: list[str], starts: list[int]
) -> tuple[str, tuple[int, bytes]]:
    position = staged_join.position_of(item[0])
    return paths[bisect_right(starts, position) - 1], (position, item[1])


def _write_shard(shard: tuple[str, Iterable[tuple[int, bytes]]], compress: bool) -> None:
    """A retry writes the same records to the same staged file, so it does no harm."""
    path, records = shard
    ordered = staged_join.without_keys(arrays.from_list([record for _, record in sorted(records)]))
    with FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED) as stream:
        stream.write(bytes(frame(ordered, compress)))
