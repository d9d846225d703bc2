"""Links in a column: finding the column that lists each row's references, and reading the lists."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from nsl_nodenet.graph import References
from nsl_nodenet.graph.arrow import rewritten
from nsl_nodenet.graph.columns import LinkColumns, Schema
from nsl_nodenet.graph.edges import pair_matrix
from nsl_nodenet.graph.ids import LIST_REWRITES
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables import fields
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_objects,
    as_strings,
    chunked,
    encoded,
    filled_mask,
    is_list,
    is_string,
    lengths,
    mask,
    matches,
    sample,
    spread,
    take,
)
from nsl_nodenet.readers.tables.ids import id_strings, identifier_columns, rows_of
from nsl_nodenet.readers.tables.table import Table, joined

_DOI = r"10\.\d{4,9}/"
# In a reference, the title is the first clause of three words or more. A name ends in an initial, unless it
# is one author's, written in full at the start.
_TITLE = r"(?:^|[,.?!;] )\s*(?P<title>(?:[^\s,.?!;]+\s+){2,}[^\s,.?!;]{2,})\s*(?:[,.?!;]|$)"
_FULL_NAME = r"^\s*(?:[^\s,.]+ ){0,3}[^\s,.]+, (?:\p{Lu}[^\s,]* ){0,3}\p{Lu}[^\s,]*(, .{20})"
_SHORTEST_TITLE = 12
_WITH_YEAR = r"\D.{3,}[ (](1[5-9]|20)\d\d[,.)].*"
# A column is judged by the lists of this many rows, matched against the ids of this many.
_PROBED_LISTS = 2_000
_PROBED_IDS = 50_000
_SEPARATED = r".*(\d.*[\s,]|[;|]).*"
# Smaller numbers may as well be counts, years or word ids, and would match numbered rows by chance.
_SMALL_NUMBER = r"-?\d{1,5}(\.\d+)?|-?\d*\.\d+(e[-+]?\d+)?"


class Lists(NamedTuple):
    """The ids in a column's cells, end to end, and the row that each is in."""

    rows: np.ndarray
    ids: Cells

    def only(self, kept: np.ndarray) -> "Lists":
        return self if kept.all() else Lists(self.rows[kept], take(self.ids, kept))


def read_lists(cells: Cells, form: str) -> Lists:
    """`form` is a key of `LIST_REWRITES`, or "dois" or "titles" to pick those out of free text."""
    lists = Lists(np.arange(len(cells), dtype=np.int32), cells)
    if is_list(cells.type):
        lists = _flattened(lists.rows, cells)
    if form not in LIST_REWRITES or not is_list(cells.type):
        lines = rewritten(as_strings(lists.ids), LIST_REWRITES.get(form, LIST_REWRITES["phrases"]))
        lists = _flattened(lists.rows, pc.split_pattern(lines, "\n"))
    if form == "dois":
        return _dois(lists)
    if form == "titles":
        lists = Lists(lists.rows, _title_keys(rewritten(lists.ids, ((_FULL_NAME, r"\1"),))))
    return lists.only(filled_mask(lists.ids))


def _dois(references: Lists) -> Lists:
    """A reference without a DOI is its own id: a database spells it alike wherever it is cited."""
    has_doi = mask(pc.match_substring_regex(references.ids, _DOI))
    rows, texts = references.only(has_doi)
    words = _flattened(rows, pc.ascii_split_whitespace(pc.replace_substring(texts, ",", " ")))
    dois = words.only(mask(pc.match_substring_regex(words.ids, _DOI)))
    others = references.only(~has_doi)
    others = others.only(matches(others.ids, _WITH_YEAR))
    return Lists(np.concatenate([dois.rows, others.rows]), joined([dois.ids, others.ids]))


def _flattened(rows: np.ndarray, lists: Cells) -> Lists:
    return Lists(np.repeat(rows, lengths(lists)), as_strings(pc.list_flatten(lists)))


def _title_keys(texts: Cells) -> Cells:
    """The same for a title and for a reference that quotes it, or "" if the title is too short to trust."""
    texts = pc.replace_substring_regex(texts, r"\(\d{4}[a-z]?\)", ", ")
    clauses = as_strings(pc.struct_field(pc.extract_regex(texts, _TITLE), "title"))
    words = pc.replace_substring_regex(pc.utf8_lower(clauses), r"[[:punct:]\s‐-‟]+", " ")
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(words), f"^.{{0,{_SHORTEST_TITLE}}}$", "")


def link_ids(table: Table, column: str | None, form: str, first_row: int = 0) -> Cells:
    """What references of this form call each row, or "" for a row that they cannot name."""
    ids = id_strings(table, column, first_row)
    return _title_keys(ids) if form == "titles" else ids


