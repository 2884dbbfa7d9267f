"""What a release saved opens, whole, in this one. All of it is model-written.

Each folder of `released/` holds a workspace, its backup, its export, a spreadsheet, a results
file and a baseline. `answers.json` has what that release's commands said of the workspace.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.sets import RELEASED, exported, holds, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

RELEASES = sorted(filter(Path.is_dir, RELEASED.iterdir()))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name, autouse=True)
def _saved_files(request, _isolated):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def check_the_workspace():
    for line, answer in json.loads(Path("answers.json").read_bytes()).items():
        assert holds(ok(*line.split()), answer), line
    ok("export", "again", "--version", "released")
    for name in ("golden.json", "holdout.json"):
        assert Path("again", name).read_bytes() == Path("evals", name).read_bytes()
    (signed,) = json.loads(Path("evals/manifest.json").read_bytes())["ledger"]["audits"]
    ok("audit", "record", "--out", "record.html")
    assert signed["record_hash"] in Path("record.html").read_text("utf-8")
    assert ok("logs", "import", "logs.jsonl")["imported"] == 0
    assert ok("cases", "import", "cases.xlsx")["imported"] == 0
    assert ok("cases", "propose", "--size", 2, "--mix", "typical=1")["proposed"] == 2


def test_the_workspace_opens(monkeypatch):
    monkeypatch.setenv("EVALCORE_WORKSPACE", "workspace")
    check_the_workspace()


def test_the_backup_restores(either_database):
    ok("workspace", "restore", "backup.zip")
    check_the_workspace()


def test_a_log_that_the_release_erased_stays_out_when_it_comes_with_feedback(either_database):
    ok("workspace", "restore", "backup.zip")
    rows = [json.loads(line) for line in Path("logs.jsonl").read_bytes().splitlines()]
    stored = {log["id"] for log in ok("logs", "list")}
    (erased,) = (row for row in rows if row["id"] not in stored)
    report = ok("logs", "import", written("late.json", [erased | {"feedback": "thumbs_down"}]))
    assert report["imported"] == 0
    assert report["warnings"] == ["Left out, because they were erased: 1 row."]


def test_the_export_rebuilds_the_set():
    ok("cases", "import", "evals")
    ok("export", "again")
    assert exported("again") == exported("evals")


@pytest.mark.parametrize("baseline", ["baseline.json", "results.json"])
def test_the_golden_file_runs_against_its_baseline(baseline):
    saved = json.loads(Path("results.json").read_bytes())
    target = "recorded:outputs.json"
    results = ok("run", "evals/golden.json", "--target", target, "--baseline", baseline)
    assert (results["passed"], results["total"]) == (saved["passed"], saved["total"])
    assert not any(results["gate"]["changes"].values())
    assert ok("runs", "import", "results.json")


def test_the_results_can_be_marked_again():
    assert (
        ok("rescore", "results.json")["score"]
        == ok("runs", "list", "--workspace", "workspace")[0]["score"]
    )
