"""Writing over a file keeps whatever someone else put in it."""

import json
import zipfile
from pathlib import Path

import pytest

from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


def test_exporting_over_a_colleagues_case_keeps_a_copy_that_imports(exported_golden, suite):
    assert not evalcore("export", "evals").err
    written(
        exported_golden,
        [*json.loads(exported_golden.read_bytes()), {"id": "theirs", "input": "Hi"}],
    )
    assert "lacks: theirs" in evalcore("export", "evals").err
    (copy,) = (suite.folder / "backups").iterdir()
    assert ok("cases", "import", copy)["imported"] == 1


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[{"id": "theirs", "input": "Hi", "kind": "typcal"}]', "line 1 of golden.json"),
        ('[{"id": "théirs", "input": "Hi"}]', "a file that can't be read"),
    ],
)
def test_exporting_over_a_broken_edit_keeps_a_copy_too(exported_golden, suite, text, named):
    exported_golden.write_text(text, "cp1252")
    assert f"lacks: {named}" in evalcore("export", "evals").err
    (copy,) = (suite.folder / "backups").iterdir()
    assert zipfile.Path(copy, "golden.json").read_bytes() == text.encode("cp1252")


def test_a_copy_drops_an_erased_case_and_keeps_another_with_its_id(suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": "I am Ada Quill"}]))
    ok("cases", "regress", "a", "--went-wrong", "It was rude.")
    add_cases(suite, in_dev("Where is my parcel?"))
    ok("cases", "approve", "--all", "--reviewer", "r")
    for folder in ("plain", "edited"):
        ok("export", folder)
    ok("logs", "erase", "a")
    assert not evalcore("export", "plain").err
    theirs = {"id": "case-01", "input": "Hi", "tags": ["case-01"]}
    written("edited/holdout.json", [theirs])
    assert "lacks: line 1 of holdout.json" in evalcore("export", "edited").err
    (copy,) = (suite.folder / "backups").iterdir()
    assert json.loads(zipfile.Path(copy, "holdout.json").read_bytes()) == [theirs]
    assert b"Quill" not in zipfile.Path(copy, "golden.json").read_bytes()


def test_exporting_over_a_colleagues_sign_off_says_so(exported_golden):
    manifest = json.loads(Path("evals/manifest.json").read_bytes())
    signature = {"signed_by": "auditor", "signed_at": "2026-01-31T00:00:00Z", "record_hash": "x"}
    numbers = dict.fromkeys(("version", "checked", "corrected", "retired"), 1)
    manifest["ledger"]["audits"] = [signature | numbers]
    written("evals/manifest.json", manifest)
    assert "lacks: an audit by auditor" in evalcore("export", "evals").err


def test_no_command_writes_over_what_it_reads_or_what_someone_filled_in(exported_golden):
    outputs = written("outputs.json", [{"id": name, "output": "help"} for name in ("c1", "c2")])
    run = "run", exported_golden, "--target", f"recorded:{outputs}", "--out"
    assert ok(*run, "results.json")["latency_ms"] == {}
    ok("cases", "sheet", "cases.xlsx")
    verdict = {"id": "a", "input": "Hi", "output": "Hello", "judge_verdict": "pass"}
    ok("verdicts", "import", written("verdicts.json", [verdict]), "--name", "v")
    Path("labels.csv").write_text("id,label\na,pass\n")
    for _ in range(2):
        ok("cases", "sheet", "edited.csv")
    Path("edited.csv").write_bytes(Path("edited.csv").read_bytes().replace(b"parcel", b"box"))
    for *command, file in [
        (*run, exported_golden),
        (*run, outputs),
        (*run[:-1], "--baseline", "results.json", "--out", "results.json"),
        ("rescore", "results.json", "--golden", exported_golden, "--out", "results.json"),
        ("cases", "sheet", "edited.csv"),
        ("baseline", "results.json", "--out", "results.json"),
        ("audit", "sample", "v", "--size", 1, "--out", "labels.csv"),
        ("workspace", "backup", "results.json"),
        ("workspace", "backup", "cases.xlsx"),
    ]:
        before = Path(file).read_bytes()
        assert (evalcore(*command, file).code, Path(file).read_bytes()) == (2, before)
