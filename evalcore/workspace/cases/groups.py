"""Dividing logs and cases by a field: their category, their label, or a column such as plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVarTuple

from sqlalchemy import Select, SQLColumnExpression, func, label, select
from sqlalchemy.orm import Session

from evalcore.core.cases import UNCATEGORISED, Case
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, listing
from evalcore.workspace.cases.records import approved_and_new
from evalcore.workspace.logs.search import grouping_fields, scalar_fields
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CategoryRow, LogRow, TopicRow
from evalcore.workspace.topics.categories.catalogue import CategoryList, category_names

Columns = TypeVarTuple("Columns")

CATEGORY, LABEL = "category", "label"
REAL_TRAFFIC_LOGS, REAL_TRAFFIC_SHARE = 5, 0.01
"""Besides every category, a group with this many logs or this share of them needs a dev case."""


@dataclass(frozen=True)
class Group:
    """One value of a field, with its logs and its approved and waiting cases."""

    field: str
    name: str
    logs: int
    traffic: float
    dev: int
    held_out: int
    waiting: int

    @property
    def is_unguarded(self) -> bool:
        """Whether it needs a dev case and has none, so that CI can't see it break."""
        is_real = self.logs >= REAL_TRAFFIC_LOGS or self.traffic >= REAL_TRAFFIC_SHARE
        return (is_real or self.field == CATEGORY) and not self.dev and self.name != UNCATEGORISED


def team_fields(suite: SuiteStore) -> list[str]:
    """Return those of `LABEL` and `CATEGORY` that the team has given the suite."""
    labelled = select(LogRow.key).filter_by(suite_key=suite.key).where(LogRow.label.is_not(None))
    with suite.reading() as session:
        has = {LABEL: session.scalar(labelled.limit(1)), CATEGORY: category_names(session, suite)}
    return [name for name, found in has.items() if found]


def known_fields(suite: SuiteStore) -> list[str]:
    """Name every field that the logs can be divided by."""
    return list(dict.fromkeys([CATEGORY, *team_fields(suite), *grouping_fields(suite)]))


def values_by_log(session: Session, suite: SuiteStore, field: str) -> dict[int, str]:
    """Map the key of each log that counts as traffic to its value of a field, if it has one."""
    if (column := _column_of(session, suite, field)) is not None:
        return dict(session.execute(_traffic(suite, select(LogRow.key, column), column)).all())
    extras = session.execute(_traffic(suite, select(LogRow.key, LogRow.extra), LogRow.extra))
    values = ((key, as_text(scalar_fields(extra).get(field))) for key, extra in extras)
    return {key: value for key, value in values if value}


def _logs_by_value(session: Session, suite: SuiteStore, field: str) -> Counter[str]:
    """Count the traffic by its value of a field, in the database where that is a column."""
    if (column := _column_of(session, suite, field)) is None:
        return Counter(values_by_log(session, suite, field).values())
    value = label("value", column)
    counted = _traffic(suite, select(value, func.count()), column).group_by(value)
    return Counter(dict(session.execute(counted).all()))


def _column_of(session: Session, suite: SuiteStore, field: str) -> SQLColumnExpression[Any] | None:
    """Return the column that holds a field, or None if it is among the logs' unmapped ones."""
    if field == CATEGORY:
        return func.coalesce(CategoryRow.name, TopicRow.theme, UNCATEGORISED)
    labelled = _traffic(suite, select(LogRow.key), LogRow.label).limit(1)
    if field == LABEL and session.scalar(labelled):
        return LogRow.label
    return None


def _traffic(
    suite: SuiteStore, query: Select[*Columns], having: SQLColumnExpression[Any]
) -> Select[*Columns]:
    """Limit a query to the logs that count as traffic, and have a value in one column."""
    logs = query.select_from(LogRow).outerjoin(LogRow.topic).outerjoin(LogRow.category)
    return logs.where(suite.live_logs, TopicRow.ignored.is_not(True), having.is_not(None))


def value_of_case(case: Case, field: str, categories: CategoryList) -> str:
    """Return a case's value of a field. A renamed category's former name counts as its new one."""
    if field == CATEGORY:
        return categories.current_name(case.category)
    if field == LABEL and case.expected_label:
        return case.expected_label
    return next(iter(case.values_of(f"metadata.{field}")), "")


def require_fields(suite: SuiteStore, fields: Sequence[str]) -> None:
    known = known_fields(suite) if fields else []
    for name in fields:
        if name not in known:
            raise InputError(
                f"The logs can't be divided by {name!r}, only by {listing(known, 30)}."
            )


def groups_by(suite: SuiteStore, field: str) -> list[Group]:
    """Count the logs and the cases of each value of a field, busiest first."""
    with suite.reading() as session:
        logs, categories = _logs_by_value(session, suite, field), CategoryList(session, suite)
        approved, new = approved_and_new(session, suite)
    sides = [*((case, case.split) for case in approved), *((case, None) for case in new)]
    cases = Counter((value_of_case(case, field, categories), side) for case, side in sides)
    names = [*logs, *(name for name, _ in cases), *(categories.names if field == CATEGORY else ())]
    total = logs.total() or 1
    return [
        Group(
            field,
            name,
            logs[name],
            logs[name] / total,
            dev=cases[name, "dev"],
            held_out=cases[name, "holdout"],
            waiting=cases[name, None],
        )
        for name in sorted(set(filter(None, names)), key=lambda name: (-logs[name], name))
    ]


def unguarded(suite: SuiteStore) -> list[Group]:
    """List the categories with no dev case, then the labels with real traffic and none."""
    fields = dict.fromkeys([CATEGORY, *team_fields(suite)])
    found: dict[str, Group] = {}
    for group in (each for field in fields for each in groups_by(suite, field)):
        if group.is_unguarded:
            found.setdefault(group.name, group)
    return list(found.values())


def topics_of_unguarded(suite: SuiteStore, fields: Sequence[str]) -> list[int]:
    """Return the id of the busiest topic of each group that has no dev case, and none waiting."""
    found = []
    for field in fields:
        groups = [g for g in groups_by(suite, field) if g.is_unguarded and not g.waiting]
        with suite.reading() as session:
            values = values_by_log(session, suite, field) if groups else {}
            placed = select(LogRow.key, TopicRow.id).join(LogRow.topic).where(suite.live_topics)
            pairs = Counter((values.get(key), topic) for key, topic in session.execute(placed))
        busiest = {value: topic for (value, topic), _ in reversed(pairs.most_common())}
        found += [busiest[group.name] for group in groups if group.name in busiest]
    return found
