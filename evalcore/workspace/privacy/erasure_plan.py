"""The plan of an erasure: all that it changes and why, and what it can't reach."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.text import count, strings_in
from evalcore.workspace.cases.records import content
from evalcore.workspace.privacy.erasure_criteria import Rewording, rewording_of
from evalcore.workspace.privacy.erasure_mentions import mentions_of
from evalcore.workspace.privacy.erasure_scope import Reach, judged_by, tryouts_of
from evalcore.workspace.privacy.tombstones import main_text
from evalcore.workspace.store.scrub import Mentions
from evalcore.workspace.store.scrubbers import keywords
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    AnnotationRow,
    ExampleRow,
    ItemRow,
    JobRow,
    State,
    TryoutRow,
    VersionRow,
)
from evalcore.workspace.store.workspace import BACKUPS
from evalcore.workspace.sync.overwrite_guard import KEPT_COPY

JOBS_THAT_GO_ON = ("import", "run")


@dataclass(frozen=True)
class Effect:
    """Something that an erasure blanks, deletes, renames or retires, and the reason."""

    what: str
    why: str


@dataclass(frozen=True)
class Erasure:
    """What an erasure changes, and the jobs that it stops."""

    logs: list[int]
    cases: list[str]
    effects: list[Effect]
    same_message: list[str]
    """The cases with no log that stay though they have an erased message."""
    versions: list[int]
    """The exports that hold erased text. Their files are out of reach, as is `elsewhere`."""
    elsewhere: list[str]
    jobs: list[str]


@dataclass(frozen=True)
class Plan:
    """Every change that an erasure makes. Its preview and its execution both read this."""

    reach: Reach
    rewording: Rewording
    mentions: Mentions
    judged: Sequence[ItemRow]
    """Other people's audit items, whose judge was given a rubric that is reworded."""
    tryouts: Sequence[int]

    @classmethod
    def of(cls, session: Session, suite: SuiteStore, reach: Reach) -> Self:
        rewording = rewording_of(session, suite, reach)
        mentions = mentions_of(session, suite, reach, rewording)
        judged = judged_by(session, suite, mentions.in_suite)
        judged = [item for item in judged if item.key not in reach.rows["audit_items"]]
        tryouts = sorted({*reach.tryouts, *tryouts_of(session, suite, judged)})
        return cls(reach, rewording, mentions, judged, tryouts)


def summarise(session: Session, suite: SuiteStore, plan: Plan) -> Erasure:
    reach, erased = plan.reach, plan.mentions.in_suite
    replaced = {*erased.new_names, *erased.new_wordings}
    versions = session.scalars(select(VersionRow).filter_by(suite_key=suite.key))
    ids = {*(row.id for row in reach.cases), *(r.id for r in reach.kept if r.id in erased.new_ids)}
    said = {main_text(log.input) for log in reach.logs}
    orphans = (row for row in reach.kept if row.log_key is None and row.state != State.ERASED)
    running = select(JobRow.title).filter_by(suite_key=suite.key, status="running")
    return Erasure(
        logs=[log.key for log in reach.logs],
        cases=sorted(row.name for row in reach.cases),
        effects=[*_blanked(session, plan), *_replaced(plan)],
        same_message=[row.name for row in orphans if main_text(content(row).input) in said],
        versions=sorted(
            row.number
            for row in versions
            if ids & row.members.keys() or replaced.intersection(strings_in(row.manifest))
        ),
        elsewhere=list(dict.fromkeys(_elsewhere(session, suite, reach, said - replaced))),
        jobs=list(session.scalars(running.where(JobRow.kind.not_in(JOBS_THAT_GO_ON)))),
    )


def _blanked(session: Session, plan: Plan) -> Iterator[Effect]:
    reach = plan.reach
    log_ids, names = {log.key: log.id for log in reach.logs}, {r.id: r.name for r in reach.cases}
    for log in reach.logs:
        if log.key not in reach.asked:
            yield Effect(f"The log {log.id}", "It is a later turn that quotes an erased log.")
    for row in reach.cases:
        if row.log_key in log_ids:
            why = f"It was made from the log {log_ids[row.log_key]}."
        else:
            why = (
                reach.orphans.get(row.key) or f"It is a variation of {names[row.parent_id or '']}."
            )
        yield Effect(f"The case {row.name}", why)
    for topic, lost in Counter(log.topic for log in reach.logs if log.topic).items():
        if lost == topic.size:
            yield Effect(f"The topic “{topic.name}”", "It has no other logs.")
        elif topic.keywords != keywords(topic.keywords, plan.mentions.in_suite):
            yield Effect(
                f"Some keywords of the topic “{topic.name}”", "Only they used those words."
            )
    noted = (session.get_one(AnnotationRow, key).note for key in reach.rows["annotations"])
    copies = "Each copies an erased case or message. Its outcome is kept."
    for number, noun, why in (
        (sum(map(bool, noted)), "failure note", "Each is about an erased log or result."),
        (len(reach.rows["results"]), "stored result", copies),
        (len(reach.items), "audit item", copies),
        (
            len(plan.tryouts),
            "judge tryout",
            "Each judged an erased output, or by an erased rubric.",
        ),
    ):
        if number:
            yield Effect(count(number, noun), why)


def _replaced(plan: Plan) -> Iterator[Effect]:
    erased = plan.mentions.in_suite
    for old, new in erased.new_names.items():
        yield Effect(f"The name “{old}” becomes “{new}”", "It has a word that only they used.")
    for row in plan.reach.kept:
        if row.id in erased.new_ids:
            what = f"The case {row.name} becomes {erased.id(row.id)}"
            yield Effect(what, "Its id was made from such a name.")
    for old, new in sorted(erased.new_wordings.items()):
        why = "It quotes these logs or a note on them. Any reasons that a judge gave by it go too."
        yield Effect(f"“{old}” becomes “{new}”", why)
    for name in plan.rewording.retired:
        why = "What it checks is erased. Its failure mode can be given a new criterion."
        yield Effect(f"The shared criterion “{name}” is retired", why)


def _elsewhere(session: Session, suite: SuiteStore, reach: Reach, said: set[str]) -> Iterator[str]:
    for path in sorted((suite.folder / BACKUPS).glob("*.zip")):
        if not path.name.startswith(KEPT_COPY):
            yield f"the backup {path.name}"
    ids = {row.id for row in reach.cases}
    for tryout in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key)):
        shown = ids & {each["id"] for each in tryout.outcomes if each["after"] == "example"}
        read = shown.intersection(tryout.candidate.get("seen", ()))
        if read:
            yield "a rubric in evalcore.toml that a model reworded from these outputs"
        if shown - read:
            yield "the judge's examples in evalcore.toml"
    if said.intersection(session.scalars(select(ExampleRow.text).filter_by(suite_key=suite.key))):
        yield "a category's example, which the team wrote with the same words"
