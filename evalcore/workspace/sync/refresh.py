"""A refresh: pull every source, classify and score the new logs, and propose cases from them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial

from sqlalchemy import func, or_, select, update

from evalcore.core.cases import Kind
from evalcore.core.errors import EvalcoreError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.evals.github import GitHub
from evalcore.formats.tables.rows import ImportReport
from evalcore.workspace.cases.counts import case_counts
from evalcore.workspace.cases.families import relink
from evalcore.workspace.cases.reclassification import reclassify
from evalcore.workspace.logs.search import FAILED, count_logs
from evalcore.workspace.model_roles import with_usable_judge
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.production.failures import send_back_doubted_cases
from evalcore.workspace.production.quality import Drop, latest_drops
from evalcore.workspace.production.scoring import ScoreReport, score_logs, unattended
from evalcore.workspace.proposals.proposer import propose, topics_with_gaps
from evalcore.workspace.proposals.traffic import Scope
from evalcore.workspace.store.locks import suite_lock
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import ImportRow, LogRow, RefreshRow, RepeatRow, TopicRow, now
from evalcore.workspace.sync.platforms import connect
from evalcore.workspace.sync.pull import Pull
from evalcore.workspace.sync.repository import PulledRuns, pull_runs
from evalcore.workspace.topics.build import update_topics
from evalcore.workspace.topics.catalogue import drift, list_topics

SIZE = 20
CI, SCORING = "CI", "Scoring"
CASES_PER_NEW_TOPIC = 2


@dataclass(frozen=True)
class ProposalCounts:
    """How many cases were proposed for each reason."""

    failures: int = 0
    new_topics: int = 0
    gaps: int = 0

    @property
    def total(self) -> int:
        return self.failures + self.new_topics + self.gaps


@dataclass(frozen=True)
class Digest:
    """A summary of what is new since the last refresh. Topics are ids, since names can change."""

    logs: int = 0
    updated: int = 0
    """The number of earlier logs that were updated, for example with feedback."""
    failures: int = 0
    new_topics: list[int] = field(default_factory=list)
    growing_topics: list[int] = field(default_factory=list)
    proposed: ProposalCounts = ProposalCounts()
    unpulled: list[str] = field(default_factory=list)
    """The sources that could not be pulled."""
    runs: int = 0
    """The number of results that were fetched from CI."""
    scored: int = 0
    passed: int = 0
    failed: int = 0
    """How many of the new logs some check applied to, and how many of those passed and failed."""
    sent_back: int = 0
    """The number of cases that went back to review, because the logs contradict them."""
    at: datetime = field(default_factory=now)

    @property
    def has_news(self) -> bool:
        return bool(self.logs or self.updated)


@dataclass(frozen=True)
class NewLogs:
    """What some imports added and updated."""

    added: int
    updated: int
    failures: dict[int, int]
    """The topic id of each log that arrived failed or was newly marked failed, by log key."""


@dataclass(frozen=True)
class Refresh:
    """A refresh's digest, and how each source's pull went."""

    digest: Digest
    pulled: dict[str, ImportReport] = field(default_factory=dict)
    errors: dict[str, EvalcoreError] = field(default_factory=dict)
    scores: ScoreReport = field(default_factory=ScoreReport)
    drops: list[Drop] = field(default_factory=list)


def refresh(
    suite: SuiteStore, settings: Settings, by: str, size: int = SIZE, progress: Progress = silent
) -> Refresh:
    """Pull every source, classify and score the new logs, and propose up to `size` cases.

    Logs from file imports count as new too. A source that fails doesn't stop the rest.
    """
    pulled, errors = {}, {}
    redactor, on_commit = Redactor(settings.redaction.patterns), partial(relink, suite)
    with suite_lock(suite, "refresh", progress, "Waiting for another refresh"):
        for name in settings.sources:
            try:
                with connect(name, settings) as platform:
                    pull = Pull(suite, name, platform, by, redactor, on_commit, progress)
                    pulled[name] = pull.run()
            except EvalcoreError as error:
                errors[name] = error
        runs = PulledRuns()
        try:
            if settings.repository and GitHub.of(settings.repository):
                runs = pull_runs(suite, settings, progress)
        except EvalcoreError as error:
            errors[CI] = error
        imports = new_imports(suite) if count_logs(suite) else []
        found = _process_new_logs(suite, settings, imports, size, progress) if imports else Digest()
        unpulled, scores = list(errors), ScoreReport()
        try:
            if found.has_news:
                scores = _score_new_logs(suite, settings, imports, progress)
        except EvalcoreError as error:
            errors[SCORING] = error
        digest = replace(
            found,
            unpulled=unpulled,
            runs=len(runs.numbers),
            scored=len(scores.logs),
            passed=scores.counts["pass"],
            failed=scores.counts["fail"],
            sent_back=len(scores.sent_back),
        )
        last = latest_digest(suite) or Digest()
        with suite.writing() as session:
            processed = update(ImportRow).where(ImportRow.key.in_(imports))
            session.execute(processed.values(refreshed=True))
            if digest.has_news or digest.runs or digest.unpulled != last.unpulled:
                summary = asdict(digest)
                at = summary.pop("at")
                session.add(RefreshRow(suite_key=suite.key, by=by, at=at, found=summary))
    return Refresh(digest, pulled, errors, scores, latest_drops(suite))


def latest_digest(suite: SuiteStore) -> Digest | None:
    """Return the summary of the last refresh that found new logs or a change in failing sources."""
    rows = select(RefreshRow).filter_by(suite_key=suite.key).order_by(RefreshRow.key.desc())
    with suite.reading() as session:
        if (row := session.scalar(rows.limit(1))) is None:
            return None
        return Digest(
            **row.found | {"proposed": ProposalCounts(**row.found["proposed"])}, at=row.at
        )


def new_imports(suite: SuiteStore) -> list[int]:
    """Return the keys of the finished imports that no refresh has processed yet."""
    own = select(ImportRow.key).filter_by(suite_key=suite.key, finished=True, refreshed=None)
    with suite.reading() as session:
        return list(session.scalars(own.order_by(ImportRow.key)))


def new_logs(suite: SuiteStore, imports: list[int]) -> NewLogs:
    """Count the logs that these imports added and updated, and find the new failures among them."""
    is_added = LogRow.import_key.in_(imports)
    changes = select(RepeatRow.log_key, RepeatRow.before).join(LogRow)
    changes = changes.where(suite.live_logs, ~is_added)
    changes = changes.where(RepeatRow.import_key.in_(imports), RepeatRow.before.is_not(None))
    is_changed = LogRow.key.in_(changes.with_only_columns(RepeatRow.log_key).correlate(None))
    failed = select(LogRow.key, TopicRow.id, is_added).join(LogRow.topic)
    failed = failed.where(suite.live_logs, FAILED, or_(is_added, is_changed))
    with suite.reading() as session:
        added = session.scalars(select(func.count()).where(suite.live_logs, is_added)).one()
        changed = session.execute(changes).all()
        rated = {key for key, before in changed if before.keys() & {"feedback", "error"}}
        failures = {
            key: topic for key, topic, is_new in session.execute(failed) if is_new or key in rated
        }
    return NewLogs(added, len({key for key, _ in changed}), failures)


def _process_new_logs(
    suite: SuiteStore, settings: Settings, imports: list[int], size: int, progress: Progress
) -> Digest:
    """Give the imports' logs topics and categories, propose cases, and summarize what is new."""
    update_topics(suite, settings, progress)
    reclassify(suite, settings, progress)
    news = new_logs(suite, imports)
    if not (news.added or news.updated):
        return Digest()
    # In a first refresh every log is new, so use the drift that the coverage page shows.
    shifts = drift(suite, imports[0] if news.added < count_logs(suite) else None)
    new, growing = ([s.topic.id for s in shifts if s.change == c] for c in ("new", "growing"))
    proposed = _propose(suite, settings, news, new, size, progress)
    return Digest(news.added, news.updated, len(news.failures), new, growing, proposed)


