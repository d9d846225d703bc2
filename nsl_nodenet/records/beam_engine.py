"""The join as Beam transforms. Workers hold a batch of records, or one node's edges, and never the graph."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, TypeAlias

import apache_beam as beam
import numpy as np
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.options.pipeline_options import PipelineOptions

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.example_inputs import (
    JoinInputs,
    duplicate_id,
    id_ranks,
    identify,
    parse_edges,
    split_lines,
)
from nsl_nodenet.records.examples import Examples
from nsl_nodenet.records.join import Neighbors, merge
from nsl_nodenet.records.tfrecord import BATCH_BYTES, is_compressed, shard_name
from nsl_nodenet.records.wire import blame

Id: TypeAlias = bytes
Node: TypeAlias = tuple[bool, str, bytes]  # whether it is labelled, its file, its Example
Edge: TypeAlias = tuple[Id, float]  # the far end, the weight
Copy: TypeAlias = tuple[int, float, bytes]  # the slot, the weight, the neighbour's Example


def join_with_beam(inputs: JoinInputs, paths: Sequence[str], compress: bool, options: Sequence[str]) -> None:
    """Joins NSL's inputs into these files, in no particular order."""
    stem = storage.join(storage.folder_of(paths[0]), f"beam-{uuid.uuid4().hex}")
    compression = CompressionTypes.GZIP if compress else CompressionTypes.UNCOMPRESSED
    with _pipeline(options) as pipeline:
        records = _packed_records(pipeline, inputs)
        _ = records | beam.io.WriteToTFRecord(stem, num_shards=len(paths), compression_type=compression)
    for index, path in enumerate(paths):
        written = shard_name(stem, index, len(paths))
        if not storage.exists(written):  # Beam writes even a shard that has no records
            raise InputError(
                f"The Beam pipeline ended without writing shard {index + 1:,} of {len(paths):,}. "
                "Give an output path that the workers and this machine share, such as one on gs://."
            )
        storage.files(written).rename(written, path)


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


def _packed_records(pipeline: Any, inputs: JoinInputs) -> Any:
    """A PCollection of packed records.

    Edges are chosen by id alone, so that only the Examples of chosen neighbours are shuffled to their seeds.
    """
    examples = [
        _read_nodes(pipeline, labeled, alike, compressed, inputs.id_feature)
        for labeled, paths in ((True, inputs.labeled), (False, inputs.unlabeled))
        for compressed, alike in _by_compression(paths).items()
    ]
    nodes = examples | "All nodes" >> beam.Flatten() | beam.GroupByKey() | beam.MapTuple(_one_record)
    seeds = nodes | beam.FlatMapTuple(_if_labeled)
    present = nodes | "Ids" >> beam.MapTuple(lambda node, record: (node, record[0]))

    by_target = (
        pipeline
        | "Graph files" >> beam.Create(inputs.graph)
        | beam.io.ReadAllFromText(coder=beam.coders.BytesCoder(), with_filename=True)
        | "Batch lines" >> _batches(lambda item: len(item[1]) + 1)
        | "Lines by file" >> beam.FlatMap(_by_file)
        | beam.FlatMap(_edges_by_target, inputs.add_undirected_edges)
    )
    by_source = (
        (present, by_target) | "By target" >> beam.CoGroupByKey() | beam.FlatMapTuple(_to_known_target)
    )
    wanted = (
        (present, by_source)
        | "By source" >> beam.CoGroupByKey()
        | beam.FlatMapTuple(_from_seed)
        | "Batch edge lists" >> _batches(lambda item: 100 * len(item[1]))
        | beam.FlatMap(_choose, inputs.max_neighbors)
    )
    copies = (nodes, wanted) | "By neighbour" >> beam.CoGroupByKey() | beam.FlatMapTuple(_copy_to_seeds)
    return (
        (seeds, copies)
        | "By seed" >> beam.CoGroupByKey()
        | beam.MapTuple(_in_slot_order)
        | "Batch seeds" >> _batches(lambda item: len(item[0]) + sum(len(copy[2]) for copy in item[1]))
        | beam.FlatMap(_merge)
    )


