"""A suggested check, and putting it into a case or taking it out again."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from evalcore.core.cases import Case
from evalcore.evals.scorers.registry import EXACT_CHECK, LABEL_CHECK, with_explicit_checks

Verdict = Literal["good", "bad"]
VERDICT = "logged_answer"
"""The key in a case's metadata that holds what a person said of its logged answer."""


class Suggestion(BaseModel):
    """A suggested check, as fields: lists are added to a case's own, and values fill a gap."""

    model_config = ConfigDict(frozen=True)

    fields: dict[str, Any]
    when: Verdict | None = None
    """The verdict on the logged answer that it depends on, if any."""
    against: bool = False
    """Whether it rules out a logged answer that is already known to be bad."""
    replaces_exact: bool = False
    """Whether it is offered in place of matching a reference of running text word for word."""
    quote: str | None = None
    """The words that a required phrase is part of, or that a required passage starts with."""
    by: str | None = None
    """The model that wrote it."""

    def is_in(self, case: Case) -> bool:
        own = case.to_json()
        return all(
            all(item in own.get(name, ()) for item in value) if _adds(name, value) else name in own
            for name, value in self.fields.items()
        )

    def add_to(self, case: Case) -> Case:
        """Return the case with this check. Its label and its exact match stay in force."""
        own = with_explicit_checks(case).to_json()
        if self.replaces_exact:
            own["scorers"] = [each for each in own.get("scorers", []) if each != EXACT_CHECK]
        for name, value in self.fields.items():
            if _adds(name, value):
                had = own.get(name, [])
                own[name] = had + [item for item in value if item not in had]
            else:
                own.setdefault(name, value)
        return _without_needless_checks(Case.parse(own))

    def remove_from(self, case: Case) -> Case:
        """Return the case without this check. A value that a person has changed stays."""
        own = case.to_json()
        for name, value in self.fields.items():
            if _adds(name, value):
                own[name] = [item for item in own.get(name, []) if item not in value]
            elif own.get(name) == value:
                del own[name]
        if self.replaces_exact and "expected_output" in own:
            own["scorers"].append(EXACT_CHECK)
        for check, name in ((LABEL_CHECK, "expected_label"), (EXACT_CHECK, "expected_output")):
            if name not in own:
                own["scorers"] = [each for each in own.get("scorers", []) if each != check]
        return _without_needless_checks(Case.parse(own))


def verdict_of(case: Case) -> Verdict | None:
    verdicts: tuple[Verdict, ...] = "good", "bad"
    return next((each for each in verdicts if case.metadata.get(VERDICT) == each), None)


def needs_verdict(suggestions: Sequence[Suggestion]) -> bool:
    return any(each.when for each in suggestions)


def is_undecided(case: Case, suggestions: Sequence[Suggestion]) -> bool:
    """Whether a person has yet to judge the logged answer or, with none to judge, to accept any."""
    if needs_verdict(suggestions):
        return verdict_of(case) is None
    return not any(each.is_in(case) for each in suggestions)


def applicable(suggestions: Sequence[Suggestion], verdict: Verdict | None) -> list[Suggestion]:
    """Return the suggestions that apply under a verdict. With none, the answer is taken as good."""
    return [each for each in suggestions if each.when in (None, verdict or "good")]


def with_suggestions(case: Case, suggestions: Sequence[Suggestion]) -> Case:
    return reduce(lambda so_far, each: each.add_to(so_far), suggestions, case)


def without_suggestions(case: Case, suggestions: Sequence[Suggestion]) -> Case:
    accepted = [each for each in suggestions if each.is_in(case)]
    return reduce(lambda so_far, each: each.remove_from(so_far), reversed(accepted), case)


def accept(case: Case, suggestions: Sequence[Suggestion], verdict: Verdict) -> Case:
    """Note the verdict on the logged answer, and put its suggestions in place of the other's."""
    if needs_verdict(suggestions):
        others = [each for each in suggestions if each.when not in (None, verdict)]
        case = without_suggestions(case, others).edit(metadata=case.metadata | {VERDICT: verdict})
    return with_suggestions(case, applicable(suggestions, verdict))


def _adds(name: str, value: Any) -> bool:
    return isinstance(value, list) and name != "expected_output"


def _without_needless_checks(case: Case) -> Case:
    """Unlist the exact match where the case implies it anyway."""
    shorter = case.model_copy(update={"scorers": [s for s in case.scorers if s != EXACT_CHECK]})
    return shorter if shorter.is_matched_exactly else case
