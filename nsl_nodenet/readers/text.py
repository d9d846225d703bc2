"""Text files, in whatever encoding they were saved."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.files import InputFile
from nsl_nodenet.readers.limits import MAX_ROW_BYTES

# What Windows saves in around the world, the commonest first.
_LEGACY = ("utf_16_le", "utf_16_be", "cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "cp950")
_RARER = ("utf_16", "utf_32", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "mac_roman", "cp850")
_BLOCK_BYTES = 2**20
_TELLING_WORDS = 2000


def text_encoding(file: InputFile, given: str | None) -> tuple[str, tuple[str, ...]]:
    """The encoding, and a note if it had to be guessed."""
    if given:
        return ("utf-8-sig" if codecs.lookup(given).name == "utf-8" else given), ()
    with file.path.open("rb") as stream:
        block = stream.read(_BLOCK_BYTES)
        wide = block.count(0, 0, 4096) > min(len(block), 4096) // 8 or block[:2] in (b"\xff\xfe", b"\xfe\xff")
        # Plain ASCII fits any encoding, so the first other text decides.
        while block and block.isascii() and not wide:
            block = stream.read(_BLOCK_BYTES)
        block += stream.readline(_BLOCK_BYTES)
    if not wide and _is_utf8(block):
        return "utf-8-sig", ()
    from charset_normalizer import from_bytes

    telling = block[:4096] if wide else _telling_part(block)
    candidates = [name for name in _LEGACY + _RARER if name.startswith("utf") == wide]
    found = {
        name: match
        for match in from_bytes(telling, cp_isolation=candidates)
        for name in match.could_be_from_charset
    }
    if not found or re.search(
        r"[\x00-\x08]{3}|\A(%PDF|.PNG)", block[:4096].decode(next(iter(found)), "ignore")
    ):
        raise InputError(
            f"{file.name} is binary, or text in an unknown encoding. Give CSV, TSV, JSON Lines, Parquet, "
            "Excel or GraphML under its usual extension, or name the encoding with --encoding."
        )
    encoding = min(
        found, key=lambda name: (not found[name].bom, round(found[name].chaos, 1), candidates.index(name))
    )
    if wide:
        return encoding, ()
    example = next((word for word in re.split(r"[\s,;]", str(found[encoding])) if not word.isascii()), "")[
        :40
    ]
    return encoding, (
        f"Read {file.name} as {encoding}, as in {example!r}. If that is garbled, give --encoding.",
    )


def _telling_part(block: bytes) -> bytes:
    """Whole words that are not ASCII. A lone `£` or `é` keeps its neighbours, or would pass for noise."""
    reach = 0 if re.search(rb"[\x80-\xff]{4}", block) else 2
    words = re.split(rb"[\s,;]+", block)
    telling = islice((place for place, word in enumerate(words) if not word.isascii()), _TELLING_WORDS)
    places = {near for place in telling for near in range(max(place - reach, 0), place + reach + 1)}
    return b" ".join(words[place] for place in sorted(places) if place < len(words))


def _is_utf8(block: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(block, final=len(block) < _BLOCK_BYTES)
    except UnicodeDecodeError:
        return False
    return True


def text_lines(file: InputFile, encoding: str) -> Iterator[str]:
    """The file's lines, with their ends as they are."""
    try:
        with file.path.open(encoding=encoding, newline="") as stream:
            while line := stream.readline(MAX_ROW_BYTES):
                if len(line) == MAX_ROW_BYTES:
                    raise line_too_long(file)
                yield line
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not {encoding.removesuffix('-sig')} text throughout. Save it as UTF-8, "
            "or name its encoding with --encoding."
        ) from error


def line_too_long(file: InputFile) -> InputError:
    return InputError(
        f"{file.name} has a line over {MAX_ROW_BYTES >> 20} MiB, which is the limit. "
        "Put each row on its own line."
    )
