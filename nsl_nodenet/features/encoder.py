"""All of a graph's columns, fitted and joined into the network's input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from nsl_nodenet.features.matrices import MatrixTransform
from nsl_nodenet.features.rows import rows_of, side_by_side
from nsl_nodenet.features.scalings import check_scaling
from nsl_nodenet.features.transform import Transform
from nsl_nodenet.graph import Column

Matrix = np.ndarray | sparse.csr_array


@dataclass(frozen=True, eq=False)
class Encoder:
    transforms: tuple[Transform, ...]
    scaling: str

    @classmethod
    def fit_transform(cls, columns: Sequence[Column], scaling: str) -> tuple[Self, Any]:
        check_scaling(scaling)
        encoder = cls(tuple(MatrixTransform.fit(column, scaling) for column in columns), scaling)
        return encoder, encoder.transform(columns)

    @property
    def width(self) -> int:
        return sum(transform.width for transform in self.transforms)

    @property
    def feature_names(self) -> list[str]:
        return [name for transform in self.transforms for name in transform.feature_names]

    def transform(self, columns: Sequence[Column]) -> Any:
        is_sparse = any(transform.is_sparse for transform in self.transforms)

        def parts() -> Iterator[Any]:
            for start in range(0, columns[0].values.shape[0], 8192):
                raws = [rows_of(column.values[start : start + 8192]) for column in columns]
                blocks = [transform(raw) for transform, raw in zip(self.transforms, raws, strict=True)]
                yield side_by_side(blocks, is_sparse).to_matrix()

        return sparse.vstack(list(parts()), format="csr") if is_sparse else np.concatenate(list(parts()))
