"""Reading a list of categories, and logs' categories, from files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.text import as_text, count, did_you_mean, listing, storable
from evalcore.formats.columns import ID_NAMES, INPUT, ColumnMapping, Field, MappedTable, Schema
from evalcore.formats.tables.rows import FLOAT_ENDING, ImportReport, Rejected, normalize_id
from evalcore.formats.tables.table import Table
from evalcore.workspace.logs.search import class_name
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import ExampleRow, LogRow, QuestionRow
from evalcore.workspace.store.tables.topics import IS_TRAINING_EXAMPLE
from evalcore.workspace.topics.categories.catalogue import CategoryList, means_none
from evalcore.workspace.topics.categories.examples import store_labels

CATEGORY = Field("category", ("category", "intent", "label", "class", "name"), required=True)
EXAMPLE_NAMES = ("example", "examples", "sentence", "utterance", "text", "message", *INPUT.names)
CATEGORY_SCHEMA = Schema(
    "a list of categories",
    CATEGORY,
    Field("example", EXAMPLE_NAMES, INPUT.accepts),
    Field("description", ("description", "definition", "meaning")),
)
LOG_CATEGORY_SCHEMA = Schema("a log's category", Field("id", ID_NAMES, required=True), CATEGORY)
MARKUP = re.compile(r"(```|~~~).*|[-=_*:| ]{3,}")
"""A Markdown code fence or horizontal rule, as found around a table copied from a chat."""


def import_categories(
    suite: SuiteStore, table: Table, given: ColumnMapping, by: str, redactor: Redactor
) -> ImportReport:
    """Add a file's categories, descriptions and examples. Each row may bring one example."""
    by, report = require_reviewer(by), ImportReport()
    rows = list(_rows(table, CATEGORY_SCHEMA, given, report))
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        before = categories.names
        own = select(ExampleRow.text, ExampleRow.category_key).filter_by(suite_key=suite.key)
        known = set(map(tuple, session.execute(own.where(ExampleRow.text.is_not(None)))))
        categories_of: defaultdict[str, set[int | None]] = defaultdict(set)
        for line, cells in rows:
            try:
                is_new = _add_category(categories, cells)
                key = categories.key_for(class_name(cells["category"]) or "")
            except InputError as error:
                report.rejected.append(Rejected(table.name, line, str(error)))
                continue
            for text in map(redactor, _examples(cells.get("example"))):
                categories_of[text].add(key)
                if (text, key) not in known:
                    known.add((text, key))
                    example = ExampleRow(suite_key=suite.key, by=by, source="file")
                    example.text, example.category_key, is_new = text, key, True
                    session.add(example)
            report.imported += is_new
            report.already_present += not is_new
        if duplicates := [f"“{text}”" for text, keys in categories_of.items() if len(keys) > 1]:
            report.warnings.append(
                f"Of an example in two categories, the last row counts: {listing(duplicates, 5)}."
            )
        report.warnings += _similar_name_warnings(categories, before)
        if report.imported:
            suite.note(session, by, "imported categories", redactor(storable(table.path.name)))
    report.rejected.sort(key=lambda row: row.line)
    return report


