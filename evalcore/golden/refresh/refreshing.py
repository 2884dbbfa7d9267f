"""A refresh: pull every source, file the new logs, and propose a few cases for what is new."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from evalcore.cases import Kind
from evalcore.errors import EvalcoreError
from evalcore.files.tables.rows import ImportReport
from evalcore.golden.proposing.distinct import Scope
from evalcore.golden.proposing.propose import propose, topics_with_gaps
from evalcore.golden.queries import case_counts
from evalcore.golden.refiling import file_again
from evalcore.golden.refresh.digest import Digest, Proposed, latest_digest, record_digest
from evalcore.golden.refresh.new_logs import NewLogs, mark_refreshed, new_imports, new_logs
from evalcore.golden.split.relinking import relink
from evalcore.logs.redact import Redactor
from evalcore.logs.search import count_logs
from evalcore.logs.sources.connecting import connected
from evalcore.logs.sources.pulling import Pull
from evalcore.progress import Progress, silent
from evalcore.settings import Settings
from evalcore.store.locks import suite_lock
from evalcore.store.suites import Suite
from evalcore.topics.catalogue import list_topics
from evalcore.topics.drift import drift
from evalcore.topics.incremental import update_topics

SIZE = 20
CASES_OF_A_NEW_TOPIC = 2


@dataclass(frozen=True)
class Refresh:
    """A refresh's digest, and how each source's pull went."""

    digest: Digest
    pulled: dict[str, ImportReport] = field(default_factory=dict)
    errors: dict[str, EvalcoreError] = field(default_factory=dict)


def refresh(
    suite: Suite, settings: Settings, by: str, size: int = SIZE, progress: Progress = silent
) -> Refresh:
    """Pull, and propose up to `size` cases. With no new logs, from any import, change nothing.

    A source that fails holds up neither the others nor the proposals.
    """
    pulled, errors = {}, {}
    redactor = Redactor(settings.redaction.patterns)
    with suite_lock(suite, "refresh", progress, "Waiting for another refresh"):
        for name in settings.sources:
            try:
                with connected(name, settings) as platform:
                    pull = Pull(
                        suite, name, platform, by, redactor, partial(relink, suite), progress
                    )
                    pulled[name] = pull.run()
            except EvalcoreError as error:
                errors[name] = error
        imports = new_imports(suite) if count_logs(suite) else []
        found = _deal_with(suite, settings, imports, size, progress) if imports else Digest()
        digest, last = replace(found, unpulled=list(errors)), latest_digest(suite) or Digest()
        with suite.writing() as session:
            mark_refreshed(session, imports)
            if digest.has_news or digest.unpulled != last.unpulled:
                record_digest(session, suite, digest, by)
    return Refresh(digest, pulled, errors)


def _deal_with(
    suite: Suite, settings: Settings, imports: list[int], size: int, progress: Progress
) -> Digest:
    update_topics(suite, settings, progress)
    file_again(suite, settings, progress)
    news = new_logs(suite, imports)
    if not (news.added or news.updated):
        return Digest()
    # To a first refresh every log is new, so it takes the drift that the coverage page shows.
    shifts = drift(suite, imports[0] if news.added < count_logs(suite) else None)
    new, growing = ([s.topic.id for s in shifts if s.change == c] for c in ("new", "growing"))
    proposed = _propose(suite, settings, news, new, size, progress)
    return Digest(news.added, news.updated, len(news.failures), new, growing, proposed)


def _propose(
    suite: Suite,
    settings: Settings,
    news: NewLogs,
    new_topics: Sequence[int],
    size: int,
    progress: Progress,
) -> Proposed:
    """Give new topics up to half of the cases, and new failures the rest.

    Gaps only fill the queue up to `size`, so one that nobody reviews doesn't grow for them.
    """

    def cases(most: int, kind: Kind, scope: Scope) -> int:
        if most <= 0 or not scope.topics:
            return 0
        return propose(suite, most, settings, {kind: 1}, 0, progress, scope).proposed

    failing = {t.id for t in list_topics(suite) if not t.ignored} & set(news.failures.values())
    room = size - min(len(news.failures), (size + 1) // 2)
    for_topics = cases(
        min(CASES_OF_A_NEW_TOPIC * len(new_topics), room), "typical", Scope(new_topics)
    )
    for_failures = cases(size - for_topics, "regression", Scope(failing, news.failures))
    left = size - case_counts(suite).pending
    gaps = topics_with_gaps(suite)[:left] if left > 0 and news.added else []
    return Proposed(for_failures, for_topics, cases(len(gaps), "typical", Scope(gaps)))
