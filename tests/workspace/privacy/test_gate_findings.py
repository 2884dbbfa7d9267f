from evalcore.workspace.runs.history import load_run
from tests.support.sets import everything_stored, written
from tests.support.shell import evalcore, ok


def test_a_finding_names_an_erased_case_only_by_its_new_id(suite, server):
    logs = [{"id": "a", "input": "Quaxworth lost a parcel", "user_id": "u1"}]
    ok("logs", "import", written("logs.json", logs))
    case = ok("cases", "regress", "a", "--went-wrong", "It misled them.")["id"]
    ok("cases", "approve", "--all", "--reviewer", "r")
    nothing = written("outputs.json", [{"id": "other", "output": "Hello"}])
    evalcore("run", "--target", f"recorded:{nothing}", "--judge", "anthropic:judge")
    assert load_run(suite, 1).gate.findings[0].ids == [case]
    ok("logs", "erase", "--user", "u1", "--reason", "A request")
    assert load_run(suite, 1).gate.findings[0].ids == ["erased-1"]
    assert b"quaxworth" not in everything_stored(suite)
