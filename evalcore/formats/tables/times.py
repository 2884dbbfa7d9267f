"""Parsing the dates and times in exported files. A time with no zone is taken as UTC."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from dateutil import parser, tz

from evalcore.core.errors import InputError
from evalcore.core.text import as_text

DateOrder = Literal["day-first", "month-first"]

MAX_LENGTH = 80

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_UNIX_SECONDS = (1e8, 1e11)
_SPREADSHEET_DAYS = (30_000, 70_000)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_NO_YEAR = datetime(1, 1, 1, tzinfo=UTC)


def is_numeric_date(value: Any) -> bool:
    """Return whether the value starts with a day and a month, as 01/02/2024 does."""
    return isinstance(value, str) and bool(_DAY_AND_MONTH.match(value.strip()))


def date_orders(value: Any) -> set[DateOrder] | None:
    """Return the orders that a date such as 01/02/2024 allows, or None if order is no issue."""
    found = _DAY_AND_MONTH.match(value.strip()) if isinstance(value, str) else None
    if not found or int(found[1]) == int(found[3]):
        return None
    if int(found[1]) > 12 or found[2] == ".":  # Nobody who writes dots puts the month first.
        return {"day-first"}
    return {"month-first"} if int(found[3]) > 12 else {"day-first", "month-first"}


def shown_date_order(values: Iterable[Any]) -> DateOrder | None:
    """Return the order of day and month that a column's dates show, or None if they show none."""
    orders: set[DateOrder] = {"day-first", "month-first"}
    for value in values:
        if is_numeric_date(value) and "." not in value[:3]:  # Dots tell nothing about slashes.
            orders &= date_orders(value) or orders
    return orders.pop() if len(orders) == 1 else None


def read_time(value: Any, order: DateOrder | None = None) -> datetime:
    """Parse a written date, a Unix time or a spreadsheet's day number as a time in UTC."""
    text = as_text(value).strip()
    try:
        moment = _from_number(text) or _from_text(text, order)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError):
        # Quoting only the start of a value could leave half an address, which redaction misses.
        quoted = f" {text!r}" if len(text) <= MAX_LENGTH else ""
        raise InputError(f"the time{quoted} can't be read; write it as 2026-01-31 14:00Z") from None


def _from_number(text: str) -> datetime | None:
    """Parse a Unix time or a spreadsheet's day number. Return None for other text."""
    if not _NUMBER.fullmatch(text) or (len(text) in (8, 14) and text.startswith("20")):
        return None
    number = float(text.replace(",", "."))
    if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(text)


def _from_text(text: str, order: DateOrder | None) -> datetime:
    """Parse an ISO time, or another written date that includes its year."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > MAX_LENGTH:
            raise
    day_first = bool(_DAY_AND_MONTH.match(text)) and (
        order == "day-first" or date_orders(text) == {"day-first"}
    )
    # dateutil reads GMT+2 as POSIX does, two hours behind. People mean ahead.
    text = re.sub(r"\b(?:GMT|UTC)(?=[+-]\d)| \([A-Za-z ]+\)$", "", text)
    moment = parser.parse(text, default=_NO_YEAR, dayfirst=day_first, tzinfos=_zone)
    if moment.year == _NO_YEAR.year:
        raise ValueError(text)
    return moment


def _zone(name: str | None, offset: int | None) -> tz.tzoffset:
    """Return the time zone with this offset.

    An abbreviation such as IST names several zones, so it is refused rather than guessed.
    """
    if name and offset is None:
        raise ValueError(name)
    return tz.tzoffset(None, offset or 0)
