"""Running a case's checks on its planted faults and harmless rewordings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from random import Random
from typing import Self

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.text import as_structure, digest
from evalcore.evals.scorers.grader import apply, lacks_answer
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import DryRun, Scorer, ScorerSetup, ScoringContext
from evalcore.evals.scorers.textual import Forbidden
from evalcore.evals.scorers.user_code import PythonScorer
from evalcore.evals.strength.faults import (
    Distractors,
    Fault,
    Rewording,
    plant,
    rewordings,
    with_each_field_changed,
)
from evalcore.models.threads import run_at_once

MAX_FIELDS = 200
Verdicts = Mapping[str, bool]
"""Whether a model-based check passed a response, by the attempt's key."""
CACHE_VERSION = 3
"""Increase this when a model-based check changes its verdicts, to invalidate the cached ones."""


@dataclass(frozen=True)
class CaseStrength:
    """Which faults a case's checks caught. Those `not_tried` still need a model or the judge."""

    case: Case
    caught: list[Fault]
    missed: dict[Fault, Response]
    not_tried: list[Fault]
    brittle: list[Rewording]
    """The harmless rewordings that a check fails."""
    failing_good: list[str]
    """The checks that fail the good answer. They get no credit for failing a wrong one."""
    good: Response

    @property
    def has_good_answer(self) -> bool:
        return self.good.output is not None or bool(self.good.tool_calls)

    @property
    def planted(self) -> int:
        """The number of faults that were planted."""
        return len(self.caught) + len(self.missed) + len(self.not_tried)


@dataclass(frozen=True)
class Attempt:
    """One model-based check to run on one response. `key` identifies its verdict in the cache."""

    key: str
    case: Case
    check: Scorer
    response: Response


@dataclass(frozen=True)
class Probe:
    """A case with its checks, and the good, faulty and reworded responses to run them on."""

    case: Case
    checks: dict[str, Scorer]
    setup: ScorerSetup
    good: Response
    faults: dict[Fault, Response]
    harmless: dict[Rewording, Response]

    @classmethod
    def of(cls, case: Case, good: Response, distractors: Distractors, setup: ScorerSetup) -> Self:
        """Build a case's checks, and derive the faults and rewordings from its good response."""
        try:
            checks = checks_of(case, setup)
        except InputError as error:
            raise InputError(f"Case {case.id}: {error}.") from None
        faults = plant(case, good, distractors)
        probe = cls(case, checks, setup, good, faults, dict(rewordings(good)))
        # A fault is planted in every field, and counts as caught only if each of them is.
        changed = with_each_field_changed(as_structure(good.output) or [], Random(case.id))
        if variants := [replace(good, output=each) for each in islice(changed, MAX_FIELDS)]:
            missed = (each for each in variants if not probe._fails_a_rule(each))
            faults["changed_field"] = next(missed, variants[0])
        return probe

    def attempts(self) -> Iterator[Attempt]:
        """Yield every attempt that needs a model."""
        for response in (self.good, *self.faults.values(), *self.harmless.values()):
            for name in self._applicable_checks(response):
                if not self.checks[name].is_instant:
                    yield Attempt(
                        self._cache_key(name, response), self.case, self.checks[name], response
                    )

    def for_local_models(self, known: Verdicts) -> list[Attempt]:
        """Return the attempts that have no verdict, need no judge, and that no rule has settled."""
        waiting = (a for a in self.attempts() if a.key not in known and not a.check.uses_judge)
        return [a for a in waiting if a.response == self.good or not self._fails_a_rule(a.response)]

    def judge_attempts(self, known: Verdicts) -> list[Attempt]:
        """Return the judge's attempts, except on the faults that another check catches."""
        caught = [self.faults[fault] for fault in self.assess(known).caught]
        return [a for a in self.attempts() if a.check.uses_judge and a.response not in caught]

    def assess(self, known: Verdicts) -> CaseStrength:
        """Find which faults are caught, from the rule checks and the `known` model verdicts."""
        on_good = {n: self._passes(n, self.good, known) for n in self._applicable_checks(self.good)}
        if self.good.output is None and self.case.expected_contains:
            # Every good answer has these phrases, so nothing may forbid them.
            required = Response("\n".join(self.case.expected_contains))
            forbidding = (n for n, check in self.checks.items() if isinstance(check, Forbidden))
            on_good |= {name: self._passes(name, required, known) for name in forbidding}
        failing = [name for name, passes in on_good.items() if passes is False]

        def passes(response: Response) -> bool | None:
            names = [name for name in self._applicable_checks(response) if name not in failing]
            if names and lacks_answer(response, self.checks.values()):
                return False
            verdicts = {self._passes(name, response, known) for name in names}
            return False if False in verdicts else None if None in verdicts else True

        outcomes = {fault: passes(response) for fault, response in self.faults.items()}
        return CaseStrength(
            self.case,
            caught=[fault for fault, outcome in outcomes.items() if outcome is False],
            missed={fault: self.faults[fault] for fault, outcome in outcomes.items() if outcome},
            not_tried=[fault for fault, outcome in outcomes.items() if outcome is None],
            brittle=[name for name, each in self.harmless.items() if passes(each) is False],
            failing_good=failing,
            good=self.good,
        )

    def _fails_a_rule(self, response: Response) -> bool:
        """Whether a check that needs no model fails a response, though it passes the good one."""
        return any(
            self._passes(name, response, {}) is False and self._passes(name, self.good, {})
            for name in self._applicable_checks(response)
            if self.checks[name].is_instant
        )

    def _applicable_checks(self, response: Response) -> list[str]:
        """Name the checks that apply to a response. Without an output, answer checks don't."""
        has_text = response.output is not None
        return [name for name, check in self.checks.items() if has_text or check.stage != "answer"]

    def _passes(self, name: str, response: Response, known: Verdicts) -> bool | None:
        """Whether the named check passes a response. None means an error, or no verdict yet."""
        check = self.checks[name]
        if not check.is_instant:
            return known.get(self._cache_key(name, response))
        status = run_at_once(apply(check, ScoringContext(self.case, response, DryRun()))).status
        return None if status == "error" else status != "fail"

    def _cache_key(self, name: str, response: Response) -> str:
        """Return the cache key of the named check's verdict on a response."""
        calls = [call.to_plain_json() for call in response.tool_calls]
        return digest(self._check_hashes[name], response.output, calls)

    @cached_property
    def _check_hashes(self) -> dict[str, str]:
        """For each model-based check, a hash of all its inputs except the response."""
        case = self.case
        shared = CACHE_VERSION, case.question_hash, case.expected_output, case.expected_passages
        judge = self.setup.judge.model_dump(mode="json", exclude={"always"})
        return {
            name: digest(
                shared,
                name if isinstance(check, PythonScorer) else check.name,
                check.model_dump(mode="json", exclude={"function"}),
                check.uses_judge and judge,
            )
            for name, check in self.checks.items()
            if not check.is_instant
        }
