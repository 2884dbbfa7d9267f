"""Finding what an erasure would remove, and what it could not."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.erasure.copies import copies_of, tryouts_of
from evalcore.erasure.subject import Subject
from evalcore.golden.criteria import current_criteria
from evalcore.golden.exchange.overwrite_guard import KEPT_COPY
from evalcore.golden.proposing.cutting import TURN
from evalcore.golden.records import STARTER, case_rows, content
from evalcore.logs.hashing import KeyedHash
from evalcore.logs.tombstones import SHORTEST_UNIQUE, Tombstones, main_text
from evalcore.messages import read_messages, user_texts
from evalcore.models.embedding.vectors import blocks
from evalcore.store.batching import KEYS_AT_ONCE, key_batches
from evalcore.store.scrub import Rows, derived_rows
from evalcore.store.suites import Suite
from evalcore.store.tables import (
    AnnotationRow,
    CaseRow,
    FailureModeRow,
    ItemRow,
    JobRow,
    LogRow,
    TombstoneRow,
    TryoutRow,
    VersionRow,
)
from evalcore.store.tables.logs import HAS_HISTORY
from evalcore.store.workspace import BACKUPS
from evalcore.text import as_text, digest, strings_in

JOBS_THAT_GO_ON = ("import", "run")


@dataclass(frozen=True)
class Erasure:
    """What an erasure removes, and the jobs that it stops."""

    logs: list[int]
    cases: list[str]
    versions: list[int]
    """The exports that hold those cases. Their files are out of reach, as is `elsewhere`."""
    elsewhere: list[str]
    jobs: list[str]


@dataclass(frozen=True)
class Reach:
    """The rows that an erasure changes."""

    logs: Sequence[LogRow]
    cases: Sequence[CaseRow]
    items: Sequence[ItemRow]
    tryouts: Sequence[int]
    rows: Rows
    ids: set[str]
    """The ids of the cases, and of their copies in runs and audits."""
    unique: set[str]
    """The erased messages that nobody else has said."""


def reach_of(session: Session, suite: Suite, subject: Subject) -> Reach:
    theirs = select(LogRow.key).where(suite.logs, LogRow.user.in_(subject.users))
    logs = _with_later_turns(session, suite, {*subject.log_keys, *session.scalars(theirs)})
    roots = {
        "logs": [log.key for log in logs],
        "cases": _without_log(session, suite, subject, logs),
    }
    rows = derived_rows(session, suite, roots)
    cases = [row for row in case_rows(session, suite) if row.key in rows["cases"]]
    unique = _unique_messages(session, suite, rows, _messages(logs, cases))
    unique -= _earlier_turns_of_others(session, suite, rows, unique - _messages(logs, ()))
    results, items = copies_of(session, suite, cases, unique)
    rows |= {"results": set(results), "audit_items": {item.key for item in items}}
    rows = derived_rows(session, suite, rows)
    ids = {*(row.id for row in cases), *results.values(), *(item.id for item in items)}
    return Reach(logs, cases, items, tryouts_of(session, suite, items), rows, ids, unique)


def tombstone_rows(
    session: Session, suite: Suite, reach: Reach, quotations: Iterable[str]
) -> Iterator[TombstoneRow]:
    """Yield the tombstones by which what is erased will be known again."""
    tombstones, keyed = Tombstones(session, suite), KeyedHash.of_workspace(suite.workspace)
    for text in sorted({*reach.unique, *quotations}):
        yield tombstones.unique_row(text)
    for log in reach.logs:
        message = main_text(log.input)
        # Many people say the same, so a log is known by its message with a value of its own.
        companions = [log.user] if log.user else []
        if log.fingerprint[:10] not in log.id:  # Otherwise the id was made from the content.
            companions.append(keyed.of_user(log.id))
        if not companions and message in reach.unique:
            companions.append(keyed.of_user(message))
        for companion in companions:
            yield tombstones.log_row(message, companion)
    for row in reach.cases:
        for revision in row.revisions:
            yield tombstones.case_row(row.id, revision.content["input"])
        if row.former_user:
            yield tombstones.log_row(main_text(content(row, 1).input), row.former_user)


def summarise(session: Session, suite: Suite, reach: Reach) -> Erasure:
    ids = {row.id for row in reach.cases}
    versions = select(VersionRow.number, VersionRow.members).filter_by(suite_key=suite.key)
    backups = (suite.folder / BACKUPS).glob("*.zip")
    elsewhere = sorted(
        f"the backup {path.name}" for path in backups if not path.name.startswith(KEPT_COPY)
    )
    for tryout in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key)):
        shown = ids & {each["id"] for each in tryout.outcomes if each["after"] == "example"}
        read = shown.intersection(tryout.candidate.get("seen", ()))
        if read:
            elsewhere.append("any rubric that a model reworded from these outputs")
        if shown - read:
            elsewhere.append("the judge's examples in evalcore.toml")
    rubrics = {each.content.get("rubric") for row in reach.cases for each in row.revisions}
    elsewhere += [
        f"the shared criterion “{each.name}”, which keeps the rubric that it replaced"
        for each in current_criteria(session, suite)
        if each.replaces and each.replaces in rubrics
    ]
    modes = (
        select(FailureModeRow.criterion).join(AnnotationRow).where(FailureModeRow.criterion != "")
    )
    noted = (
        modes.where(AnnotationRow.log_key.in_(keys)) for keys in key_batches(reach.rows["logs"])
    )
    elsewhere += [
        f"the shared criterion “{name}”, which was made from a note on these logs"
        for name in sorted({name for some in noted for name in session.scalars(some) if name})
    ]
    said = _messages(reach.logs, ())
    elsewhere += [
        f"the case {row.name}, which was not made from these logs but has the same message"
        for row in case_rows(session, suite, CaseRow.log_key.is_(None))
        if row.key not in reach.rows["cases"] and main_text(content(row).input) in said
    ]
    running = select(JobRow.title).filter_by(suite_key=suite.key, status="running")
    return Erasure(
        logs=[log.key for log in reach.logs],
        cases=sorted(row.name for row in reach.cases),
        versions=sorted(n for n, members in session.execute(versions) if ids & members.keys()),
        elsewhere=list(dict.fromkeys(elsewhere)),
        jobs=list(session.scalars(running.where(JobRow.kind.not_in(JOBS_THAT_GO_ON)))),
    )


def _with_later_turns(session: Session, suite: Suite, log_keys: Collection[int]) -> list[LogRow]:
    """Return these logs, and the later ones of their conversations that quote them."""
    keys = sorted(log_keys)
    found: dict[int, LogRow] = {}
    for block in blocks(len(keys), KEYS_AT_ONCE):
        chosen = session.scalars(
            select(LogRow).where(suite.logs, LogRow.key.in_(keys[block]))
        ).all()
        found |= {log.key: log for log in chosen}
        said = {(log.conversation, as_text(log.input)) for log in chosen}
        talks = select(LogRow).where(
            suite.logs, LogRow.conversation.in_({talk for talk, _ in said})
        )
        for log in session.scalars(talks):
            if any((log.conversation, as_text(turn["content"])) in said for turn in log.history):
                found[log.key] = log
    return [found[key] for key in sorted(found)]


def _without_log(
    session: Session, suite: Suite, subject: Subject, logs: Sequence[LogRow]
) -> list[int]:
    """Find the cases that name no log, after an undo or a restore, by their user or their words."""
    asked = {digest(log.input, log.history) for log in logs}
    earlier = {
        digest(turn["content"], log.history[:place])
        for log in logs
        for place, turn in enumerate(log.history)
        if turn["role"] == "user"
    }

    said = {
        text.strip()
        for log in logs
        for text in [as_text(log.input), *user_texts(read_messages(log.history))]
    }

    def is_made_from_them(case: Case) -> bool:
        if case.origin == STARTER:
            return any(text in as_text(case.input) for text in said if len(text) >= SHORTEST_UNIQUE)
        question = digest(case.input, case.history)
        is_asked = question in asked or (TURN in case.metadata and question in earlier)
        return case.origin == "log" and is_asked

    def is_theirs(row: CaseRow) -> bool:
        if row.former_user in subject.users:
            return True
        cases = (content(row, revision.number) for revision in row.revisions)
        return any(map(is_made_from_them, cases))

    keyless = case_rows(session, suite, CaseRow.log_key.is_(None))
    return [row.key for row in keyless if is_theirs(row)]


def _messages(logs: Iterable[LogRow], cases: Iterable[CaseRow]) -> set[str]:
    revisions = (revision.content["input"] for row in cases for revision in row.revisions)
    return set(map(main_text, [*(log.input for log in logs), *revisions]))


def _unique_messages(session: Session, suite: Suite, rows: Rows, messages: set[str]) -> set[str]:
    """Return the messages that no log or case has which stays, and that are not too short."""
    unique = {message for message in messages if len(message) >= SHORTEST_UNIQUE}
    logs = (
        select(LogRow.key, LogRow.input).where(suite.logs).execution_options(yield_per=KEYS_AT_ONCE)
    )
    for key, said in session.execute(logs):
        if key not in rows["logs"]:
            unique.difference_update(strings_in(said))
    kept = (row for row in case_rows(session, suite) if row.key not in rows["cases"])
    for revision in (revision for row in kept for revision in row.revisions):
        unique.difference_update(
            strings_in([revision.content["input"], revision.content.get("history")])
        )
    return unique


def _earlier_turns_of_others(
    session: Session, suite: Suite, rows: Rows, messages: set[str]
) -> set[str]:
    """Return those of the messages that a log which stays has in its history.

    A case that was cut at "Yes, please go ahead" shares that with many conversations.
    """
    if not messages:
        return set()
    logs = select(LogRow.key, LogRow.history).where(suite.logs, HAS_HISTORY)
    found = session.execute(logs.execution_options(yield_per=KEYS_AT_ONCE))
    kept = (history for key, history in found if key not in rows["logs"])
    return messages.intersection(text for history in kept for text in strings_in(history))
