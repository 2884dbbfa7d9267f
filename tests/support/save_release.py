"""Save the files that every later release must open, as tests/released/VERSION, and its interface.

    python -m tests.support.save_release VERSION

Every table gets rows. All of the data is model-written.
"""

import json
import os
import runpy
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import chdir, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalcore.jobs.manager import open_jobs
from evalcore.workspace.audits import quarterly
from evalcore.workspace.audits.labels import assign_reviewers
from evalcore.workspace.audits.quarterly_record import sign_off
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, open_draft
from evalcore.workspace.cases.queries import approved_cases
from evalcore.workspace.review import queue
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.tables import Base
from evalcore.workspace.store.workspace import Workspace
from tests.support.interface import interface
from tests.support.jobs import as_reviewer, launch
from tests.support.loopback import Loopback
from tests.support.platforms import FakeLangfuse, ago, configure
from tests.support.sets import DATA, RELEASED, SAMPLE_CASES, SAMPLE_LOGS, add_cases, written
from tests.support.shell import ok

NAME = "fixture"
REVIEWER = "--reviewer", NAME
STRUCTURED = {
    "id": "structured",
    "input": {"q": "Größe? 自転車"},
    "history": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
    "context": ["A passage"],
    "split": "dev",
    "scorers": [{"type": "length", "max": 2000}],
    "tags": ["odd"],
    "review_by": "2027-01-31",
    "source": "Size guide",
}
AGENT = {
    "id": "agent",
    "input": "Cancel order 7 for Ines Duarte.",
    "split": "dev",
    "expected_tools": [{"name": "cancel_order", "arguments": {"order": 7}}],
    "forbidden_tools": ["refund"],
    "expected_passages": ["cancelling"],
    "tool_results": [{"name": "cancel_order", "arguments": {"order": 7}, "result": "Cancelled"}],
}
SCENARIO = {
    "id": "scenario",
    "input": "I want to send a helmet back.",
    "split": "dev",
    "scenario": {"goal": "Return a helmet.", "knows": {"order": 8}, "messages": ["It is order 8."]},
    "expected_facts": [{"fact": "30 days", "also": ["a month"]}],
}
POLICY = {
    "id": "policy",
    "input": "How long is a gift card valid?",
    "split": "dev",
    "expected_facts": ["12 months"],
    "judged_answers": [{"output": "For a year.", "verdict": "pass"}],
}
AGENT_DID = {
    "tool_calls": AGENT["tool_results"],
    "context": [{"id": "cancelling", "text": "An order can be cancelled until it is sent."}],
}
QUESTIONS = (
    *("logs list", "logs imports", "topics list", "cases list", "cases show structured"),
    *("runs list", "versions list", "holdout list", "holdout looks"),
    *("audit report sums", "audit disagreements sums", "audit report rated"),
    *("categories list", "criteria list", "criteria history Brief", "failures list"),
    *("cases show agent", "logs list --suite pulled", "cases list --suite pulled"),
    *("cases show scenario", "cases show policy"),
)


def ids(*command):
    return [each["id"] for each in ok(*command)]


def curate(suite):
    Path("logs.jsonl").write_bytes(b"".join(SAMPLE_LOGS.read_bytes().splitlines(True)[:60]))
    ok("logs", "import", "logs.jsonl")
    launch(suite, partial(as_reviewer(suite).topics.update), by=NAME)
    while open_jobs(suite)[0].status == "running":
        time.sleep(0.5)
    ok("topics", "edit", 1, "--name", "A name that was given")
    add_cases(suite, [*SAMPLE_CASES[::2], STRUCTURED, AGENT, SCENARIO, POLICY])
    ok("cases", "propose", "--size", 6)
    pending, dev = (ids("cases", "list", "--status", each) for each in ("pending", "approved"))
    ok("cases", "reject", pending[0], *REVIEWER, "--reason", "Out of scope")
    ok("cases", "approve", *ok("cases", "vary", dev[3], "--way", "typos")["proposed"], *REVIEWER)
    ok("cases", "refile", "structured", *REVIEWER, "--tag", "smoke")
    ok("cases", "retire", dev[2], *REVIEWER, "--reason", "Outdated")
    ok("logs", "erase", ids("logs", "list", "--limit", 50)[-1], "--reason", "Asked for")


def file_and_note(suite):
    ok("categories", "import", DATA / "categories.csv")
    asked = ids("categories", "next", "--size", 4)
    category = ok("categories", "list")[0]["name"]
    answers = written("../answers.json", [{"id": asked[0], "category": category}])
    ok("categories", "label", answers, *REVIEWER)
    ok("failures", "note", asked[1], "Gave no date", *REVIEWER)
    ok("failures", "list")
    ok("criteria", "set", "Brief", "--forbid", "in conclusion", *REVIEWER)
    ok("criteria", "set", "Brief", "--forbid", "to sum up", *REVIEWER)
    ok("criteria", "set", "Private", "--forbid", "write to kim@example.org", *REVIEWER)
    ok("cases", "scan", "--replace", "--held-out", "To replace names")
    entry = queue.take_next(suite, NAME)
    draft = open_draft(suite, REVIEW_DRAFTS, entry.case.id, NAME).draft
    queue.save_draft(suite, replace(draft, note="Not finished"), NAME)


