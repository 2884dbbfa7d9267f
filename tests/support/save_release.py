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
from pathlib import Path

from evalcore.audit.judge.sampling import assign_reviewers
from evalcore.audit.quarterly import verification
from evalcore.audit.quarterly.sign_off import sign_off
from evalcore.golden.queries import approved_cases
from evalcore.jobs.manager import open_jobs, start_job
from evalcore.jobs.set_jobs import TopicsJob
from evalcore.store.suites import open_suite
from evalcore.store.workspace import Workspace
from tests.support.interface import interface
from tests.support.loopback import Loopback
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
QUESTIONS = (
    *("logs list", "logs imports", "topics list", "cases list", "cases show structured"),
    *("runs list", "versions list", "holdout list", "holdout looks"),
    *("audit report sums", "audit disagreements sums"),
)


def ids(*command):
    return [each["id"] for each in ok(*command)]


def curate(suite):
    Path("logs.jsonl").write_bytes(b"".join(SAMPLE_LOGS.read_bytes().splitlines(True)[:60]))
    ok("logs", "import", "logs.jsonl")
    start_job(suite, TopicsJob(by=NAME))
    while open_jobs(suite)[0].status == "running":
        time.sleep(0.5)
    ok("topics", "edit", 1, "--name", "A name that was given")
    add_cases(suite, [*SAMPLE_CASES[::2], STRUCTURED])
    ok("cases", "propose", "--size", 6)
    pending, dev = (ids("cases", "list", "--status", each) for each in ("pending", "approved"))
    ok("cases", "reject", pending[0], *REVIEWER, "--reason", "Out of scope")
    ok("cases", "approve", *ok("cases", "vary", dev[3], "--way", "typos")["proposed"], *REVIEWER)
    ok("cases", "refile", "structured", *REVIEWER, "--tag", "smoke")
    ok("cases", "retire", dev[2], *REVIEWER, "--reason", "Outdated")
    ok("logs", "erase", ids("logs", "list", "--limit", 50)[-1], "--reason", "Asked for")


def run(suite):
    bot = runpy.run_path(str(DATA / "bot.py"))["v1"]
    cases = [*approved_cases(suite, "dev"), *approved_cases(suite, "holdout")]
    written("outputs.json", [{"id": case.id, "output": bot(str(case.input))} for case in cases])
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


def audit_the_set(suite):
    verification.start_audit(suite, NAME, verification.SMALLEST)
    while check := verification.next_check(suite, NAME):
        verification.confirm(suite, check, NAME)
    sign_off(suite, NAME, "Saved as a test fixture.")


def save(suite):
    ok("versions", "freeze", "released")
    ok("export", "evals")
    ok("cases", "sheet", "cases.xlsx")
    ok("workspace", "backup", "backup.zip")
    answers = {line: ok(*line.split()) for line in QUESTIONS}
    Path("answers.json").write_text(json.dumps(answers, ensure_ascii=False) + "\n", "utf-8")
    Path("workspace").mkdir()
    shutil.copy(suite.folder / "hash.key", "workspace")
    with closing(sqlite3.connect(suite.folder / "evalcore.sqlite")) as database:
        database.execute("VACUUM INTO 'workspace/evalcore.sqlite'")


def main(version):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(GITHUB_ACTOR=NAME, EVALCORE_WORKSPACE=f"{scratch}/workspace")
        files = Path(scratch, "files")
        files.mkdir()
        with chdir(files), closing(Workspace()) as workspace:
            for step in (curate, run, audit_a_judge, audit_the_set, save):
                step(open_suite(workspace))
        shutil.copytree(files, RELEASED / version)
    (RELEASED / f"{version}.interface.json").write_text(json.dumps(interface(), indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
