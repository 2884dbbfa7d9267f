"""The registry of scorers, and the checks that a case's fields ask for."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue, ValidationError

from evalcore.core.cases import Case
from evalcore.core.errors import InputError, explain
from evalcore.evals.scorers.grounded import Grounded
from evalcore.evals.scorers.judge import Judge, default_judge
from evalcore.evals.scorers.retrieval import Retrieval
from evalcore.evals.scorers.scorer import Scorer, ScorerSetup
from evalcore.evals.scorers.similarity import BertScore, Consistent, Embedding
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
from evalcore.evals.scorers.tools import ForbiddenTools, Tools
from evalcore.evals.scorers.user_code import PythonScorer

SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (
        *(Retrieval, Tools, ForbiddenTools),
        *(Exact, Label, Contains, StatesNumber, Forbidden, Length, Regex),
        *(ValidJson, StructuredMatch, JsonSchema),
        *(PythonScorer, Embedding, BertScore, Consistent, Grounded, Judge),
    )
}
"""Every scorer by its `type`, cheapest first. A case's checks are made in this order."""
NO_RUN = ScorerSetup()
LABEL_CHECK: dict[str, JsonValue] = {"type": Label.name}
EXACT_CHECK: dict[str, JsonValue] = {"type": Exact.name}
"""Listed, this keeps the exact match that a lone reference implies, whatever is added."""


def checks_of(case: Case, setup: ScorerSetup = NO_RUN) -> dict[str, Scorer]:
    """Return a case's checks by the names that its scores will have."""
    listed = [_listed(case, dict(settings), setup) for settings in case.scorers]
    implied = _implied(case, [check for _, check in listed], setup)
    named = [(check.name, check) for check in implied] + listed + list(_shared(case, setup))
    if len(named) > 1:
        order = list(SCORERS)
        named.sort(key=lambda entry: order.index(entry[1].name))
    times: Counter[str] = Counter()
    checks = {}
    for name, check in named:
        times[name] += 1
        checks[name if times[name] == 1 else f"{name}_{times[name]}"] = check
    return checks


def validate_checks(case: Case) -> None:
    """Raise if a case's checks could not be run, whatever the settings."""
    checks_of(case)


def with_explicit_checks(case: Case) -> Case:
    """List the exact match that a lone reference implies, so that another check can't end it."""
    return case.edit(scorers=[*case.scorers, EXACT_CHECK]) if case.is_matched_exactly else case


def _implied(case: Case, listed: list[Scorer], setup: ScorerSetup) -> Iterator[Scorer]:
    """Yield the checks that a case's fields ask for, beside those that it lists."""
    kinds = {type(check) for check in listed}
    if case.expected_passages and Retrieval not in kinds:
        yield Retrieval()
    if case.expected_tools and Tools not in kinds:
        yield Tools()
    if case.forbidden_tools:
        yield ForbiddenTools(tools=tuple(case.forbidden_tools))
    if case.expected_contains:
        yield Contains(phrases=case.expected_contains)
    if case.must_not_contain:
        yield Forbidden(phrases=case.must_not_contain)
    if case.is_matched_exactly:
        yield Exact()
    if case.expected_label is not None and LABEL_CHECK not in case.scorers:
        yield Label(label=case.expected_label)
    taken = any(own.get("type") == Judge.name and "rubric" not in own for own in case.scorers)
    if case.rubric and not taken:
        yield default_judge(setup.judge).model_copy(update={"rubric": case.judged_rubric})


def _shared(case: Case, setup: ScorerSetup) -> Iterator[tuple[str, Scorer]]:
    """Yield the checks of a case's shared criteria. They turn none of its own off."""
    for criterion in case.shared_criteria:
        by_rule, by_judge = criterion.score_names
        if criterion.must_not_contain:
            yield by_rule, Forbidden(phrases=criterion.must_not_contain)
        if criterion.rubric.strip() and criterion.replaces is None:
            rubric = {"rubric": criterion.rubric, "scale": "pass-fail", "pass_mark": 1.0}
            yield by_judge, Judge.under(setup.judge, rubric)


def _listed(case: Case, settings: dict[str, Any], setup: ScorerSetup) -> tuple[str, Scorer]:
    kind = settings.pop("type", None)
    if not isinstance(kind, str) or kind not in SCORERS:
        raise InputError(f"the scorer type {kind!r} is not one of {', '.join(SCORERS)}")
    label = str(settings.pop("name", kind))
    try:
        return label, SCORERS[kind].build(label, settings, case, setup)
    except ValidationError as error:
        raise InputError(f"the {kind} scorer: {explain(error)}") from None
