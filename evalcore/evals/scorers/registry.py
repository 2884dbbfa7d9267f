"""The registry of scorers, and the checks that a case's fields ask for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import JsonValue, ValidationError

from evalcore.core.cases import Case
from evalcore.core.errors import InputError, explain
from evalcore.core.settings import JudgeSettings
from evalcore.evals.scorers.facts import Consistent, Facts
from evalcore.evals.scorers.grounded import Grounded
from evalcore.evals.scorers.judge import Judge, default_judge
from evalcore.evals.scorers.retrieval import Retrieval
from evalcore.evals.scorers.scorer import Scorer, ScorerSetup
from evalcore.evals.scorers.similarity import BertScore, Embedding
from evalcore.evals.scorers.structured import JsonSchema, StructuredMatch, ValidJson
from evalcore.evals.scorers.textual import (
    Contains,
    Exact,
    Forbidden,
    Label,
    Length,
    Regex,
    StatesNumber,
)
from evalcore.evals.scorers.tools import FinalState, ForbiddenTools, Tools
from evalcore.evals.scorers.user_code import PythonScorer
from evalcore.models.chat.base import is_local

SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (
        *(Retrieval, Tools, ForbiddenTools, FinalState),
        *(Exact, Label, Contains, StatesNumber, Forbidden, Length, Regex),
        *(ValidJson, StructuredMatch, JsonSchema),
        *(Facts, PythonScorer, Embedding, BertScore, Consistent, Grounded, Judge),
    )
}
"""Every scorer by its `type`, cheapest first. A case's checks run in this order."""
DEFAULT_SETUP = ScorerSetup()
LABEL_CHECK: dict[str, JsonValue] = {"type": Label.name}
EXACT_CHECK: dict[str, JsonValue] = {"type": Exact.name}
"""Listing this scorer keeps the exact match of `expected_output`, whatever checks are added."""


def checks_of(case: Case, setup: ScorerSetup = DEFAULT_SETUP) -> dict[str, Scorer]:
    """Build a case's implied, listed and shared checks, keyed by their names in the results."""
    listed = [_listed_check(case, dict(settings), setup) for settings in case.scorers]
    implied = _implied_checks(case, [check for _, check in listed], setup)
    named = [(check.name, check) for check in implied] + listed + list(_shared_checks(case, setup))
    if len(named) > 1:
        order = list(SCORERS)
        named.sort(key=lambda entry: order.index(entry[1].name))
    times: Counter[str] = Counter()
    checks = {}
    for name, check in named:
        times[name] += 1
        checks[name if times[name] == 1 else f"{name}_{times[name]}"] = check
    return checks


def reference_scorers(case: Case, checks: Iterable[Scorer], judge: JudgeSettings) -> set[str]:
    """Return the types of a case's scorers that will see its `expected_output` in a run.

    A local judge is not shown the reference when it grades criteria.
    """
    has_only_criteria = all(check.criteria for check in checks if isinstance(check, Judge))
    is_blind = has_only_criteria and is_local(judge.model or "")
    return case.reference_scorers - {Judge.name} if is_blind else case.reference_scorers


def validate_checks(case: Case) -> None:
    """Raise InputError if a case's scorers are unknown or have invalid settings."""
    checks_of(case)


def with_explicit_checks(case: Case) -> Case:
    """Add a case's implied exact match to its `scorers`, so that adding a rubric won't end it."""
    return case.edit(scorers=[*case.scorers, EXACT_CHECK]) if case.is_matched_exactly else case


def _implied_checks(case: Case, listed: list[Scorer], setup: ScorerSetup) -> Iterator[Scorer]:
    """Yield the checks that fields such as `expected_contains` imply, unless already listed."""
    kinds = {type(check) for check in listed}
    if case.expected_passages and Retrieval not in kinds:
        yield Retrieval()
    if case.expected_tools and Tools not in kinds:
        yield Tools()
    if case.forbidden_tools:
        yield ForbiddenTools(tools=tuple(case.forbidden_tools))
    if case.expected_contains:
        yield Contains(phrases=case.expected_contains)
    if case.expected_facts and Facts not in kinds:
        yield Facts.build(Facts.name, {}, case, setup)
    if case.must_not_contain:
        yield Forbidden(phrases=case.must_not_contain)
    if case.is_matched_exactly:
        yield Exact()
    if case.expected_label is not None and LABEL_CHECK not in case.scorers:
        yield Label(label=case.expected_label)
    rubric_is_used = any(
        each.get("type") == Judge.name and "rubric" not in each for each in case.scorers
    )
    if case.rubric and not rubric_is_used:
        yield default_judge(setup.judge).model_copy(update={"rubric": case.judged_rubric})


def _shared_checks(case: Case, setup: ScorerSetup) -> Iterator[tuple[str, Scorer]]:
    """Yield the names and checks of a case's shared criteria. They add to the case's own checks."""
    for criterion in case.shared_criteria:
        by_rule, by_judge = criterion.score_names
        if criterion.must_not_contain:
            yield by_rule, Forbidden(phrases=criterion.must_not_contain)
        if criterion.rubric.strip() and criterion.replaces is None:
            rubric = {"rubric": criterion.rubric, "scale": "pass-fail", "pass_mark": 1.0}
            yield by_judge, Judge.with_defaults(setup.judge, rubric)


def _listed_check(case: Case, settings: dict[str, Any], setup: ScorerSetup) -> tuple[str, Scorer]:
    """Build the check for one entry of a case's `scorers`, and return it with its name."""
    kind = settings.pop("type", None)
    if not isinstance(kind, str) or kind not in SCORERS:
        raise InputError(f"the scorer type {kind!r} is not one of {', '.join(SCORERS)}")
    label = str(settings.pop("name", kind))
    try:
        return label, SCORERS[kind].build(label, settings, case, setup)
    except ValidationError as error:
        raise InputError(f"the {kind} scorer: {explain(error)}") from None
