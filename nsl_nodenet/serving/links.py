"""What a new document's links say about it: one precomputed row for each id that training saw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nsl_nodenet.graph.arrow import from_strings, rewritten, to_numbers
from nsl_nodenet.graph.ids import LIST_REWRITES, normalise
from nsl_nodenet.graph.references import References
from nsl_nodenet.serving.known import find
from nsl_nodenet.serving.link_network import CITED_BY, CITES, OUTSIDE, LinkNetwork

KINDS = 3
_CELLS_AT_ONCE = 2**21


class Matches(NamedTuple):
    """The links that a table knows, one entry for each, in the order of their documents and kinds.

    Attributes:
        rows: Of the table.
        references: Positions in `References.ids`.
    """

    documents: np.ndarray
    kinds: np.ndarray
    rows: np.ndarray
    references: np.ndarray


@dataclass(frozen=True, eq=False)
class LinkTable:
    """Looks links up, and has `network` weigh their rows against the document's content.

    Attributes:
        keys: Arrow strings: the normalised ids and aliases, each once.
        hashes: uint64, ascending, one for each key. They let an id be found without reading all keys.
        positions: int32: each key's row.
        rows: float16 [ids, tables, classes].
        inside: How many rows are training documents. The rest are works that those cite.
        form: Which of `LIST_REWRITES` splits the `links` input of a signature.
    """

    keys: pa.Array
    hashes: np.ndarray
    positions: np.ndarray
    rows: np.ndarray
    inside: int
    form: str
    network: LinkNetwork

    @classmethod
    def of(
        cls, ids: Any, outside_ids: Any, rows: np.ndarray, network: LinkNetwork, aliases: Any = None
    ) -> Self:
        """`rows` are those of `ids` and then of `outside_ids`. `aliases` has another name for each id."""
        inside = np.arange(len(ids))
        # Where two documents answer to one name, it means the one that references call so.
        named = [] if aliases is None else [(aliases, inside)]
        named += [(ids, inside), (outside_ids, np.arange(len(ids), len(rows)))]
        keys = pa.concat_arrays([_keys(names) for names, _ in named])
        filled = np.flatnonzero(to_numbers(pc.binary_length(keys)))
        hashes, first = np.unique(_hashes(keys)[filled], return_index=True)
        positions = np.concatenate([positions for _, positions in named])[filled[first]].astype(np.int32)
        rows = np.ascontiguousarray(rows, np.float16)
        return cls(keys.take(filled[first]), hashes, positions, rows, len(ids), _list_form(keys), network)

    def cited_in(self, cells: Iterable[str]) -> References:
        """The references that each row's `links` input lists."""
        ids: dict[str, int] = {}
        named, ends = [], [0]
        for lines in rewritten(from_strings(cells), LIST_REWRITES[self.form]).to_pylist():
            named += sorted({ids.setdefault(line, len(ids)) for line in lines.split("\n") if line})
            ends.append(len(named))
        shape = (len(ends) - 1, len(ids))
        cites = sparse.csr_array((np.ones(len(named), bool), np.array(named, int), np.array(ends)), shape)
        return References(from_strings(ids), cites, sparse.csr_array(shape, dtype=bool))

    def find(self, ids: Any) -> np.ndarray:
        """The row of each id, however it is spelled, or -1."""
        places = find(self.hashes, _hashes(_keys(ids)))
        return np.where(places >= 0, self.positions[places], -1) if len(self.hashes) else places

    def match(self, references: References, own_ids: Any = None) -> Matches:
        """Each known link once. One from a document to itself, as `own_ids` names it, is left out."""
        both = (references.cites, references.cited_by)
        documents = np.concatenate([np.arange(m.shape[0]).repeat(np.diff(m.indptr)) for m in both])
        named = np.concatenate([matrix.indices for matrix in both])
        rows = self.find(references.ids)[named]
        incoming, outside = np.arange(len(named)) >= references.cites.nnz, rows >= self.inside
        kinds = np.where(incoming, CITED_BY, np.where(outside, OUTSIDE, CITES))
        usable = (rows >= 0) & ~(incoming & outside)
        if own_ids is not None:
            usable &= rows != self.find(own_ids)[documents]
        # The first of equal entries is kept, so a link that goes both ways counts as a reference.
        first = np.unique((documents * len(self.rows) + rows)[usable], return_index=True)[1]
        kept = np.flatnonzero(usable)[first]
        kept = kept[np.argsort((documents * KINDS + kinds)[kept], kind="stable")]
        return Matches(documents[kept], kinds[kept], rows[kept], named[kept])

    def logits(self, content: np.ndarray, matches: Matches) -> np.ndarray:
        """The logits with links. A document without a match keeps exactly its `content` logits."""
        logits = content.copy()
        for documents, means, counts in self._means(matches):
            logits[documents] = self.network(content[documents], means, counts)
        return logits

    def gains(self, content: np.ndarray, matches: Matches, weights: np.ndarray) -> np.ndarray:
        """What each match, alone, adds to a weighted sum of its document's logits.

        It is set against a link that favours no class, since any link also changes how far content counts.
        """
        gains = np.empty(len(matches.rows), np.float32)
        for links, means, counts in self._means(matches._replace(documents=np.arange(len(gains)))):
            documents = matches.documents[links]
            neutral = np.broadcast_to(means.mean(axis=-1, keepdims=True), means.shape)
            told, untold = (self.network(content[documents], each, counts) for each in (means, neutral))
            gains[links] = np.vecdot(told - untold, weights[documents])
        return gains

    def _means(self, matches: Matches) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """A run of linked documents at a time, with what the network reads about them."""
        linked, numbers = np.unique(matches.documents, return_inverse=True)
        counts = np.bincount(numbers * KINDS + matches.kinds, minlength=len(linked) * KINDS)
        starts = np.concatenate([[0], counts.cumsum()])
        shape = self.rows.shape[1:]
        step = max(1, _CELLS_AT_ONCE // (KINDS * shape[0] * shape[1]))
        for first in range(0, len(linked), step):
            bounds = starts[first * KINDS : (first + step) * KINDS + 1]
            sizes = np.diff(bounds)
            used, columns = np.unique(matches.rows[bounds[0] : bounds[-1]], return_inverse=True)
            weights = (1 / sizes.repeat(sizes)).astype(np.float32)
            average = sparse.csr_array((weights, columns, bounds - bounds[0]), (len(sizes), len(used)))
            means = average @ self.rows[used].reshape(len(used), -1).astype(np.float32)
            yield (
                linked[first : first + step],
                means.reshape(-1, KINDS, *shape),
                sizes.reshape(-1, KINDS).astype(np.float32),
            )


def _list_form(keys: pa.Array) -> str:
    """Spaces separate ids, unless the ids themselves hold some, as titles do. Then commas may not either."""
    spaced, with_comma = (to_numbers(pc.match_substring(keys, mark)).sum() for mark in " ,")
    return "ids" if spaced <= len(keys) / 100 else "phrases" if with_comma else "names"


def _keys(ids: Any) -> pa.Array:
    return normalise(ids if isinstance(ids, pa.Array) else from_strings(ids)).cast(pa.large_string())


def _hashes(keys: pa.Array) -> np.ndarray:
    digests = [blake2b(key, digest_size=8).digest() for key in keys.cast(pa.large_binary()).to_pylist()]
    return np.frombuffer(b"".join(digests), "<u8")
