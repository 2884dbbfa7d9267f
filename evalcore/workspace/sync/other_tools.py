"""The dev split as promptfoo's tests or DeepEval's goldens. No held-out case leaves this way."""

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
    """Write the dev split of a version, or of the set as it is now. This records no version."""
    return WRITERS[tool](list(map(with_checks, cases_to_hand_on(suite, version, gate))))


def cases_to_hand_on(
    suite: SuiteStore, version: str | None, gate: PersonalDataGate | None
) -> list[Case]:
    """Return the dev split. Raise if it is empty, or holds unreviewed findings."""
    if not (cases := dev_split(suite, version)):
        raise CannotMeasureError("No dev case is approved, so there is nothing to hand on.")
    (gate or PersonalDataGate()).check(suite, cases, version=version)
    return cases


def is_current(file: ForeignFile, folder: Path) -> bool:
    """Return whether a folder has this file, however its JSON is laid out."""
    try:
        saved = parse_json(read_text(folder / file.name), file.name)
    except InputError:
        return False
    return repr(saved) == repr(parse_json(file.content.decode(), file.name))


def with_checks(case: Case) -> tuple[Case, list[Check]]:
    """Pair a case with the checks that a run would make of it."""
    checks = []
    for scorer in checks_of(case).values():
        settings = scorer.model_dump(by_alias=True)
        if isinstance(scorer, Judge):
            settings["needs_background"] = any(name in READY_CRITERIA for name in scorer.criteria)
            settings["criteria"] = list(map(wording_of, scorer.criteria))
        checks.append(Check(scorer.name, settings))
    return case, checks
