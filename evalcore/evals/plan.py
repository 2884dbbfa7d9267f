"""The cases, target and settings of a run, validated before anything is spent."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalcore.core.cases import Case
from evalcore.core.errors import CannotMeasureError, InputError, remedy
from evalcore.core.settings import JudgeSettings, Settings
from evalcore.core.text import count, folded, listing
from evalcore.evals.scorers.registry import checks_of, reference_scorers
from evalcore.evals.scorers.scorer import Function, Scorer, ScorerSetup
from evalcore.evals.scorers.user_code import PythonScorer, load_function
from evalcore.evals.targets import Target
from evalcore.formats.baseline import Baseline
from evalcore.models.chat.base import is_local, split_model

LOGGED_MESSAGES = "logged messages"
"""The name, in results, of the simulated user that needs no model."""
MAX_TRIALS, MAX_TOTAL_TRIALS, MAX_CONCURRENCY = 1_000, 1_000_000, 10_000


@dataclass(frozen=True)
class Filter:
    """Selects the cases that match one value of every non-empty field, ignoring letter case."""

    tags: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    metadata: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The accepted values of each metadata field."""

    def __post_init__(self) -> None:
        if any(isinstance(accepted, str) for _, accepted in self._accepted_values()):
            raise InputError('A filter takes several values, as in Filter(tags=("smoke",)).')

    def admits(self, case: Case) -> bool:
        """Whether a case matches the filter."""
        return all(
            not set(map(folded, accepted)).isdisjoint(map(folded, case.values_of(name)))
            for name, accepted in self._accepted_values()
            if accepted
        )

    def _accepted_values(self) -> list[tuple[str, Sequence[str]]]:
        """List each field's name with its accepted values."""
        built_in = [("tag", self.tags), ("category", self.categories), ("kind", self.kinds)]
        return [*built_in, *self.metadata.items()]


def slice_fields(cases: Iterable[Case]) -> list[str]:
    """List the fields that these cases can be grouped by: category, kind, tag and metadata keys."""
    tagged, metadata = False, set[str]()
    for case in cases:
        tagged = tagged or bool(case.tags)
        metadata |= {key for key, value in case.metadata.items() if not isinstance(value, dict)}
    built_in = ["category", "kind", "tag"]
    named = (f"metadata.{key}" if key in built_in else key for key in sorted(metadata))
    return [*(built_in if tagged else built_in[:2]), *named]


def check_fields(fields: Iterable[str], cases: Sequence[Case]) -> None:
    """Raise InputError for a grouping or filtering field that no case has: it is likely a typo."""
    for name in fields:
        if cases and not any(case.values_of(name) for case in cases):
            raise InputError(
                f"No case has a {name!r}. They have {listing(slice_fields(cases), 20)}."
            )


