"""Scanning a suite with the real model, replacing what it finds, and exporting and erasing."""

from pathlib import Path

import pytest

from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.privacy.replacement import replace_findings, restore_originals
from evalcore.workspace.privacy.scan import NameReader, scan_cases
from evalcore.workspace.proposals.suggestion import accept
from evalcore.workspace.proposals.suggestion_requests import suggestions_for_draft
from evalcore.workspace.review import queue
from tests.support.sets import add_cases, everything_stored, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model

SAID = "I am Ingrid Quaxworth, of 14 Elm Street. Write to ingrid@mail.org about my refund."
ANSWER = "Thank you, Ingrid. Tobias Brandt will refund you within 30 days."
CLEAN = {"unreviewed": 0, "unscanned": 0}


@pytest.fixture
def entry(suite):
    """A scanned case that waits, from a log with two names, an address and an email."""
    log = {"id": "a", "input": SAID, "output": ANSWER, "user_id": "u1"}
    ok("logs", "import", written("logs.json", [log]))
    name = ok("cases", "cut", "a")["id"]
    scan_cases(suite)
    return get_case(suite, name)


def names_in(texts):
    """Return the names in texts, without the single words that are listed after them."""
    found = NameReader().names_in(texts)
    return [
        name
        for name in dict.fromkeys(found)
        if not any(name in each.lower().split() for each in found if " " in each)
    ]


def approve_replaced(suite, entry):
    """Replace the findings, accept the suggestions and approve, as a reviewer's keys do."""
    case = replace_findings(suite, entry.case, {}, entry.suggestions)
    offered = suggestions_for_draft(suite, get_case(suite, case.id), case)
    queue.approve(suite, accept(case, offered, "good"), entry.revision, "kim")


def test_the_model_reads_lower_case_and_past_its_window():
    texts = ["hi this is ingrid quaxworth", "It is late. " * 300 + "Ask Tobias Brandt.", "Top up"]
    assert names_in(texts) == ["ingrid quaxworth", "Tobias Brandt"]


@pytest.mark.parametrize(
    ("said", "names"),
    [
        ("I want a weight gainer", []),
        ("Billing", []),
        ("Please cacel my order", []),
        ("my name is zorbek", ["zorbek"]),
        ("Zorbek Quaxworth", ["Zorbek Quaxworth"]),
        ("my user ID is lucas_brown_4047", ["lucas brown"]),
    ],
)
def test_an_unknown_word_is_a_name_only_with_a_capital_or_an_introduction(said, names):
    assert names_in([said])[:1] == names


def test_ordinary_words_of_another_language_are_not_names():
    plain = ["Wie lange kann ich Artikel zurückgeben?", "Die Erstattung geht auf Ihre Kreditkarte."]
    assert names_in(plain) == []
    assert names_in(["Bitte rufen Sie Jürgen Quaxworth wegen der Rechnung an."]) == [
        "Jürgen Quaxworth"
    ]


def test_the_command_lists_the_findings_and_reads_no_case_twice(entry):
    report = ok("cases", "scan")
    assert report["scanned"] == 0
    assert {(each["kind"], each["text"]) for each in report["cases"][0]["findings"]} == {
        ("name", "Ingrid Quaxworth"),
        ("name", "Tobias Brandt"),
        ("address", "14 Elm Street"),
        ("placeholder", "[EMAIL]"),
    }


def test_no_exported_file_holds_what_was_replaced(suite, entry):
    approve_replaced(suite, entry)
    assert ok("export", "evals")["personal_data"] == CLEAN
    files = "".join(path.read_text() for path in Path("evals").iterdir()).lower()
    assert "within 30 days" in files
    real = "ingrid", "quaxworth", "tobias", "brandt", "elm street", "[email]"
    assert [word for word in real if word in files] == []


def test_the_same_values_come_again_after_putting_back(suite, entry):
    case = replace_findings(suite, entry.case, {})
    restored = restore_originals(case, get_case(suite, case.id).scan)
    assert restored == entry.case
    assert replace_findings(suite, restored, {}) == case


def test_a_regression_drops_the_replaced_answer_that_had_been_called_good(suite, entry):
    approve_replaced(suite, entry)
    ok("cases", "regress", "a", "--went-wrong", "The period is wrong.")
    case = get_case(suite, entry.case.id)
    assert case.case.expected_output is None
    assert "Tobias" not in str(case.to_json())


def test_invented_values_are_no_findings_in_another_workspace(suite, entry):
    approve_replaced(suite, entry)
    ok("export", "evals")
    ok("cases", "import", "evals/golden.json", "--workspace", "other")
    report = ok("cases", "scan", "--workspace", "other")
    assert (report["scanned"], report["cases"]) == (1, [])


def test_an_export_scans_and_stops_and_the_case_can_go_back_to_review(suite):
    add_cases(suite, in_dev("My name is Ingrid Quaxworth.", "Where is my parcel?"))
    assert "c1: Ingrid Quaxworth (name)" in evalcore("export", "evals").err
    assert ok("cases", "scan", "--reopen")["reopened"] == 1
    assert evalcore("export", "evals").code == 2
    assert queue.take_next(suite, "kim").case.id == "c1"


def test_the_model_finds_a_name_that_only_an_id_or_a_category_has(suite):
    (case,) = in_dev("When is the hearing?", category="Tobias Brandt divorce")
    add_cases(suite, [case | {"id": "ines-duarte-divorce-settlement-01"}])
    refusal = evalcore("export", "evals").err
    assert "ines duarte (name, in its id)" in refusal
    assert "Tobias Brandt (name)" in refusal


def test_a_held_out_case_shows_neither_its_id_nor_its_findings(suite):
    cases = in_dev("Where is my parcel?", "My name is Ingrid Quaxworth.")
    add_cases(suite, [cases[0], cases[1] | {"split": "holdout"}])
    shown = evalcore("cases", "scan").out + evalcore("cases", "scan", "--json").out
    assert "held-out #2: 1 finding" in shown
    assert [word for word in ("Ingrid", "c2") if word in shown] == []


@pytest.mark.usefixtures("either_database")
def test_erasure_removes_the_scan_and_its_replacements(suite, entry):
    approve_replaced(suite, entry)
    ok("cases", "vary", entry.case.id, "--way", "noise")
    scan_cases(suite)
    ok("logs", "erase", "--user", "u1", "--reason", "Request 1")
    stored = everything_stored(suite)
    assert [word for word in (b"quaxworth", b"brandt", b"elm street") if word in stored] == []
    assert scan_cases(suite) == 0
