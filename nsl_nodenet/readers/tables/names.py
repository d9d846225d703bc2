"""Column names: comparing them, knowing the usual ones, and quoting them in messages."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

# Neo4j and Gremlin put a type after the name, as in `year:int` and `:START_ID(Paper)`.
_TYPE_SUFFIX = re.compile(
    r"(?<=.):(string|int|long|short|byte|float|double|bool|boolean|date|datetime)(\[\])?$"
)
_ROLE_SUFFIX = re.compile(r".*:(id|start_id|end_id|label)(\(.*\))?")
_KEY_PARTS = re.compile(r"[^\W_]+|[+#*%<>=$€£]|(?<=\d)[-.,](?=\d)|-$")
_END_KEY = re.compile(r"(?:node|id)?(.+?)(node|vertex|paper|doc|document|article)?(id)?")
_END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("from", "to"),
    ("start", "end"),
    ("citing", "cited"),
    ("head", "tail"),
    ("u", "v"),
)


@lru_cache(maxsize=2**14)
def name_key(name: str) -> str:
    """What remains of a name without letter case, spaces, punctuation and type suffix.

    Signs that tell names apart stay, as in `C++`, `C#`, `B-` and `1.5`.
    """
    name = _TYPE_SUFFIX.sub("", unicodedata.normalize("NFKC", name).strip().casefold())
    role = _ROLE_SUFFIX.fullmatch(name)
    return "".join(_KEY_PARTS.findall(role[1] if role else name.lstrip("#% "))) or name


def edge_ends(names: Sequence[str]) -> tuple[str, str] | None:
    """The source and target columns, if they have one of the usual pairs of names."""
    keys = {name_key(name): name for name in names[:100]}
    words = {match[1]: name for key, name in reversed(keys.items()) if (match := _END_KEY.fullmatch(key))}
    return next(
        ((words[one], words[other]) for one, other in _END_NAMES if one in words and other in words), None
    )


def listed(names: Iterable[object], most: int = 8) -> str:
    """Users' names or values for a message: quoted, and cut short."""
    texts = list(map(str, names))
    shown = ", ".join(repr(text if len(text) <= 60 else f"{text[:57]}...") for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def edge_list_names(width: int) -> list[str]:
    """The columns of an edge list that has no header."""
    return ["source", "target", "weight", *(f"column {number}" for number in range(4, width + 1))]