def link_names(
    table: Table, columns: LinkColumns, ids: np.ndarray, id_column: str | None
) -> np.ndarray | None:
    """`Graph.link_ids`. A row without a DOI, say, keeps its own id."""
    column = columns.ids and table.find(columns.ids)
    if not column or column == id_column:
        return None
    names = link_ids(table, column, columns.form)
    return np.where(filled_mask(names), as_objects(names), ids)


def list_form(ids: Cells) -> str:
    """The form of list that splits at the most separators, yet cuts none of these ids in two."""
    examples = sample(ids)
    commas, spaces = (
        matches(examples, one).sum() > 0.02 * len(examples) for one in (".*,.*", r".*\S\s+\S.*")
    )
    return "phrases" if commas else "names" if spaces else "ids"


def _given_columns(table: Table, given: str) -> list[str]:
    """The column of that name, or the fields of a list of objects: `reference` has `reference.DOI`."""
    children = [name for name in table.columns if name.startswith(f"{given}.")]
    return children or [table.require(given, "links")]


def column_lists(table: Table, columns: LinkColumns) -> tuple[Lists, Lists]:
    """What each row cites, and what cites it."""
    cites, cited_by = (
        read_lists(table.columns[name] if name else table.empty_column().slice(0, 0), columns.form)
        for name in (columns.cites, columns.cited_by)
    )
    return cites, cited_by


def document_references(table: Table, schema: Schema, given: str | bool | None) -> References | None:
    """The links of new documents, from the columns that the model remembers or ones of a usual name."""
    known = schema.links
    cites, cited_by = (name and table.find(name) for name in (known.cites, known.cited_by))
    if isinstance(given, str):
        names = _given_columns(table, given)
    else:
        features = {spec.name for spec in schema.columns}
        names = [
            name for name in fields.named(table.columns, f"{fields.CITES}|links") if name not in features
        ]
    if cites not in names and (isinstance(given, str) or not cites):
        key = f".{(known.ids or 'id').casefold()}"  # of a list of objects, the field named like the ids
        cites = max(names, key=lambda name: name.casefold().endswith(key), default=None)
    if cites and (cites == cited_by or fields.named([cites], fields.CITED_BY)):
        cites, cited_by = None, cites
    if not cites and not cited_by:
        return None
    out, back = column_lists(table, replace(known, cites=cites, cited_by=cited_by))
    codes, ids = encoded(joined([out.ids, back.ids]))
    cited, citing = np.split(codes, [len(out.rows)])
    return References.of(len(table), ids, (out.rows, cited), (back.rows, citing))


def merged(parts: Sequence[References]) -> References:
    """The same documents' links from several places, with only the ids that they use."""
    cites = sparse.hstack([part.cites for part in parts], format="csr")
    cited_by = sparse.hstack([part.cited_by for part in parts], format="csr")
    used = np.flatnonzero(np.bincount(np.concatenate([cites.indices, cited_by.indices])))
    codes, ids = encoded(take(joined([chunked(part.ids) for part in parts]), used))
    places = pair_matrix(used, codes, (cites.shape[1], len(ids)))
    return References(ids, (cites @ places).sorted_indices(), (cited_by @ places).sorted_indices())


class _Match(NamedTuple):
    hits: float
    column: str
    ids: str | None
    form: str


def find_links(
    table: Table, id_column: str | None, taken: Collection[str | None], options: ReadOptions
) -> tuple[LinkColumns, dict[str, str]]:
    """The columns of links, and for each column that lists other works, why it is no feature."""

    def named(pattern: str) -> list[str]:
        return [name for name in fields.named(table.columns, pattern) if name not in taken]

    related, incoming, sure = map(named, (fields.RELATED, fields.CITED_BY, fields.CITES))
    if sure or table.named("paperid"):  # Semantic Scholar's citations are the citing papers
        incoming += named(r"citations(\..*)?")
    given = _given_columns(table, options.links) if isinstance(options.links, str) else []
    expected = {*given, *sure, *incoming}  # these hold links even if none matches a row
    likely = expected.union(named(fields.PERHAPS_LINKS))
    others = set(list(table.columns)[:200]).difference(taken, named(fields.PROSE))
    probe = _Probe(table, id_column)
    found = {
        name: match
        for name in table.columns
        if (name in likely or name in others)
        and (match := probe.best(name, named=name in likely, given=name in given))
        and (match.hits or name in expected)
    }

    outgoing = [name for name in found if (name in given if given else name not in related)]
    outgoing = [name for name in outgoing if name not in incoming]
    cites = _best([found[name] for name in outgoing if name in sure] or [found[name] for name in outgoing])
    citing = [found[name] for name in incoming if name in found and name not in related]
    if cites:  # both directions must name rows in one way
        citing = [one for one in citing if not one.hits or (one.ids, one.form) == (cites.ids, cites.form)]
    cited_by = _best(citing)
    reasons = {name: "not citations" if name in related else "links" for name in found}
    reasons |= {name: "empty" for name in sure if not len(sample(table.columns[name]))}
    # The other fields of a list of references, such as their years, describe other works too.
    parents = tuple({f"{name.rpartition('.')[0]}." for name in found if "." in name})
    lists = (name for name in [*sure, *incoming] if is_list(table.columns[name].type))
    reasons |= {name: "links" for name in lists if name.startswith(parents)}
    best = cites or cited_by
    if best is None:
        return LinkColumns(ids=id_column, form=list_form(id_strings(table, id_column))), reasons
    return LinkColumns(cites and cites.column, cited_by and cited_by.column, best.ids, best.form), reasons


