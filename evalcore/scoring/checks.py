"""From a case's fields to its checks, cheapest first."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import JsonValue, ValidationError

from evalcore.cases import Case
from evalcore.errors import InputError, explain
from evalcore.results import Score
from evalcore.scoring.judge import Judge
from evalcore.scoring.scorer import Mark, Scorer, ScoringError
from evalcore.scoring.similarity import BertScore, Embedding
from evalcore.scoring.structured import JsonSchema, StructuredMatch, ValidJson
from evalcore.scoring.textual import Contains, Exact, Forbidden, Label, Length, Regex
from evalcore.scoring.user_code import Function, PythonScorer, describe
from evalcore.settings import JudgeSettings

Check = Scorer | Judge

SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (
        *(Exact, Label, Contains, Forbidden, Length, Regex, ValidJson, StructuredMatch, JsonSchema),
        *(PythonScorer, Embedding, BertScore),
    )
}
_BY_COST = [*SCORERS, Judge.name]


def checks_of(
    case: Case, judge: JudgeSettings, functions: Mapping[str, Function] | None
) -> dict[str, Check]:
    """Return a case's checks by the names that its scores will have.

    With `functions` as None, Python scorers are taken on trust: nothing is going to be run.
    """
    listed = [_listed(case, dict(settings), judge, functions) for settings in case.scorers]
    named = [(check.name, check) for check in _implied(case, judge)] + listed
    times: Counter[str] = Counter()
    checks = {}
    for name, check in sorted(named, key=lambda entry: _BY_COST.index(entry[1].name)):
        times[name] += 1
        checks[name if times[name] == 1 else f"{name}_{times[name]}"] = check
    return checks


def score(scorer: Scorer, output: JsonValue, case: Case) -> Score:
    """Mark an output. A check that can't be made is an error, not a failure."""
    try:
        return scorer.mark(output, case).against(scorer.pass_mark)
    except ScoringError as error:
        reason = str(error)
    except Exception as error:  # An output that trips a library must not cost the other cases.
        reason = f"The {scorer.name} scorer raised {describe(error)}"
    return Score(status="error", pass_mark=scorer.pass_mark, reason=reason)


def preview(case: Case, output: JsonValue) -> dict[str, Score]:
    """Try the instant checks on an output. The others are listed as skipped."""
    later = Mark(None, "This is checked when the set is run.")
    return {
        name: score(check, output, case)
        if isinstance(check, Scorer) and check.is_instant
        else later.against(check.pass_mark)
        for name, check in checks_of(case, JudgeSettings(), None).items()
    }


def _implied(case: Case, judge: JudgeSettings) -> Iterator[Check]:
    if case.expected_contains:
        yield Contains(phrases=case.expected_contains)
    if case.must_not_contain:
        yield Forbidden(phrases=case.must_not_contain)
    if case.expected_output is not None and not case.rubric and not case.scorers:
        yield Exact()
    if case.expected_label is not None:
        alone = not case.model_copy(update={"expected_label": None}).has_checks
        yield Label(label=case.expected_label, whole_output=alone)
    taken = any(own.get("type") == Judge.name and "rubric" not in own for own in case.scorers)
    if case.rubric and not taken:
        yield default_judge(judge).model_copy(update={"rubric": case.rubric})


def default_judge(settings: JudgeSettings) -> Judge:
    try:
        return Judge.under(settings, {})
    except ValidationError as error:
        raise InputError(f"The judge's settings are not valid: {explain(error)}") from None


def _listed(
    case: Case, own: dict[str, Any], judge: JudgeSettings, functions: Mapping[str, Function] | None
) -> tuple[str, Check]:
    kind = own.pop("type", None)
    if kind not in _BY_COST:
        raise InputError(f"the scorer type {kind!r} is not one of {', '.join(_BY_COST)}")
    name = str(own.pop("name", kind))
    if kind == PythonScorer.name:
        if functions is not None and name not in functions:
            raise InputError(f"the Python scorer {name!r} is not under [scorers] in evalcore.toml")
        own["function"] = _never_called if functions is None else functions[name]
    try:
        if kind == Judge.name:
            check: Check = Judge.under(judge, {"rubric": case.rubric or ""} | own)
        else:
            check = SCORERS[kind].model_validate(own)
    except ValidationError as error:
        raise InputError(f"the {kind} scorer: {explain(error)}") from None
    if isinstance(check, Judge):
        if not (check.rubric or check.criteria):
            raise InputError("the judge needs a rubric or criteria")
    elif check.uses_reference and case.expected_output is None:
        raise InputError(f"the {kind} scorer needs an expected_output")
    return name, check


def _never_called(output: JsonValue, case: Case) -> bool:
    raise ScoringError("This scorer's function was not loaded.")


def validate_checks(case: Case) -> None:
    """Raise if a case's checks could not be run, whatever the settings."""
    checks_of(case, JudgeSettings(), None)