def score_and_change_a_fact(suite):
    log = {"id": "gift", "input": POLICY["input"], "output": "For 18 months."}
    ok("logs", "import", written("../gift.json", [log]))
    ok("logs", "score")
    ok("cases", "replace", "12 months", "18 months", *REVIEWER)


def pull(suite):
    with FakeLangfuse() as platform:
        os.environ.update(platform.environment)
        configure(platform.name, platform.url)
        traces = [platform.add(f"Where is order {n}?", ago(hours=5 + n)) for n in range(3)]
        ok("logs", "pull", "prod", "--suite", "pulled")
        platform.rate(traces[0], 0)
        ok("refresh", "--size", 2, "--suite", "pulled")


def run(suite):
    bot = runpy.run_path(str(DATA / "bot.py"))["v1"]
    cases = [*approved_cases(suite, "dev"), *approved_cases(suite, "holdout")]
    outputs = {case.id: {"id": case.id, "output": bot(str(case.input))} for case in cases}
    outputs[AGENT["id"]] |= AGENT_DID
    written("outputs.json", list(outputs.values()))
    Path("evalcore.toml").write_text("[gate]\nthreshold = 0.5\n")
    ok("run", "--target", "recorded:outputs.json", "--out", "results.json")
    ok("baseline", "results.json", "--out", "baseline.json")
    ok("holdout", "check", "--target", "recorded:outputs.json")
    held = f"#{ok('holdout', 'list')[0]['number']}"
    ok("holdout", "open", held, *REVIEWER, "--reason", "To check it")


def audit_a_judge(suite):
    verdicts = [
        {"id": n, "input": f"What is {n} + 1?", "output": str(n + 1 + (n % 4 == 0))}
        | {"judge_verdict": "pass" if n % 3 else "fail", "rubric": "It is right."}
        for n in range(16)
    ]
    ok("verdicts", "import", written("../verdicts.json", verdicts), "--name", "sums")
    sample = ids("audit", "sample", "sums", "--size", 12)
    labels = [{"id": n, "label": "pass" if int(n) % 4 else "fail"} for n in sample[:10]]
    ok("audit", "label", "sums", written("../labels.json", labels), *REVIEWER)
    assign_reviewers(suite, "sums", [NAME], overlap=0)
    disputed = ids("audit", "disagreements", "sums")[0]
    ok("audit", "settle", "sums", disputed, "judge-wrong", *REVIEWER)
    with Loopback(lambda call: {"reason": "It is right.", "verdict": "pass"}) as provider:
        os.environ.update(provider.environment)
        ok("audit", "try", "sums", "--judge", "anthropic:judge")
        ok("audit", "second-opinion", "sums", "--judge", "anthropic:judge")
        ok("audit", "blind-spots", "--judge", "anthropic:judge")


def rate_by_criterion(suite):
    rows = [
        {"id": n, "input": f"What is {n} + 1?", "output": str(n + 1), "criterion": criterion}
        | {"judge_score": n / 10, "reviewer": NAME, "rating": 1 + n % 4}
        for n in range(8)
        for criterion in ("right", "brief")
    ]
    file = written("../rated.json", rows)
    ok("verdicts", "import", file, "--name", "rated", "--pass-mark", 0.5)
    ok("audit", "label", "rated", file, "--scale", "1-4", "--pass-from", 3)


def audit_the_set(suite):
    quarterly.start_audit(suite, NAME, quarterly.MIN_SIZE)
    while check := quarterly.next_case(suite, NAME):
        quarterly.confirm(suite, check, NAME)
    sign_off(suite, NAME, "Saved as a test fixture.")


def save(suite):
    ok("versions", "freeze", "released")
    ok("export", "evals", "--allow-personal-data")
    ok("cases", "sheet", "cases.xlsx")
    ok("workspace", "backup", "backup.zip")
    answers = {line: ok(*line.split()) for line in QUESTIONS}
    Path("answers.json").write_text(json.dumps(answers, ensure_ascii=False) + "\n", "utf-8")
    Path("workspace").mkdir()
    shutil.copy(suite.folder / "hash.key", "workspace")
    with closing(sqlite3.connect(suite.folder / "evalcore.sqlite")) as database:
        database.execute("VACUUM INTO 'workspace/evalcore.sqlite'")
        empty = [
            t for t in Base.metadata.tables if not database.execute(f"SELECT 1 FROM {t}").fetchone()
        ]
    assert not empty, f"Give these tables rows: {empty}"


STEPS = (
    *(curate, file_and_note, score_and_change_a_fact, pull, run),
    *(rate_by_criterion, audit_a_judge, audit_the_set, save),
)


def main(version):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(GITHUB_ACTOR=NAME, EVALCORE_WORKSPACE=f"{scratch}/workspace")
        files = Path(scratch, "files")
        files.mkdir()
        with chdir(files), closing(Workspace()) as workspace:
            for step in STEPS:
                step(open_store(workspace))
        shutil.copytree(files, RELEASED / version)
    (RELEASED / f"{version}.interface.json").write_text(json.dumps(interface(), indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
