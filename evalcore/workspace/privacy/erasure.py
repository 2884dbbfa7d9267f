"""Erasing personal data. This is the only operation that destroys stored text.

`erasure_scope` finds the rows to blank, `erasure_plan` works out what else must be renamed, and
`store.scrub` applies both in one transaction. Caches and the database's free space are then purged.
"""

import shutil
from collections import Counter
from pathlib import Path

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.messages import user_texts
from evalcore.core.text import as_text, strings_in
from evalcore.evals.strength.measurement import CACHE as STRENGTH_CACHE
from evalcore.models.cache import Cache
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import retire
from evalcore.workspace.cases.records import content, linking_words
from evalcore.workspace.cases.renames import replace_in_suite
from evalcore.workspace.cases.similarity import forget_vectors
from evalcore.workspace.logs.importer import import_lock
from evalcore.workspace.logs.log import turns_of, words_of
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.privacy.display import erasure_lines
from evalcore.workspace.privacy.erasure_plan import UNINTERRUPTED_JOBS, Erasure, Plan, summarise
from evalcore.workspace.privacy.erasure_scope import (
    ErasureScope,
    Subject,
    find_scope,
    tombstone_rows,
)
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import FailureModeRow, JobRow, TryoutRow
from evalcore.workspace.store.workspace import clear_scratch


def preview(suite: SuiteStore, subject: Subject) -> Erasure:
    """Report what erasing a subject would change, without changing anything."""
    with suite.reading() as session:
        return summarise(session, suite, _plan(session, suite, subject))


def erase(
    suite: SuiteStore, subject: Subject, by: str, reason: str = "", previewed: Erasure | None = None
) -> Erasure:
    """Erase a subject's logs and all derived text, keeping only hashes that block a re-import.

    Raise InputError if the effects differ from `previewed`. Erasing a subject again finishes an
    erasure that was interrupted.
    """
    by = require_reviewer(by)
    with import_lock(suite), suite.writing() as session:
        plan = _plan(session, suite, subject)
        scope, erasure = plan.scope, summarise(session, suite, plan)
        if previewed and (previewed.logs, previewed.effects) != (erasure.logs, erasure.effects):
            raise InputError("Nothing was erased, since the list has changed. Read it again.")
        _unfinished_marker(suite).touch()
        if scope.logs or scope.cases:
            # Once the rows are blank, nothing says which vectors were theirs.
            forget_vectors(suite, _embedded_texts(scope))
            _erase_rows(session, suite, plan, by)
            suite.note(session, by, "erased personal data", erasure_lines(erasure)[0], reason)
    finish(suite)
    return erasure


def is_unfinished(suite: SuiteStore) -> bool:
    """Whether an erasure was interrupted, so that files may still contain erased text."""
    return _unfinished_marker(suite).exists()


def finish(suite: SuiteStore) -> None:
    """Remove erased text from the caches, the kept copies and the database's free space."""
    # Calls are cached under a hash of the whole prompt, so a reply can't be traced to its log.
    for name in ("calls.sqlite", STRENGTH_CACHE):
        with Cache(suite.folder / name) as cache:
            cache.purge()
    shutil.rmtree(suite.folder / "journal", ignore_errors=True)
    clear_scratch(suite.folder)
    suite.workspace.database.vacuum()
    _unfinished_marker(suite).unlink(missing_ok=True)


def _unfinished_marker(suite: SuiteStore) -> Path:
    return suite.folder / f"erasure-{suite.key}.unfinished"


def _plan(session: Session, suite: SuiteStore, subject: Subject) -> Plan:
    """Plan a subject's erasure. Raise InputError if there is nothing to erase."""
    scope = find_scope(session, suite, subject)
    if not (scope.logs or scope.cases or is_unfinished(suite)):
        raise InputError(subject.not_found)
    return Plan.of(session, suite, scope)


def _erase_rows(session: Session, suite: SuiteStore, plan: Plan, by: str) -> None:
    """Apply a plan to the database, and store tombstones for what it erases."""
    scope = plan.scope
    session.add_all(tombstone_rows(session, suite, scope, plan.mentions.in_suite.quotations))
    lost = Counter(log.topic for log in scope.logs if log.topic)
    _dismiss_jobs(session, suite)
    session.execute(delete(TryoutRow).where(TryoutRow.key.in_(plan.tryouts)))
    for name in plan.rewording.retired:
        retire(session, suite, name, by, "Its wording was erased.")
        modes = update(FailureModeRow).filter_by(suite_key=suite.key, criterion=name)
        session.execute(modes.values(criterion=None))
    for item in plan.judged:
        item.reason = ERASED
        for opinion in item.opinions:
            opinion.reason = ERASED
    replace_in_suite(session, suite, plan.mentions, by, scope.rows)
    for topic, logs in lost.items():
        topic.size -= logs
        if not topic.size:
            session.delete(topic)
    for row in scope.cases:
        lifecycle.mark_erased(session, row, by)


def _dismiss_jobs(session: Session, suite: SuiteStore) -> None:
    """Stop and clear the jobs, which may quote any text. Imports and runs check tombstones."""
    jobs = update(JobRow).filter_by(suite_key=suite.key)
    is_stopped = JobRow.kind.not_in(UNINTERRUPTED_JOBS)
    session.execute(jobs.where(is_stopped).values(spec={}))
    ended = jobs.where(is_stopped | JobRow.outcome.is_not(None))
    session.execute(ended.values(status="dismissed", outcome=None))


def _embedded_texts(scope: ErasureScope) -> set[str]:
    """Return every text of the erased logs and cases that may have a cached embedding."""
    cases = [content(row, revision.number) for row in scope.cases for revision in row.revisions]
    turns = (turn for log in scope.logs for turn in turns_of(StoredLog.of(log).log))
    questions = [(turn.input, turn.history) for turn in turns]
    questions += [(case.input, case.messages) for case in cases]
    return {
        *(log.words for log in scope.logs),
        *(words_of(*each) for each in questions),
        *(
            text
            for message, history in questions
            for text in (as_text(message), *user_texts(history))
        ),
        *strings_in([row.linked_turns for row in scope.cases]),
        *map(linking_words, cases),
    }
