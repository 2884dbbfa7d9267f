"""Applying a case's checks to a response."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from evalcore.core.cases import Case, JudgedAnswer
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.results import PERSON, Cause, Score, Trial
from evalcore.core.settings import JudgeSettings
from evalcore.core.text import as_text, listing
from evalcore.evals.scorers.factual.sentences import is_refusal
from evalcore.evals.scorers.registry import checks_of, reference_scorers
from evalcore.evals.scorers.scorer import (
    DryRun,
    Grade,
    LocalOnly,
    NotRunError,
    Scorer,
    ScoringContext,
    ScoringError,
    TrialModels,
)
from evalcore.evals.scorers.textual import Exact, Forbidden
from evalcore.evals.scorers.user_code import describe
from evalcore.models.chat.base import is_local
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError, RunStoppedError
from evalcore.models.threads import run_at_once

NOT_ASKED = Grade(None, "The judge was not asked, since another check had failed.")
OVERRULED = Grade(None, "A person's verdict on this answer stands in its place.")
NOT_RUN = Grade(None, "This is checked when the set is run.")
CALLS_UNREPORTED = (
    "The target did not report its tool calls, so they can't be checked. Give tool_calls beside "
    "the output, as an empty list if it made none."
)


class Grader:
    """Scores the trials of one run."""

    def __init__(self, caller: Caller, judge: JudgeSettings) -> None:
        self._caller, self._judge = caller, judge
        self._skips_judge_after_failure = not judge.always and not is_local(judge.model or "")

    async def grade(
        self, case: Case, checks: Mapping[str, Scorer], trial: Trial, number: int
    ) -> None:
        """Run a case's checks on trial `number`, and set the trial's scores, status and error."""
        models = TrialModels(self._judge, self._caller, trial, number)
        ctx, failed = ScoringContext(case, trial.response, models), False
        no_answer = lacks_answer(ctx.response, checks.values())
        verdicts = case.verdicts_on(ctx.response) if case.judged_answers else {}
        whole = verdicts.get(None)
        if whole:
            trial.scores[PERSON] = _by_a_person(whole, 1.0)
            failed = whole.verdict == "fail"
        for name, check in checks.items():
            if trial.calls_unreported and check.reads_tool_calls:
                score = Score(status="error", pass_mark=check.pass_mark, reason=CALLS_UNREPORTED)
                score.stage = check.stage
            elif whole and name not in _later_checks(case, whole):
                score = OVERRULED.against(check.pass_mark)
            elif name in verdicts:
                score = _by_a_person(verdicts[name], check.pass_mark)
            elif no_answer and check.stage == "answer":
                score = Score(status="fail", score=0, pass_mark=check.pass_mark, reason=no_answer)
                score.cause = "empty_answer"
            elif failed and self._skips_judge_after_failure and check.uses_judge:
                score = NOT_ASKED.against(check.pass_mark)
            else:
                score = _with_judged_criteria(await apply(check, ctx), verdicts)
            trial.scores[name] = score
            failed = failed or score.status == "fail"
        if not (failed or whole) and self._reference_went_unread(ctx, checks):
            trial.scores[Exact.name] = await apply(Exact(), ctx)
            failed = trial.scores[Exact.name].status == "fail"
        errors = [score.reason for score in trial.scores.values() if score.status == "error"]
        trial.error = " ".join(dict.fromkeys(errors)) or None
        trial.status = "error" if errors else "fail" if failed else "pass"

    def _reference_went_unread(self, ctx: ScoringContext, checks: Mapping[str, Scorer]) -> bool:
        """Whether `expected_output` was left to the user's functions, and none of them read it."""
        if ctx.reference_read_by or "python" not in ctx.case.reference_scorers:
            return False
        return reference_scorers(ctx.case, checks.values(), self._judge) == {"python"}


def _by_a_person(judged: JudgedAnswer, pass_mark: float) -> Score:
    is_fine = judged.verdict == "pass"
    reason = f"A person judged this answer to be {'fine' if is_fine else 'wrong'}."
    cause: Cause | None = None if is_fine else "reviewed"
    return Score(
        status=judged.verdict, score=is_fine, pass_mark=pass_mark, reason=reason, cause=cause
    )


def _later_checks(case: Case, judged: JudgedAnswer) -> set[str]:
    """Name the checks of the shared criteria that were added after a person's verdict."""
    later = [each for each in case.shared_criteria if each.fingerprint not in judged.covers]
    rewordings = {"judge" for each in later if each.replaces}
    return rewordings | {name for each in later for name in each.score_names}


def _with_judged_criteria(score: Score, verdicts: Mapping[str | None, JudgedAnswer]) -> Score:
    """Replace the judge's grade of each criterion on which a person has settled this answer."""
    if verdicts.keys().isdisjoint(each.criterion for each in score.criteria):
        return score
    graded = {
        each.criterion: _by_a_person(verdicts[each.criterion], 1)
        if each.criterion in verdicts
        else each
        for each in score.criteria
    }
    grades = tuple((name, Grade(each.score, each.reason)) for name, each in graded.items())
    reason = " ".join(f"({number}) {each.reason}" for number, each in enumerate(graded.values(), 1))
    mean = fmean(each.score or 0 for each in graded.values())
    return Grade(mean, reason, grades, cause="judged").against(score.pass_mark)


async def apply(check: Scorer, ctx: ScoringContext) -> Score:
    """Run one check and return its score. A check that can't run gives an error, not a failure."""
    score = await _score_or_error(check, ctx)
    score.stage = check.stage
    if score.status == "fail":
        score.cause = _non_answer_cause(check, ctx) or score.cause or check.cause
    return score


def _non_answer_cause(check: Scorer, ctx: ScoringContext) -> Cause | None:
    """Return "empty_answer" or "refusal" if that is why a check of the answer failed."""
    if check.stage != "answer" or isinstance(check, Forbidden):
        return None
    if not as_text(ctx.output).strip():
        return "empty_answer"
    return "refusal" if is_refusal(ctx.output) else None


async def _score_or_error(check: Scorer, ctx: ScoringContext) -> Score:
    """Run a scorer and apply its threshold, turning exceptions into an error score."""
    try:
        return (await check.score(ctx)).against(check.pass_mark)
    except NotRunError:
        return NOT_RUN.against(check.pass_mark)
    except (CallError, ScoringError) as error:
        reason = str(error)
    except (RunStoppedError, InputError):
        raise
    except Exception as error:  # An output that trips a library must not cost the other cases.
        reason = f"The {check.name} scorer raised {describe(error)}"
    return Score(status="error", pass_mark=check.pass_mark, reason=reason)


def preview(case: Case, response: Response) -> dict[str, Score]:
    """Run a case's rule checks on a response. Checks that need a model are returned as skipped."""
    ctx = ScoringContext(case, response, DryRun())
    return {
        name: run_at_once(apply(check, ctx))
        if check.is_instant
        else NOT_RUN.against(check.pass_mark)
        for name, check in checks_of(case).items()
    }


def score_locally(check: Scorer, case: Case, response: Response) -> Score:
    """Run one check outside a run, with any local models that it needs but without the judge."""
    return run_at_once(apply(check, ScoringContext(case, response, LocalOnly())))


def lacks_answer(response: Response, checks: Iterable[Scorer]) -> str | None:
    """Return a failure reason if a response has only tool calls and no check reads tool calls.

    The empty text would otherwise pass any check that only forbids something.
    """
    if not response.tool_calls or as_text(response.output).strip():
        return None
    if any(check.reads_tool_calls for check in checks):
        return None
    return f"It gave no answer, and called {listing(c.name for c in response.tool_calls)}."
