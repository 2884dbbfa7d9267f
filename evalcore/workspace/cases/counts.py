"""Counting a suite's cases, by status, split, kind and category."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import func, select

from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, State


@dataclass
class CaseCounts:
    """A suite's case counts. `kinds` and `categories` count approved cases, `waiting` pending."""

    statuses: Counter[str] = field(default_factory=Counter)
    splits: Counter[str | None] = field(default_factory=Counter)
    kinds: Counter[str] = field(default_factory=Counter)
    waiting: Counter[str] = field(default_factory=Counter)
    categories: Counter[str] = field(default_factory=Counter)
    synthetic: int = 0

    @property
    def pending(self) -> int:
        return self.statuses["pending"]

    @property
    def dev(self) -> int:
        return self.splits["dev"]

    @property
    def holdout(self) -> int:
        return self.splits["holdout"]

    @property
    def approved(self) -> int:
        return self.splits.total()

    @property
    def is_empty(self) -> bool:
        return not self.statuses


def case_counts(suite: SuiteStore) -> CaseCounts:
    flags = IN_SET.label("in_set"), CaseRow.generator.is_not(None).label("synthetic")
    groups = CaseRow.state, CaseRow.split, CaseRow.kind, CaseRow.category, *flags
    counted = select(*groups, func.count()).filter_by(suite_key=suite.key).group_by(*groups)
    found = CaseCounts()
    with suite.reading() as session:
        for state, split, kind, category, in_set, synthetic, number in session.execute(counted):
            found.statuses[state.status] += number
            if in_set:
                found.splits[split] += number
                found.kinds[kind] += number
                found.categories[category] += number
                found.synthetic += number * synthetic
            elif state == State.PENDING:
                found.waiting[kind] += number
    return found
