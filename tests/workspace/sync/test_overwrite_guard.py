"""No command writes over a file that holds someone's work."""

from pathlib import Path

import pytest

from tests.support.sets import written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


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
