"""Finding what an erasure would remove, and what it could not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.erasure.scrub import KEYS_AT_ONCE, Rows, derived_rows
from evalcore.golden.records import case_rows, content
from evalcore.models.embedding.vectors import blocks
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, JobRow, LogRow, TryoutRow, VersionRow
from evalcore.store.workspace import BACKUPS
from evalcore.text import as_text, digest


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
    rows: Rows


def reach_of(session: Session, suite: Suite, log_keys: Collection[int]) -> Reach:
    logs = _with_later_turns(session, suite, log_keys)
    roots = {"logs": [log.key for log in logs], "cases": _matched_by_text(session, suite, logs)}
    rows = derived_rows(session, suite, roots)
    cases = [row for row in case_rows(session, suite) if row.key in rows["cases"]]
    return Reach(logs, cases, rows)


def summarise(session: Session, suite: Suite, reach: Reach) -> Erasure:
    ids = {row.id for row in reach.cases}
    versions = select(VersionRow.number, VersionRow.members).filter_by(suite_key=suite.key)
    elsewhere = sorted(f"the backup {path.name}" for path in (suite.folder / BACKUPS).glob("*.zip"))
    tryouts = session.scalars(select(TryoutRow.outcomes).filter_by(suite_key=suite.key))
    if any(o["id"] in ids and o["after"] == "example" for outcomes in tryouts for o in outcomes):
        elsewhere.append("the judge's examples in evalcore.toml")
    running = select(JobRow.title).filter_by(suite_key=suite.key, status="running")
    return Erasure(
        logs=[log.key for log in reach.logs],
        cases=sorted(row.name for row in reach.cases),
        versions=sorted(n for n, members in session.execute(versions) if ids & members.keys()),
        elsewhere=elsewhere,
        jobs=list(session.scalars(running.where(JobRow.kind != "import"))),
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


def _matched_by_text(session: Session, suite: Suite, logs: Sequence[LogRow]) -> list[int]:
    """Find the cases that name no log, as after a restore or an undone import, by their words."""
    asked = {digest(log.input, log.history) for log in logs}

    def is_theirs(row: CaseRow) -> bool:
        cases = (content(row, revision.number) for revision in row.revisions)
        return any(c.origin == "log" and digest(c.input, c.history) in asked for c in cases)

    keyless = case_rows(session, suite, CaseRow.log_key.is_(None))
    return [row.key for row in keyless if is_theirs(row)]