def _best(found: list[_Match]) -> _Match | None:
    """Of a list of objects, the `DOI` or `id` is likelier to hold ids than the other keys are."""
    keys = fields.named([match.column for match in found], rf"{fields.DOI}|.*[._]id")
    return max(
        found,
        key=lambda match: (match.column in keys and match.hits > 0, match.hits, match.column in keys),
        default=None,
    )


class _Probe:
    """Matches a sample of a column's lists against each column of identifiers."""

    def __init__(self, table: Table, id_column: str | None) -> None:
        self._table = table
        self._id_column = id_column

    @cached_property
    def _ids(self) -> dict[str | None, tuple[np.ndarray, Cells]]:
        """Some rows of each column that lists may refer to, and their ids."""
        names = [self._id_column, *identifier_columns(self._table)]
        return {name: spread(id_strings(self._table, name), _PROBED_IDS) for name in dict.fromkeys(names)}

    def best(self, name: str, *, named: bool, given: bool) -> _Match | None:
        """None if the column does not list works at all.

        Args:
            named: Whether its name suggests links, so that its values need show less.
            given: Whether the user has named it, so that they need show nothing.
        """
        cells = self._table.columns[name]
        if is_list(cells.type):
            examples = sample(cells, 100 if named else 30)
            words = read_lists(pc.list_flatten(examples), "ids").ids
        elif named or is_string(cells.type):
            examples = sample(as_strings(cells), 100 if named else 30)
            if not named and not matches(examples, _SEPARATED).any():
                return None
            words = read_lists(examples, "ids").ids
        else:
            return None
        several = len(words) > len(examples)
        if not len(words) or matches(words, _SMALL_NUMBER).mean() > 0.9:
            plausible = named and (several or is_list(cells.type))
        else:
            plausible = named or several
        if not plausible and not given:
            return None
        free_text = matches(words, r"\D*").sum() > 0.2 * len(words)
        has_dois = bool(matches(words, f".*{_DOI}.*").any())
        found = []
        for ids, form in self._readings(free_text, has_dois, named):
            if ids == name:
                continue
            hits, share = self._hits(cells, ids, form)
            # Tags and prose share a few words with ids that are words, so in free text a DOI is surer.
            by_words = free_text and form != "dois"
            if named or share > 0.9 or (hits > 1 and not by_words):
                found.append(_Match(0.8 * hits if by_words else hits, name, ids, form))
        return _best(found) if given or several or any(match.hits for match in found) else None

    def _readings(self, free_text: bool, has_dois: bool, named: bool) -> Iterator[tuple[str | None, str]]:
        """Each column that the lists may refer to, with their form. The first is taken if none matches."""
        examples = {name: sample(ids, 100) for name, (_, ids) in self._ids.items()}
        dois = [name for name in examples if matches(examples[name], f".*{_DOI}.*").any()]
        if has_dois:
            yield from ((name, "dois" if free_text else "ids") for name in dois or [self._id_column])
        if free_text and named:
            yield from ((name, "titles") for name in fields.named(self._table.columns, fields.TITLE)[:1])
            yield self._id_column, "phrases"
        for name in examples:
            # Years and pages in free text would match numbers, as any column's digits would small ones.
            by_chance = r"\d+" if free_text else "" if named else _SMALL_NUMBER
            if not (has_dois and name in dois) and not matches(examples[name], by_chance).all():
                yield from ((name, form) for form in dict.fromkeys([list_form(examples[name]), "ids"]))

    def _hits(self, cells: Cells, column: str | None, form: str) -> tuple[int, float]:
        """How many listed ids name another row, and what share of all they are."""
        rows, some = spread(cells, _PROBED_LISTS)
        id_rows, ids = self._ids.get(column) or spread(id_strings(self._table, column), _PROBED_IDS)
        lists = read_lists(some, form)
        found = rows_of(lists.ids, _title_keys(ids) if form == "titles" else ids)
        own = id_rows[found[found >= 0]] == rows[lists.rows[found >= 0]]
        # A column that mostly names its own row, such as a link to it, hits another only by a duplicate.
        hits = int((~own).sum()) if 2 * own.sum() < len(own) else 0
        return hits, hits / max(len(found), 1) * len(cells) / len(id_rows)
