"""Every check is a scorer, with one method and one context."""

import pytest

from evalcore import Case, evaluate
from evalcore.core.cases import ACTION_SCORERS
from evalcore.core.messages import Message, Response, passages_in
from evalcore.core.settings import Settings
from evalcore.evals.cost_estimate import estimate_cost
from evalcore.evals.scorers.grader import preview
from evalcore.evals.scorers.registry import SCORERS
from evalcore.evals.scorers.scorer import Grade, Scorer
from evalcore.models.chat.base import Request
from tests.support.runs import JUDGE, sections, verdict

POLITE = {"id": "a", "input": "Hi", "scorers": [{"type": "polite"}]}


class Polite(Scorer):
    name = "polite"

    @property
    def requirement(self):
        return "It is polite."

    async def score(self, ctx):
        reply = await ctx.models.ask_judge(Request([Message("user", f"Polite? {ctx.output}")]))
        return Grade(float(reply.text == "yes"), reply.text)


class Retrieval(Scorer):
    name = "overlap"

    async def score(self, ctx):
        expected = passages_in(ctx.case.context)
        return Grade(len(set(expected) & set(ctx.response.passages)) / len(expected), "")


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for scorer in (Polite, Retrieval):
        monkeypatch.setitem(SCORERS, scorer.name, scorer)


def test_a_new_scorer_that_calls_a_model_is_cached_counted_and_recorded(server):
    server.script = lambda call: "yes"
    first, second = (evaluate([POLITE], lambda _: "Hello", judge=JUDGE) for _ in range(2))
    assert (first.passed, second.passed) == (1, 1)
    assert [call.prompt for call in server.calls] == ["Polite? Hello"]
    assert first.tokens["judge"]["input"] > 0
    assert first.judge.model == JUDGE


def test_it_is_estimated_and_previewed_with_no_call():
    case, settings = Case.parse(POLITE), Settings().overriding(judge={"model": JUDGE})
    assert estimate_cost([case], None, settings).judge_calls == 1
    assert preview(case, Response("Hello"))["polite"].status == "skipped"


def test_a_scorer_sees_the_expected_passages_beside_the_retrieved_ones():
    case = {"id": "a", "input": "?", "context": ["One", "Two"], "scorers": [{"type": "overlap"}]}
    results = evaluate([case], lambda _: {"output": "So.", "context": ["Two", "Six"]})
    assert results.scorer_means == {"overlap": 0.5}


def test_the_judge_and_python_scorers_see_the_retrieved_context(server):
    server.script, seen = lambda call: verdict("pass"), []
    scorers = {"mine": lambda output, case: not seen.append(case.context)}
    case = {"id": "a", "input": "?", "context": "Ours", "rubric": "Right."}
    case |= {"scorers": [{"type": "python", "name": "mine"}]}
    evaluate([case], lambda _: {"output": "So.", "context": "Found"}, judge=JUDGE, scorers=scorers)
    assert seen == ["Found"]
    assert sections(server.calls[0])["context"] == "Found"


def test_a_score_keeps_each_criterion(server):
    server.script = lambda call: {
        "criterion_1": verdict("pass", "It is."),
        "criterion_2": verdict("fail", "Too long."),
    }
    case = {"id": "a", "input": "?", "scorers": [{"type": "judge", "criteria": ["Kind", "Brief"]}]}
    (result,) = evaluate([case], lambda _: "So.", judge=JUDGE).to_json()["cases"]
    assert result["scores"]["judge"]["criteria"] == [
        {"criterion": "Kind", "status": "pass", "score": 1, "reason": "It is."},
        {"criterion": "Brief", "status": "fail", "score": 0, "reason": "Too long."},
    ]


def test_a_rule_score_is_written_with_the_fields_of_format_1():
    (result,) = evaluate([{"id": "a", "input": "x", "expected_output": "x"}], str.lower).cases
    assert list(result.scores["exact"].model_dump()) == ["status", "score", "pass_mark", "reason"]


def test_cases_know_which_scorers_do_not_read_the_answer():
    stages = {name: scorer.stage for name, scorer in SCORERS.items()}
    assert set(ACTION_SCORERS) == {name for name in stages if stages[name] != "answer"}