def _batches(size_of: Any) -> Any:
    return beam.BatchElements(BATCH_BYTES // 8, BATCH_BYTES // 8, element_size_fn=size_of)


def _by_compression(paths: list[str]) -> dict[bool, list[str]]:
    alike = defaultdict(list)
    for path in paths:
        alike[is_compressed(path)].append(path)
    return alike


def _read_nodes(pipeline: Any, labeled: bool, paths: list[str], compressed: bool, id_feature: str) -> Any:
    compression = CompressionTypes.GZIP if compressed else CompressionTypes.UNCOMPRESSED
    step = f"{'labeled' if labeled else 'unlabeled'} {compression}"
    return (
        pipeline
        | f"List {step}" >> beam.Create(paths)
        | f"Read {step}" >> beam.io.ReadAllFromTFRecord(compression_type=compression, with_filename=True)
        | f"Batch {step}" >> _batches(lambda item: len(item[1]) + 1)
        | f"By file {step}" >> beam.FlatMap(_by_file)
        | f"Identify {step}" >> beam.FlatMap(_identify, labeled, id_feature)
    )


def _by_file(batch: list[tuple[str, bytes]]) -> Iterator[tuple[str, list[bytes]]]:
    for path, items in groupby(batch, key=lambda item: item[0]):
        yield path, [content for _, content in items]


def _identify(batch: tuple[str, list[bytes]], labeled: bool, id_feature: str) -> Iterator[tuple[Id, Node]]:
    path, records = batch
    with blame(path):
        ids = arrays.to_list(identify(arrays.from_list(records), id_feature))
    for node, record in zip(ids, records, strict=True):
        yield node, (labeled, path, record)


def _edges_by_target(batch: tuple[str, list[bytes]], undirected: bool) -> Iterator[tuple[Id, Edge]]:
    path, lines = batch
    edges = parse_edges([line for text in lines for line in split_lines(text)], path)
    ends = (arrays.to_list(edges.sources), arrays.to_list(edges.targets))
    for source, target, weight in zip(*ends, edges.weights.tolist(), strict=True):
        yield target, (source, weight)
        if undirected:
            yield source, (target, weight)


def _one_record(node: Id, records: Iterable[Node]) -> tuple[Id, Node]:
    found = list(records)
    for side in (True, False):
        paths = [path for labeled, path, _ in found if labeled == side]
        if len(paths) > 1:
            raise duplicate_id(node, sorted(set(paths)))
    return node, max(found)  # the labelled one, as in NSL


def _if_labeled(node: Id, record: Node) -> Iterator[tuple[Id, bytes]]:
    if record[0]:
        yield node, record[2]


def _to_known_target(target: Id, group: Sequence[Iterable[Any]]) -> Iterator[tuple[Id, Edge]]:
    present, edges = group
    if list(present):
        for source, weight in edges:
            yield source, (target, weight)


def _from_seed(source: Id, group: Sequence[Iterable[Any]]) -> Iterator[tuple[Id, list[Edge]]]:
    labeled, edges = group
    if any(labeled) and (found := list(edges)):
        yield source, found


def _choose(
    batch: list[tuple[Id, list[Edge]]], limit: int | None
) -> Iterator[tuple[Id, tuple[Id, int, float]]]:
    names, weights = zip(*(edge for _, edges in batch for edge in edges), strict=True)
    ranks = id_ranks(arrays.from_list(names))
    name_of = dict(zip(ranks.tolist(), names, strict=True))
    offsets = arrays.offsets_of(np.array([len(edges) for _, edges in batch]))
    chosen = Neighbors(offsets, ranks, np.array(weights)).strongest(ranks, limit)
    parts = (arrays.owners_of(chosen.counts), arrays.places_of(chosen.counts), chosen.targets, chosen.weights)
    for owner, slot, rank, weight in zip(*(part.tolist() for part in parts), strict=True):
        yield name_of[rank], (batch[owner][0], slot, weight)


def _copy_to_seeds(_: Id, group: Sequence[Iterable[Any]]) -> Iterator[tuple[Id, Copy]]:
    ((_, _, example),), wanted = group
    for seed, slot, weight in wanted:
        yield seed, (slot, weight, example)


def _in_slot_order(_: Id, group: Sequence[Iterable[Any]]) -> tuple[bytes, list[Copy]]:
    (example,), copies = group
    return example, sorted(copies)


def _merge(batch: list[tuple[bytes, list[Copy]]]) -> list[bytes]:
    seeds, copy_lists = zip(*batch, strict=True)
    copies = [copy for copy_list in copy_lists for copy in copy_list]
    records = merge(
        arrays.from_list(seeds),
        Examples.parse(arrays.from_list([example for _, _, example in copies])),
        np.array([len(copy_list) for copy_list in copy_lists]),
        np.array([weight for _, weight, _ in copies]),
    )
    return arrays.to_list(records)
