"""What `nsl.tools.build_graph` does, from the same files to the same lines."""

import os
from pathlib import Path

from nsl_nodenet.errors import InputError
from nsl_nodenet.outputs import atomic_file
from nsl_nodenet.records import storage
from nsl_nodenet.records.tfrecord import starts_with_record
from nsl_nodenet.similarity.build import report_unlinked
from nsl_nodenet.similarity.edge_files import write_tsv
from nsl_nodenet.similarity.embedding_records import read_embeddings
from nsl_nodenet.similarity.options import NSL_THRESHOLD, LinkOptions
from nsl_nodenet.similarity.pairs import similar_pairs

_NSL_DEFAULTS = LinkOptions(threshold=NSL_THRESHOLD)


def build_nsl_graph(
    embedding_files: storage.Paths,
    out: storage.PathLike,
    options: LinkOptions = _NSL_DEFAULTS,
    **feature_names: str,
) -> int:
    """Writes NSL's TSV and returns the number of edges. A negative threshold gives negative weights.

    Args:
        feature_names: `id_feature_name` and `embedding_feature_name`, if not "id" and "embedding".
    """
    if Path(out).is_file() and starts_with_record(os.fspath(out)):
        raise InputError(f"{out} holds records, which would be lost. Put the TSV file's name last.")
    with atomic_file(out) as staged:
        graph = read_embeddings(embedding_files, **feature_names)
        pairs = similar_pairs(graph.columns[0].values, options)
        report_unlinked(graph.node_count, pairs)
        write_tsv(staged, graph.ids, pairs)
    return len(pairs.weights)
