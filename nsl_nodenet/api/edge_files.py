"""Writing a similarity graph's edges, each in both directions and with a weight of six decimals."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.features.scalings import check_scaling
from nsl_nodenet.readers import read_graph
from nsl_nodenet.serving.writers import table_writer
from nsl_nodenet.similarity.build import link_documents
from nsl_nodenet.similarity.nsl_form import in_runs, read_embeddings, write_tsv
from nsl_nodenet.similarity.options import LinkOptions
from nsl_nodenet.similarity.pairs import Pairs

_TSV_SUFFIXES = (".tsv", ".tab", ".txt", ".edges", "")


def write_edges(
    source: Any,
    out: storage.Location,
    options: LinkOptions,
    *,
    columns: Sequence[str] | None = None,
    scaling: str = "none",
    text_model: str | None = None,
    feature_names: dict[str, str] | None = None,
    **reading: Any,
) -> int:
    """Writes the edges of `build_graph` as NSL's TSV or as a table, by the name of `out`, and counts them.

    Args:
        feature_names: If any are given, the source is read as NSL's embeddings; see `read_embeddings`.
    """
    check_scaling(scaling)
    name, sources = os.fspath(out), (source, reading.get("edges"))
    is_tsv = name != "-" and Path(name.lower().removesuffix(".gz")).suffix in _TSV_SUFFIXES
    storage.check_not_an_input(out, *sources)
    with storage.atomic_file(out) if is_tsv else table_writer(out) as target:
        graph = read_embeddings(source, **feature_names) if feature_names else read_graph(source, **reading)
        pairs = link_documents(graph, options, columns, scaling, text_model)
        if isinstance(target, Path):
            write_tsv(target, graph.ids, pairs)
        else:
            target(_edge_tables(graph.ids, pairs))
    return len(pairs.weights)


def _edge_tables(ids: np.ndarray, pairs: Pairs) -> Iterator[pa.Table]:
    """One or more tables of source, target and weight."""
    names = pa.array(ids, pa.string())
    for sources, targets, weights in in_runs(pairs):
        ends = np.column_stack([sources, targets])
        yield pa.table(
            {
                "source": names.take(ends.ravel()),
                "target": names.take(ends[:, ::-1].ravel()),
                "weight": weights.round(6).repeat(2),
            }
        )
