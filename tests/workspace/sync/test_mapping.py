"""`cases import` on tables that have columns of their own."""

from pathlib import Path

import pytest

from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import evalcore, ok

MAPPING = "--map", "input=Ticket", "--map", "expected_output=answer"


@pytest.fixture
def tickets(suite):
    Path("tickets.csv").write_text("Ticket,answer\nWhere is my parcel?,In transit.\n")
    return "tickets.csv"


def test_mapped_columns_become_a_pending_case(tickets):
    ok("cases", "import", tickets, *MAPPING)
    [case] = ok("cases", "list", "--status", "pending")
    assert (case["input"], case["expected_output"]) == ("Where is my parcel?", "In transit.")


def test_a_file_without_ids_adds_nothing_the_second_time(tickets):
    ok("cases", "import", tickets, *MAPPING)
    again = ok("cases", "import", tickets, *MAPPING)
    assert (again["imported"], again["already_present"]) == (0, 1)


def test_a_dry_run_uses_the_mapping_and_saves_nothing(tickets):
    assert ok("cases", "import", tickets, *MAPPING, "--dry-run")["imported"] == 1
    assert ok("cases", "list") == []


def test_a_pair_without_an_equals_sign_is_refused(tickets):
    assert "FIELD=COLUMN" in evalcore("cases", "import", tickets, "--map", "Ticket").err


def test_a_mapped_check_is_validated_like_any_other(suite):
    rows = [{"question": "Hi", "checks": [{"type": "regex", "pattern": "("}]}]
    refused = evalcore("cases", "import", written("a.json", rows), "--map", "scorers=checks")
    assert "No row can be used" in refused.err


@pytest.mark.model
@pytest.mark.parametrize(
    ("command", "message"),
    [(["cases", "sheet", "own.csv"], "can't be mapped"), (["export", "own"], "--map takes a file")],
)
def test_evalcores_own_sheets_and_exports_take_no_mapping(suite, command, message):
    add_cases(suite, in_dev("Where is my parcel?"))
    ok(*command)
    assert message in evalcore("cases", "import", command[-1], "--map", "input=id").err


@pytest.mark.model
def test_a_mapping_does_not_bring_back_an_erased_case(suite):
    ok("logs", "import", written("logs.json", [{"id": "log", "input": "I am Ada Byron."}]))
    name = ok("cases", "regress", "log", "--went-wrong", "No answer.")["id"]
    ok("logs", "erase", "log")
    file = written("old.json", [{"id": name, "said": "I am Ada Byron."}])
    assert "was erased" in evalcore("cases", "import", file, "--map", "input=said").err
