"""What logs know beside their text: their labels, and short columns such as plan or language."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.errors import InputError
from evalcore.files.tables.rows import FLOAT_ENDING, column_key
from evalcore.logs.stored import USER_KEYS
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow
from evalcore.text import as_text

LONGEST_VALUE = 100
SAMPLE = 2000
FEW, MOST_VALUES = 10, 200
NO_FIELDS = USER_KEYS | {"system"}
"""A user's id is personal even as a hash, and the system prompt is the product's."""


def class_name(cell: Any) -> str | None:
    """Read a label or a category. "None" and "N/A" are classes like any other."""
    if isinstance(cell, dict | list):
        raise InputError("a label or a category must be one value, not a list or an object")
    name = as_text(cell).strip()
    whole = name.removesuffix(FLOAT_ENDING)
    return (whole if whole.isdecimal() else name) or None


def scalar_fields(extra: Mapping[str, Any]) -> dict[str, Any]:
    """Return a log's unmapped columns that hold one short value, with those of its `metadata`."""
    nested = extra.get("metadata")
    return {
        name: value
        for name, value in {**(nested if isinstance(nested, dict) else {}), **extra}.items()
        if isinstance(value, str | int | float) and 0 < len(str(value)) <= LONGEST_VALUE
        if column_key(name) not in NO_FIELDS
    }


def grouping_fields(suite: Suite) -> list[str]:
    """Name the columns whose values repeat, so that logs can be grouped by them."""
    with suite.reading() as session:
        values = _sampled_values(session, suite)
    return sorted(
        name
        for name, seen in values.items()
        if 1 < len(set(seen)) <= min(MOST_VALUES, len(seen) / 2)
    )


def identifying_fields(session: Session, suite: Suite) -> set[str]:
    """Name the columns whose values mostly don't repeat, such as a name or an order's number."""
    values = _sampled_values(session, suite)
    return {name for name, seen in values.items() if len(set(seen)) > max(FEW, len(seen) / 2)}


def _sampled_values(session: Session, suite: Suite) -> dict[str, list[str]]:
    sample = select(LogRow.extra).where(suite.logs).order_by(LogRow.key.desc()).limit(SAMPLE)
    values: defaultdict[str, list[str]] = defaultdict(list)
    for extra in session.scalars(sample):
        for name, value in scalar_fields(extra).items():
            values[name].append(as_text(value))
    return values
