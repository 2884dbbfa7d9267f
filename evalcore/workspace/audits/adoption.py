"""Making a judge that was tried the team's own: its settings, and its wording as a criterion."""

import difflib
from dataclasses import dataclass
from datetime import datetime

import tomlkit
from sqlalchemy import select

from evalcore.core.cases import Case
from evalcore.core.disk import read_text, write_atomically
from evalcore.core.settings import Settings
from evalcore.core.text import count
from evalcore.formats.manifest import CriterionEntry
from evalcore.workspace.audits.display import tryout_summary
from evalcore.workspace.audits.tryouts import EXAMPLE, JUDGE_FIELDS, Tryout
from evalcore.workspace.cases.criteria import applies, known_versions, list_criteria, save_criterion
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import LIVE, CaseRow, EventRow

ADOPTED = "adopted a judge"


@dataclass(frozen=True)
class Adoption:
    """What adopting a tryout changes. `criterion` is None if its wording applies to no case."""

    file: str
    text: str
    diff: str
    """The lines of the settings that change, and that will be committed."""
    rubric: str | None
    criterion: str | None
    current: CriterionEntry | None
    """The criterion's present version, if it is a shared one already."""
    approved: int
    waiting: int

    @property
    def is_in_use(self) -> bool:
        """Whether its wording is the criterion's present one."""
        return bool(self.current and self.current.rubric == self.rubric)

    @property
    def changes_anything(self) -> bool:
        return bool(self.diff or (self.criterion and not self.is_in_use))

    @property
    def lines(self) -> list[str]:
        """Say what changes, in words that hold both before and after."""
        lines = [f"{self.file} does not change."]
        if self.diff:
            lines = [f"{self.file} gets this judge. Commit it, and rescore the baseline with it."]
        if self.is_in_use:
            lines.append(f"The shared criterion “{self.criterion}” has this wording already.")
        elif self.criterion:
            waiting = f", and for {self.waiting:,} in review once they are approved"
            lines.append(
                f"The wording becomes the shared criterion “{self.criterion}”, for "
                f"{count(self.approved, 'approved case')} from the next run on"
                f"{waiting if self.waiting else ''}. The next export has it."
            )
            if self.current:
                lines.append(f"It replaces version {self.current.version}: “{self.current.rubric}”")
        elif self.rubric:
            lines.append(
                "The wording is not adopted, since what it replaces is no shared criterion and no "
                "case's rubric. To use it, write it as a shared criterion."
            )
        return lines


def preview_adoption(suite: SuiteStore, tryout: Tryout, settings: Settings) -> Adoption:
    candidate, path = tryout.candidate, settings.file
    before = read_text(path) if path.exists() else ""
    document, chosen = (
        tomlkit.parse(before),
        candidate.model_dump(include={*JUDGE_FIELDS}, exclude_none=True),
    )
    if "instructions" in chosen:
        chosen["instructions"] = _with_redacted_examples(chosen["instructions"], settings)
    if changed := {
        name: own for name, own in chosen.items() if own != getattr(settings.judge, name)
    }:
        document.setdefault("judge", tomlkit.table()).update(changed)
    text = tomlkit.dumps(document)
    diff = difflib.unified_diff(before.splitlines(), text.splitlines(), lineterm="", n=1)
    shared = _criterion_of(suite, tryout)

    def is_reworded(case: Case) -> bool:
        return (
            applies(shared, case)
            if shared
            else bool(case.rubric) and case.rubric == candidate.replaces
        )

    with suite.reading() as session:
        rows = case_rows(session, suite, CaseRow.state.in_(LIVE)) if candidate.rubric else []
        rows = [row for row in rows if is_reworded(content(row, row.approved_revision))]
        taken = {each.name for each in known_versions(session, suite)}
    name = shared.name if shared else _free_name(f"Reworded in tryout {tryout.number}", taken)
    approved = sum(bool(row.approved_revision) for row in rows)
    criterion = name if candidate.rubric and (shared or rows) else None
    lines = "\n".join(list(diff)[2:])
    return Adoption(
        path.name, text, lines, candidate.rubric, criterion, shared, approved, len(rows) - approved
    )


def adopt(suite: SuiteStore, tryout: Tryout, settings: Settings, by: str) -> Adoption:
    """Write the judge into evalcore.toml, and approve its wording for all its cases at once."""
    adoption = preview_adoption(suite, tryout, settings)
    shared = adoption.current
    if adoption.criterion and not adoption.is_in_use:
        save_criterion(
            suite,
            adoption.criterion,
            by,
            rubric=adoption.rubric or "",
            must_not_contain=shared.must_not_contain if shared else (),
            categories=shared.categories if shared else (),
            replaces=tryout.candidate.replaces,
            why=f"From judge tryout {tryout.number}.",
        )
    if adoption.changes_anything:
        with suite.writing() as session:
            model, summary = tryout.candidate.model or "", tryout_summary(tryout)
            suite.note(session, require_reviewer(by), ADOPTED, model, summary)
            if adoption.diff:
                write_atomically(settings.file, adoption.text.encode())
    return adoption


def adopted_at(suite: SuiteStore) -> list[datetime]:
    """Return the times at which a judge was adopted."""
    times = select(EventRow.at).filter_by(suite_key=suite.key, action=ADOPTED)
    with suite.reading() as session:
        return list(session.scalars(times))


def _criterion_of(suite: SuiteStore, tryout: Tryout) -> CriterionEntry | None:
    """Find the shared criterion that a tryout rewords, by its name or by either of its wordings."""
    candidate = tryout.candidate
    for each in list_criteria(suite):
        is_same_text = candidate.replaces and candidate.replaces in (each.rubric, each.replaces)
        if each.name == candidate.criterion or is_same_text:
            return each
    return None


def _free_name(stem: str, taken: set[str]) -> str:
    names = (f"{stem} ({number})" if number > 1 else stem for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _with_redacted_examples(instructions: str, settings: Settings) -> str:
    """Redact the examples, which a tryout of release 0.1.0 had not. A person's own lines stay."""
    redactor = Redactor(settings.redaction.patterns)
    lines = instructions.split("\n")
    return "\n".join(redactor(line) if line.startswith(EXAMPLE) else line for line in lines)
