"""The `Suggestion` type, and adding suggested checks to a case or removing them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from evalcore.core.cases import Case
from evalcore.evals.scorers.registry import EXACT_CHECK, LABEL_CHECK, with_explicit_checks

Verdict = Literal["good", "bad"]
VERDICT = "logged_answer"
"""The metadata key that holds a person's verdict on the case's logged answer."""


class Suggestion(BaseModel):
    """A suggested check, as case fields. Lists extend the case's; other values fill gaps."""

    model_config = ConfigDict(frozen=True)

    fields: dict[str, Any]
    when: Verdict | None = None
    """The verdict on the logged answer under which the suggestion applies. None means always."""
    against: bool = False
    """Whether it rules out a logged answer that is already known to be bad."""
    replaces_exact: bool = False
    """Whether it replaces an exact match against a free-text reference."""
    quote: str | None = None
    """The words that a required phrase is part of, or that a required passage starts with."""
    by: str | None = None
    """The model that wrote it."""

    def is_in(self, case: Case) -> bool:
        """Whether the case already has this check. A person may have edited its key facts."""
        fields = case.to_json()
        if "expected_facts" in self.fields:
            return bool(case.expected_facts)
        return all(
            all(item in fields.get(name, ()) for item in value)
            if _extends_list(name, value)
            else name in fields
            for name, value in self.fields.items()
        )

    def add_to(self, case: Case) -> Case:
        """Return the case with this check added, keeping any implied label or exact-match check."""
        fields = with_explicit_checks(case).to_json()
        if self.replaces_exact:
            fields["scorers"] = [each for each in fields.get("scorers", []) if each != EXACT_CHECK]
        for name, value in self.fields.items():
            if _extends_list(name, value):
                had = fields.get(name, [])
                fields[name] = had + [item for item in value if item not in had]
            else:
                fields.setdefault(name, value)
        return _without_implied_scorer(Case.parse(fields))

    def remove_from(self, case: Case) -> Case:
        """Return the case without this check. A value that a person has changed stays."""
        fields = case.to_json()
        for name, value in self.fields.items():
            if _extends_list(name, value):
                fields[name] = [item for item in fields.get(name, []) if item not in value]
            elif fields.get(name) == value or name == "expected_facts":
                fields.pop(name, None)
        if self.replaces_exact and "expected_output" in fields:
            fields.setdefault("scorers", []).append(EXACT_CHECK)
        for check, name in ((LABEL_CHECK, "expected_label"), (EXACT_CHECK, "expected_output")):
            if name not in fields:
                fields["scorers"] = [each for each in fields.get("scorers", []) if each != check]
        return _without_implied_scorer(Case.parse(fields))


def verdict_of(case: Case) -> Verdict | None:
    """Return a person's verdict on the case's logged answer, or None if there is none."""
    verdicts: tuple[Verdict, ...] = "good", "bad"
    return next((each for each in verdicts if case.metadata.get(VERDICT) == each), None)


def needs_verdict(suggestions: Sequence[Suggestion]) -> bool:
    """Whether any suggestion depends on a person's verdict on the logged answer."""
    return any(each.when for each in suggestions)


def is_undecided(case: Case, suggestions: Sequence[Suggestion]) -> bool:
    """Whether the reviewer has yet to give a needed verdict or else to accept any suggestion."""
    if needs_verdict(suggestions):
        return verdict_of(case) is None
    return not any(each.is_in(case) for each in suggestions)


def applicable(suggestions: Sequence[Suggestion], verdict: Verdict | None) -> list[Suggestion]:
    """Return the suggestions that apply under a verdict. With none, the answer is taken as good."""
    return [each for each in suggestions if each.when in (None, verdict or "good")]


def with_suggestions(case: Case, suggestions: Sequence[Suggestion]) -> Case:
    """Return the case with all the suggested checks added."""
    return reduce(lambda so_far, each: each.add_to(so_far), suggestions, case)


def without_suggestions(case: Case, suggestions: Sequence[Suggestion]) -> Case:
    """Return the case without those of the suggested checks that it has."""
    accepted = [each for each in suggestions if each.is_in(case)]
    return reduce(lambda so_far, each: each.remove_from(so_far), reversed(accepted), case)


def accept(case: Case, suggestions: Sequence[Suggestion], verdict: Verdict) -> Case:
    """Record the verdict on the logged answer, and apply only the suggestions that go with it."""
    if needs_verdict(suggestions):
        others = [each for each in suggestions if each.when not in (None, verdict)]
        case = without_suggestions(case, others).edit(metadata=case.metadata | {VERDICT: verdict})
    return with_suggestions(case, applicable(suggestions, verdict))


def with_facts(case: Case, facts: Sequence[Any]) -> Case:
    """Return the case with these key facts. With none, it also loses their scorer's settings."""
    scorers = [each for each in case.scorers if facts or each.get("type") != "facts"]
    return case.edit(expected_facts=list(facts), scorers=scorers)


def _extends_list(name: str, value: Any) -> bool:
    """Whether a suggested value extends a list field, rather than setting a single value."""
    return isinstance(value, list) and name not in ("expected_output", "expected_facts")


def _without_implied_scorer(case: Case) -> Case:
    """Drop the exact-match scorer from the list if the case implies it anyway."""
    shorter = case.model_copy(update={"scorers": [s for s in case.scorers if s != EXACT_CHECK]})
    return shorter if shorter.is_matched_exactly else case
