"""Reading rows as a model's training rows were read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, ColumnSpec, Graph, Kind, Labels, Schema
from nsl_nodenet.graph.columns import compact
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import cells_of
from nsl_nodenet.readers.tables.labels import read_labels
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.table import Table
from nsl_nodenet.readers.tables.values import read_column


def schema_columns(
    table: Table, schema: Schema, options: ReadOptions, taken: Collection[str | None], notes: list[str]
) -> tuple[Column, ...]:
    """The model's columns. Those `taken` hold ids, labels and the like. `notes` serves all chunks."""
    wanted = [_source_names(table, schema, spec, taken) for spec in schema.columns]
    found = {name: table.find(name) for names in wanted for name in names}
    # A column that has the very name of one of the model's cannot stand in for another.
    if missing := [name for name, one in found.items() if one is None or (one != name and one in found)]:
        advice = "Add or rename the column; its cells may be empty."
        raise _lacking(table.name, missing, table.columns, advice)
    return tuple(
        read_column(table, [str(found[name]) for name in names], spec, options, notes)
        for spec, names in zip(schema.columns, wanted, strict=True)
    )


def _source_names(
    table: Table, schema: Schema, spec: ColumnSpec, taken: Collection[str | None]
) -> Sequence[str]:
    """The table's columns that make up one of the model's."""
    if spec.kind is not Kind.MATRIX or table.find(spec.name):
        return [spec.name]
    if spec.parts:
        return spec.parts
    # A model trained on a bare matrix knows no names, so the columns count in their order.
    rest = [name for name in table.columns if name not in taken]
    return rest if len(schema.columns) == 1 and len(rest) == spec.width else [spec.name]


def _lacking(where: str, missing: list[str], present: Iterable[str], advice: str) -> InputError:
    return InputError(
        f"{where} lacks {listed(missing)}, which the model was trained on. It has {listed(present)}. {advice}"
    )


def schema_labels(table: Table, schema: Schema, options: ReadOptions, classes: Sequence[str]) -> Labels:
    """The labels in the model's label column, or the given one, split and spelled as its `classes` are."""
    names = table.require_all(options.label_column or schema.label_column or "label", "label")
    options = replace(options, label_separator=options.label_separator or schema.label_separator)
    return read_labels(table, names, options, classes)[0]


def conform(graph: Graph, schema: Schema) -> Graph:
    """A graph that is already read, such as a matrix or records, with the model's columns."""
    specs = schema.columns
    found = {column.name: column for column in graph.columns}
    if len(specs) == len(graph.columns) == 1 and specs[0].kind is graph.columns[0].kind is Kind.MATRIX:
        found = {specs[0].name: graph.columns[0]}
    if missing := [spec.name for spec in specs if spec.name not in found]:
        raise _lacking(graph.name, missing, found, "Give a table with the model's columns.")
    notes = list(graph.notes)
    columns = tuple(_converted(found[spec.name], spec, graph.name, notes) for spec in specs)
    return replace(graph, columns=columns, notes=tuple(notes))


def _converted(column: Column, spec: ColumnSpec, where: str, notes: list[str]) -> Column:
    values = column.values
    if column.kind is Kind.MATRIX and column.spec.width != spec.width:
        raise InputError(
            f"{where} has {column.spec.width:,} values per row in {column.name!r}, but the model "
            f"was trained on {spec.width:,}. Give the same features, in the same order."
        )
    if column.kind is spec.kind and (spec.kind is not Kind.TOKENS or column.notation == spec.notation):
        if spec.parts != column.parts and set(spec.parts) == set(column.parts):
            position = {part: number for number, part in enumerate(column.parts)}
            values = compact(values[:, [position[part] for part in spec.parts]])
        return spec.column(values)
    if column.kind is Kind.TOKENS:
        # Format 1 wrote the spaces inside a token as underscores.
        space = "_" if column.notation or " " in (spec.notation or " ") else " "
        values = [
            [one.replace("_", space) for one in cell.split(column.spec.joiner) if one] for cell in values
        ]
    elif column.kind is Kind.MATRIX:
        values = values.sum(axis=1)  # of width 1
    table = Table.of({spec.name: cells_of(values)}, where)
    return read_column(table, [spec.name], spec, ReadOptions(), notes)
