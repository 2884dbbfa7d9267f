"""The results file. Its totals are recomputed from its cases whenever it is written or read."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from operator import not_
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, JsonValue, computed_field, field_serializer

from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.classification import Classification, Prediction, label_field
from evalcore.core.disk import parse_json, read_text, read_versioned, write_atomically
from evalcore.core.messages import MessageField, Response, ToolCallField
from evalcore.core.settings import Scale
from evalcore.core.text import as_text

Status = Literal["pass", "fail", "error"]
Stage = Literal["retrieval", "tools", "answer"]
"""The parts of a response, in order. A failure in one stage often causes failures in later ones."""
STAGES: tuple[Stage, ...] = get_args(Stage)
Cause = Literal[
    "missed_passage",
    "missing_call",
    "failed_call",
    "wrong_tool",
    "wrong_argument",
    "extra_call",
    "wrong_order",
    "wrong_state",
    "empty_answer",
    "refusal",
    "wrong_label",
    "off_topic",
    "contradiction",
    "unsupported_claim",
    "missing_fact",
    "forbidden_phrase",
    "wrong_format",
    "differs",
    "judged",
    "reviewed",
    "other",
]
"""Why a check failed. A case reports the first of its causes in this order: the likely root."""
CAUSES: tuple[Cause, ...] = get_args(Cause)
NO_VALUE = "(none)"
MAX_ANSWER_LENGTH = 2000
PERSON = "reviewer"
"""The name, among a trial's scores, of a person's verdict on the whole answer."""


class CriterionScore(BaseModel):
    """The result of one criterion of a check that has several."""

    criterion: str
    status: Literal["pass", "fail"]
    score: float
    reason: str


class Score(BaseModel):
    """The result of one check on one response."""

    status: Literal["pass", "fail", "error", "skipped"]
    score: float | None = None
    pass_mark: float
    reason: str
    criteria: tuple[CriterionScore, ...] = Field((), exclude_if=not_)
    unsupported: tuple[str, ...] = Field((), exclude_if=not_)
    """The output's sentences that lack support, verbatim."""
    fields: dict[str, bool] = Field(default_factory=dict, exclude_if=not_)
    """Whether each field of a structured output is right, by its dotted path."""
    stage: Stage = Field("answer", exclude_if=lambda stage: stage == "answer")
    cause: Cause | None = Field(None, exclude_if=not_)
    """Why the check failed. Results of release 0.1.0 have no cause."""


class Spend(BaseModel):
    """Tokens and US dollars. `cost` includes cached calls, `new_cost` doesn't. None is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    new_cost: float | None = 0.0

    def __add__(self, other: "Spend") -> "Spend":
        def plus(a: float | None, b: float | None) -> float | None:
            return None if a is None or b is None else round(a + b, 9)

        return Spend(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=plus(self.cost, other.cost),
            new_cost=plus(self.new_cost, other.new_cost),
        )


NOTHING = Spend()


class Trial(BaseModel):
    """One attempt at one case. If the target `answered`, any `error` came from a scorer."""

    status: Status = "error"
    answered: bool = False
    output: JsonValue = None
    context: JsonValue = None
    tool_calls: tuple[ToolCallField, ...] = Field((), exclude_if=not_)
    transcript: tuple[MessageField, ...] = Field((), exclude_if=not_)
    state: JsonValue = Field(None, exclude_if=lambda state: state is None)
    calls_unreported: bool = Field(False, exclude_if=not_)
    """Whether the target left tool calls unreported, as opposed to reporting that it made none."""
    converted: bool = Field(False, exclude_if=not_)
    """Whether the answer or the calls came in a format that scoring version 1 did not read."""
    error: str | None = None
    latency_ms: float | None = None
    cached: bool = False
    filtered: bool = Field(False, exclude_if=not_)
    """Whether a content filter refused the prompt, which is scored as a refusal."""
    scores: dict[str, Score] = Field(default_factory=dict)
    target_spend: Spend = Field(default_factory=Spend)
    judge_spend: Spend = Field(default_factory=Spend)
    simulator_spend: Spend = Field(default_factory=Spend, exclude_if=lambda spend: spend == NOTHING)

    @classmethod
    def of(cls, response: Response, *, answered: bool = True, **fields: Any) -> Self:
        """Create an unscored trial from a response. `fields` sets the trial's other fields."""
        return cls(
            answered=answered,
            output=response.output,
            context=response.context,
            tool_calls=response.tool_calls,
            transcript=response.transcript,
            state=response.state,
            **fields,
        )

    @property
    def response(self) -> Response:
        return Response(self.output, self.tool_calls, self.context, self.transcript, self.state)


