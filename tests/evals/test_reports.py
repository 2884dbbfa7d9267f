from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evalcore import load_results
from tests.support.runs import echoes, recorded, write
from tests.support.shell import evalcore, ok

HOSTILE = "![x](http://a.example/x.png) <script>a|b</script> [red]hot[/red] \x1b[2J @team `x` & ]]>"
CASES = [case for name in "abc" for case in echoes(20, name, category=name.upper())]
FAILING = ["a0", "a1", *(f"{name}{n}" for name in "bc" for n in range(5))]
FILES = ["--out", "out/r.json", "--junit", "out/r.xml", "--markdown", "out/r.md"]


def reported(cases, target):
    return evalcore("run", write("golden.json", cases), "--target", target, *FILES)


@pytest.fixture
def done():
    return reported(CASES, recorded(CASES, FAILING, missing=["c19"]))


def test_the_terminal_marks_each_category_with_its_count_and_interval(done):
    rows = [" ".join(line.split()) for line in done.out.splitlines()]
    assert "A PASS 18 of 20 0 90% 70%–97%" in rows
    assert "B WARN 15 of 20 0 75% 53%–89%" in rows
    assert "C unmeasured 14 of 19 1 74% 48%–89%" in rows
    assert rows[0] == "ERROR c19: No output is recorded for this case."
    assert "Could not measure" in rows
    assert "Pass rate: at least 78.3% and at most 80.0% (47 passed, 12 failed, 1 error)" in done.out


def test_the_results_file_keeps_its_contract_and_reads_back(done):
    results = load_results("out/r.json")
    document = results.to_json()
    assert [document[key] for key in ("passed", "failed", "errors", "total")] == [47, 12, 1, 60]
    assert document.keys() >= {"run_at", "score", "interval", "by_category", "tokens", "cost"}
    assert document["cases"][0].keys() >= {
        "id",
        "category",
        "status",
        "passed",
        "scores",
        "output",
        "latency_ms",
    }
    results.save("again.json")
    assert Path("again.json").read_bytes() == Path("out/r.json").read_bytes()


def test_junit_tells_failures_from_errors_and_has_the_gate(done):
    root = ElementTree.parse("out/r.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["61", "12", "2"]
    assert "wrong" in root.find("*/testcase[@name='a0']/failure").get("message")
    assert "c19" in root.find("*/testcase[@name='gate']/error").text


def test_markdown_leads_with_the_verdict(done):
    text = Path("out/r.md").read_text(encoding="utf-8")
    assert text.splitlines()[0].endswith("Could not measure")
    assert "| B | WARN | 15 of 20 | 0 | 75% | 53%–89% |" in text


def test_users_text_is_text_in_every_report():
    cases = [
        {
            "id": HOSTILE,
            "input": HOSTILE,
            "category": HOSTILE,
            "expected_output": "no",
            "must_pass": True,
        }
    ]
    done = reported(cases, recorded(cases))
    assert "[red]hot[/red]" in done.out
    assert "\x1b" not in done.out
    assert "<script>" in ElementTree.parse("out/r.xml").find(".//system-out").text
    html = MarkdownIt().enable("table").render(Path("out/r.md").read_text(encoding="utf-8"))
    assert not any(tag in html for tag in ("<img", "<script", "<a ", "<code"))
    assert "&lt;script&gt;a|b&lt;/script&gt;" in html


def test_a_results_file_from_ci_is_imported_once(done):
    assert ok("runs", "import", "out/r.json") == ok("runs", "import", "out/r.json")
    [stored] = ok("runs", "list")
    assert (stored["passed"], stored["gate"]["outcome"]) == (47, "unmeasured")
    assert ok("compare", stored["number"], "out/r.json")["compared"] == 59
