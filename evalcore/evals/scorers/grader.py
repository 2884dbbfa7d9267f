"""Applying a case's checks to a response."""

from collections.abc import Iterable, Mapping

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.results import Cause, Score, Trial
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
        for name, check in checks.items():
            if trial.calls_unreported and check.reads_tool_calls:
                score = Score(status="error", pass_mark=check.pass_mark, reason=CALLS_UNREPORTED)
                score.stage = check.stage
            elif no_answer and check.stage == "answer":
                score = Score(status="fail", score=0, pass_mark=check.pass_mark, reason=no_answer)
                score.cause = "empty_answer"
            elif failed and self._skips_judge_after_failure and check.uses_judge:
                score = NOT_ASKED.against(check.pass_mark)
            else:
                score = await apply(check, ctx)
            trial.scores[name] = score
            failed = failed or score.status == "fail"
        if not failed and self._reference_went_unread(ctx, checks):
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
