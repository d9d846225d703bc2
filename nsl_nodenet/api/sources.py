"""Opening what a user gave `fit`, in memory or as a stream."""

from dataclasses import replace
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, SplitOptions
from nsl_nodenet.graph.diagnostics import check_trainable
from nsl_nodenet.progress import log
from nsl_nodenet.readers import read_graph
from nsl_nodenet.readers.files import as_paths
from nsl_nodenet.records.reading import is_packed_folder
from nsl_nodenet.records.stream import PackedGraph
from nsl_nodenet.serving.loading import Model
from nsl_nodenet.training.corpus import Corpus, StreamedCorpus
from nsl_nodenet.training.memory import fits_in_memory


def open_corpus(
    source: Any, edges: Any, stream: bool | None, split: SplitOptions, exported: Model | None, **reading: Any
) -> Corpus:
    """Reads the source, or for a model that is trained further, that model's columns of it."""
    paths = as_paths(source) or []
    as_packed = len(paths) == 1 and is_packed_folder(paths[0]) and edges is None and split.method is None
    if stream and not as_packed:
        raise InputError(
            "Only a packed folder streams, with its own edges and split. Run nsl-nodenet pack first."
        )
    if as_packed and stream is not False:
        packed = PackedGraph(paths[0])
        if stream or not fits_in_memory(packed.manifest):
            log.info(f"Streaming {packed.structure!r}")
            check_trainable(replace(packed.structure, columns=packed.sample(1)))
            held = (packed.schema.columns, packed.structure.labels.multi)
            if exported is not None and held != (exported.schema.columns, exported.multi):
                raise InputError(
                    f"{paths[0]} does not hold the columns and kind of labels that {exported.path} takes. "
                    "Pack just those, in its order, or give --no-stream."
                )
            return StreamedCorpus(packed)
    graph = read_graph(source, edges, **reading)
    check_trainable(graph)
    return Corpus(graph if exported is None else _with_columns_of(exported, graph))


def _with_columns_of(exported: Model, graph: Graph) -> Graph:
    found = {column.name: column for column in graph.columns}
    for spec in exported.schema.columns:
        if spec.name not in found or found[spec.name].spec != spec:
            raise InputError(
                f"{exported.path} takes the column {spec.name!r} as {spec.kind}, and {graph.name} has no "
                f"such column of that type and width. Add it, or give --type '{spec.name}={spec.kind}'."
            )
    if graph.labels.multi != exported.multi:
        raise InputError(
            f"{exported.path} and {graph.name} differ in whether a node may have several labels."
        )
    return replace(graph, columns=tuple(found[spec.name] for spec in exported.schema.columns))
