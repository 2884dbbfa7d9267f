"""Finding the shared criteria and failure modes that were worded from erased logs or notes.

A failure mode is named after one of its notes, and its criterion after the mode. Only those that
derive from an erased row are searched, so equal wording elsewhere changes nothing.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import FAILURE_MODE
from evalcore.core.text import shorten, strings_in, words_in
from evalcore.workspace.cases.criteria import current_criteria
from evalcore.workspace.cases.generated_names import placeholders, possible_names
from evalcore.workspace.privacy.erasure_scope import Reach, said_by_nobody_else
from evalcore.workspace.privacy.tombstones import SHORTEST_UNIQUE
from evalcore.workspace.review.failure_modes import LONGEST_NAME
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import (
    AnnotationRow,
    CaseRow,
    CategoryRow,
    CriterionRow,
    EventRow,
    ExampleRow,
    FailureModeRow,
    TryoutRow,
)

MODE_EVENTS = ("renamed a failure mode", "merged failure modes")


@dataclass(frozen=True)
class Rewording:
    new_wordings: dict[str, str]
    """Each name, rubric, phrase, description or example with erased text, and its replacement."""
    words: set[str]
    """The names and numbers in them that only the erased logs and notes have."""
    retired: list[str]
    """The criteria that then say nothing to check, by their present names."""


def rewording_of(session: Session, suite: SuiteStore, reach: Reach) -> Rewording:
    annotations = session.scalars(select(AnnotationRow).filter_by(suite_key=suite.key)).all()
    erased = [row for row in annotations if row.key in reach.rows["annotations"]]
    kept = [row.note for row in annotations if row.key not in reach.rows["annotations"]]
    kept += _metadata(reach.kept, "went_wrong")
    notes = {*(row.note for row in erased), *_metadata(reach.cases, "went_wrong")}
    forms = {
        form
        for note in notes
        for form in (note, shorten(note, len(note)), shorten(note, LONGEST_NAME))
    }
    forms -= {shorten(note, LONGEST_NAME) for note in kept}
    quotations = {form for form in forms if form and not any(form in note for note in kept)}
    default = Profile.model_validate(suite.row(session).profile).default_rubric
    rubrics = _rubrics(reach.cases) - _rubrics(reach.kept) - {default}

    modes, versions = _derived(session, suite, reach, quotations, rubrics)
    names = {name for mode in modes if (name := mode.name)} | {row.name for row in versions}
    if modes:
        named = select(EventRow.subject).filter_by(suite_key=suite.key)
        names.update(session.scalars(named.where(EventRow.action.in_(MODE_EVENTS))))
    drafted = select(CategoryRow.description).filter_by(suite_key=suite.key, named_from_logs=True)
    texts = {*session.scalars(drafted), *(text for row in versions for text in _texts(row))}
    # An example that repeats a message stays, without any name that only its sender gave.
    examples = session.scalars(select(ExampleRow.text).filter_by(suite_key=suite.key))
    texts |= {log.words for log in reach.logs}.intersection(examples)

    suspects = {word for text in texts | names for word in possible_names(text, with_numbers=True)}
    private = said_by_nobody_else(session, suite, reach, suspects, notes) - words_in(" ".join(kept))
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


def _derived(
    session: Session, suite: SuiteStore, reach: Reach, quotations: set[str], rubrics: set[str]
) -> tuple[list[FailureModeRow], list[CriterionRow]]:
    """Return the failure modes, and all versions of the criteria, that derive from erased rows.

    Splitting a mode or undoing an import cuts its link to a note, so a long quotation counts too.
    """
    quoted = _any_of(text for text in quotations if len(text) >= SHORTEST_UNIQUE)
    noted = (session.get_one(AnnotationRow, key) for key in reach.rows["annotations"])
    mode_keys = {row.mode_key for row in noted}
    modes = session.scalars(select(FailureModeRow).filter_by(suite_key=suite.key)).all()
    versions = session.scalars(select(CriterionRow).filter_by(suite_key=suite.key)).all()
    candidates = select(TryoutRow.candidate).where(TryoutRow.key.in_(reach.tryouts))
    reworded = {text for each in session.scalars(candidates) for text in strings_in(each) if text}
    names = {
        *_metadata(reach.cases, FAILURE_MODE),
        *(mode.criterion for mode in modes if mode.key in mode_keys and mode.criterion),
        *(row.name for row in versions if row.rubric in reworded or row.replaces in rubrics),
        *(row.name for row in versions if any(map(quoted.search, [row.name, *_texts(row)]))),
    }
    return (
        [
            m
            for m in modes
            if m.key in mode_keys or m.criterion in names or quoted.search(m.name or "")
        ],
        [row for row in versions if row.name in names],
    )


def _texts(row: CriterionRow) -> list[str]:
    return [text for text in (row.rubric, row.replaces, row.why, *row.must_not_contain) if text]


def _all_names(session: Session, suite: SuiteStore) -> set[str]:
    names = (
        select(table.name).filter_by(suite_key=suite.key)
        for table in (CriterionRow, FailureModeRow)
    )
    return {name for some in names for name in session.scalars(some) if name}


def _metadata(rows: Sequence[CaseRow], key: str) -> list[str]:
    stored = (each.content.get("metadata", {}).get(key) for row in rows for each in row.revisions)
    return [text for text in stored if isinstance(text, str)]


def _rubrics(rows: Sequence[CaseRow]) -> set[str]:
    return {text for row in rows for each in row.revisions if (text := each.content.get("rubric"))}


def _any_of(texts: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    """Match any of these texts, where it is no part of a longer word."""
    options = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{options})(?![^\W_])", flags)
