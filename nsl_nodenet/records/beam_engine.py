"""The join as Beam transforms. Workers hold a batch of records, or one node's edges, and never the graph."""

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import apache_beam as beam
import numpy as np
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.options.pipeline_options import PipelineOptions

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.example_inputs import JoinInputs, duplicate_id, identify, parse_edges, split_lines
from nsl_nodenet.records.examples import Examples
from nsl_nodenet.records.join import merge
from nsl_nodenet.records.tfrecord import BATCH_BYTES, read_batches, shard_name
from nsl_nodenet.records.wire import blame

Id: TypeAlias = bytes
Node: TypeAlias = tuple[bool, str, bytes]  # whether it is labelled, its file, its Example
Edge: TypeAlias = tuple[float, Id]  # the weight, the far end
Copy: TypeAlias = tuple[int, float, bytes]  # the slot, the weight, the neighbour's Example
Group: TypeAlias = Sequence[Iterable[Any]]  # from CoGroupByKey: each input's values for one key


def join_with_beam(inputs: JoinInputs, paths: Sequence[str], compress: bool, options: Sequence[str]) -> None:
    """Joins NSL's inputs into these files, in no particular order."""
    stem = storage.join(storage.folder_of(paths[0]), f"beam-{uuid.uuid4().hex}")
    compression = CompressionTypes.GZIP if compress else CompressionTypes.UNCOMPRESSED
    try:
        # Beam's own default, DirectRunner, downloads and starts a runner binary. A later --runner wins.
        with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *options])) as pipeline:
            records = _packed_records(pipeline, inputs)
            _ = records | beam.io.WriteToTFRecord(stem, num_shards=len(paths), compression_type=compression)
    except Exception as error:  # each runner has exceptions of its own
        # Beam raises a worker's error again as a new one, with the name of the step added.
        reason = re.sub(r" \[while running .*", "", (str(error).strip() or repr(error)).splitlines()[-1])
        reason = reason if isinstance(error, InputError) else f"The Beam pipeline failed: {reason}"
        raise InputError(reason) from error
    for index, path in enumerate(paths):
        written = shard_name(stem, index, len(paths))
        if not storage.exists(written):  # Beam writes even a shard that has no records
            raise InputError(
                f"The Beam pipeline ended without writing shard {index + 1:,} of {len(paths):,}. "
                "Give an output path that the workers and this machine share, such as one on gs://."
            )
        storage.files(written).rename(written, path)


def _packed_records(pipeline: Any, inputs: JoinInputs) -> Any:
    """Edges are chosen by id alone, so only the Examples of chosen neighbours are shuffled to their seeds."""
    files = [(path, True) for path in inputs.labeled] + [(path, False) for path in inputs.unlabeled]
    nodes = (
        pipeline
        | "Example files" >> beam.Create(files)
        | "Read" >> beam.FlatMapTuple(lambda path, labeled: _read_nodes(path, labeled, inputs.id_feature))
        | beam.GroupByKey()
        | beam.MapTuple(_one_record)
    )
    seeds = nodes | "Seeds" >> beam.Filter(lambda node: node[1][0])
    is_seed = nodes | "Ids" >> beam.MapTuple(lambda node, record: (node, record[0]))
    by_target = (
        pipeline
        | "Graph files" >> beam.Create(inputs.graph)
        # Unlike a file of records, a large text file can be shared among workers.
        | beam.io.ReadAllFromText(coder=beam.coders.BytesCoder(), with_filename=True)
        | "Batch lines" >> _batches(lambda item: len(item[1]) + 1)
        | beam.FlatMap(_edges_by_target, inputs.add_undirected_edges)
    )
    by_source = (is_seed, by_target) | "By target" >> beam.CoGroupByKey() | beam.FlatMapTuple(_if_known)
    edge_lists = (is_seed, by_source) | "By source" >> beam.CoGroupByKey()
    wanted = edge_lists | beam.FlatMapTuple(lambda seed, group: _choose(seed, group, inputs.max_neighbors))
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


def _read_nodes(path: str, labeled: bool, id_feature: str) -> Iterator[tuple[Id, Node]]:
    with blame(path):
        for batch in read_batches(path):
            nodes = [(labeled, path, record) for record in arrays.to_list(batch)]
            yield from zip(arrays.to_list(identify(batch, id_feature)), nodes, strict=True)


def _one_record(node: Id, records: Iterable[Node]) -> tuple[Id, Node]:
    found = list(records)
    for side in (True, False):
        paths = [path for labeled, path, _ in found if labeled == side]
        if len(paths) > 1:
            raise duplicate_id(node, paths)
    return node, max(found)  # the labelled one, as in NSL


def _edges_by_target(batch: list[tuple[str, bytes]], undirected: bool) -> Iterator[tuple[Id, Edge]]:
    for path, items in groupby(batch, key=lambda item: item[0]):
        sources, targets, weights = parse_edges(
            [line for _, text in items for line in split_lines(text)], path
        )
        edges = zip(arrays.to_list(sources), arrays.to_list(targets), weights.tolist(), strict=True)
        for source, target, weight in edges:
            yield target, (weight, source)
            if undirected:
                yield source, (weight, target)


def _if_known(target: Id, group: Group) -> Iterator[tuple[Id, Edge]]:
    has_example, edges = group
    if list(has_example):
        for weight, source in edges:
            yield source, (weight, target)


def _choose(source: Id, group: Group, limit: int | None) -> Iterator[tuple[Id, tuple[Id, int, float]]]:
    """`Neighbors.strongest` for one seed: by weight and then by id, both descending, and each target once."""
    is_seed, edges = group
    heaviest: dict[Id, float] = {}
    for weight, target in sorted(edges, reverse=True) if any(is_seed) else ():
        heaviest.setdefault(target, weight)
    for slot, target in enumerate(list(heaviest)[:limit]):
        yield target, (source, slot, heaviest[target])


def _copy_to_seeds(_: Id, group: Group) -> Iterator[tuple[Id, Copy]]:
    ((_, _, example),), wanted = group
    for seed, slot, weight in wanted:
        yield seed, (slot, weight, example)


def _in_slot_order(_: Id, group: Group) -> tuple[bytes, list[Copy]]:
    ((_, _, example),), copies = group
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
