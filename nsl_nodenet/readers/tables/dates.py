"""Dates and times, however they are spelled, as ISO 8601 in UTC."""

import re
import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from nsl_nodenet.readers.tables.cells import (
    Cells,
    as_objects,
    as_strings,
    encoded,
    is_string,
    matches,
    sample,
    without_missing,
)
from nsl_nodenet.readers.tables.conventions import Conventions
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


def date_share(strings: Cells) -> float:
    """The share of known cells that look like dates."""
    known = without_missing(strings).drop_null()
    return float(matches(known, _DATE).mean()) if len(known) else 0.0


def read_moments(
    table: Table, name: str, conventions: Conventions, remedy: str = ""
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct moments, and those as datetime64[s]; NaT is an empty cell."""
    cells = table.columns[name]
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        codes, distinct = encoded(cells)
        return codes, as_objects(distinct).astype("datetime64[s]")
    codes, distinct = encoded(as_strings(cells))
    known = without_missing(pa.chunked_array([distinct]))
    for arrow_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            return codes, known.cast(arrow_type).to_numpy().astype("datetime64[s]")
        except pa.ArrowInvalid:
            continue
    texts = known.to_pylist()
    order = _evident_order(texts)
    conventions.date_order = conventions.date_order or order
    order = order or conventions.date_order or _order_of_other_columns(table)
    moments = []
    for code, text in enumerate(texts):
        parts = _YEAR_LAST.fullmatch(text or "")
        if parts and not order and parts[2] != "." and int(parts[1]) != int(parts[3]):
            problem = f"{text!r} may start with the day or the month. Give --date-order dmy or mdy."
            raise table.error(int(np.argmax(codes == code)), name, problem)
        try:
            moments.append(text and _moment(_year_first(parts, order) if parts else text))
        except (ValueError, OverflowError):
            problem = f"{text[:60]!r} is not a date. Write it like 2024-01-31, or empty it{remedy}."
            raise table.error(int(np.argmax(codes == code)), name, problem) from None
    return codes, np.array(moments, "datetime64[s]")


def read_dates(table: Table, name: str, conventions: Conventions, remedy: str = "") -> np.ndarray:
    codes, moments = read_moments(table, name, conventions, remedy)
    days = moments.astype("datetime64[D]")
    texts = np.where(moments == days, np.datetime_as_string(days), np.datetime_as_string(moments))
    return np.where(np.isnat(moments), "", texts).astype(object)[codes]


def _evident_order(texts: list[str | None]) -> str | None:
    for parts in filter(None, map(_YEAR_LAST.fullmatch, filter(None, texts))):
        if max(int(parts[1]), int(parts[3])) > 12:
            return "dmy" if int(parts[1]) > 12 else "mdy"
    return None


def _order_of_other_columns(table: Table) -> str | None:
    others = (sample(cells) for cells in table.columns.values() if is_string(cells.type))
    return next(
        filter(None, (_evident_order(one.to_pylist()) for one in others if date_share(one) == 1)), None
    )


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
        with warnings.catch_warnings(action="ignore"):
            # Left to itself, dateutil would read a zone's abbreviation by the machine's own zone.
            # It also takes GMT+2 as POSIX does, for two hours behind.
            text = re.sub(r"(GMT|UTC)(?=[-+])", "", text)
            moment = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=lambda _, offset: offset or 0)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
