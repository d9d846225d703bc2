"""The stand-in for `nsl.tools.pack_nbrs`: Examples and a graph in, the same packed records out."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from nsl_nodenet.errors import InputError
from nsl_nodenet.records import storage
from nsl_nodenet.records.join_inputs import JoinInputs
from nsl_nodenet.records.local_engine import write_shards
from nsl_nodenet.records.local_join import plan_join
from nsl_nodenet.records.options import check_options
from nsl_nodenet.records.spool import spool_for
from nsl_nodenet.records.tfrecord import shard_name

MOST_SHARDS = 99_999


def pack_nbrs(
    labeled_examples_path: storage.Paths,
    unlabeled_examples_path: storage.Paths,
    graph_path: storage.Paths,
    output_training_data_path: storage.PathLike,
    add_undirected_edges: bool = False,
    max_nbrs: int | None = None,
    id_feature_name: str = "id",
    *,
    engine: str = "local",
    shards: int | None = None,
    compress: bool = False,
    beam_options: Sequence[str] = (),
) -> list[str]:
    """Merges each labelled Example with its heaviest out-neighbours, and returns the files written.

    The arguments before `engine` are NSL's. Each input may also be a glob or a list of files, and
    `unlabeled_examples_path` may be "". Where NSL would silently lose data, this raises `InputError`.

    Args:
        engine: "local", "nsl" or "beam". All write the same records; Beam does not keep their order.
        shards: Write this many files, named `OUTPUT-00000-of-0000N`, rather than one.
        compress: Whether to gzip the output.
        beam_options: Pipeline options, such as "--runner=DataflowRunner".
    """
    check_options(max_nbrs, engine, beam_options)
    if shards is not None and not 1 <= shards <= MOST_SHARDS:
        raise InputError(f"--shards is {shards}. Give a number from 1 to {MOST_SHARDS:,}.")
    inputs = JoinInputs(
        storage.expand(labeled_examples_path),
        storage.expand(unlabeled_examples_path) if unlabeled_examples_path else [],
        storage.expand(graph_path),
        add_undirected_edges,
        max_nbrs,
        id_feature_name,
    )
    out = os.fspath(output_training_data_path)
    folder, stem = storage.folder_of(out), storage.name_of(out)
    names = [shard_name(stem, index, shards) for index in range(shards)] if shards else [stem]
    # Shards of an earlier run with another count must go too, or a glob would read both.
    earlier = re.compile(re.escape(stem) + ("-[0-9]{5}-of-[0-9]{5}" if shards else ""))
    _check_destination(out, earlier, inputs)

    with storage.staged(folder, names, lambda name: bool(earlier.fullmatch(name)), out) as staging:
        paths = [storage.join(staging, name) for name in names]
        if engine == "beam":
            from nsl_nodenet.records import beam_engine

            beam_engine.write_inputs(inputs, paths, compress, beam_options)
        else:
            _write_here(inputs, paths, compress, engine)
    return [out.removesuffix(stem) + name for name in names]


def _write_here(inputs: JoinInputs, paths: list[str], compress: bool, engine: str) -> None:
    with spool_for(paths[0]) as spool:
        join = plan_join(inputs, spool)  # NSL needs these checks too, as it makes none
        bounds = [len(join.sizes) * index // len(paths) for index in range(len(paths) + 1)]
        runs = {path: slice(*ends) for path, ends in zip(paths, pairwise(bounds), strict=True)}
        if engine == "nsl":
            from nsl_nodenet.records import nsl_engine

            nsl_engine.write_inputs(inputs, runs, compress)
        else:
            write_shards(join.records, join.sizes, runs, compress)


def _check_destination(out: str, replaced: re.Pattern[str], inputs: JoinInputs) -> None:
    if not storage.name_of(out) or storage.files(out).isdir(out):
        raise InputError(f"Cannot write {out or 'to an empty name'}: it is a folder. Give a file name.")
    if storage.is_local(out) and Path(out).exists() and not Path(out).is_file():
        raise InputError(f"Cannot write {out}: it is a device or a pipe. Give a file name.")
    folder = Path(storage.folder_of(out)).resolve()
    for path in (*inputs.labeled, *inputs.unlabeled, *inputs.graph):
        if Path(path).resolve().parent == folder and replaced.fullmatch(Path(path).resolve().name):
            raise InputError(f"The output would replace the input {path}. Give the output another name.")
