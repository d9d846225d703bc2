"""Giving rows the columns of a schema. Nothing is inferred, so one row reads like a million."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, ColumnSpec, Graph, Kind, Labels, Schema, edgeless, matrix_column
from nsl_nodenet.graph.columns import compact
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import as_objects, cells_of
from nsl_nodenet.readers.tables.conventions import Conventions
from nsl_nodenet.readers.tables.ids import id_candidates, id_strings, is_index_name, usual_id_column
from nsl_nodenet.readers.tables.kinds import gather_numbers, read_column
from nsl_nodenet.readers.tables.labels import read_labels
from nsl_nodenet.readers.tables.names import listed
from nsl_nodenet.readers.tables.split_column import read_split, usual_split_column
from nsl_nodenet.readers.tables.table import Table


class Conformer:
    """Reads a source's chunks in turn."""

    def __init__(self, schema: Schema, options: ReadOptions, classes: Sequence[str], labels: bool) -> None:
        self._schema = schema
        self._options = options
        self._classes = classes
        self._wants_labels = labels
        self._conventions = Conventions(options)

    def from_table(self, table: Table, first_row: int) -> Graph:
        id_column = self._id_column(table)
        label = self._options.label_column or self._schema.label_column or "label"
        taken = {id_column, table.find(label), usual_split_column(table)}
        wanted = [(spec, self._sources(table, spec, taken)) for spec in self._schema.columns]
        if missing := [name for _, names in wanted for name in names if table.find(name) is None]:
            raise InputError(
                f"{table.name} lacks {listed(missing)}, which the model was trained on. It has "
                f"{listed(table.columns)}. Add or rename the column; its cells may be empty."
            )
        columns = tuple(
            self._column(table, spec, [table.require(name, "") for name in names]) for spec, names in wanted
        )
        labels = None
        split: dict[str, Any] = {}
        if self._wants_labels:
            labels, _ = read_labels(table, table.require_all(label, "--label"), self._options, self._classes)
            given = self._options.split_column
            if name := table.require(given, "--split-column") if given else usual_split_column(table):
                split, _ = read_split(table, name, self._conventions)
        ids = as_objects(id_strings(table, id_column, first_row))
        return edgeless(
            ids, columns, labels, name=table.name, id_column=id_column, notes=table.notes, **split
        )

    def _id_column(self, table: Table) -> str | None:
        if self._options.id is not None:
            return id_candidates(table, self._options.id, for_edges=False)[0]
        remembered = self._schema.id_column and table.find(self._schema.id_column)
        return remembered or usual_id_column(table)

    def _sources(self, table: Table, spec: ColumnSpec, taken: set[str | None]) -> Sequence[str]:
        """The table's columns that make up one of the schema's."""
        if spec.kind is not Kind.MATRIX or table.find(spec.name):
            return [spec.name]
        if spec.parts:
            return spec.parts
        # A model trained on a bare matrix knows no names, so the columns count in their order.
        rest = [name for name in table.columns if name not in taken and not is_index_name(name)]
        return rest if len(self._schema.columns) == 1 and len(rest) == spec.width else [spec.name]

    def _column(self, table: Table, spec: ColumnSpec, names: list[str]) -> Column:
        if len(names) > 1:
            return matrix_column(gather_numbers(table, names, self._conventions), spec.name, spec.parts)
        column = read_column(table, names[0], spec.kind, self._conventions, width=spec.width)
        return replace(column, name=spec.name, parts=spec.parts)

    def from_graph(self, graph: Graph) -> Graph:
        """For sources whose columns are already typed: matrices, records and Graphs."""
        specs = self._schema.columns
        found = {column.name: column for column in graph.columns}
        if len(specs) == len(graph.columns) == 1 and specs[0].kind is graph.columns[0].kind is Kind.MATRIX:
            found = {specs[0].name: graph.columns[0]}
        if missing := [spec.name for spec in specs if spec.name not in found]:
            raise InputError(
                f"{graph.name} lacks {listed(missing)}, which the model was trained on. It has "
                f"{listed(found)}. Give a table with the model's columns."
            )
        columns = tuple(self._retyped(found[spec.name], spec, graph.name) for spec in specs)
        labels = graph.labels if self._wants_labels else Labels.unknown(graph.node_count)
        return replace(graph, columns=columns, labels=labels)

    def _retyped(self, column: Column, spec: ColumnSpec, where: str) -> Column:
        if column.kind is Kind.MATRIX and column.spec.width != spec.width:
            raise InputError(
                f"{where} has {column.spec.width:,} values per row in {column.name!r}, but the model "
                f"was trained on {spec.width:,}. Give the same features, in the same order."
            )
        if column.kind is spec.kind:
            values = column.values
            if spec.parts != column.parts and set(spec.parts) == set(column.parts):
                position = {part: number for number, part in enumerate(column.parts)}
                values = compact(values[:, [position[part] for part in spec.parts]])
            return Column(spec.name, spec.kind, values, spec.parts)
        values = column.values.sum(axis=1) if column.kind is Kind.MATRIX else column.values  # of width 1
        return self._column(Table.of({spec.name: cells_of(values)}, where), spec, [spec.name])
