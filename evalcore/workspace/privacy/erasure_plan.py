"""Planning an erasure: everything that it changes and why, and what it can't reach.

Rows that stay can still contain an erased person's words: in generated ids and topic names, in a
judge's examples, and in failure modes and shared criteria that were worded from a note. Only the
modes and criteria that derive from an erased row are searched, so equal wording elsewhere stays.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import FAILURE_MODE
from evalcore.core.settings import load_settings
from evalcore.core.text import count, shorten, strings_in, words_in
from evalcore.workspace.audits.tryouts import quotations
from evalcore.workspace.cases.criteria import current_criteria
from evalcore.workspace.cases.records import content
from evalcore.workspace.cases.renames import (
    cases_named_after,
    generated_ids,
    id_replacements,
    names_from_logs,
    placeholders,
    possible_names,
)
from evalcore.workspace.privacy.erasure_scope import (
    ErasureScope,
    private_words,
    reworded_audit_items,
    tryouts_of_items,
)
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.privacy.tombstones import MIN_UNIQUE_LENGTH, Tombstones, main_text
from evalcore.workspace.review.failure_modes import LONGEST_NAME
from evalcore.workspace.store.personal_data import ERASED, Rewrites
from evalcore.workspace.store.scrub import Mentions, Scope
from evalcore.workspace.store.scrubbers import answer_key, keywords
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import (
    AnnotationRow,
    AuditRow,
    CaseRow,
    CategoryRow,
    CriterionRow,
    EventRow,
    ExampleRow,
    FailureModeRow,
    ItemRow,
    JobRow,
    ResultRow,
    RunRow,
    State,
    TopicRow,
    TryoutRow,
    VersionRow,
)
from evalcore.workspace.store.workspace import BACKUPS

UNINTERRUPTED_JOBS = ("import", "run")
MODE_EVENTS = ("renamed a failure mode", "merged failure modes")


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
    """The cases with no log that stay, although they have an erased message."""
    versions: list[int]
    """The exported versions that contain erased text. Their files can't be changed from here."""
    elsewhere: list[str]
    """Other places that may contain erased text, such as backups."""
    jobs: list[str]


@dataclass(frozen=True)
class Rewording:
    """The changes that an erasure makes to shared criteria, failure modes and categories."""

    new_wordings: dict[str, str]
    """Each name, rubric, phrase, description or example with erased text, and its replacement."""
    words: set[str]
    """The names and numbers in those texts that only the erased logs and notes contain."""
    retired: list[str]
    """The current names of the criteria that have nothing left to check."""


@dataclass(frozen=True)
class Plan:
    """Every change that an erasure makes. The preview and the erasure itself both use it."""

    scope: ErasureScope
    rewording: Rewording
    mentions: Mentions
    judged: Sequence[ItemRow]
    """The audit items that stay, but whose judge was given a rubric that is now reworded."""
    tryouts: Sequence[int]

    @classmethod
    def of(cls, session: Session, suite: SuiteStore, scope: ErasureScope) -> Self:
        """Work out the renamings and deletions that erasing the rows in `scope` requires."""
        rewording = _plan_rewording(session, suite, scope)
        mentions = _plan_rewrites(session, suite, scope, rewording)
        judged = reworded_audit_items(session, suite, mentions.in_suite)
        judged = [item for item in judged if item.key not in scope.rows["audit_items"]]
        tryouts = sorted({*scope.tryouts, *tryouts_of_items(session, suite, judged)})
        return cls(scope, rewording, mentions, judged, tryouts)


def summarise(session: Session, suite: SuiteStore, plan: Plan) -> Erasure:
    """Describe an erasure's plan for the user: its effects, and the copies it can't reach."""
    scope, rewrites = plan.scope, plan.mentions.in_suite
    replaced = {*rewrites.new_names, *rewrites.new_wordings}
    versions = session.scalars(select(VersionRow).filter_by(suite_key=suite.key))
    ids = {
        *(row.id for row in scope.cases),
        *(r.id for r in scope.kept if r.id in rewrites.new_ids or _has_erased_answer(r, scope)),
    }
    messages = {main_text(log.input) for log in scope.logs}
    orphans = (row for row in scope.kept if row.log_key is None and row.state != State.ERASED)
    running = select(JobRow.title).filter_by(suite_key=suite.key, status="running")
    return Erasure(
        logs=[log.key for log in scope.logs],
        cases=sorted(row.name for row in scope.cases),
        effects=[*_blanking_effects(session, plan), *_renaming_effects(plan)],
        same_message=[row.name for row in orphans if main_text(content(row).input) in messages],
        versions=sorted(
            row.number
            for row in versions
            if ids & row.members.keys() or replaced.intersection(strings_in(row.manifest))
        ),
        elsewhere=list(
            dict.fromkeys(_unreachable_copies(session, suite, scope, messages - replaced))
        ),
        jobs=list(session.scalars(running.where(JobRow.kind.not_in(UNINTERRUPTED_JOBS)))),
    )


