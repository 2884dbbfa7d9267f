"""Exporting the dev split to other tools. Held-out cases are never included.

promptfoo and DeepEval get a file, and a tracing platform gets a data set that is kept in sync.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalcore.core.cases import QUESTION_FIELDS, Case
from evalcore.core.disk import parse_json, read_text
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.text import count, listing
from evalcore.evals.scorers.criteria import READY_CRITERIA, wording_of
from evalcore.evals.scorers.judge import Judge
from evalcore.evals.scorers.registry import checks_of
from evalcore.formats.other_tools.conversion import Check, ForeignFile, Gap, OtherTool, ids_by_gap
from evalcore.formats.other_tools.deepeval import write_goldens
from evalcore.formats.other_tools.promptfoo_writer import write_tests
from evalcore.workspace.privacy.report import PersonalDataGate
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.sync.platforms.platform import DatasetChanges, Example, Platform
from evalcore.workspace.sync.versions import dev_split

WRITERS = {"promptfoo": write_tests, "deepeval": write_goldens}
SCENARIO = Gap("scenario", "A scenario needs evalcore's simulated user, so the case is left out.")
OUTPUT_FIELDS = ("expected_output", "expected_label", "expected_tools", "expected_passages")
PROJECT, SUITE, CASE = "evalcore_project", "evalcore_suite", "evalcore_case"
"""The metadata keys that mark an example as this suite's. Other examples are left alone."""
NO_EQUIVALENT = "A data set runs no checks. The example has what an evaluator there would need."


def export_for(
    suite: SuiteStore,
    tool: OtherTool,
    version: str | None = None,
    gate: PersonalDataGate | None = None,
) -> ForeignFile:
    """Convert the dev split of a version, or of the current set, to another tool's file format."""
    cases = exportable_dev_cases(suite, version, gate)
    file = WRITERS[tool]([with_checks(case) for case in cases if case.scenario is None])
    scenarios = ids_by_gap((case.id, [SCENARIO]) for case in cases if case.scenario is not None)
    return replace(file, gaps=file.gaps | scenarios)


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


@dataclass(frozen=True)
class Push:
    """What a push changed in a data set. `gaps` lists the case ids for each unsupported check."""

    dataset: str
    added: int
    changed: int
    removed: int
    unchanged: int
    gaps: dict[Gap, list[str]]

    @property
    def warnings(self) -> list[str]:
        if not self.gaps:
            return []
        kinds = listing((f"“{gap.name}”" for gap in self.gaps), len(self.gaps))
        return [f"These checks need an evaluator there, since a data set runs none: {kinds}."]

    def __str__(self) -> str:
        cases = count(self.added + self.changed + self.unchanged, "dev case")
        return (
            f"The data set “{self.dataset}” has {cases}: {self.added:,} added, {self.changed:,} "
            f"changed and {self.removed:,} removed."
        )


def push_cases(
    suite: SuiteStore,
    platform: Platform,
    by: str,
    version: str | None = None,
    gate: PersonalDataGate | None = None,
) -> Push:
    """Add, change and remove a platform's examples so that they match the suite's dev cases."""
    cases = exportable_dev_cases(suite, version, gate)
    project = platform.source.project
    dataset = platform.source.dataset or f"evalcore-{project}-{suite.name}"
    owner = {PROJECT: project, SUITE: suite.name}
    wanted = [platform.as_stored(_example(case, owner)) for case in cases]
    changes = _changes(wanted, platform.examples(dataset), owner)
    added, changed, removed = map(len, (changes.added, changes.changed, changes.removed))
    gaps = ids_by_gap((case.id, _gaps(case)) for case in cases)
    done = Push(dataset, added, changed, removed, len(cases) - added - changed, gaps)
    if added or changed or removed:
        platform.change_dataset(dataset, changes)
        with suite.writing() as session:
            suite.note(session, by, f"pushed cases to {type(platform).__name__}", str(done))
    return done


def _example(case: Case, owner: Mapping[str, str]) -> Example:
    """Convert a case to a platform's example, keeping every field."""
    fields = case.to_json()
    asked = {name: fields.pop(name) for name in QUESTION_FIELDS if name in fields}
    expected = {name: fields.pop(name) for name in OUTPUT_FIELDS if name in fields}
    return Example(asked, expected, {**owner, CASE: fields})


def _gaps(case: Case) -> list[Gap]:
    return [Gap(check.name, NO_EQUIVALENT) for check in checks_of(case).values()]


def _changes(
    wanted: Sequence[Example], stored: Sequence[Example], owner: Mapping[str, str]
) -> DatasetChanges:
    """Compare the `wanted` examples with the `stored` ones that have the `owner` metadata."""
    missing = {example.metadata[CASE]["id"]: example for example in wanted}
    changed, removed, kept = [], [], []
    for old in stored:
        if not isinstance(old.metadata, dict) or not owner.items() <= old.metadata.items():
            kept.append(old)
        elif (new := missing.pop(old.metadata.get(CASE, {}).get("id"), None)) is None:
            removed.append(old)
        elif (new := replace(new, id=old.id, metadata=old.metadata | new.metadata)) == old:
            kept.append(old)
        else:
            changed.append(new)
    return DatasetChanges(list(missing.values()), changed, removed, kept)
