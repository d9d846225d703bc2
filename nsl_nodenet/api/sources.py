"""Opening what a user gave `fit`, in memory or as a stream."""

from dataclasses import replace
from typing import Any

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph import Graph, Schema, SplitOptions
from nsl_nodenet.graph.diagnostics import check_trainable
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_graph
from nsl_nodenet.readers.files import as_paths
from nsl_nodenet.readers.options import ReadOptions, refuse_unused
from nsl_nodenet.readers.tables.conform import conform
from nsl_nodenet.records.reading import is_packed_folder
from nsl_nodenet.records.stream import PackedGraph
from nsl_nodenet.serving.model import Model
from nsl_nodenet.training.sources import InMemory, NodeSource, Packed, fits_in_memory


def open_source(
    source: Any, edges: Any, stream: bool | None, split: SplitOptions, continued: Model | None, **reading: Any
) -> NodeSource:
    """Reads the source, or for a model that is trained further, that model's columns of it."""
    paths, options = as_paths(source) or [], ReadOptions(**reading)
    as_packed = edges is None and split.method is None and options.label_values is None
    can_stream = len(paths) == 1 and is_packed_folder(paths[0]) and as_packed
    if stream and not can_stream:
        raise InputError(
            "Only a packed folder streams, with its own edges, labels and split. Run nsl-nodenet pack first."
        )
    if can_stream and stream is not False:
        packed = PackedGraph(paths[0])
        if stream or not fits_in_memory(packed.manifest):
            return _streamed(packed, paths[0], options, continued)
    graph = read_graph(source, edges, **reading)
    check_trainable(graph)
    return InMemory(graph if continued is None else _with_columns_of(continued, graph))


def _streamed(packed: PackedGraph, path: str, options: ReadOptions, continued: Model | None) -> NodeSource:
    refuse_unused(options, packed.structure)
    log.info("\n  ".join([f"Streaming {packed.structure!r}", *packed.structure.notes]))
    check_trainable(replace(packed.structure, columns=packed.sample(1)))
    held = (_layout(packed.schema), packed.structure.labels.multi)
    if continued is not None and held != (_layout(continued.schema), continued.multi):
        raise InputError(
            f"{path} does not hold the columns and kind of labels that {continued.path} takes. "
            f"Pack just those, in its order, or give {option('stream', False)}."
        )
    return Packed(packed)


def _layout(schema: Schema) -> list[tuple]:
    """How the values are held. How the source spelled its numbers and dates no longer matters."""
    return [(spec.name, spec.kind, spec.width, spec.parts, spec.joiner) for spec in schema.columns]


def _with_columns_of(continued: Model, graph: Graph) -> Graph:
    found = {column.name: column for column in graph.columns}
    for spec in continued.schema.columns:
        if spec.name not in found or found[spec.name].kind is not spec.kind:
            raise InputError(
                f"{continued.path} takes the column {spec.name!r} as {spec.kind}, and {graph.name} has no "
                f"such column of that type. Add it, or give "
                f"{option('types', {spec.name: str(spec.kind)})}."
            )
    if graph.labels.multi != continued.multi:
        raise InputError(
            f"{continued.path} and {graph.name} differ in whether a node may have several labels."
        )
    return conform(graph, continued.schema)
