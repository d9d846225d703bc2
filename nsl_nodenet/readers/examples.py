"""TFRecords of Examples that have no manifest, read as a table and without TensorFlow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Kind, Role, Schema
from nsl_nodenet.graph.graph import with_edges
from nsl_nodenet.readers.options import COLUMN_OPTIONS, ReadOptions
from nsl_nodenet.readers.tables.cells import Cells, chunked, is_list
from nsl_nodenet.readers.tables.nodes import table_graph
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records.examples import Examples, Feature, ListType
from nsl_nodenet.records.foreign import example_batches, read_linked
from nsl_nodenet.records.join import own_features
from nsl_nodenet.records.layout import ID, LABEL
from nsl_nodenet.records.reading import role_by_name
from nsl_nodenet.records.wire import blame

USED_OPTIONS = (*COLUMN_OPTIONS, "id", "label", "decimal")  # these apply as to any table


def shown_as(paths: Sequence[str]) -> str:
    return paths[0] if len(paths) == 1 else storage.folder_of(paths[0])


def example_tables(files: Sequence[str], schema: Schema, options: ReadOptions) -> Iterator[Table]:
    """Each record's own features, a batch at a time, under the names that a model expects."""
    label, roles = options.label_column or schema.label_column or LABEL, _roles_by_name(files)
    seen = {label}  # a feature that is empty in a whole batch is absent from it
    done: dict[str, int] = {}
    for path, records in example_batches(files):
        with blame(path):
            columns = _columns(own_features(records), [label, LABEL])[0]
        if label not in columns and LABEL in columns and not options.label_column:
            columns[label] = columns.pop(LABEL)
        lists = [name for name, cells in columns.items() if is_list(cells.type) and name != label]
        if [spec.kind for spec in schema.columns] == [Kind.MATRIX] and len(lists) == 1:
            columns[schema.columns[0].name] = columns.pop(lists[0])
        seen.update(columns)
        columns |= {name: chunked(pa.nulls(records.count)) for name in sorted(seen - set(columns))}
        if roles:
            columns.setdefault("split", chunked(pa.repeat(roles[path].name.lower(), records.count)))
        yield Table.of(columns, path, done.get(path, 0) + 1)
        done[path] = done.get(path, 0) + records.count


def read_examples(paths: Sequence[str], options: ReadOptions) -> Graph:
    """The records with their packed neighbours as edges. Files named train and test bring their split."""
    shown = shown_as(paths)
    id, label = options.id or ID, options.label_column or LABEL
    labels = [LABEL] if label == "none" else label.split(",")
    nodes, has_ids, files, edges = read_linked(paths, shown, id, labels)
    with blame(shown):
        columns, notes = _columns(nodes, labels)
    del nodes  # as large as the features, of which more copies are to come
    pa.default_memory_pool().release_unused()
    # Names must be exact, since it is by its name that a neighbour's label was kept from being read.
    for name in filter(None, [options.id, *(labels if label not in (LABEL, "none") else ())]):
        if name not in columns:
            raise InputError(f"{shown} has no feature {name!r}. It has: {', '.join(list(columns)[:20])}.")
    if not has_ids:
        columns.pop(id, None)
    if not columns:
        raise InputError(f"{shown} has no feature that can be read. Check the path.")
    if options.label_values is None:
        options = replace(options, label=label if labels[0] in columns else "none")
    table = replace(Table.of(columns, shown), notes=tuple(notes))
    graph = table_graph(table, (), replace(options, id=id if has_ids else None), storage.name_of(shown))

    if [column.kind for column in graph.columns] == [Kind.MATRIX] and not graph.columns[0].parts:
        graph = replace(graph, columns=(replace(graph.columns[0], name="features"),))
    notes = list(graph.notes)
    if len(edges[0]):
        graph = with_edges(graph, *edges, options.directed)
        if not has_ids:
            notes.append("The records have no ids, so neighbours were matched to nodes by their features.")
    if extra := graph.node_count - len(files):
        notes.append(f"{extra:,} nodes occur only as neighbours, and count as unlabelled.")
    if (by_file := _roles_by_name(paths)) and not graph.roles_are_default and not options.split_column:
        roles = np.array([by_file[path] for path in files] + [Role.UNLABELLED] * extra, np.int8)
        graph = replace(graph, roles=roles * graph.labels.known, roles_are_default=True)
        held_out = [storage.name_of(path) for path, role in by_file.items() if role is not Role.TRAIN]
        notes.append(
            f"Held out, going by file name: {', '.join(held_out[:4])}{', ...' * (len(held_out) > 4)}."
        )
    return replace(graph, directed=options.directed, notes=tuple(notes))


def _roles_by_name(paths: Sequence[str]) -> dict[str, Role]:
    """Empty unless the names set some files, but not all, apart from training."""
    roles = {path: role_by_name(path) or Role.TRAIN for path in paths}
    return roles if 0 < list(roles.values()).count(Role.TRAIN) < len(roles) else {}


def _columns(examples: Examples, labels: Sequence[str]) -> tuple[dict[str, Cells], list[str]]:
    """A column for each feature that a table can hold, and a note on each other one."""
    columns, notes = {}, []
    for name in sorted(examples.names):
        feature = examples.feature(name)
        if name in labels and feature.type is not ListType.BYTES:  # as in NSL's examples, -1 is no label
            known = (feature.values != -1) & ~np.isnan(feature.values)
            counts = np.bincount(arrays.owners_of(feature.counts)[known], minlength=examples.count)
            feature = Feature(feature.type, feature.values[known], counts)
        if (cells := _cells(feature)) is None:
            notes.append(f"Left out feature {name!r}: it is binary, or floats of varying length.")
        else:
            columns[name] = chunked(cells)
    return columns, notes


def _cells(feature: Feature) -> pa.Array | None:
    """Plain values if no example has several, and otherwise lists. An example with none has an empty cell."""
    counts, offsets = feature.counts, arrays.offsets_of(feature.counts)
    if feature.type is ListType.FLOAT and len(np.unique(counts[counts > 0])) > 1:
        return None
    try:
        values = (
            feature.values.cast(pa.string()) if feature.type is ListType.BYTES else pa.array(feature.values)
        )
    except pa.ArrowInvalid:
        return None
    if counts.max(initial=0) <= 1:
        return values.take(pa.array(offsets[:-1], mask=counts == 0))
    return pa.LargeListArray.from_arrays(offsets, values, mask=pa.array(counts == 0))
