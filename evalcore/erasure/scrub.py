"""Blanking the text of logs, and of everything that was made from them."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Text, delete, select, type_coerce, update
from sqlalchemy.orm import Session

from evalcore.audit.judge.calibration import quotation
from evalcore.audit.judge.items import JudgeInput
from evalcore.cases import Case
from evalcore.golden.records import (
    TOMBSTONE,
    content,
    record,
    set_current_revision,
    stored_form,
    tombstone,
)
from evalcore.results import CaseResult
from evalcore.store.suites import ERASED, Suite
from evalcore.store.tables import (
    AuditRow,
    CaseRow,
    DecisionRow,
    EventRow,
    ItemRow,
    JobRow,
    LabelRow,
    LogRow,
    ResultRow,
    RevisionRow,
    RulingRow,
    RunRow,
    SuiteRow,
    TopicRow,
    TryoutRow,
    TurnRow,
    VerificationRow,
    VersionRow,
)
from evalcore.store.tables.base import JsonText

BLANK_LOG = dict.fromkeys(
    ["output", "context", "error", "user", "feedback", "topic_key", "typicality", "x", "y"]
) | {
    "input": ERASED,
    "conversation": ERASED,
    "history": [],
    "extra": {},
    "words": "",
    "fingerprint": "",
    "search_text": "",
}


def scrub(
    session: Session, suite: Suite, logs: Sequence[LogRow], cases: Sequence[CaseRow], by: str
) -> None:
    ids, words = [row.id for row in cases], {word for log in logs for word in _words(log.words)}
    _blank_logs(session, logs)
    _blank_topic_names(session, suite, words)
    for row in cases:
        _blank_case(session, suite, row, by)
    _blank_results(session, suite, ids)
    _blank_audits(session, suite, ids)
    # An order holds copies of cases, and a running one would store them again.
    jobs = update(JobRow).filter_by(suite_key=suite.key).where(JobRow.kind != "import")
    session.execute(jobs.values(spec={}, outcome=None, status="dismissed"))
    session.flush()
    for name, key in [(row.id, row.key) for row in cases]:
        _rename(session, suite, name, f"erased-{key}")


def _blank_logs(session: Session, logs: Sequence[LogRow]) -> None:
    topics = [log.topic for log in logs if log.topic]
    for log in logs:
        session.connection().execute(update(LogRow).filter_by(key=log.key).values(BLANK_LOG))
    for topic in topics:
        topic.size -= 1
    for topic in {topic for topic in topics if not topic.size}:
        session.execute(delete(TopicRow).filter_by(key=topic.key))
        session.expunge(topic)


def _blank_topic_names(session: Session, suite: Suite, erased: set[str]) -> None:
    """Topics and themes are named from the logs' words, and each version quotes those names."""

    @cache
    def is_still_said(word: str) -> bool:
        saying = select(LogRow.key).where(
            suite.logs, LogRow.search_text.contains(word, autoescape=True)
        )
        return session.scalar(saying.limit(1)) is not None

    def safe(name: str) -> str:
        return name if all(map(is_still_said, _words(name) & erased)) else ERASED

    for topic in session.scalars(select(TopicRow).filter_by(suite_key=suite.key)).all():
        topic.keywords = [word for word in topic.keywords if safe(word) == word]
        topic.name = topic.name if safe(topic.name) == topic.name else f"Topic {topic.id}"
        topic.theme = safe(topic.theme)
    for version in session.scalars(select(VersionRow).filter_by(suite_key=suite.key)).all():
        topics = [
            topic | {"name": safe(topic["name"]), "theme": safe(topic["theme"])}
            for topic in version.manifest["topics"]
        ]
        version.manifest = version.manifest | {"topics": topics}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _erased_copy(case: Case) -> Case:
    kept = case.model_dump(include={"id", "category", "kind", "split", "family", "origin"})
    return Case(input=ERASED, **kept)