def _has_erased_answer(row: CaseRow, scope: ErasureScope) -> bool:
    """Whether any revision of a case has the answer of an erased log as a judged answer."""
    judged = (each for r in row.revisions for each in r.content.get("judged_answers", ()))
    return any(answer_key(row.id, each) in scope.judged_answers for each in judged)


def _blanking_effects(session: Session, plan: Plan) -> Iterator[Effect]:
    """Yield an effect for the logs, cases, topics and other rows that a plan blanks or deletes."""
    scope = plan.scope
    log_ids, names = {log.key: log.id for log in scope.logs}, {r.id: r.name for r in scope.cases}
    for log in scope.logs:
        if log.key not in scope.own_logs:
            yield Effect(f"The log {log.id}", "It is a later turn that quotes an erased log.")
    for row in scope.cases:
        if row.log_key in log_ids:
            why = f"It was made from the log {log_ids[row.log_key]}."
        elif row.key in scope.orphans:
            why = scope.orphans[row.key]
        else:
            why = f"It is a variation of {names[row.parent_id or '']}."
        yield Effect(f"The case {row.name}", why)
    for row in scope.kept:
        if _has_erased_answer(row, scope):
            yield Effect(f"A judged answer of {row.name}", "It is the answer of an erased log.")
    for topic, lost in Counter(log.topic for log in scope.logs if log.topic).items():
        if lost == topic.size:
            yield Effect(f"The topic “{topic.name}”", "It has no other logs.")
        elif topic.keywords != keywords(topic.keywords, plan.mentions.in_suite):
            what = f"Some keywords of the topic “{topic.name}”"
            yield Effect(what, "Only they used those words.")
    noted = (session.get_one(AnnotationRow, key).note for key in scope.rows["annotations"])
    copies = "Each copies an erased case or message. Its outcome is kept."
    judged = "Each judged an erased output, or by an erased rubric."
    for number, noun, why in (
        (sum(map(bool, noted)), "failure note", "Each is about an erased log or result."),
        (len(scope.rows["results"]), "stored result", copies),
        (len(scope.items), "audit item", copies),
        (len(plan.tryouts), "judge tryout", judged),
    ):
        if number:
            yield Effect(count(number, noun), why)


def _renaming_effects(plan: Plan) -> Iterator[Effect]:
    """Yield an effect for each name, id and criterion that a plan replaces or retires."""
    rewrites = plan.mentions.in_suite
    for old, new in rewrites.new_names.items():
        yield Effect(f"The name “{old}” becomes “{new}”", "It has a word that only they used.")
    for row in plan.scope.kept:
        if row.id in rewrites.new_ids:
            what = f"The case {row.name} becomes {rewrites.id(row.id)}"
            yield Effect(what, "Its id was made from such a name.")
    for old, new in sorted(rewrites.new_wordings.items()):
        why = "It quotes these logs or a note on them. Any reasons that a judge gave by it go too."
        yield Effect(f"“{old}” becomes “{new}”", why)
    for name in plan.rewording.retired:
        why = "What it checks is erased. Its failure mode can be given a new criterion."
        yield Effect(f"The shared criterion “{name}” is retired", why)


def _unreachable_copies(
    session: Session, suite: SuiteStore, scope: ErasureScope, messages: set[str]
) -> Iterator[str]:
    """Describe each place, such as a backup, that may keep erased text after the erasure."""
    for path in sorted((suite.folder / BACKUPS).glob("*.zip")):
        yield f"the backup {path.name}"
    ids = {row.id for row in scope.cases}
    for tryout in session.scalars(select(TryoutRow).filter_by(suite_key=suite.key)):
        shown = ids & {each["id"] for each in tryout.outcomes if each["after"] == "example"}
        read = shown.intersection(tryout.candidate.get("seen", ()))
        if read:
            yield "a rubric in evalcore.toml that a model reworded from these outputs"
        if shown - read:
            yield "the judge's examples in evalcore.toml"
    if messages.intersection(
        session.scalars(select(ExampleRow.text).filter_by(suite_key=suite.key))
    ):
        yield "a category's example, which the team wrote with the same words"


