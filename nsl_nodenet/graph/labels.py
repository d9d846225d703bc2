"""Which classes each node is known to belong to."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse


def sorted_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Distinct names in an order that the rows' order cannot change: by value if all are numbers."""
    distinct = sorted(set(names))
    if all(re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", name) for name in distinct):
        distinct.sort(key=Decimal)
    return tuple(distinct)


@dataclass(frozen=True, eq=False)
class Labels:
    """Class membership. A node in no class is unlabelled.

    Attributes:
        classes: The names, spelled as in the source.
        membership: bool csr_array [nodes, classes].
        multi: Whether a node may be in several classes.
        value_type: What the labels were before they became names: "str", "int", "float" or "bool".
        separator: What stood between several labels in a cell; "none" if cells were to stay whole.
    """

    classes: tuple[str, ...]
    membership: sparse.csr_array
    multi: bool = False
    value_type: str = "str"
    separator: str | None = None

    @classmethod
    def from_codes(cls, codes: np.ndarray, classes: Sequence[str]) -> Self:
        """One class per node, as a position in `classes`; -1 is unlabelled."""
        known = codes >= 0
        parts = (np.ones(known.sum(), bool), codes[known], np.concatenate([[0], np.cumsum(known)]))
        return cls(tuple(classes), sparse.csr_array(parts, shape=(len(codes), len(classes))))

    @classmethod
    def from_names(cls, names: Sequence[str]) -> Self:
        """One class per node, by name; "" is unlabelled."""
        classes = sorted_classes(set(names) - {""})
        code_of = {name: code for code, name in enumerate(classes)} | {"": -1}
        return cls.from_codes(np.fromiter(map(code_of.__getitem__, names), np.int32, len(names)), classes)

    @classmethod
    def from_sets(cls, name_sets: Sequence[Iterable[str]]) -> Self:
        """Any number of classes per node."""
        rows = [set(names) for names in name_sets]
        classes = sorted_classes(set().union(*rows))
        code_of = {name: code for code, name in enumerate(classes)}
        codes = np.array([code for row in rows for code in sorted(map(code_of.__getitem__, row))], np.int32)
        parts = (np.ones(len(codes), bool), codes, np.cumsum([0, *map(len, rows)]))
        return cls(classes, sparse.csr_array(parts, shape=(len(rows), len(classes))), multi=True)

    @classmethod
    def unknown(cls, node_count: int) -> Self:
        return cls.from_codes(np.full(node_count, -1), ())

    @cached_property
    def known(self) -> np.ndarray:
        """bool [nodes]: whether the node is labelled."""
        return np.diff(self.membership.indptr) > 0

    @cached_property
    def codes(self) -> np.ndarray:
        """int32 [nodes]: the node's first class, or -1."""
        codes = np.full(len(self.known), -1, np.int32)
        codes[self.known] = self.membership.indices[self.membership.indptr[:-1][self.known]]
        return codes

    @property
    def sizes(self) -> np.ndarray:
        """How many nodes each class has."""
        return np.bincount(self.membership.indices, minlength=len(self.classes))

    def take(self, rows: np.ndarray | slice) -> "Labels":
        return replace(self, membership=self.membership[rows])

    def only(self, kept: np.ndarray) -> "Labels":
        """The same nodes, unlabelled wherever the bool mask `kept` is false."""
        membership = sparse.csr_array(self.membership.multiply(kept[:, None]))
        membership.eliminate_zeros()
        membership.sort_indices()
        return replace(self, membership=membership)
