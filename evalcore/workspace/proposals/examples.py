"""Cases made from the team's category examples, for categories that have no usable log."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.workspace.cases.ids import TakenIds, stem_of
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.cases.records import AUTOMATIC
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.proposals.selection import DUPLICATE_COSINE
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, CaseRow, CategoryRow, ExampleRow, LogRow
from evalcore.workspace.store.tables.topics import TEACHES
from evalcore.workspace.topics.categories.catalogue import CategoryList, listed
from evalcore.workspace.topics.options import last_options

EXAMPLE = "example"
"""The origin of a case that was made from a category's example."""


@dataclass(frozen=True)
class Example:
    """An example that is to become a case, with the label that a classifier should give it."""

    text: str
    category: str
    label: str | None


def choose_examples(suite: SuiteStore, limit: int, served: Collection[str] = ()) -> list[Example]:
    """Choose the most typical example of up to `limit` categories that lack a typical case.

    `served` names the categories that are about to get a case. No example repeats an existing case,
    even a rejected one, and a near-duplicate of a case is the last resort.
    """
    columns = select(CaseRow.category, CaseRow.kind, CaseRow.state, CaseRow.held_out, CaseRow.words)
    with suite.reading() as session:
        cases, names = session.execute(columns.filter_by(suite_key=suite.key)).all(), set(served)
        categories, tombstones = CategoryList(session, suite), Tombstones(session, suite)
        for category, kind, state, is_held_out, _ in cases:
            if kind == "typical" and state in LIVE and not is_held_out:
                names.add(categories.current_name(category))
        case_texts, lacking = {case.words for case in cases}, defaultdict[str, list[Example]](list)
        for each in _load_examples(session, suite) if limit else ():
            is_new = each.category not in names and each.text not in case_texts
            if is_new and not tombstones.has_message(each.text, None):
                lacking[each.category].append(each)
    options, chosen = last_options(suite), []
    existing = options.embed(suite, sorted(case_texts) if lacking else [])
    for examples in list(lacking.values())[:limit]:
        vectors = options.embed(suite, [each.text for each in examples])
        scores = vectors @ vectors.mean(axis=0)
        if len(existing):
            scores -= 2 * ((vectors @ existing.T).max(axis=1) >= DUPLICATE_COSINE)
        chosen.append(examples[int(np.argmax(scores))])
    return chosen


def example_row(suite: SuiteStore, example: Example, ids: TakenIds, position: int) -> CaseRow:
    """Make the pending case of an example, for the caller to add to its session."""
    fields = {"input": example.text, "category": example.category, "expected_label": example.label}
    case = Case.parse(fields | {"id": ids.take(stem_of(example.category)), "origin": EXAMPLE})
    why = f"It is one of your examples of “{example.category}”, since no log could give it a case."
    row = new_row(suite, case, AUTOMATIC, why, position)
    row.traffic = 0.0
    return row


def _load_examples(session: Session, suite: SuiteStore) -> list[Example]:
    """Return the active categories' examples. A text in several categories keeps the latest.

    If the logs use their labels as categories, each example is labelled with its category's name,
    unless the category was renamed.
    """
    labelled = select(LogRow.key).where(LogRow.label.is_not(None), LogRow.stated_category.is_(None))
    are_labels = session.scalar(labelled.where(suite.live_logs).limit(1)) is not None
    rows = {row.key: row for row in session.scalars(select(CategoryRow).where(listed(suite)))}
    taught = select(ExampleRow.text, ExampleRow.category_key).filter_by(suite_key=suite.key)
    latest = dict(session.execute(taught.where(TEACHES).order_by(ExampleRow.key)).all())
    return [
        Example(text, row.name, row.name if are_labels and not row.former_names else None)
        for text, key in latest.items()
        if text and (row := rows.get(key or 0))
    ]
