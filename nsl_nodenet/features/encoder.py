"""All of a graph's columns, fitted and joined into the network's input."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise
from os import PathLike
from typing import Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.matrices import MatrixTransform
from nsl_nodenet.features.numbers import DateTransform, NumberTransform, read_days
from nsl_nodenet.features.readable import Terms, Texts
from nsl_nodenet.features.rows import Rows, WordRows, side_by_side
from nsl_nodenet.features.scalings import check_scaling
from nsl_nodenet.features.terms import TermsTransform
from nsl_nodenet.features.text_model import TextModel
from nsl_nodenet.features.transform import Transform, spread_sample
from nsl_nodenet.features.words import Rules, split
from nsl_nodenet.graph import Column, ColumnSpec, Kind
from nsl_nodenet.graph.columns import SPARSE_DENSITY

_TRANSFORMS: dict[Kind, type[Transform]] = {
    Kind.MATRIX: MatrixTransform,
    Kind.NUMBER: NumberTransform,
    Kind.BOOLEAN: NumberTransform,
    Kind.DATE: DateTransform,
    Kind.TEXT: TermsTransform,
    Kind.TOKENS: TermsTransform,
    Kind.CATEGORY: TermsTransform,
}
_WIDE_KINDS = (Kind.MATRIX, Kind.TEXT, Kind.TOKENS)
_CHUNK_CELLS = 2**20
_WORD_LENGTH = 7
_STATE_FILE, _ARRAYS_FILE = "encoder.json", "encoder.npz"


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns raw columns into float32 features, as an export does with TensorFlow ops.

    Attributes:
        input_specs: The schema's columns, and then the text model's vector if there is one.
        sources: For each transform, the places in `input_specs` of what it reads. Several texts are read as
            one, so that a word learnt from abstracts also counts in a title.
        gains: What each transform's features are multiplied by, to bring them to comparable sizes.
        text_model: Makes one more column from the texts. The last transform is that column's.
    """

    input_specs: tuple[ColumnSpec, ...]
    sources: Sequence[Sequence[int]]
    transforms: tuple[Transform, ...]
    gains: tuple[float, ...]
    scaling: str
    text_model: TextModel | None = None

    @classmethod
    def fit(cls, columns: Sequence[Column], scaling: str, text_model: str | TextModel | None = None) -> Self:
        """`text_model` is a sentence encoder's name on Hugging Face, or its folder."""
        check_scaling(scaling)
        if not columns:
            raise InputError("There is no column to learn from. Give text, numbers or categories per node.")
        model = TextModel.open(text_model) if isinstance(text_model, str | PathLike) else text_model
        vectors = [model.column(columns)] if model else []
        columns = [*columns, *vectors]
        sources = _sources(columns)
        gathered = _gathered(columns, sources)
        transforms = tuple(
            MatrixTransform.centring(each) if each in vectors else _TRANSFORMS[each.kind].fit(each, scaling)
            for each in gathered
        )
        specs = tuple(column.spec for column in columns)
        return cls(specs, sources, transforms, _gains(transforms, gathered), scaling, model)

    @classmethod
    def fit_transform(
        cls, columns: Sequence[Column], scaling: str, text_model: str | TextModel | None = None
    ) -> tuple[Self, Any]:
        encoder = cls.fit(columns, scaling, text_model)
        return encoder, encoder.transform(columns)

    @cached_property
    def width(self) -> int:
        return sum(transform.width for transform in self.transforms)

    @property
    def feature_names(self) -> list[str]:
        return [name for transform in self.transforms for name in transform.feature_names]

    @cached_property
    def is_sparse(self) -> bool:
        """Whether `transform` returns a csr_array, whatever the layout of its input."""
        filled = sum(1 if transform.is_sparse else transform.width for transform in self.transforms)
        return filled <= SPARSE_DENSITY * self.width

    @property
    def sparse_inputs(self) -> list[bool]:
        """For each of `input_specs`, whether it is a matrix that is kept sparse."""
        found = {
            source[0] for source, each in zip(self.sources, self.transforms, strict=True) if each.is_sparse
        }
        return [spec.kind is Kind.MATRIX and place in found for place, spec in enumerate(self.input_specs)]

    @cached_property
    def spans(self) -> list[slice]:
        """Where the features of each transform lie."""
        ends = accumulate((transform.width for transform in self.transforms), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def inputs(self, columns: Sequence[Column]) -> Sequence[Column]:
        """The columns of `input_specs`, from those of the schema. Other methods take either."""
        lacks_vector = self.text_model is not None and len(columns) < len(self.input_specs)
        used = slice(-1 if lacks_vector else None)
        if [(each.kind, each.values.shape[1:]) for each in columns] != self._shapes[used]:
            expected, found = _describe(self.input_specs[used]), _describe([each.spec for each in columns])
            raise InputError(f"The model takes {expected}, but was given {found}.")
        return [*columns, self.text_model.column(columns)] if self.text_model and lacks_vector else columns

    @cached_property
    def _shapes(self) -> list[tuple[Kind, tuple[int, ...]]]:
        return [(spec.kind, (spec.width,) if spec.kind is Kind.MATRIX else ()) for spec in self.input_specs]

    def transform(self, columns: Sequence[Column]) -> Any:
        """float32 [rows, width] without NaN: a csr_array if `is_sparse`, else an ndarray."""
        parts = (
            (rows, side_by_side(list(map(_scaled, blocks, self.gains)), self.is_sparse))
            for rows, blocks in self._chunks(columns)
        )
        if self.is_sparse:
            return sparse.vstack([part for _, part in parts], format="csr")
        matrix = np.empty((columns[0].values.shape[0], self.width), np.float32)
        for rows, part in parts:
            matrix[rows] = part
        return matrix

    def times(self, columns: Sequence[Column], kernel: np.ndarray) -> np.ndarray:
        """`transform(columns) @ kernel`, without building the features."""
        product = np.zeros((columns[0].values.shape[0], kernel.shape[1]), np.float32)
        for rows, blocks in self._chunks(columns):
            for block, gain, span in zip(blocks, self.gains, self.spans, strict=True):
                part = block.times(kernel[span])
                product[rows] += part if gain == 1 else gain * part
        return product

    def terms(self, columns: Sequence[Column]) -> Terms:
        """The features of these rows, by whole words. The text model's vector is one term for each row."""
        values, parts, names, texts = [], [], [], list[Texts | None]()
        gathered = _gathered(self.inputs(columns), self.sources)
        for transform, gain, column in zip(self.transforms, self.gains, gathered, strict=True):
            block, own_texts = transform(column.values), None
            if self.text_model and transform is self.transforms[-1]:
                values.append(sparse.eye_array(len(column.values), dtype=np.float32))
                part = sparse.csr_array(block.matrix())
                names += [self.text_model.TERM] * len(column.values)
            else:
                plain = sparse.csr_array((block.pairs if isinstance(block, WordRows) else block).matrix())
                used, feature_names = np.unique(plain.indices), transform.feature_names
                values.append(plain[:, used])
                part = sparse.eye_array(transform.width, dtype=np.float32, format="csr")[used]
                names += [feature_names[index] for index in used.tolist()]
            if isinstance(block, WordRows) and isinstance(transform, TermsTransform):
                values.append(block.words.matrix())
                part = sparse.vstack([part, block.parts.matrix()])
                names += [f"{transform.spec.name}: {word}" for word in block.spellings]
                own_texts = Texts(column.values, transform.rules) if column.kind is Kind.TEXT else None
            parts.append(gain * part)
            texts += [own_texts] * part.shape[0]
        return Terms(side_by_side(values, True), sparse.block_diag(parts, format="csr"), names, texts)

    def known_share(self, columns: Sequence[Column]) -> np.ndarray:
        """float32 [rows]: the share of a row's words that the vocabulary has, or 0 if it has no words.

        Without a text column it counts tokens, and without those it is 1.
        """
        kinds = [spec.kind for spec in self.input_specs]
        kind = Kind.TEXT if Kind.TEXT in kinds else Kind.TOKENS
        known, total = np.full((2, columns[0].values.shape[0]), kind not in kinds, np.float32)
        for transform, source in zip(self.transforms, self.sources, strict=True):
            if isinstance(transform, TermsTransform) and transform.spec.kind is kind:
                (column,) = _gathered(columns, [source])
                for rows in _row_runs([column]):
                    found = split(column.values[rows], transform.rules)
                    is_known = (transform.places(found.spellings) >= 0)[found.codes]
                    known[rows] += np.bincount(found.rows, is_known, len(found.lengths))
                    total[rows] += found.lengths
        return known / np.maximum(total, 1)

    def malformed(self, columns: Sequence[Column]) -> np.ndarray:
        """bool [rows]: which hold a date that cannot be read. `transform` takes it for an empty cell."""
        faulty = np.zeros(columns[0].values.shape[0], bool)
        for column in columns:
            if column.kind is Kind.DATE:
                faulty |= np.isnan(read_days(column.values)) & (column.values != "")
        return faulty

    def for_training(self) -> Self:
        """A stored encoder, set to keep its text model's vectors on disk as a newly fitted one does."""
        return replace(self, text_model=replace(self.text_model, caches=True)) if self.text_model else self

    def files(self) -> dict[str, bytes]:
        """Everything but the schema's specs, by file name."""
        arrays: dict[str, Any] = {}

        def store(value: np.ndarray | Rules) -> Any:
            if isinstance(value, Rules):
                return asdict(value)
            arrays[name := str(len(arrays))] = value
            return {"array": name}

        states = [{f.name: getattr(each, f.name) for f in fields(each)[1:]} for each in self.transforms]
        state: dict[str, Any] = {"scaling": self.scaling, "sources": self.sources, "gains": self.gains}
        state["transforms"] = states
        if self.text_model:
            state["text_model"] = self.text_model.to_json()
        text, archive = json.dumps(state, default=store), io.BytesIO()
        np.savez(archive, **arrays)
        files = {_STATE_FILE: text.encode(), _ARRAYS_FILE: archive.getvalue()}
        return files | (self.text_model.files if self.text_model else {})

    @classmethod
    def from_files(cls, read: Callable[[str], bytes], specs: Sequence[ColumnSpec]) -> Self:
        arrays: dict[str, np.ndarray] = {}

        def restore(value: dict[str, Any]) -> Any:
            if "array" in value and not arrays:
                arrays.update(np.load(io.BytesIO(read(_ARRAYS_FILE))))
            if "float32" in value:  # format 1 kept its arrays in the JSON
                return np.array(value["float32"], np.float32)
            return arrays[value["array"]] if "array" in value else value

        stored, model = json.loads(read(_STATE_FILE), object_hook=restore), None
        if "text_model" in stored:
            model = TextModel.from_json(stored["text_model"], read)
            specs = [*specs, ColumnSpec(model.INPUT, Kind.MATRIX, len(stored["transforms"][-1]["weights"]))]
        sources = stored.get("sources", [[place] for place in range(len(specs))])
        joined = (_joined_spec([specs[place] for place in source]) for source in sources)
        states = zip(joined, stored["transforms"], strict=True)
        transforms = tuple(_TRANSFORMS[spec.kind].restore(spec, state) for spec, state in states)
        return cls(tuple(specs), sources, transforms, tuple(stored["gains"]), stored["scaling"], model)

    @cached_property
    def _dense_width(self) -> int:
        return sum(each.width for each in self.transforms if not (each.is_sparse and self.is_sparse))

    def _chunks(self, columns: Sequence[Column]) -> Iterator[tuple[slice, list[Rows | WordRows]]]:
        """Runs of rows that are cheap to hold, each with the features of its columns, before the gains."""
        columns = self.inputs(columns)
        for rows in _row_runs(columns, self._dense_width):
            cells = [_joined([columns[place].values[rows] for place in source]) for source in self.sources]
            yield rows, [each(values) for each, values in zip(self.transforms, cells, strict=True)]


def _row_runs(columns: Sequence[Column], extra_width: int = 0) -> list[slice]:
    """At least one run of rows, each of about a million stored values, words and extra cells."""
    if (count := columns[0].values.shape[0]) <= 1:
        return [slice(0, count)]
    sizes = np.full(count, extra_width + 1)
    for column in columns:
        if column.kind.holds_strings:
            sizes += np.fromiter(map(len, column.values), int, count) // _WORD_LENGTH
        elif column.kind is Kind.MATRIX:
            sizes += np.diff(column.values.indptr) if sparse.issparse(column.values) else column.spec.width
    starts = [0, *(np.flatnonzero(np.diff(np.cumsum(sizes) // _CHUNK_CELLS)) + 1).tolist()]
    return [slice(start, stop) for start, stop in pairwise([*starts, count])]


def _sources(columns: Sequence[Column]) -> list[list[int]]:
    """Each column by itself, but all texts together: shortest first, so that a title is the opening."""
    texts = [place for place, column in enumerate(columns) if column.kind is Kind.TEXT]
    texts.sort(key=lambda place: np.mean([*filter(None, map(len, columns[place].values))] or 0))
    others = [[place] for place in range(len(columns)) if place not in texts]
    return sorted([*others, texts] if texts else others, key=min)


def _gathered(columns: Sequence[Column], sources: Sequence[Sequence[int]]) -> list[Column]:
    """What each transform reads."""
    groups = ([columns[place] for place in source] for source in sources)
    return [
        _joined_spec([each.spec for each in group]).column(_joined([each.values for each in group]))
        if group[1:]
        else group[0]
        for group in groups
    ]


def _joined(values: Sequence[Any]) -> Any:
    """One column's values, or several columns' texts as one."""
    return np.fromiter(map(" ".join, zip(*values, strict=True)), object) if values[1:] else values[0]


def _joined_spec(specs: Sequence[ColumnSpec]) -> ColumnSpec:
    return replace(specs[0], name="/".join(spec.name for spec in specs) if len(specs) <= 3 else "text")


def _scaled(block: Rows | WordRows, gain: float) -> Any:
    return block.matrix() if gain == 1 else gain * block.matrix()


def _gains(transforms: Sequence[Transform], columns: Sequence[Column]) -> tuple[float, ...]:
    """Beside other columns a matrix weighs as much as a text, and so do all narrow columns together."""
    narrow = sum(column.kind not in _WIDE_KINDS for column in columns)
    if len(columns) in (1, narrow):
        return (1.0,) * len(columns)

    def gain(transform: Transform, column: Column) -> float:
        if not isinstance(transform, MatrixTransform):
            return 1.0 if column.kind in _WIDE_KINDS else narrow**-0.5
        sample = spread_sample(column.values, 2_000)
        length = np.linalg.norm(transform(sample).values.astype(float))
        return float(sample.shape[0] ** 0.5 / length) if length else 1.0

    return tuple(map(gain, transforms, columns))


def _describe(specs: Sequence[ColumnSpec]) -> str:
    return ", ".join(
        f"{spec.name} ({f'{spec.width:,} numbers' if spec.kind is Kind.MATRIX else spec.kind})"
        for spec in specs
    )