def answer_text(response: Response) -> str:
    """Return a response's calls and output as one text."""
    calls = (f"{call.name}({call.argument_text})" for call in response.tool_calls)
    return "\n".join([*calls, as_text(response.output)]).strip()


class EarlierAnswer(BaseModel):
    """What a case's baseline says of it. A baseline of an earlier release has no answer."""

    status: Status
    answer: str | None = None


class CaseResult(BaseModel):
    """A case's outcome. `scores` and `output` are from the first trial that had that outcome."""

    id: str
    category: str
    status: Status
    passed: bool
    scores: dict[str, Score]
    output: JsonValue
    error: str | None
    latency_ms: float | None
    cached: bool
    case: Case
    trials: list[Trial] = Field(min_length=1)
    confirming_trials: list[Trial] = Field(default_factory=list, exclude_if=not_)
    """The trials that were added to see whether a change from the baseline repeats."""
    baseline: EarlierAnswer | None = Field(None, exclude_if=not_)

    @classmethod
    def of(cls, case: Case, trials: list[Trial]) -> Self:
        """Combine a case's trials: an error if any trial is one, and otherwise a majority vote."""
        outcomes = [trial.status for trial in trials]
        majority: Status = "pass" if outcomes.count("pass") > len(trials) / 2 else "fail"
        status: Status = "error" if "error" in outcomes else majority
        shown = trials[outcomes.index(status)]
        latencies = [trial.latency_ms for trial in trials if trial.latency_ms is not None]
        return cls(
            id=case.id,
            category=case.category,
            status=status,
            passed=status == "pass",
            scores=shown.scores,
            output=shown.output,
            error=shown.error,
            latency_ms=round(fmean(latencies), 2) if latencies else None,
            cached=all(trial.cached for trial in trials),
            case=case,
            trials=trials,
        )

    @property
    def family(self) -> str:
        """The case's family, or its own id if it has none."""
        return self.case.family or self.id

    @property
    def shown(self) -> Trial:
        """The trial that `scores` and `output` are from."""
        return next(trial for trial in self.trials if trial.status == self.status)

    @property
    def full_answer(self) -> str:
        """The shown trial's calls and output, as one text."""
        return answer_text(Response(self.output, tuple(self.shown.tool_calls)))

    @property
    def answer(self) -> str:
        """The `full_answer`, cut to a length that suits a baseline."""
        text = self.full_answer
        return text if len(text) <= MAX_ANSWER_LENGTH else f"{text[:MAX_ANSWER_LENGTH]}…"

    @property
    def old_response(self) -> Response | None:
        """The baseline's answer, if that is another one and its text is all there was to it."""
        text = self.baseline.answer if self.baseline else None
        has_calls = self.shown.tool_calls or self.case.expected_tools or self.case.forbidden_tools
        if text is None or text == self.answer or has_calls or len(text) > MAX_ANSWER_LENGTH:
            return None
        return Response(text)

    @property
    def passes(self) -> int:
        """The number of trials that passed."""
        return sum(trial.status == "pass" for trial in self.trials)

    @property
    def is_flaky(self) -> bool:
        """Whether some trials passed and others failed."""
        return {"pass", "fail"} <= {trial.status for trial in self.trials}

    @property
    def failed_in(self) -> Stage | None:
        """The first stage with a failed check, if the case failed."""
        failed = {score.stage for score in self.scores.values() if score.status == "fail"}
        stages = (stage for stage in STAGES if stage in failed and self.status == "fail")
        return next(stages, None)

    @property
    def cause(self) -> Cause | None:
        """The likeliest reason why the case failed, if it did."""
        found = {score.cause or "other" for score in self.scores.values() if score.status == "fail"}
        return next((cause for cause in CAUSES if cause in found and self.status == "fail"), None)

    @property
    def prediction(self) -> Prediction | None:
        """The expected and the predicted label, if the label was checked."""
        score, expected = self.scores.get("label"), self.case.expected_label
        if expected is None or self.status == "error" or not score or score.status == "skipped":
            return None
        field = label_field(self.output)
        given = as_text(self.output) if field is None else field
        return Prediction(self.id, self.family, expected, given)

    @property
    def reason(self) -> str:
        """Why the case didn't pass."""
        failures = (score.reason for score in self.scores.values() if score.status == "fail")
        return self.error or " ".join(dict.fromkeys(failures))

    @field_serializer("case")
    def _serialize_case(self, case: Case) -> dict[str, Any]:
        return case.to_json()


