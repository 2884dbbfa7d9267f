"""Commands name what is wrong with their input."""

from pathlib import Path

import pytest

import evalcore as api
from tests.support.sets import in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.usefixtures("either_database")


def test_an_empty_file_among_several_is_passed_over():
    Path("rotated.jsonl").touch()
    report = ok("logs", "import", written("logs.json", [{"input": "Hi"}]), "rotated.jsonl")
    assert (report["imported"], report["warnings"]) == (1, ["rotated.jsonl has no rows."])


def test_an_empty_file_is_called_empty_whatever_is_mapped():
    Path("empty.csv").touch()
    done = evalcore("logs", "import", "empty.csv", "--map", "label=intent")
    assert done.err == "Error: empty.csv has no rows.\n"


def test_the_wrong_table_is_refused_once_with_its_columns():
    done = evalcore(
        "verdicts", "import", written("v.json", [{"id": 1, "text": "a"}]), "--name", "v"
    )
    assert (done.code, "It has id, text" in done.err) == (2, True)


def test_a_fault_in_the_options_is_a_json_document_too():
    done = evalcore("cases", "propose", "--json")
    assert (done.code, "--size" in done.json["error"]) == (2, True)


def test_ids_that_pandas_made_floats_still_match():
    verdict = {"id": 1001, "input": "Hi", "output": "Hello", "judge_verdict": "pass"}
    ok("verdicts", "import", written("verdicts.json", [verdict]), "--name", "v")
    Path("table.csv").write_text("id,label,output\n1001.0,pass,Hello\n")
    assert ok("audit", "label", "v", "table.csv", "--reviewer", "r")["imported"] == 1
    case = {"id": "1001", "input": "Hi", "expected_output": "Hello"}
    (result,) = api.evaluate([case], "recorded:table.csv").cases
    assert (result.status, result.latency_ms) == ("pass", None)


def test_a_results_file_in_place_of_cases_is_named_as_that():
    api.evaluate(in_dev("Hi"), lambda _: "help").save("results.json")
    for command in (("run", "--target", "recorded:results.json"), ("cases", "import")):
        done = evalcore(*command, "results.json")
        assert (done.code, "is a results file" in done.err) == (2, True)


@pytest.mark.model
def test_a_mistyped_suite_is_announced_and_can_be_removed(exported_golden):
    assert (
        "Started the suite defualt, beside default" in evalcore("status", "--suite", "defualt").err
    )
    ok("suites", "remove", "defualt")
    assert evalcore("suites", "remove", "default").code == 2
    assert [(each["name"], each["approved"]) for each in ok("suites", "list")] == [("default", 2)]