def _score_new_logs(
    suite: SuiteStore, settings: Settings, imports: list[int], progress: Progress
) -> ScoreReport:
    """Score a sample of the imports' logs, and send the cases that they contradict to review."""
    settings, size = with_usable_judge(unattended(settings)), settings.production.sample
    report = score_logs(suite, settings, size, imports=imports, progress=progress)
    report.sent_back.extend(send_back_doubted_cases(suite))
    return report


def _propose(
    suite: SuiteStore,
    settings: Settings,
    news: NewLogs,
    new_topics: Sequence[int],
    size: int,
    progress: Progress,
) -> ProposalCounts:
    """Propose up to `size` cases for new topics, new failures and gaps in coverage.

    Failures get at least half if there are enough. Gaps only fill the review queue up to `size`, so
    that a queue that nobody reviews doesn't keep growing.
    """

    def propose_up_to(limit: int, kind: Kind, scope: Scope) -> int:
        if limit <= 0 or not scope.topics:
            return 0
        return propose(suite, limit, settings, {kind: 1}, 0, progress, scope).proposed

    failing = {t.id for t in list_topics(suite) if not t.ignored} & set(news.failures.values())
    room = size - min(len(news.failures), (size + 1) // 2)
    wanted = min(CASES_PER_NEW_TOPIC * len(new_topics), room)
    for_topics = propose_up_to(wanted, "typical", Scope(new_topics))
    for_failures = propose_up_to(size - for_topics, "regression", Scope(failing, news.failures))
    left = size - case_counts(suite).pending
    gaps = dict(list(topics_with_gaps(suite).items())[:left]) if left > 0 and news.added else {}
    for_gaps = propose_up_to(len(gaps), "typical", Scope(list(gaps), weights=gaps))
    return ProposalCounts(for_failures, for_topics, for_gaps)