class Tally(BaseModel):
    """The outcome counts and pass rate of some cases. With errors, `score` is a lower bound."""

    passed: int
    failed: int
    errors: int
    total: int
    score: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, cases: list[CaseResult]) -> Self:
        outcomes = [case.status for case in cases]
        rate = stats.rate(outcomes.count("pass"), [case.family for case in cases])
        return cls(
            passed=rate.hits,
            failed=outcomes.count("fail"),
            errors=outcomes.count("error"),
            total=rate.total,
            score=rate.value,
            interval=(round(rate.low, 4), round(rate.high, 4)),
        )

    @property
    def rate(self) -> stats.Rate:
        return stats.Rate(self.passed, self.total, *self.interval)


class Group(Tally):
    """The outcomes of one category or kind."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mark(self) -> Literal["PASS", "WARN", "FAIL", "unmeasured"]:
        """The group's grade, or "unmeasured" if the cases with errors could change the grade."""
        best = _grade((self.passed + self.errors) / self.total) if self.total else "FAIL"
        return best if best == _grade(self.score) else "unmeasured"


class TargetRecord(BaseModel):
    """The target of a run, with the prompts and settings that it had at the time."""

    name: str
    model: str
    system: str | None = None
    template: str | None = None
    max_tokens: int | None = None
    output_path: str | None = None
    tools: list[dict[str, JsonValue]] = Field([], exclude_if=not_)
    parameters: dict[str, JsonValue] = Field({}, exclude_if=not_)


class JudgeRecord(BaseModel):
    """Everything about the judge that can change a verdict."""

    model: str
    prompt: str
    scale: Scale
    choices: dict[str, float]
    pass_mark: float


class Finding(BaseModel):
    """One reason for the gate's decision: a summary that names no case, and the cases' ids."""

    summary: str
    ids: list[str] = []


class Verdict(BaseModel):
    """The gate's decision, with its `reasons`. The `notes` are only for information."""

    outcome: Literal["passed", "failed", "unmeasured"]
    threshold: float
    reasons: list[str] = []
    findings: list[Finding] = Field([], exclude_if=not_)
    """The reasons as findings, most specific first. Results of release 0.1.0 have none."""
    notes: list[str] = []
    changes: dict[str, list[str]] = {}
    p_values: dict[str, float] = {}

    @property
    def exit_code(self) -> int:
        return {"passed": 0, "failed": 1, "unmeasured": 3}[self.outcome]


class Provenance(BaseModel):
    """Who ran what, when and why."""

    run_at: datetime
    scoring_version: int = 1
    """The version of the scoring rules. See `evals/scorers/versions.py`."""
    target: TargetRecord
    judge: JudgeRecord | None = None
    simulator: str | None = Field(None, exclude_if=not_)
    """The model that played the person in scenarios, or "logged messages"."""
    description: str = ""
    owner: str = ""
    git_commit: str | None = None
    filtered_out: list[str] = []
    stopped: str | None = None
    confirms_changes: bool = Field(False, exclude_if=not_)
    """Whether cases that changed from the baseline were run again."""


class Cost(BaseModel):
    """A run's cost in US dollars, or None where a price is unknown. `new` excludes cached calls."""

    target: float | None
    judge: float | None
    simulator: float | None = Field(0, exclude_if=lambda cost: cost == 0)
    total: float | None
    new: float | None


