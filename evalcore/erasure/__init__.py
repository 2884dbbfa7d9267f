"""Erasing personal data: the one exception to "nothing is overwritten"."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.erasure.scrub import scrub
from evalcore.errors import InputError
from evalcore.golden.records import case_rows, content, linking_words
from evalcore.golden.similarity import forget_vectors
from evalcore.logs.importer import user_hash
from evalcore.logs.log import words_of
from evalcore.models.cache import Cache
from evalcore.models.embedding.vectors import blocks
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, JobRow, LogRow, TryoutRow, VersionRow
from evalcore.store.workspace import BACKUPS
from evalcore.text import as_text, count, digest, listing

KEYS_AT_ONCE = 5000


@dataclass(frozen=True)
class Erasure:
    """`versions` are the exports that hold those cases. They and `elsewhere` are out of reach."""

    logs: list[int]
    cases: list[str]
    versions: list[int]
    elsewhere: list[str]
    jobs: list[str]

    @property
    def lines(self) -> list[str]:
        lists: dict[str, Sequence[object]] = {
            "Cases": self.cases,
            "Exported versions that hold the text, whose files you must replace": self.versions,
            "These may hold it too": self.elsewhere,
            "Jobs that are stopped": self.jobs,
        }
        found = (f"{name}: {listing(map(str, some), 50)}." for name, some in lists.items() if some)
        return [f"{count(len(self.logs), 'log')} and {count(len(self.cases), 'case')}.", *found]


def logs_of_user(suite: Suite, user: str) -> list[int]:
    """`user` is the id that the log files had, or its stored hash."""
    names = user.strip(), user_hash(suite, user.strip())
    with suite.reading() as session:
        keys = session.scalars(select(LogRow.key).where(suite.logs, LogRow.user.in_(names))).all()
    if not keys:
        raise InputError("No log has that user id.")
    return list(keys)


def preview(suite: Suite, log_keys: Collection[int]) -> Erasure:
    with suite.reading() as session:
        return _reach(session, suite, log_keys)[0]


def erase(suite: Suite, log_keys: Collection[int], by: str, reason: str = "") -> Erasure:
    """Blank the logs and all that was made from them. A keyed hash stays, to bar a new import."""
    with suite.writing() as session:
        reach, logs, cases = _reach(session, suite, log_keys)
        texts = {log.words for log in logs}
        texts |= {text for row in cases for text in _embedded(row)}
        scrub(session, suite, logs, cases, require_reviewer(by))
        suite.note(session, require_reviewer(by), "erased personal data", reach.lines[0], reason)
    forget_vectors(suite, texts)
    # Calls are cached under a hash of the whole prompt, so a reply can't be traced to its log.
    with Cache(suite.folder / "calls.sqlite") as calls:
        calls.purge()
    shutil.rmtree(suite.folder / "journal", ignore_errors=True)
    suite.workspace.database.scrub()
    return reach


def _reach(
    session: Session, suite: Suite, log_keys: Collection[int]
) -> tuple[Erasure, list[LogRow], list[CaseRow]]:
    logs = _with_sequels(session, suite, log_keys)
    cases = _made_from(session, suite, logs)
    ids = {row.id for row in cases}
    versions = select(VersionRow.number, VersionRow.members).filter_by(suite_key=suite.key)
    elsewhere = sorted(f"the backup {path.name}" for path in (suite.folder / BACKUPS).glob("*.zip"))
    tryouts = session.scalars(select(TryoutRow.outcomes).filter_by(suite_key=suite.key))
    if any(o["id"] in ids and o["after"] == "example" for outcomes in tryouts for o in outcomes):
        elsewhere.append("the judge's examples in evalcore.toml")
    running = select(JobRow.title).filter_by(suite_key=suite.key, status="running")
    reach = Erasure(
        logs=[log.key for log in logs],
        cases=sorted(row.name for row in cases),
        versions=sorted(n for n, members in session.execute(versions) if ids & members.keys()),
        elsewhere=elsewhere,
        jobs=list(session.scalars(running.where(JobRow.kind != "import"))),
    )
    return reach, logs, cases


def _with_sequels(session: Session, suite: Suite, log_keys: Collection[int]) -> list[LogRow]:
    """Later logs of a conversation quote the earlier ones."""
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


def _made_from(session: Session, suite: Suite, logs: list[LogRow]) -> list[CaseRow]:
    """A case that was restored, or whose import was undone, is known only by its words."""
    keys, asked = {log.key for log in logs}, {digest(log.input, log.history) for log in logs}

    def is_theirs(row: CaseRow) -> bool:
        if row.log_key:
            return row.log_key in keys
        cases = (content(row, revision.number) for revision in row.revisions)
        return any(c.origin == "log" and digest(c.input, c.history) in asked for c in cases)

    rows = case_rows(session, suite)
    cases = list(filter(is_theirs, rows))
    for found in cases:
        cases += [row for row in rows if row.parent_id == found.id and row not in cases]
    return cases


def _embedded(row: CaseRow) -> list[str]:
    cases = [content(row, revision.number) for revision in row.revisions]
    return [
        text
        for case in cases
        for text in (linking_words(case), as_text(case.input), words_of(case.input, case.messages))
    ]