def _blank_case(session: Session, suite: Suite, row: CaseRow, by: str) -> None:
    mark = content(row).metadata.get(TOMBSTONE) or tombstone(suite, row.id)
    for revision in row.revisions:
        husk = _erased_copy(content(row, revision.number)).edit(metadata={TOMBSTONE: mark})
        revision.content, revision.why = stored_form(husk), ERASED
    set_current_revision(row, row.revision)
    session.execute(update(DecisionRow).filter_by(case_key=row.key).values(reason="", before=None))
    session.execute(update(VerificationRow).filter_by(case_key=row.key).values(note=""))
    row.status, row.why, row.conversation = "retired", ERASED, ERASED
    row.approved_revision = row.draft = row.drafted_by = row.linked_words = None
    row.was_approved, row.former_words = False, None
    record(session, row, "retired", by, "Its text was erased.")


def _blank_results(session: Session, suite: Suite, ids: list[str]) -> None:
    """Outcomes stay, so that no run's totals change."""
    own = select(ResultRow).join(RunRow).where(RunRow.suite_key == suite.key)
    for row in session.scalars(own.where(ResultRow.case_id.in_(ids))):
        result = CaseResult.model_validate(row.result)
        for trial in result.trials:
            trial.output, trial.context, trial.error = ERASED, None, trial.error and ERASED
            for score in trial.scores.values():
                score.reason = ERASED
        row.result = CaseResult.of(_erased_copy(result.case), result.trials).model_dump(mode="json")


def _blank_audits(session: Session, suite: Suite, ids: list[str]) -> None:
    own = select(ItemRow).join(AuditRow).where(AuditRow.suite_key == suite.key)
    items = session.scalars(own.where(ItemRow.id.in_(ids))).all()
    _blank_examples(session, suite, set(map(quotation, items)))
    for item in items:
        item.material, item.reason = JudgeInput(input=ERASED, output=ERASED).model_dump(), ERASED
        item.note = ""
        for table in (LabelRow, RulingRow, TurnRow):
            session.execute(update(table).filter_by(item_key=item.key).values(note=""))
        for opinion in item.opinions:
            opinion.reason = ERASED
    for tryout in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key)).all():
        if any(outcome["id"] in ids for outcome in tryout.outcomes):
            session.delete(tryout)


def _blank_examples(session: Session, suite: Suite, examples: set[str]) -> None:
    """An adopted judge's examples are in the prompt that each later run and tryout keeps."""

    def without(text: str) -> str:
        for example in examples:
            text = text.replace(example, ERASED)
        return text

    for run in session.scalars(select(RunRow).filter_by(suite_key=suite.key)):
        if judge := run.summary["judge"]:
            run.summary = run.summary | {"judge": judge | {"prompt": without(judge["prompt"])}}
    for tryout in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key)):
        instructions = without(tryout.candidate["instructions"])
        tryout.candidate = tryout.candidate | {"instructions": instructions}


def _rename(session: Session, suite: Suite, old: str, new: str) -> None:
    """An id is made of its case's words, which may be a name, so it goes wherever it is quoted."""

    def below(column: Any, parent: Any) -> Any:
        return column.in_(select(parent.key).where(parent.suite_key == suite.key))

    own = CaseRow, EventRow, RunRow, VersionRow
    scopes: dict[Any, Any] = {row: row.suite_key == suite.key for row in own} | {
        SuiteRow: SuiteRow.key == suite.key,
        RevisionRow: below(RevisionRow.case_key, CaseRow),
        DecisionRow: below(DecisionRow.case_key, CaseRow),
        ResultRow: below(ResultRow.run_key, RunRow),
        ItemRow: below(ItemRow.audit_key, AuditRow),
    }
    whole_id = re.compile(rf"(?<![\w-]){re.escape(old)}(?![\w-])")
    for row, scope in scopes.items():
        for column in row.__table__.columns:
            if isinstance(column.type, Text | JsonText):
                raw = type_coerce(column, Text)
                quoting = select(raw).where(scope, raw.contains(old, autoescape=True))
                for text in session.scalars(quoting.distinct()).all():
                    renamed = type_coerce(whole_id.sub(new, text), Text)
                    session.connection().execute(
                        update(row).where(scope, raw == text).values({column: renamed})
                    )
