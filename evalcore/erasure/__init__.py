"""Erasing personal data: the one exception to "nothing is overwritten"."""

import re
import shutil
from collections import Counter
from collections.abc import Collection
from functools import cache

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from evalcore.audit.judge.calibration import quotation, rubrics_of
from evalcore.erasure.reach import Erasure, Reach, reach_of, summarise
from evalcore.erasure.scrub import scrub
from evalcore.erasure.wording import erasure_lines
from evalcore.errors import InputError
from evalcore.golden import lifecycle
from evalcore.golden.records import content, linking_words, tombstone
from evalcore.golden.similarity import forget_vectors
from evalcore.logs.importer import user_hash
from evalcore.logs.log import words_of
from evalcore.models.cache import Cache
from evalcore.store.personal_data import ERASED, Erased
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, ItemRow, JobRow, LogRow, TopicRow
from evalcore.text import as_text


def logs_of_user(suite: Suite, user: str) -> list[int]:
    """Find a user's logs, by the id that the log files had or by its stored hash."""
    names = user.strip(), user_hash(suite, user.strip())
    with suite.reading() as session:
        keys = session.scalars(select(LogRow.key).where(suite.logs, LogRow.user.in_(names))).all()
    if not keys:
        raise InputError("No log has that user id.")
    return list(keys)


def preview(suite: Suite, log_keys: Collection[int]) -> Erasure:
    """Say what erasing these logs would remove."""
    with suite.reading() as session:
        return summarise(session, suite, reach_of(session, suite, log_keys))


def erase(suite: Suite, log_keys: Collection[int], by: str, reason: str = "") -> Erasure:
    """Erase the logs and all that was made from them. A keyed hash stays, to bar a new import."""
    by = require_reviewer(by)
    with suite.writing() as session:
        reach = reach_of(session, suite, log_keys)
        erasure = summarise(session, suite, reach)
        embedded = {log.words for log in reach.logs}
        embedded |= {text for row in reach.cases for text in _embedded(row)}
        topics = Counter(log.topic for log in reach.logs if log.topic)
        _dismiss_jobs(session, suite)
        scrub(session, suite, reach.rows, _erased(session, suite, reach))
        _shrink_topics(session, suite, topics)
        for row in reach.cases:
            lifecycle.mark_erased(session, row, by)
        suite.note(session, by, "erased personal data", erasure_lines(erasure)[0], reason)
    forget_vectors(suite, embedded)
    # Calls are cached under a hash of the whole prompt, so a reply can't be traced to its log.
    with Cache(suite.folder / "calls.sqlite") as calls:
        calls.purge()
    shutil.rmtree(suite.folder / "journal", ignore_errors=True)
    suite.workspace.database.vacuum()
    return erasure


def _erased(session: Session, suite: Suite, reach: Reach) -> Erased:
    """Collect the forms in which other rows may quote what is about to be erased."""
    words = {word for log in reach.logs for word in _words(log.words)}

    @cache
    def is_still_said(word: str) -> bool:
        """Whether a log has this word. Quotations are scrubbed last, so no erased log does."""
        saying = suite.logs, LogRow.search_text.contains(word, autoescape=True)
        return session.scalar(select(LogRow.key).where(*saying).limit(1)) is not None

    items = [session.get_one(ItemRow, key) for key in reach.rows["audit_items"]]
    return Erased(
        new_ids={row.id: f"erased-{row.key}" for row in reach.cases},
        tombstones={row.id: tombstone(suite, row.id) for row in reach.cases},
        quotations=set(map(quotation, items)),
        rubrics=rubrics_of(items),
        has_erased_word=lambda name: not all(map(is_still_said, _words(name) & words)),
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _dismiss_jobs(session: Session, suite: Suite) -> None:
    """End the jobs whose spec or outcome is scrubbed. A running one would store its cases again."""
    scrubbed = (JobRow.kind != "import") | JobRow.outcome.is_not(None)
    jobs = update(JobRow).filter_by(suite_key=suite.key).where(scrubbed)
    session.execute(jobs.values(status="dismissed"))


def _shrink_topics(session: Session, suite: Suite, lost: Counter[TopicRow]) -> None:
    """Take the erased logs out of their topics, and number the topics that lost their names."""
    for topic in session.scalars(select(TopicRow).filter_by(suite_key=suite.key)).all():
        topic.size -= lost[topic]
        if topic.name == ERASED:
            topic.name = f"Topic {topic.id}"
        if not topic.size:
            session.delete(topic)


def _embedded(row: CaseRow) -> list[str]:
    cases = [content(row, revision.number) for revision in row.revisions]
    return [
        text
        for case in cases
        for text in (linking_words(case), as_text(case.input), words_of(case.input, case.messages))
    ]