class Results(Provenance, Tally):
    """A run: its totals, its breakdowns, the gate's verdict and every case.

    The computed fields can quote outputs, so they are derived from the cases and never stored
    separately.
    """

    format: int = 1
    by_category: dict[str, Group]
    by_kind: dict[str, Group]
    scorer_means: dict[str, float]
    split_families: dict[str, dict[str, list[str]]] = {}
    """The families whose members disagree, each with the ids that passed and that failed."""
    latency_ms: dict[str, float]
    tokens: dict[str, dict[str, int]]
    cost: Cost
    gate: Verdict | None = None
    cases: list[CaseResult]

    @classmethod
    def summarise(cls, cases: list[CaseResult], provenance: Provenance) -> Self:
        """Compute a run's totals and breakdowns from its case results. The gate is left unset."""
        trials = [trial for case in cases for trial in case.trials]
        paid = [*trials, *(trial for case in cases for trial in case.confirming_trials)]
        target = sum((trial.target_spend for trial in paid), Spend())
        judge = sum((trial.judge_spend for trial in paid), Spend())
        simulator = sum(
            (trial.simulator_spend for trial in paid if trial.simulator_spend != NOTHING), Spend()
        )
        spends = {"target": target, "judge": judge}
        spends |= {} if simulator == NOTHING else {"simulator": simulator}
        total = sum(spends.values(), Spend())
        return cls(
            **{name: getattr(provenance, name) for name in Provenance.model_fields},
            **dict(Tally.of(cases)),
            by_category=_group_by(cases, "category"),
            by_kind=_group_by(cases, "kind"),
            scorer_means=scorer_means(trials),
            split_families=_mixed_families(cases),
            latency_ms=_latency_summary(trials),
            tokens={
                role: {"input": spend.input_tokens, "output": spend.output_tokens}
                for role, spend in spends.items()
            },
            cost=Cost(
                total=total.cost, new=total.new_cost, **{n: s.cost for n, s in spends.items()}
            ),
            cases=cases,
        )

    @classmethod
    def from_json(cls, document: Any, name: str) -> Self:
        """Validate the parsed results file `name`, and recompute its totals."""
        stored = read_versioned(cls, document, name, "a results file")
        return cls.summarise(stored.cases, stored).model_copy(update={"gate": stored.gate})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_k(self) -> dict[str, float]:
        """For each k up to the trials, the chance that all of k trials of a case pass."""
        return {str(k): estimate.value for k, estimate in pass_k_estimates(self.cases).items()}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flaky(self) -> list[str]:
        """The ids of the cases that passed some trials and failed others."""
        return [case.id for case in self.cases if case.is_flaky]

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def failed_in(self) -> dict[Stage, list[str]]:
        """The ids of the failed cases, by the first stage that failed, if several were checked."""
        checked = {score.stage for case in self.cases for score in case.scores.values()}
        stages = [stage for stage in STAGES if stage in checked and len(checked) > 1]
        return {stage: [c.id for c in self.cases if c.failed_in == stage] for stage in stages}

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def causes(self) -> dict[Cause, list[str]]:
        """The ids of the failed cases by cause, with the most frequent cause first."""
        found = defaultdict(list)
        for case in self.cases:
            if cause := case.cause:
                found[cause].append(case.id)
        return dict(sorted(found.items(), key=lambda entry: -len(entry[1])))

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def criterion_means(self) -> dict[str, float]:
        """The mean score of each criterion of the checks that have several."""
        scores = (s for case in self.cases for trial in case.trials for s in trial.scores.values())
        return _means((each.criterion, each.score) for score in scores for each in score.criteria)

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def labels(self) -> dict[str, Any] | None:
        """Accuracy, macro-F1, recall and confusion, over the cases whose label was checked."""
        found = classification_of(self.cases)
        return found.to_json() if found else None

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def by_field(self) -> dict[str, dict[str, Any]]:
        """How often each field of the structured outputs is right, weakest field first."""
        return {
            name: {"passed": rate.hits, "total": rate.total, "score": rate.value}
            | {"interval": [round(rate.low, 4), round(rate.high, 4)]}
            for name, rate in field_rates(self.cases).items()
        }

    def by(self, field: str) -> dict[str, Group]:
        """Break the outcomes down by `tag`, `category`, `kind` or a field of the metadata."""
        return _group_by(self.cases, field)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def save(self, path: str | Path) -> None:
        """Write the results file."""
        write_atomically(Path(path), f"{self.model_dump_json(indent=2)}\n".encode())

    def assert_passed(self) -> None:
        """Raise AssertionError with the gate's reasons, unless the gate passed."""
        __tracebackhide__ = True
        if not self.gate or self.gate.outcome != "passed":
            raise AssertionError("\n".join(self.gate.reasons if self.gate else ["No gate ran."]))

    def __repr__(self) -> str:
        return f"<Results of {self.target.name}: {self.rate}, errors: {self.errors}>"

    __str__ = __repr__


