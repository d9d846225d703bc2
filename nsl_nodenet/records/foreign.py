"""Records without a manifest: plain Examples, or what NSL's packer or our four-path form made of them."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nsl_nodenet import storage
from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Column, ColumnSpec, Graph, Kind, Role, Schema, build_adjacency, edgeless
from nsl_nodenet.graph.label_copies import without_label_copies
from nsl_nodenet.records import byte_arrays as arrays
from nsl_nodenet.records import layout
from nsl_nodenet.records.byte_arrays import Bytes
from nsl_nodenet.records.examples import Examples, ListType, serialize
from nsl_nodenet.records.foreign_columns import first_strings, infer_spec, to_column, to_labels
from nsl_nodenet.records.join import WEIGHT, own_features, packed_copies
from nsl_nodenet.records.manifest import MANIFEST
from nsl_nodenet.records.tfrecord import read_batches
from nsl_nodenet.records.wire import RecordError, blame

_ROLE_WORDS = {
    "train": Role.TRAIN,
    "training": Role.TRAIN,
    "test": Role.TEST,
    "testing": Role.TEST,
    "validation": Role.VALIDATION,
    "valid": Role.VALIDATION,
    "val": Role.VALIDATION,
    "dev": Role.VALIDATION,
    "eval": Role.VALIDATION,
}


def role_by_name(path: str) -> Role | None:
    """What a name like `test_examples.tfr` says of the records in the file."""
    words = re.findall("[a-z]+", storage.name_of(path).lower())
    return next((_ROLE_WORDS[word] for word in reversed(words) if word in _ROLE_WORDS), None)


@dataclass
class _Neighbors:
    """The distinct neighbour copies met so far, and the edges that lead to them."""

    numbers: dict[str | bytes, int] = field(default_factory=dict)
    examples: list[Bytes] = field(default_factory=list)
    edges: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)


class ExampleFiles:
    """Reads files of Examples. The features `id` and `label` name the ids and the labels, if present."""

    def __init__(self, paths: Sequence[str], id: str | None, label: str | None) -> None:
        self.paths = paths
        self.shown = paths[0] if len(paths) == 1 else storage.folder_of(paths[0])
        self.id, self.label = id or layout.ID, label or layout.LABEL
        self._role_by_file = {path: role_by_name(path) or Role.TRAIN for path in paths}
        self._demanded = id, label

    def chunks(self, expected: Schema) -> Iterator[Graph]:
        """Each record's own node. A column keeps the kind that it is expected, or first seen, to have."""
        specs: dict[str, ColumnSpec] = {}
        done = 0
        for path, records in self._batches():
            if not done:
                self._choose_features(records.names, expected)
            # A few records cannot show that a list of word ids varies in length.
            specs |= {
                spec.name: spec
                for spec in expected.columns
                if spec.kind.holds_strings and spec.name in records.names
            }
            with blame(path):
                documents = self._documents(own_features(records), specs, done)
            yield self._with_split(documents, [path] * records.count)
            done += records.count

    def graph(self, directed: bool) -> Graph:
        """A node for each record, and one without a label for each neighbour that has no record."""
        files: list[str] = []  # of each record
        collected, neighbors = arrays.Collector(), _Neighbors()
        for path, records in self._batches():
            with blame(path):
                collected.add(own_features(records).serialize())
                self._add_copies(records, len(files), neighbors)
            files += [path] * records.count
        if not files:
            raise InputError(f"{self.shown} holds no records. Check the path.")

        while neighbors.examples:
            collected.add(neighbors.examples.pop(0))
        with blame(self.shown):
            examples = Examples.parse(collected.finish())
            kept, node_of_copy = self._identify(examples, files)
            graph = self._documents(examples.take(kept), {}, 0)
        self._require(self._demanded, examples.names)
        columns, copied = without_label_copies(graph.columns, graph.labels)
        sources, copies, weights = (np.concatenate(part) for part in zip(*neighbors.edges, strict=True))
        adjacency, counts = build_adjacency(
            len(kept), sources, node_of_copy[copies], weights, directed=directed
        )
        notes = [*graph.notes, *(f"Left out feature {name!r}: it is a copy of the label." for name in copied)]
        if len(kept) > len(files):
            notes.append(
                f"{len(kept) - len(files):,} nodes occur only as neighbours, and count as unlabelled."
            )
        if len(sources) and graph.id_column is None:
            notes.append("The records have no ids, so neighbours were matched to nodes by their features.")
        graph = replace(
            graph,
            columns=columns,
            adjacency=adjacency,
            edge_counts=counts,
            directed=directed,
            notes=tuple(notes),
        )
        return self._with_split(graph, files)

    def _choose_features(self, names: list[str], expected: Schema) -> None:
        """Unless others were asked for, the ids and labels are where the model was trained to find them."""
        id, label = self._demanded
        self._require([id], names)  # labels may first appear in a later batch
        if not id and expected.id_column in names:
            self.id = expected.id_column
        if (
            not label
            and expected.label_column
            and (expected.label_column in names or self.label not in names)
        ):
            self.label = expected.label_column

    def _require(self, wanted: Iterable[str | None], names: list[str]) -> None:
        for name in wanted:
            if name and name not in names:
                raise InputError(f"{self.shown} has no feature {name!r}. It has: {', '.join(names[:20])}.")

    def _batches(self) -> Iterator[tuple[str, Examples]]:
        for path in self.paths:
            for batch in read_batches(path):
                with blame(path):
                    records = Examples.parse(batch)
                if layout.ROLE in records.names:
                    raise InputError(
                        f"{path} is a shard of a packed folder, but no {MANIFEST} beside it lists it. "
                        "Copy the whole folder, or pack again."
                    )
                yield path, records

    def _add_copies(self, records: Examples, first_record: int, neighbors: _Neighbors) -> None:
        copies, owners = packed_copies(records)
        weights = copies.feature(WEIGHT, ListType.FLOAT)
        if (weights.counts != 1).any() or not (np.isfinite(weights.values) & (weights.values >= 0)).all():
            raise RecordError(
                "a neighbour's weight is missing, negative or not finite. Pack again without it"
            )
        # NSL copies labels too, those of test nodes among them. They are dropped here, unread.
        copies = copies.rename([None if name in (WEIGHT, self.label) else name for name in copies.names])
        known = len(neighbors.numbers)
        keys = self._keys(copies, self._ids(copies))
        numbers = np.array([neighbors.numbers.setdefault(key, len(neighbors.numbers)) for key in keys], int)
        distinct, firsts = np.unique(numbers, return_index=True)
        neighbors.examples.append(copies.take(firsts[distinct >= known]).serialize())
        neighbors.edges.append((owners + first_record, numbers, weights.values))

    def _ids(self, examples: Examples) -> np.ndarray | None:
        ids = first_strings(examples.feature(self.id))
        return ids if (ids != "").all() else None

    def _keys(self, examples: Examples, ids: np.ndarray | None) -> Sequence[str | bytes]:
        """What tells nodes apart: their ids, or else a digest of their features in one fixed encoding."""
        if ids is not None:
            return ids.tolist()
        features = {name: examples.feature(name) for name in sorted(self._column_names(examples))}
        if not features:
            raise RecordError("the records have neither ids nor features. Check the path")
        return [
            hashlib.blake2b(data, digest_size=16).digest() for data in arrays.to_list(serialize(features))
        ]

    def _identify(self, examples: Examples, files: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Which of the records, and the copies after them, are nodes; and which node each copy is."""
        ids = self._ids(examples)
        node_of: dict[str | bytes, int] = {}
        kept, nodes = list(range(len(files))), []
        for place, key in enumerate(self._keys(examples, ids)):
            if place < len(files):
                if node_of.setdefault(key, place) != place and ids is not None:
                    where = " and ".join(dict.fromkeys([files[node_of[key]], files[place]]))
                    raise InputError(f"The id {key!r} has two records, in {where}. Give each node one.")
                continue
            if node_of.setdefault(key, len(kept)) == len(kept):
                kept.append(place)
            nodes.append(node_of[key])
        return np.array(kept), np.array(nodes, np.int64)

    def _column_names(self, examples: Examples) -> list[str]:
        return [name for name in examples.names if name not in (self.id, self.label)]

    def _documents(self, examples: Examples, specs: dict[str, ColumnSpec], first_row: int) -> Graph:
        columns: list[Column] = []
        notes = []
        for name in sorted({*self._column_names(examples), *specs}):
            feature = examples.feature(name)
            if spec := specs.get(name) or infer_spec(name, feature):
                specs[name] = spec
                columns.append(to_column(spec, feature))
            else:
                notes.append(f"Left out feature {name!r}: it is empty, binary, or floats of varying length.")
        if len(columns) == 1 and columns[0].kind is Kind.MATRIX:
            columns = [replace(columns[0], name="features")]
        ids = self._ids(examples)
        row_numbers = range(first_row, first_row + examples.count)
        return edgeless(
            np.array(list(map(str, row_numbers)), object) if ids is None else ids,
            tuple(columns),
            to_labels(examples.feature(self.label)),
            name=storage.name_of(self.shown.rstrip("/")),
            id_column=None if ids is None else self.id,
            label_column=self.label if self.label in examples.names else None,
            notes=tuple(notes),
        )

    def _with_split(self, graph: Graph, files: list[str]) -> Graph:
        by_file = self._role_by_file
        held_out = [storage.name_of(path) for path, role in by_file.items() if role is not Role.TRAIN]
        if not 0 < len(held_out) < len(by_file):
            return graph
        roles = np.full(graph.node_count, Role.UNLABELLED, np.int8)
        roles[: len(files)] = [by_file[path] for path in files]
        roles[~graph.labels.known] = Role.UNLABELLED
        note = f"Held out, going by file name: {', '.join(held_out[:4])}{', ...' * (len(held_out) > 4)}."
        return replace(graph, roles=roles, roles_are_default=True, notes=(*graph.notes, note))
