"""Finding the rows that derive from the logs that are to be erased."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.erasure.copies import copies_of, tryouts_of
from evalcore.erasure.orphans import orphans_of
from evalcore.erasure.subject import Subject
from evalcore.golden.generated_names import possible_names
from evalcore.golden.records import case_rows, content
from evalcore.logs.hashing import KeyedHash
from evalcore.logs.tombstones import SHORTEST_UNIQUE, Tombstones, main_text
from evalcore.models.embedding.vectors import blocks
from evalcore.store.batching import KEYS_AT_ONCE
from evalcore.store.scrub import Rows, derived_rows
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, ExampleRow, ItemRow, LogRow, TombstoneRow
from evalcore.store.tables.logs import HAS_HISTORY
from evalcore.text import as_text, strings_in, words_in


@dataclass(frozen=True)
class Reach:
    """The rows that an erasure changes."""

    logs: Sequence[LogRow]
    asked: set[int]
    """The keys of the subject's own logs. The others quote them."""
    cases: Sequence[CaseRow]
    orphans: dict[int, str]
    """Why each case that has no log is erased, by its key."""
    kept: Sequence[CaseRow]
    """The suite's other cases."""
    items: Sequence[ItemRow]
    tryouts: Sequence[int]
    rows: Rows
    ids: set[str]
    """The ids of the cases, and of their copies in runs and audits."""
    unique: set[str]
    """The erased messages that nobody else has said."""


def reach_of(session: Session, suite: Suite, subject: Subject) -> Reach:
    theirs = select(LogRow.key).where(suite.logs, LogRow.user.in_(subject.users))
    asked = {*subject.log_keys, *session.scalars(theirs)}
    logs = _with_later_turns(session, suite, asked)
    orphans = orphans_of(session, suite, subject, logs)
    rows = derived_rows(session, suite, {"logs": [log.key for log in logs], "cases": orphans})
    every = case_rows(session, suite)
    cases = [row for row in every if row.key in rows["cases"]]
    kept = [row for row in every if row.key not in rows["cases"]]
    unique = _unique_messages(session, suite, rows, kept, _messages(logs, cases))
    unique -= _earlier_turns_of_others(session, suite, rows, unique - _messages(logs, ()))
    results, items = copies_of(session, suite, cases, unique)
    rows |= {"results": set(results), "audit_items": {item.key for item in items}}
    rows = derived_rows(session, suite, rows)
    ids = {*(row.id for row in cases), *results.values(), *(item.id for item in items)}
    tryouts = tryouts_of(session, suite, items)
    return Reach(logs, asked, cases, orphans, kept, items, tryouts, rows, ids, unique)


def said_by_nobody_else(
    session: Session, suite: Suite, reach: Reach, words: set[str], notes: Iterable[str] = ()
) -> set[str]:
    """Return those of the words that erased logs, cases or `notes` have, and none that stay."""
    logged = [[log.search_text, log.context, log.extra] for log in reach.logs]
    erased = strings_in([*logged, *notes, *(row.words for row in reach.cases)])
    words = words & words_in(" ".join(erased))
    words -= words_in(" ".join(row.words for row in reach.kept))

    def is_still_said(word: str) -> bool:
        saying = select(LogRow.key).where(suite.logs, LogRow.search_text.contains(word))
        keys = session.scalars(saying.limit(len(reach.logs) + 1))
        return not reach.rows["logs"].issuperset(keys)

    return {word for word in words if not is_still_said(word)}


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


def _messages(logs: Iterable[LogRow], cases: Iterable[CaseRow]) -> set[str]:
    revisions = (revision.content["input"] for row in cases for revision in row.revisions)
    return set(map(main_text, [*(log.input for log in logs), *revisions]))


def _unique_messages(
    session: Session, suite: Suite, rows: Rows, kept: Iterable[CaseRow], messages: set[str]
) -> set[str]:
    """Return the messages that are long enough, and in no log, case or example that stays."""
    unique = {message for message in messages if len(message) >= SHORTEST_UNIQUE}
    logs = (
        select(LogRow.key, LogRow.input).where(suite.logs).execution_options(yield_per=KEYS_AT_ONCE)
    )
    for key, said in session.execute(logs):
        if key not in rows["logs"]:
            unique.difference_update(strings_in(said))
    examples = unique.intersection(
        session.scalars(select(ExampleRow.text).filter_by(suite_key=suite.key))
    )
    unique -= {text for text in examples if not possible_names(text, with_numbers=True)}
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
