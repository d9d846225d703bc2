"""The rules that make ids comparable and that split a list of them.

They are RE2 data, so that the readers, the model and its SavedModel all apply the same ones.
"""

import pyarrow as pa
import pyarrow.compute as pc

from nsl_nodenet.graph.arrow import Rewrites, rewritten

# Only addresses known to end in an id are cut short: two sites' index.html are two documents.
_ADDRESSES = (
    r"openalex\.org/(?:works/)?|pubmed\.ncbi\.nlm\.nih\.gov/|ncbi\.nlm\.nih\.gov/pubmed/|arxiv\.org/abs/|"
    r"semanticscholar\.org/(?:paper/(?:[^/]+/)?|corpusid:)|lens\.org/(?:lens/scholar/article/)?|"
    r"dimensions\.ai/details/publication/|wikidata\.org/(?:entity|wiki)/"
)
REWRITES: Rewrites = (
    (r"^\s+|\s+$", ""),
    # What a spreadsheet adds: the .0 of a float, and the escape of a formula.
    (r"^(-?\d+)\.0$|^'([-=+@].*)$", r"\1\2"),
    (
        rf"(?i)^(?:https?://(?:www\.|api\.|app\.)?(?:{_ADDRESSES})|"
        r"(?:pmid|openalex|corpusid|arxiv): ?)([^/]+)/?$",
        r"\1",
    ),
    (r"(?i)^(?:[\[(]*(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/|(?:info:)?doi[:/ ] ?)|[\[(]+)10\.", "10."),
    # A DOI in a sentence or in brackets.
    (r"^(10\.\d{4,9}/.*?)[.\])]+$", r"\1"),
)
# After the rewrites, an id that matches this has its ASCII letters put in lower case.
DOI = r"^10\.\d{4,9}/"


def _list_rewrites(separators: str) -> Rewrites:
    return (
        (r"(?i)(\.co);(2)", "\\1\x01\\2"),  # many older DOIs end in .CO;2-X
        (r"""^\s*[\[{]\s*["']?|["']?\s*[\]}]\s*$""", ""),
        (rf"""["']\s*,?\s*["']|["']?\s*[{separators}]\s*["']?""", "\n"),
        ("\x01", ";"),
    )


# Each puts a cell's ids on lines of their own. Ids that hold spaces or commas need the later ones.
LIST_REWRITES = {
    "ids": _list_rewrites(r"\s,;|"),
    "names": _list_rewrites(r"\n\t,;|"),
    "phrases": _list_rewrites(r"\n\t;|"),
}
_ANY_REWRITE = "|".join(f"(?:{pattern})" for pattern, _ in REWRITES)


def normalise(ids: pa.Array) -> pa.Array:
    """The form in which ids are compared: `https://doi.org/10.5555/AB` and `10.5555/ab` are one."""
    if pc.any(pc.match_substring_regex(ids, _ANY_REWRITE)).as_py():
        ids = rewritten(ids, REWRITES)
    return pc.if_else(pc.match_substring_regex(ids, DOI), pc.ascii_lower(ids), ids)
