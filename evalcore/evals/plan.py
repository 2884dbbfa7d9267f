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
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import Function, Scorer, ScorerSetup
from evalcore.evals.scorers.user_code import PythonScorer, load_function
from evalcore.evals.targets import Target
from evalcore.formats.baseline import Baseline
from evalcore.models.chat.base import split_model


@dataclass(frozen=True)
class Filter:
    """A choice of cases. Each must match one value of every field that has any, in any case."""

    tags: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    metadata: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The values that are wanted of each field of the cases' metadata."""

    def __post_init__(self) -> None:
        if any(isinstance(wanted, str) for _, wanted in self._wanted()):
            raise InputError('A filter takes several values, as in Filter(tags=("smoke",)).')

    def admits(self, case: Case) -> bool:
        return all(
            not set(map(folded, wanted)).isdisjoint(map(folded, case.values_of(name)))
            for name, wanted in self._wanted()
            if wanted
        )

    def _wanted(self) -> list[tuple[str, Sequence[str]]]:
        own = [("tag", self.tags), ("category", self.categories), ("kind", self.kinds)]
        return [*own, *self.metadata.items()]


def slice_fields(cases: Iterable[Case]) -> list[str]:
    """Name the fields by which these cases can be broken down."""
    tagged, metadata = False, set[str]()
    for case in cases:
        tagged = tagged or bool(case.tags)
        metadata |= {key for key, value in case.metadata.items() if not isinstance(value, dict)}
    own = ["category", "kind", "tag"]
    named = (f"metadata.{key}" if key in own else key for key in sorted(metadata))
    return [*(own if tagged else own[:2]), *named]


def check_fields(fields: Iterable[str], cases: Sequence[Case]) -> None:
    """Raise for a field that no case has, which is more likely a typo than an empty slice."""
    for name in fields:
        if cases and not any(case.values_of(name) for case in cases):
            raise InputError(
                f"No case has a {name!r}. They have {listing(slice_fields(cases), 20)}."
            )


MAX_TRIALS, MAX_TRIALS_IN_ALL, MAX_CONCURRENCY = 1_000, 1_000_000, 10_000


@dataclass(frozen=True)
class Plan:
    """The cases, target and settings of a run. Making one raises if it could not be trusted."""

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
        if twice := [name for name, n in Counter(case.id for case in self.cases).items() if n > 1]:
            raise InputError(f"More than one case has the id {listing(twice)}.")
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

    def _check_size(self) -> None:
        run = self.settings.run
        for size, limit, what in (
            (run.trials, MAX_TRIALS, "trials of each case"),
            (run.trials * len(self.cases), MAX_TRIALS_IN_ALL, "trials in all"),
            (run.concurrency, MAX_CONCURRENCY, "calls at once"),
        ):
            if size > limit:
                raise InputError(f"The limit is {limit:,} {what}, and this run asks for {size:,}.")

    @cached_property
    def cases(self) -> list[Case]:
        return [case for case in self.golden if self.only.admits(case)]

    @cached_property
    def python_scorers(self) -> dict[str, Function]:
        """The user's functions that the cases name, from the settings or from the caller."""
        return load_scorers(self.cases, self.settings) | dict(self.functions)

    @cached_property
    def checks(self) -> dict[str, dict[str, Scorer]]:
        """Each case's checks, by its id."""
        setup, checks = ScorerSetup(self.settings.judge, self.python_scorers), {}
        for case in self.cases:
            try:
                checks[case.id] = checks_of(case, setup)
            except InputError as error:
                raise InputError(f"Case {case.id}: {error}.") from None
        return checks

    @property
    def scorer_functions(self) -> list[Function]:
        """The user's functions that the checks call, in the order of their first use."""
        checks = (check for own in self.checks.values() for check in own.values())
        return list(
            {id(c.function): c.function for c in checks if isinstance(c, PythonScorer)}.values()
        )

    @cached_property
    def judge(self) -> JudgeSettings:
        """The judge's settings. Under a floor on a mean score, it sees every case."""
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
    """Load the functions of the settings that these cases name."""
    used = {str(own.get("name")) for case in cases for own in case.scorers}
    return {
        name: load_function(reference.removeprefix("python:"), settings.root)
        for name, reference in settings.scorers.items()
        if name in used
    }
