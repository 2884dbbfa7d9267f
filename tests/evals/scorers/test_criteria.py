"""Ready criteria reach the judge in full, and keep their short names everywhere else."""

import json

from evalcore import Case, evaluate
from evalcore.core.messages import Response
from evalcore.core.settings import JudgeSettings
from evalcore.evals.scorers.criteria import CRITERION_LABELS, READY_CRITERIA
from evalcore.evals.scorers.grader import apply
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import DryRun, ScoringContext
from evalcore.models.threads import run_at_once
from tests.support.runs import JUDGE, MODEL, judging, run, sections, verdict

FAITHFUL = READY_CRITERIA["faithful"]
CASE = {"id": "a", "input": "?", "scorers": [{"type": "judge", "criteria": ["faithful", "Brief"]}]}
REPLY = {"criterion_1": verdict("fail"), "criterion_2": verdict("pass")}


def test_the_judge_reads_the_wording_and_the_results_keep_the_name(server):
    server.script = lambda call: REPLY
    results = evaluate([CASE], lambda _: "So.", judge=JUDGE)
    sent = json.loads(sections(server.calls[0])["criteria"])
    assert sent == {"criterion_1": FAITHFUL.wording, "criterion_2": "Brief"}
    assert results.criterion_means == {"Brief": 1, "faithful": 0}


def test_a_floor_takes_the_name(server):
    server.script = judging(REPLY)
    done = run([CASE], MODEL, "--judge", JUDGE, "--threshold", "0", "--min-score", "faithful=0.5")
    assert done.code == 1
    assert "faithful" in done.json["gate"]["reasons"][0]


def test_an_auditor_reads_the_wording():
    assert checks_of(Case.parse(CASE))["judge"].requirement == f"{FAITHFUL.wording}\nBrief"


def test_a_local_judge_reads_the_brief_wording():
    case, models = Case.parse(CASE), DryRun(JudgeSettings(model="local:small"))
    run_at_once(apply(checks_of(case)["judge"], ScoringContext(case, Response("So."), models)))
    assert f"Requirement: {FAITHFUL.brief}" in models.requests[0].messages[0].text


def test_each_has_a_label():
    assert list(CRITERION_LABELS) == ["faithful", "answers_question", "declines_without_answer"]