def _plan_rewrites(
    session: Session, suite: SuiteStore, scope: ErasureScope, rewording: Rewording
) -> Mentions:
    """Choose a replacement for each id, name and quotation that contains erased text."""
    patterns = load_settings(workspace=suite.folder).redaction.patterns if scope.items else {}
    redactor = Redactor(patterns)
    tombstones, kept = Tombstones(session, suite), scope.kept
    emptied = {row.category for row in scope.cases} - {row.category for row in kept}
    names = names_from_logs(session, suite, [*kept, *scope.cases], emptied)
    topics = session.scalars(select(TopicRow.keywords).filter_by(suite_key=suite.key))
    used = words_in(" ".join([*names, *scope.ids, *(word for own in topics for word in own)]))
    used &= words_in(" ".join(row.words for rows in (scope.logs, scope.cases) for row in rows))
    words = private_words(session, suite, scope, {w for w in used if not w.isdecimal()})
    free = placeholders(names | {row.category for row in kept})
    gone = scope.ids - {row.id for row in kept}
    new_ids = {name: tombstones.id_of_copy(name) for name in gone}
    new_ids |= {row.id: f"erased-{row.key}" for row in scope.cases}
    named = cases_named_after(kept, words & words_in(" ".join(names)))
    renamed = id_replacements(generated_ids(session, suite, named))
    rewrites = Rewrites(
        new_ids={**new_ids, **renamed.new_ids},
        renamed_from=renamed.renamed_from,
        tombstones={name: tombstones.of_id(name) for name in gone},
        quotations={each for item in scope.items for each in quotations(item, redactor)},
        answers=scope.judged_answers,
        words=words | rewording.words,
        new_names={name: next(free) for name in sorted(names) if words & words_in(name)},
        new_wordings=rewording.new_wordings,
    )
    return Mentions(rewrites, _rewrites_by_scope(session, suite, scope, rewrites, tombstones))


def _rewrites_by_scope(
    session: Session,
    suite: SuiteStore,
    scope: ErasureScope,
    rewrites: Rewrites,
    tombstones: Tombstones,
) -> dict[Scope, Rewrites]:
    """Return the rewrites for the runs and audits in which a case id means a different case.

    A copy of erased text is renamed even if the suite keeps a case with its id. An unrelated case
    that shares an erased case's id keeps the id, unless the id contains an erased word.
    """
    results = select(ResultRow.run_key, ResultRow.key, ResultRow.case_id).join(RunRow)
    items = select(ItemRow.audit_key, ItemRow.key, ItemRow.id).join(AuditRow)
    new_ids: dict[Scope, dict[str, str]] = defaultdict(lambda: dict(rewrites.new_ids))
    for owner, table, rows in (("runs", "results", results), ("audits", "audit_items", items)):
        for owner_key, key, name in session.execute(rows.filter_by(suite_key=suite.key)):
            if key in scope.rows[table]:
                if name not in rewrites.tombstones:
                    new_ids[owner, owner_key][name] = tombstones.id_of_copy(name)
            elif name in rewrites.tombstones and rewrites.words.isdisjoint(words_in(name)):
                new_ids[owner, owner_key].pop(name, None)
    return {owner: replace(rewrites, new_ids=ids) for owner, ids in new_ids.items()}