def load_results(path: str | Path) -> Results:
    """Read a results file."""
    return Results.from_json(parse_json(read_text(Path(path)), str(path)), str(path))


def cause_rates(results: Results) -> dict[Cause, stats.Rate]:
    """Return each cause's share of a run's failures."""
    families = [case.family for case in results.cases if case.cause]
    return {cause: stats.rate(len(ids), families) for cause, ids in results.causes.items()}


def field_rates(cases: Iterable[CaseResult]) -> dict[str, stats.Rate]:
    """Return the accuracy of each field that was compared, weakest first."""
    outcomes = defaultdict(list)
    for case in cases:
        for score in case.scores.values():
            for name, is_right in score.fields.items():
                outcomes[name].append((is_right, case.family))
    rates = {
        name: stats.rate(sum(right for right, _ in each), [family for _, family in each])
        for name, each in sorted(outcomes.items())
    }
    return dict(sorted(rates.items(), key=lambda entry: entry[1].value))


def pass_k_estimates(cases: list[CaseResult]) -> dict[int, stats.Estimate]:
    """Return pass^k for each k up to the number of trials, over the cases without an error."""
    scored = [(c.passes, len(c.trials), c.family) for c in cases if c.status != "error"]
    max_k = min((trials for _, trials, _ in scored), default=0)
    return {k: stats.pass_k(scored, k) for k in range(1, max_k + 1)}


def classification_of(cases: list[CaseResult]) -> Classification | None:
    """Return the classifier metrics of the cases whose label was checked, or None if none was."""
    predictions = [found for case in cases if (found := case.prediction)]
    return Classification.of(predictions) if predictions else None


def _grade(score: float) -> Literal["PASS", "WARN", "FAIL"]:
    """Grade a pass rate."""
    return "PASS" if score >= 0.90 else "WARN" if score >= 0.75 else "FAIL"


def _group_by(cases: list[CaseResult], field: str) -> dict[str, Group]:
    """Tally the cases by each value of a field. A case with several values counts under each."""
    members = defaultdict(list)
    for case in cases:
        for value in set(case.case.values_of(field)) or [NO_VALUE]:
            members[value].append(case)
    return {name: Group.of(members[name]) for name in sorted(members)}


def _mixed_families(cases: list[CaseResult]) -> dict[str, dict[str, list[str]]]:
    """Return the families that have both passed and failed cases, with the ids of each outcome."""
    families: defaultdict[str, dict[str, list[str]]] = defaultdict(lambda: {"pass": [], "fail": []})
    for case in cases:
        if case.status != "error":
            families[case.family][case.status].append(case.id)
    return {
        name: outcome_ids
        for name, outcome_ids in sorted(families.items())
        if all(outcome_ids.values())
    }


def scorer_means(trials: Iterable[Trial]) -> dict[str, float]:
    """Return each check's mean score over the trials, by the check's name."""
    return _means((name, each.score) for trial in trials for name, each in trial.scores.items())


def _means(scores: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """Average the scores that share a name, skipping None."""
    values = defaultdict(list)
    for name, score in scores:
        if score is not None:
            values[name].append(score)
    return {name: round(fmean(values[name]), 4) for name in sorted(values)}


def _latency_summary(trials: Iterable[Trial]) -> dict[str, float]:
    """Return the trials' mean, median and 95th percentile latency, or {} if none was timed."""
    times = [trial.latency_ms for trial in trials if trial.latency_ms is not None]
    if not times:
        return {}
    median, slow = stats.percentile(times, 0.5), stats.percentile(times, 0.95)
    return {"mean": round(fmean(times), 2), "median": median, "p95": slow}