def import_labels(suite: SuiteStore, table: Table, given: ColumnMapping, by: str) -> ImportReport:
    """Assign categories to logs from a file of log ids. An unknown name creates a category."""
    by, report = require_reviewer(by), ImportReport()
    rows = list(_rows(table, LOG_CATEGORY_SCHEMA, given, report))
    with suite.writing() as session:
        categories, keys = CategoryList(session, suite), dict[int, int | None]()
        before = categories.names
        ids = [as_text(cells["id"]).strip() for _, cells in rows]
        whole = set(map(normalize_id, ids))
        logs = _logs_by_id(session, suite, {*ids, *whole, *(i + FLOAT_ENDING for i in whole)})
        logs = {normalize_id(name): keys for name, keys in logs.items()} | logs
        for (line, cells), name in zip(rows, ids, strict=True):
            found = logs.get(name) or logs.get(normalize_id(name), [])
            try:
                if len(found) != 1:
                    raise InputError(f"{len(found) or 'no'} logs have the id {name!r}")
                keys[found[0]] = categories.key_for(class_name(cells["category"]) or "")
                report.already_present += 1
            except InputError as error:
                report.rejected.append(Rejected(table.name, line, str(error)))
        examples = select(ExampleRow.log_key, ExampleRow.category_key).order_by(ExampleRow.key)
        latest = dict(
            session.execute(
                examples.filter_by(suite_key=suite.key).where(IS_TRAINING_EXAMPLE)
            ).all()
        )
        new = {log: key for log, key in keys.items() if log not in latest or latest[log] != key}
        store_labels(session, suite, new, by, "person")
        report.imported, report.already_present = len(new), report.already_present - len(new)
        report.warnings += _similar_name_warnings(categories, before)
        if new:
            suite.note(session, by, "labelled logs from a file", count(len(new), "log"))
    report.rejected.sort(key=lambda row: row.line)
    return report


def _rows(
    table: Table, schema: Schema, given: ColumnMapping, report: ImportReport
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each usable row's line and fields. Add rejected rows and unused columns to `report`."""
    mapped = MappedTable.of(table.name, list(table), schema, given)
    schema.require(mapped.columns, mapped.mapping)
    used = {*mapped.mapping.values(), *(path.partition(".")[0] for path in mapped.mapping.values())}
    unused = [name for name, each in mapped.columns.items() if not (each.is_nested or name in used)]
    if unused and len(mapped.mapping) < len(schema.fields):
        report.warnings.append(f"These columns were not read: {listing(unused)}.")
    for row in mapped.rows:
        if isinstance(row, Rejected):
            report.rejected.append(row)
            continue
        cells = dict.fromkeys(mapped.mapping) | row.values
        if MARKUP.fullmatch(as_text(cells["category"]).strip()):
            reason = f"“{cells['category']}” is Markdown, and not a category"
            report.rejected.append(Rejected(table.name, row.line, reason))
        else:
            yield row.line, cells


def _add_category(categories: CategoryList, cells: Mapping[str, Any]) -> bool:
    """Add a row's category with its description, and say whether either is new."""
    name = class_name(cells["category"]) or ""
    if means_none(name):
        return False
    is_new, row = not categories.find(name), categories.add(name)
    description = as_text(cells.get("description")).strip() or row.description
    is_new |= description != row.description
    row.description = description
    return is_new


def _examples(cell: Any) -> list[str]:
    """Return the non-empty texts of a cell, which may hold one or a list."""
    texts = (as_text(each).strip() for each in (cell if isinstance(cell, list) else [cell]))
    return [text for text in texts if text]


def _similar_name_warnings(categories: CategoryList, before: Sequence[str]) -> list[str]:
    """Warn about each new category whose name nearly matches another category's."""
    earlier, warnings = list(before), []
    for name in (name for name in categories.names if name not in before):
        if hint := did_you_mean(name, before, 0.85) or did_you_mean(name, earlier, 0.92):
            warnings.append(f"“{name}” is a new category.{hint}")
        earlier.append(name)
    return warnings


def _logs_by_id(session: Session, suite: SuiteStore, ids: set[str]) -> dict[str, list[int]]:
    """Map log ids to log keys. Where logs share an id, prefer those in the category queue."""
    is_asked = LogRow.key.in_(select(QuestionRow.log_key))
    asked: defaultdict[str, list[int]] = defaultdict(list)
    every: defaultdict[str, list[int]] = defaultdict(list)
    for batch in key_batches(ids):
        logs = select(LogRow.id, LogRow.key, is_asked).where(LogRow.id.in_(batch), suite.live_logs)
        for name, key, was_asked in session.execute(logs):
            (asked if was_asked else every)[name].append(key)
    return every | asked