def _plan_rewording(session: Session, suite: SuiteStore, scope: ErasureScope) -> Rewording:
    """Find the criteria, failure modes and category texts that quote erased text, and mask it."""
    annotations = session.scalars(select(AnnotationRow).filter_by(suite_key=suite.key)).all()
    erased = [row for row in annotations if row.key in scope.rows["annotations"]]
    kept = [row.note for row in annotations if row.key not in scope.rows["annotations"]]
    kept += _metadata_texts(scope.kept, "went_wrong")
    notes = {*(row.note for row in erased), *_metadata_texts(scope.cases, "went_wrong")}
    forms = notes | {shorten(note, limit) for note in notes for limit in (len(note), LONGEST_NAME)}
    forms -= {shorten(note, LONGEST_NAME) for note in kept}
    quotations = {form for form in forms if form and not any(form in note for note in kept)}
    default = Profile.model_validate(suite.row(session).profile).default_rubric
    rubrics = _rubrics(scope.cases) - _rubrics(scope.kept) - {default}

    modes, versions = _derived_criteria(session, suite, scope, quotations, rubrics)
    names = {name for mode in modes if (name := mode.name)} | {row.name for row in versions}
    if modes:
        named = select(EventRow.subject).filter_by(suite_key=suite.key)
        names.update(session.scalars(named.where(EventRow.action.in_(MODE_EVENTS))))
    drafted = select(CategoryRow.description).filter_by(suite_key=suite.key, named_from_logs=True)
    texts = {
        *session.scalars(drafted),
        *(text for row in versions for text in _criterion_texts(row)),
    }
    # A category's example that repeats a message stays, minus names that only its sender used.
    examples = session.scalars(select(ExampleRow.text).filter_by(suite_key=suite.key))
    texts |= {log.words for log in scope.logs}.intersection(examples)

    suspects = {word for text in texts | names for word in possible_names(text, with_numbers=True)}
    private = private_words(session, suite, scope, suspects, notes) - words_in(" ".join(kept))
    quoted, named_in = _any_of(quotations), _any_of(private, re.IGNORECASE)
    new = {text: named_in.sub(ERASED, quoted.sub(ERASED, text)) for text in texts}
    # A criterion that replaces a case's rubric is a rewording of it.
    replacing = (row for row in versions if row.replaces in rubrics)
    new |= {text: ERASED for row in replacing for text in (row.rubric, row.replaces) if text}
    free = placeholders(_all_names(session, suite))
    new |= {
        name: next(free) for name in sorted(names) if quoted.search(name) or named_in.search(name)
    }
    new = {old: text for old, text in new.items() if text != old}
    retired = [
        each.name
        for each in current_criteria(session, suite)
        if (each.rubric in new and (quoted.search(each.rubric) or each.replaces in rubrics))
        or (not each.rubric and new.keys() >= set(each.must_not_contain))
    ]
    return Rewording(new, private, retired)


def _derived_criteria(
    session: Session,
    suite: SuiteStore,
    scope: ErasureScope,
    quotations: set[str],
    rubrics: set[str],
) -> tuple[list[FailureModeRow], list[CriterionRow]]:
    """Return the failure modes, and all versions of the criteria, that derive from erased rows.

    Splitting a mode or undoing an import breaks its link to a note, so a long quotation counts too.
    """
    quoted = _any_of(text for text in quotations if len(text) >= MIN_UNIQUE_LENGTH)
    noted = (session.get_one(AnnotationRow, key) for key in scope.rows["annotations"])
    mode_keys = {row.mode_key for row in noted}
    modes = session.scalars(select(FailureModeRow).filter_by(suite_key=suite.key)).all()
    versions = session.scalars(select(CriterionRow).filter_by(suite_key=suite.key)).all()
    candidates = select(TryoutRow.candidate).where(TryoutRow.key.in_(scope.tryouts))
    reworded = {text for each in session.scalars(candidates) for text in strings_in(each) if text}
    names = {
        *_metadata_texts(scope.cases, FAILURE_MODE),
        *(mode.criterion for mode in modes if mode.key in mode_keys and mode.criterion),
        *(row.name for row in versions if row.rubric in reworded or row.replaces in rubrics),
        *(
            row.name
            for row in versions
            if any(map(quoted.search, [row.name, *_criterion_texts(row)]))
        ),
    }
    mode_keys |= {m.key for m in modes if m.criterion in names or quoted.search(m.name or "")}
    return [m for m in modes if m.key in mode_keys], [row for row in versions if row.name in names]


def _criterion_texts(row: CriterionRow) -> list[str]:
    return [text for text in (row.rubric, row.replaces, row.why, *row.must_not_contain) if text]


def _all_names(session: Session, suite: SuiteStore) -> set[str]:
    """Return the names of all the suite's shared criteria and failure modes."""
    tables = CriterionRow, FailureModeRow
    queries = (select(table.name).filter_by(suite_key=suite.key) for table in tables)
    return {name for query in queries for name in session.scalars(query) if name}


def _metadata_texts(rows: Sequence[CaseRow], key: str) -> list[str]:
    """Return the string values of one metadata key, in every revision of these cases."""
    stored = (each.content.get("metadata", {}).get(key) for row in rows for each in row.revisions)
    return [text for text in stored if isinstance(text, str)]


def _rubrics(rows: Sequence[CaseRow]) -> set[str]:
    """Return the rubrics of every revision of these cases."""
    return {text for row in rows for each in row.revisions if (text := each.content.get("rubric"))}


def _any_of(texts: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    """Compile a pattern that matches any of these texts, except inside a longer word."""
    options = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{options})(?![^\W_])", flags)
