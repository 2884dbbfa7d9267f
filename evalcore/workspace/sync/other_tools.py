"""Exporting the dev split as promptfoo tests or DeepEval goldens. Held-out cases never go."""

from pathlib import Path

from evalcore.core.cases import Case
from evalcore.core.disk import parse_json, read_text
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.evals.scorers.criteria import READY_CRITERIA, wording_of
from evalcore.evals.scorers.judge import Judge
from evalcore.evals.scorers.registry import checks_of
from evalcore.formats.other_tools.deepeval_writer import write_goldens
from evalcore.formats.other_tools.foreign_file import Check, ForeignFile, OtherTool
from evalcore.formats.other_tools.promptfoo_writer import write_tests
from evalcore.workspace.privacy.report import PersonalDataGate
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.sync.versions import dev_split

WRITERS = {"promptfoo": write_tests, "deepeval": write_goldens}


def export_for(
    suite: SuiteStore,
    tool: OtherTool,
    version: str | None = None,
    gate: PersonalDataGate | None = None,
) -> ForeignFile:
    """Convert the dev split of a version, or of the current set, to another tool's file format."""
    return WRITERS[tool](list(map(with_checks, exportable_dev_cases(suite, version, gate))))


def exportable_dev_cases(
    suite: SuiteStore, version: str | None, gate: PersonalDataGate | None
) -> list[Case]:
    """Return the dev cases to export. Raise if there are none, or any has unreviewed findings."""
    if not (cases := dev_split(suite, version)):
        raise CannotMeasureError("No dev case is approved, so there is nothing to hand on.")
    (gate or PersonalDataGate()).check(suite, cases, version=version)
    return cases


def is_current(file: ForeignFile, folder: Path) -> bool:
    """Whether a folder already contains this file, ignoring JSON formatting."""
    try:
        saved = parse_json(read_text(folder / file.name), file.name)
    except InputError:
        return False
    return repr(saved) == repr(parse_json(file.content.decode(), file.name))


def with_checks(case: Case) -> tuple[Case, list[Check]]:
    """Pair a case with the checks that a run would apply to it."""
    checks = []
    for scorer in checks_of(case).values():
        settings = scorer.model_dump(by_alias=True)
        if isinstance(scorer, Judge):
            settings["needs_background"] = any(name in READY_CRITERIA for name in scorer.criteria)
            settings["criteria"] = list(map(wording_of, scorer.criteria))
        checks.append(Check(scorer.name, settings))
    return case, checks
