"""The pass rate of scored logs by week, category and criterion, and the test for a drop in it.

The test compares the last seven days of scored logs with the eight weeks before, by Fisher's exact
test on the effective sample sizes. Its levels allow one false alarm in twenty quarters.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import TypeVar

from sqlalchemy import func, select

from evalcore.core import stats
from evalcore.workspace.cases.coverage import CATEGORY_OF_LOG
from evalcore.workspace.cases.records import contents
from evalcore.workspace.production.sampling import conversations_of
from evalcore.workspace.production.scoring import (
    OF_CASE,
    UNCHECKED,
    Outcome,
    check_version,
    combined_status,
)
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, LogRow, LogScoreRow

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

WEEK = timedelta(weeks=1)
WEEKS_SHOWN, WEEKS_COMPARED = 26, 8
ALPHA, CATEGORY_ALPHA = 0.004, 0.0005
"""A week's chance of a false alarm in all logs, and in any of the categories."""
MAX_LOOKS = 4
"""Daily refreshes test overlapping weeks, which is worth about this many independent tests."""
MIN_DROP = 0.03
"""A smaller drop is not reported, however many logs make it significant."""


@dataclass(frozen=True, slots=True)
class LogScore:
    """A sampled log's status, with its outcome on each requirement by name."""

    at: datetime
    scored_on: date
    conversation: str
    category: str
    status: str
    outcomes: dict[str, Outcome]


@dataclass(frozen=True)
class Period:
    """The outcomes of some sampled logs. `rate` leaves out errors and unchecked logs."""

    rate: stats.Rate
    errors: int
    unchecked: stats.Rate
    """The share of the sample that no check applies to."""

    @classmethod
    def of(cls, logs: Sequence[LogScore]) -> "Period":
        statuses = [each.status for each in logs]
        unchecked = stats.rate(statuses.count(UNCHECKED), [each.conversation for each in logs])
        rate = _pass_rate((each.status, each.conversation) for each in logs)
        return cls(rate, statuses.count("error"), unchecked)


@dataclass(frozen=True)
class Quality:
    """Production's pass rates. Each week is named by its Monday, and the oldest comes first."""

    weeks: dict[date, Period]
    by_category: dict[str, dict[date, stats.Rate]]
    by_criterion: dict[str, dict[date, stats.Rate]]
    """The rates of each shared criterion, of `grounded`, and of the golden cases' checks."""


@dataclass(frozen=True)
class Drop:
    """A fall in the pass rate that chance doesn't explain. Without a category, it is overall."""

    category: str | None
    before: stats.Rate
    now: stats.Rate
    until: date


def week_of(time: datetime) -> date:
    """Return the Monday of a time's week, in UTC."""
    return time.date() - timedelta(days=time.weekday())


def quality(suite: SuiteStore) -> Quality:
    """Return the pass rates of the latest half year of scored logs."""
    logs = _latest_scores(suite, WEEKS_SHOWN)
    by_check = defaultdict(list)
    for log in logs:
        for name, outcome in log.outcomes.items():
            by_check[name].append((log, outcome["status"]))

    def weekly(outcomes: Iterable[tuple[LogScore, str]]) -> dict[date, stats.Rate]:
        weeks = _grouped(outcomes, lambda each: week_of(each[0].at))
        rates = {
            week: _pass_rate((status, log.conversation) for log, status in own)
            for week, own in weeks.items()
        }
        return {week: rate for week, rate in rates.items() if rate.total}

    categories = _grouped(((log, log.status) for log in logs), lambda each: each[0].category)
    return Quality(
        {week: Period.of(own) for week, own in _grouped(logs, lambda e: week_of(e.at)).items()},
        {name: rates for name, own in sorted(categories.items()) if (rates := weekly(own))},
        {name: rates for name, own in sorted(by_check.items()) if (rates := weekly(own))},
    )


def latest_drops(suite: SuiteStore) -> list[Drop]:
    """Return the drop of the last seven days of scored logs or, if none, that of any category."""
    logs = _latest_scores(suite, 1 + WEEKS_COMPARED)
    return find_drops(logs) and find_drops(_without_outdated_cases(suite, logs))