@dataclass(frozen=True)
class Plan:
    """The cases, target and settings of a run. The constructor raises if the run is invalid."""

    golden: Sequence[Case]
    target: Target
    settings: Settings
    workspace: Path
    only: Filter = field(default_factory=Filter)
    baseline: Baseline | None = None
    functions: Mapping[str, Function] = field(default_factory=dict)
    description: str = ""
    owner: str = ""
    resume: bool = False
    """Whether to reuse the outputs of an unfinished run with the same cases, target and judge."""

    def __post_init__(self) -> None:
        self._check_size()
        if not self.cases:
            categories = listing(sorted({case.category for case in self.golden}), 20)
            hint = f" The categories are {categories}." if self.only.categories else ""
            raise CannotMeasureError(
                f"No case matches the filter.{hint}"
                if self.golden
                else "There are no cases to run."
            )
        if duplicates := [
            name for name, n in Counter(case.id for case in self.cases).items() if n > 1
        ]:
            raise InputError(f"More than one case has the id {listing(duplicates)}.")
        if unchecked := [case.id for case in self.cases if not case.has_checks]:
            raise InputError(
                f"Nothing says what a good answer is for {listing(unchecked)}. Give each case an "
                "expected output, a label, phrases, a rubric or a scorer."
            )
        if self.judged and not self.settings.judge.model:
            raise InputError(
                f"A judge is needed for {count(len(self.judged), 'case')} "
                f"({listing(self.judged, 3)}). "
                + remedy(
                    terminal="Name one with --judge or under [judge] in evalcore.toml",
                    app="Choose one under Judge",
                )
                + ", such as anthropic:claude-haiku-5-5 or, with no key, local:google/flan-t5-base."
            )
        if self.judged:
            split_model(self.settings.judge.model or "")
            self._check_references()
        if self.simulator:
            self._check_simulator(self.simulator)

    def _check_simulator(self, simulator: str) -> None:
        """Raise InputError unless the simulator can play the person of every scenario."""
        if simulator != LOGGED_MESSAGES and split_model(simulator)[0] == "local":
            raise InputError("A small local model can't keep to a scenario. Name a hosted one.")
        scenarios = {case.id: case.scenario for case in self.cases if case.scenario is not None}
        unscripted = [
            name
            for name, each in scenarios.items()
            if each.goal and not (each.messages or each.transcript)
        ]
        if simulator == LOGGED_MESSAGES and unscripted:
            raise InputError(
                f"The scenario of {listing(unscripted)} has a goal and no logged messages, so a "
                "hosted model must play the person. Name one under [simulator] in evalcore.toml"
                + remedy(terminal=", or with --simulator.", app=".")
            )

    def _check_references(self) -> None:
        """Raise InputError for cases whose `expected_output` no check would see."""
        unchecked = [
            case.id
            for case in self.cases
            if case.reference_scorers
            and not reference_scorers(case, self.checks[case.id].values(), self.settings.judge)
        ]
        if unchecked:
            raise InputError(
                f"Nothing would check the expected output of {listing(unchecked)}, since a local "
                "judge doesn't see it when grading criteria. Use a hosted judge, add a scorer that "
                "compares with the expected output, or remove the expected output."
            )

    def _check_size(self) -> None:
        """Raise InputError if the trials or the concurrency exceed their limits."""
        run = self.settings.run
        for size, limit, what in (
            (run.trials, MAX_TRIALS, "trials of each case"),
            (run.trials * len(self.cases), MAX_TOTAL_TRIALS, "trials in all"),
            (run.concurrency, MAX_CONCURRENCY, "calls at once"),
        ):
            if size > limit:
                raise InputError(f"The limit is {limit:,} {what}, and this run asks for {size:,}.")

    @cached_property
    def cases(self) -> list[Case]:
        """The cases of `golden` that the filter selects."""
        return [case for case in self.golden if self.only.admits(case)]

    @cached_property
    def simulator(self) -> str | None:
        """What plays the person, or None if the run holds no conversation."""
        if not (self.target.can_converse and any(c.scenario is not None for c in self.cases)):
            return None
        return self.settings.simulator.model or LOGGED_MESSAGES

    @property
    def confirms_changes(self) -> bool:
        """Whether the run repeats the cases that changed from its baseline."""
        gate = self.settings.gate
        is_wanted = gate.rule == "confirmed" and not gate.every_trial
        return is_wanted and self.baseline is not None and self.target.can_repeat

    @cached_property
    def python_scorers(self) -> dict[str, Function]:
        """The user's functions that the cases name, from the settings or from the caller."""
        return load_scorers(self.cases, self.settings) | dict(self.functions)

    @cached_property
    def checks(self) -> dict[str, dict[str, Scorer]]:
        """Each case's checks, by its id."""
        judge, checks = self.settings.judge, {}
        is_hosted = bool(judge.model) and not is_local(judge.model or "")
        setup = ScorerSetup(judge, self.python_scorers, is_hosted)
        for case in self.cases:
            try:
                checks[case.id] = checks_of(case, setup)
            except InputError as error:
                raise InputError(f"Case {case.id}: {error}.") from None
        return checks

    @property
    def scorer_functions(self) -> list[Function]:
        """The user's functions that the checks call, in the order of their first use."""
        checks = (check for by_name in self.checks.values() for check in by_name.values())
        return list(
            {id(c.function): c.function for c in checks if isinstance(c, PythonScorer)}.values()
        )

    @cached_property
    def judge(self) -> JudgeSettings:
        """The judge's settings. If the gate has `min_scores`, no judge call may be skipped."""
        always = self.settings.judge.always or bool(self.settings.gate.min_scores)
        return self.settings.judge.override(always=always)

    @cached_property
    def judged(self) -> list[str]:
        """The ids of the cases that need the judge."""
        return [
            case_id
            for case_id, checks in self.checks.items()
            if any(check.uses_judge for check in checks.values())
        ]


def load_scorers(cases: Sequence[Case], settings: Settings) -> dict[str, Function]:
    """Import the Python scorers under `[scorers]` that these cases use, and return them by name."""
    used = {str(scorer.get("name")) for case in cases for scorer in case.scorers}
    return {
        name: load_function(reference.removeprefix("python:"), settings.root)
        for name, reference in settings.scorers.items()
        if name in used
    }
