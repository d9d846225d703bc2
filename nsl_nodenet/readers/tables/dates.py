"""Dates and times, however they are spelled, as ISO 8601 in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from nsl_nodenet.errors import InputError
from nsl_nodenet.readers.options import ReadOptions
from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_numbers,
    as_strings,
    chunked,
    encoded,
    matches,
    without_missing,
)
from nsl_nodenet.readers.tables.notation import Notation, Parsed, RawColumn
from nsl_nodenet.readers.tables.table import Table

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\\.?"
_TIME = r"([ T,]+\d{1,2}:\d\d.{0,25})?"
_DATE = (
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|([a-z]{{3,9}},? )?(\d\d?[- ]{_MONTH},?[- ]\d{{2,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})){_TIME}"
    rf"|\d{{4}}-(0[1-9]|1[0-2])|{_MONTH} \d{{4}}"
)
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})(?![0-9])(.*)")
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)
# Hours ahead of UTC. Abbreviations that stand for several zones, such as CST, IST and BST, are left out.
_ZONES = {
    **{"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10},
    **{"MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


def date_share(strings: Cells) -> float:
    """The share of known cells that look like dates."""
    known = without_missing(strings).drop_null()
    return float(matches(known, _DATE).mean()) if len(known) else 0.0


def _order_of(text: str | None) -> str | None:
    """The order of day and month, if the date can be read in only one way."""
    parts = _YEAR_LAST.fullmatch(text or "")
    if not parts or (int(parts[1]) > 12) == (int(parts[3]) > 12):
        return None
    return "dmy" if int(parts[1]) > 12 else "mdy"


def _shown_order(strings: Cells) -> str | None:
    orders = list(filter(None, map(_order_of, strings.to_pylist())))
    return max(("dmy", "mdy"), key=orders.count) if orders else None


_DATE_ORDER = Notation(
    "date_order",
    ("dmy", "mdy"),
    "may start with the day or the month",
    lambda strings: _shown_order(strings) if date_share(strings) == 1 else None,
)


def parse_dates(column: RawColumn) -> Parsed:
    """ISO 8601 strings; "" where a cell is empty or odd."""
    typed = pa.types.is_timestamp(column.cells.type) or pa.types.is_date(column.cells.type)
    codes, distinct = encoded(column.cells if typed else as_strings(column.cells))
    known = chunked(distinct) if typed else without_missing(chunked(distinct))
    parsed = _iso_moments(column, known) or _any_moments(column, codes, known)
    moments, days = parsed.values, parsed.values.astype("datetime64[D]")
    texts = np.datetime_as_string(days).astype(object)
    texts[moments != days] = np.datetime_as_string(moments[moments != days])
    texts[np.isnat(moments)] = ""
    return parsed._replace(values=texts[codes])


def read_dates(table: Table, name: str, options: ReadOptions) -> np.ndarray:
    """For a column in which an odd cell is a mistake."""
    column = RawColumn(table, name, options)
    return column.strictly(parse_dates(column), "a date like 2024-01-31")


def _iso_moments(column: RawColumn, known: Cells) -> Parsed | None:
    """Arrow's own reading, which is far faster. It takes cells that all have an offset, or all lack one."""
    for arrow_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            moments = as_numbers(known.cast(arrow_type, safe=False), np.int64, np.iinfo(np.int64).min)
            return Parsed(moments.view("M8[us]").astype("M8[s]"), column.settle(_DATE_ORDER))
    return None


def _any_moments(column: RawColumn, codes: np.ndarray, known: Cells) -> Parsed:
    """The `known` distinct cells as datetime64[s]. `codes` says which of them each row has."""
    texts = known.to_pylist()
    found = [_YEAR_LAST.fullmatch(text or "") for text in texts]
    unclear = [one if one and len({int(one[1]), int(one[3])} & {*range(13)}) == 2 else None for one in found]
    usual = "dmy" if any(one and one[2] == "." for one in unclear) else None
    order = column.settle(_DATE_ORDER, _shown_order(known), usual, any(unclear))
    rows = np.flatnonzero(np.array(list(map(bool, unclear)))[codes])
    # A spreadsheet can leave one column in both orders, and then neither is safe for the unclear cells.
    against = next((one for one in map(_order_of, texts) if one and one != order), None)
    column.check(_DATE_ORDER, rows, order, against)
    moments, odd = np.full(len(texts), "NaT", "datetime64[s]"), np.zeros(len(texts), bool)
    for code, (text, parts) in enumerate(zip(texts, found, strict=True)):
        try:
            moments[code] = text and _moment(_year_first(parts, _order_of(text) or order) if parts else text)
        except InputError as error:
            raise column.table.error(int(np.argmax(codes == code)), column.name, str(error)) from None
        except (ValueError, OverflowError):
            odd[code] = True
    return Parsed(moments, order, np.flatnonzero(odd[codes]))


def _year_first(parts: re.Match[str], order: str | None) -> str:
    first, _, second, year, time = parts.groups()
    month, day = (first, second) if order == "mdy" else (second, first)
    if len(year) == 2:
        year = str(datetime.strptime(year, "%y").year)
    return f"{year}-{int(month):02}-{int(day):02}{time}"


def _moment(text: str) -> datetime:
    if re.fullmatch(r"[0-9]{5}(\.[0-9]+)?", text):
        return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(text) * 86400))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        from dateutil import parser

        if not re.search(r"[0-9]{4}|[a-z]{3}[- ][0-9]{2}", text, re.IGNORECASE):
            raise  # dateutil would make up the year
        # dateutil takes GMT+2 as POSIX does, for two hours behind.
        text = re.sub(r"(GMT|UTC)(?=[-+])", "", text)
        moment = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_zone_seconds)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _zone_seconds(zone: str | None, offset: int | None) -> int:
    """Left to itself, dateutil would read an abbreviation by the machine's own zone."""
    if offset is None and zone and zone not in _ZONES:
        raise InputError(f"{zone} does not name one time zone. Write its offset instead, such as +05:30.")
    return 3600 * _ZONES[zone or "UTC"] if offset is None else offset
