"""The documents that a model was trained on: which it has learnt, and what the graph said about each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nsl_nodenet.graph import Graph
from nsl_nodenet.graph.copies import Contents, digests, string_digests

_DISTINCTIVE, _NAMED, _ANSWERED = 1, 2, 4
# Ids of up to this many digits may just count the rows, so other files use them for other documents.
_COUNTER_DIGITS = 7
# Counters are believed in a source where this many of them, and this share, bring the known content.
_AGREEING_ROWS, _AGREEING_SHARE = 20, 0.9


@dataclass(frozen=True, eq=False)
class KnownDocuments:
    """Digests of the training graph's documents, in the order of `ids`. No id or text is stored.

    Attributes:
        ids, contents: uint64 digests; `ids` is sorted.
        telling, telling_at: The sorted `contents` that are distinctive and occur once, and their positions.
        flags: uint8: whether the content is distinctive, the id is no counter, and the answer is there.
        roles: int8: the `Role` that each document ended with.
        probabilities: float16 [documents, classes], or no rows if the recipe gives none.
        learnt_keys: Sorted digests of what this model, or one it continues, has learnt the label of: the
            content's key, or for content that is not distinctive the sum of its digest and the id's.
    """

    ids: np.ndarray
    contents: np.ndarray
    telling: np.ndarray
    telling_at: np.ndarray
    flags: np.ndarray
    roles: np.ndarray
    probabilities: np.ndarray
    learnt_keys: np.ndarray

    @classmethod
    def of(
        cls,
        ids: np.ndarray,
        contents: Contents,
        roles: np.ndarray,
        learnt: np.ndarray,
        answers: np.ndarray | None = None,
        answered: np.ndarray | bool = True,
        earlier: "KnownDocuments | None" = None,
    ) -> Self:
        """From arrays over the graph's nodes. `learnt` and `answered` are masks."""
        id_digests, distinctive = string_digests(ids), contents.distinctive()
        order = np.argsort(id_digests)
        flags = _DISTINCTIVE * distinctive + _NAMED * _named(ids) + _ANSWERED * answered
        keys = np.where(distinctive, contents.keys, contents.digests + id_digests)[learnt]
        distinct, firsts, sizes = np.unique(contents.digests[order], return_index=True, return_counts=True)
        telling = (sizes == 1) & distinctive[order[firsts]]
        return cls(
            id_digests[order],
            contents.digests[order],
            distinct[telling],
            firsts[telling].astype(np.int32),
            flags[order].astype(np.uint8),
            roles[order].astype(np.int8),
            np.zeros((0, 0), np.float16) if answers is None else answers.astype(np.float16)[order],
            np.sort(keys) if earlier is None else np.union1d(keys, earlier.learnt_keys),
        )

    def answers(self, chunk: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `chunk` that are the graph's own documents, and float32 probabilities for them."""
        if not len(self.probabilities):
            return np.zeros(0, int), np.zeros((0, 1), np.float32)
        positions = self.positions(chunk.ids, digests(chunk.columns))
        rows = np.flatnonzero((positions >= 0) & (self.flags[positions] & _ANSWERED > 0))
        return rows, self.probabilities[positions[rows]].astype(np.float32)

    def positions(self, ids: np.ndarray, contents: np.ndarray) -> np.ndarray:
        """Where each document is in these arrays, or -1.

        Every column must be equal, and then either the id confirms it, or the content is distinctive,
        belongs to one known document only, and does not come under another name.
        """
        positions, named = find(self.ids, string_digests(ids)), _named(ids)
        same = (positions >= 0) & (self.contents[positions] == contents)
        distinctive = self.flags[positions] & _DISTINCTIVE > 0
        positions[~(same & (distinctive | _believed(named, positions >= 0, same)))] = -1

        told = find(self.telling, contents)
        rows = np.flatnonzero((positions < 0) & (told >= 0))
        found = self.telling_at[told[rows]]
        positions[rows] = np.where(named[rows] & (self.flags[found] & _NAMED > 0), -1, found)
        return positions

    def learnt(self, ids: np.ndarray, contents: Contents) -> np.ndarray:
        """bool: whether the label of this document, or of a copy, was learnt."""
        id_digests = string_digests(ids)
        positions = find(self.ids, id_digests)
        same = (positions >= 0) & (self.contents[positions] == contents.digests)
        with_id = find(self.learnt_keys, contents.digests + id_digests) >= 0
        by_content = find(self.learnt_keys, contents.keys) >= 0
        return by_content | (with_id & _believed(_named(ids), positions >= 0, same))


def find(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each wanted value's position in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    order, positions = np.argsort(wanted), np.empty(len(wanted), int)  # in order, lookups stay in the cache
    positions[order] = np.minimum(ordered.searchsorted(wanted[order]), len(ordered) - 1)
    return np.where(ordered[positions] == wanted, positions, -1)


def _named(ids: np.ndarray) -> np.ndarray:
    return np.array([len(name) > _COUNTER_DIGITS or not name.isdecimal() for name in ids], bool)


def _believed(named: np.ndarray, id_is_known: np.ndarray, same_content: np.ndarray) -> np.ndarray:
    """Whether each id can be taken to mean what it meant in training, going by the ids beside it."""
    agreeing = same_content.sum()
    return (named | (agreeing >= _AGREEING_ROWS)) & (agreeing >= _AGREEING_SHARE * id_is_known.sum())