def _without_outdated_cases(suite: SuiteStore, logs: Sequence[LogScore]) -> list[LogScore]:
    """Remove the last week's outcomes on cases that have since changed, as for a new policy."""
    scored = CaseRow.key.in_(select(LogScoreRow.case_key).filter_by(suite_key=suite.key))
    with suite.reading() as session:
        cases = contents(session, suite, CaseRow.approved_revision, scored)
    current = {case.own_hash[:8] for case in cases}

    def is_current(name: str, outcome: Outcome) -> bool:
        return name != OF_CASE or outcome["case"] in current

    return [
        replace(log, outcomes={n: o for n, o in log.outcomes.items() if is_current(n, o)})
        if log.at > logs[-1].at - WEEK
        else log
        for log in logs
    ]


def find_drops(logs: Sequence[LogScore]) -> list[Drop]:
    """Compare the last seven days of these logs with the rest, on the checks that both had.

    Otherwise a new or stricter criterion would pass for a change in production.
    """
    if not logs:
        return []
    end = max(each.at for each in logs)
    periods = _grouped(logs, lambda each: each.at > end - WEEK)
    earlier, latest = periods.get(False, []), periods[True]
    versions = [
        {check_version(outcome) for log in own for outcome in log.outcomes.values()}
        for own in (earlier, latest)
    ]
    shared = versions[0] & versions[1]
    looks = min(MAX_LOOKS, len({each.scored_on for each in latest}))

    def decided(own: Sequence[LogScore], category: str | None) -> list[tuple[str, str]]:
        statuses = (
            (_status_on(log, shared), log.conversation)
            for log in own
            if category in (None, log.category)
        )
        return [each for each in statuses if each[0] in ("pass", "fail")]

    def drops(category: str | None, alpha: float) -> list[Drop]:
        samples = decided(earlier, category), decided(latest, category)
        before, now = map(_pass_rate, samples)
        if not all(samples) or before.value - now.value < MIN_DROP:
            return []
        sizes = [stats.effective_size(family for _, family in own) for own in samples]
        p_value = stats.unpaired_drop_p_value((before.value, sizes[0]), (now.value, sizes[1]))
        return [Drop(category, before, now, end.date())] if p_value <= alpha / looks else []

    categories = sorted({each.category for each in latest})
    return drops(None, ALPHA) or [
        drop for name in categories for drop in drops(name, CATEGORY_ALPHA / len(categories))
    ]


def _status_on(log: LogScore, versions: set[str]) -> str:
    """Return a log's status on its case's checks, and on the other checks of these versions."""
    return combined_status(
        outcome["status"]
        for name, outcome in log.outcomes.items()
        if name == OF_CASE or check_version(outcome) in versions
    )


def _latest_scores(suite: SuiteStore, weeks: int) -> list[LogScore]:
    """Load the scores of so many weeks, up to the newest scored log, oldest first."""
    own = LogScoreRow.suite_key == suite.key
    columns = LogScoreRow.logged_at, LogScoreRow.scored_at, LogRow.conversation, LogRow.words
    rows = select(*columns, CATEGORY_OF_LOG, LogScoreRow.status, LogScoreRow.outcomes)
    rows = (
        rows.select_from(LogScoreRow)
        .join(LogRow)
        .outerjoin(LogRow.topic)
        .outerjoin(LogRow.category)
    )
    with suite.reading() as session:
        if not (end := session.scalar(select(func.max(LogScoreRow.logged_at)).where(own))):
            return []
        recent = rows.where(own, ~LogRow.erased, LogScoreRow.logged_at > end - weeks * WEEK)
        found = session.connection().execute(recent.order_by(LogScoreRow.logged_at)).all()
    conversations = conversations_of((row.conversation, row.words) for row in found)
    return [
        LogScore(row.logged_at, row.scored_at.date(), conversation, *row[4:])
        for row, conversation in zip(found, conversations, strict=True)
    ]


def _pass_rate(outcomes: Iterable[tuple[str, str]]) -> stats.Rate:
    """Return the pass rate of (status, conversation) pairs, among those that passed or failed."""
    decided = [each for each in outcomes if each[0] in ("pass", "fail")]
    return stats.rate(sum(s == "pass" for s, _ in decided), [family for _, family in decided])


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
