"""Packing a graph into a folder of train, validation and test records."""

import os
from collections.abc import Sequence

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Role, Split
from nsl_nodenet.records import storage
from nsl_nodenet.records.graph_records import GraphRecords
from nsl_nodenet.records.local_engine import Join, write_shards
from nsl_nodenet.records.manifest import MANIFEST, SHARD_NAME, Manifest, has_manifest
from nsl_nodenet.records.options import DEFAULT_MAX_NEIGHBORS, check_options
from nsl_nodenet.records.parallel import pieces
from nsl_nodenet.records.tfrecord import shard_name

SHARD_BYTES = 64 << 20  # a streamed shard is shuffled in memory


def pack(
    graph: Graph,
    split: Split,
    out: storage.PathLike,
    *,
    max_neighbors: int | None = DEFAULT_MAX_NEIGHBORS,
    engine: str = "local",
    compress: bool = False,
    seed: int = 0,
    beam_options: Sequence[str] = (),
) -> Manifest:
    """Writes NSL-format shards and a manifest to the folder `out`, replacing an earlier pack there.

    Args:
        max_neighbors: How many neighbours' features each training record copies; None for all.
            Every edge is stored whatever this is.
        engine: "local", "nsl" or "beam". All write the same records.
        compress: Whether to gzip the shards.
        seed: Fixes the order of the training records, and the choice among equally heavy edges.
        beam_options: Pipeline options, such as "--runner=DataflowRunner".
    """
    folder = os.fspath(out)
    check_options(max_neighbors, engine, beam_options)
    check_destination(folder)
    if not graph.node_count:
        raise InputError(f"{graph.name} has no nodes, so there is nothing to pack.")
    _remove_abandoned_staging(folder)

    names: list[str] = []
    with storage.staged(folder, names, _is_ours, folder) as staging:
        records = GraphRecords(graph, split)
        joins = {
            "train": records.training(max_neighbors, seed),
            "validation": records.held_out(Role.VALIDATION),
            "test": records.held_out(Role.TEST, Role.NEW),
        }
        counts = {}
        for group, join in joins.items():
            shards = _plan_shards(group, join, compress)
            paths = {storage.join(staging, name): run for name, run in shards.items()}
            _write(join, paths, compress, engine if group == "train" else "local", beam_options)
            counts[group] = {name: run.stop - run.start for name, run in shards.items()}
            names += shards
        manifest = Manifest(
            name=graph.name,
            schema=graph.schema,
            features=records.features,
            feature_bytes=records.feature_bytes,
            classes=list(graph.labels.classes),
            multi_label=graph.labels.multi,
            directed=graph.directed,
            edge_counts=graph.edge_counts,
            max_neighbors=max_neighbors,
            split_method=split.method,
            role_counts=split.counts,
            shards=counts,
        )
        manifest.write(staging)
        names.append(MANIFEST)
    return manifest


def check_destination(folder: str) -> None:
    """Refuses a place that is not new, empty or an earlier pack."""
    if not folder:
        raise InputError("--out is empty. Give the folder to pack into.")
    with storage.reporting("write", folder, "Choose another place."):
        system = storage.files(folder)
        if not system.exists(folder):
            return
        if not system.isdir(folder):
            raise InputError(f"Cannot pack into {folder}: it is a file. Give a folder.")
        others = [name for name in storage.names_in(folder) if not name.startswith(".")]
        if others and not has_manifest(folder):
            raise InputError(
                f"Cannot pack into {folder}: it holds {others[0]} and is not an earlier pack. "
                "Give a new or empty folder."
            )


def _is_ours(name: str) -> bool:
    return name == MANIFEST or bool(SHARD_NAME.fullmatch(name))


def _remove_abandoned_staging(folder: str) -> None:
    """A killed run cannot clean up after itself, and what it leaves is large and hidden."""
    with storage.reporting("write", folder, "Choose another place."):
        system = storage.files(folder)
        for name in storage.names_in(folder) if system.exists(folder) else ():
            if name.startswith(storage.STAGING_PREFIX):
                system.rmtree(storage.join(folder, name))


def _plan_shards(group: str, join: Join, compress: bool) -> dict[str, slice]:
    runs = pieces(join.sizes, SHARD_BYTES) if len(join.sizes) else []
    suffix = ".tfr.gz" if compress else ".tfr"
    return {shard_name(group, index, len(runs)) + suffix: run for index, run in enumerate(runs)}


def _write(join: Join, shards: dict[str, slice], compress: bool, engine: str, options: Sequence[str]) -> None:
    if engine == "local" or not shards:
        write_shards(join.records, join.sizes, shards, compress)
    elif engine == "nsl":
        from nsl_nodenet.records import nsl_engine

        nsl_engine.write_join(join, shards, compress)
    else:
        from nsl_nodenet.records import beam_engine

        beam_engine.write_join(join, shards, compress, options)
