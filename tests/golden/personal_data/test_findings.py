"""What is found with no model, and how it is replaced. All examples are model-written."""

import json
import re

import pytest

from evalcore.cases import Case
from evalcore.golden.personal_data.findings import findings_in
from evalcore.golden.personal_data.inventing import Inventor
from evalcore.golden.personal_data.matching import Substitution
from evalcore.golden.personal_data.records import REVIEW_KEY, Scan
from evalcore.golden.personal_data.replacing import with_kept
from evalcore.golden.personal_data.rules import addresses_in
from evalcore.golden.personal_data.texts import rewrite_case
from evalcore.ui import markup


def found(said, *names, patterns=(), **fields):
    return findings_in(Case(id="c", input=said, **fields), Scan().adding(names=names), patterns)


def replaced(case, *names, patterns=None):
    inventor = Inventor(case.id, [json.dumps(case.to_json())], [], patterns or {})
    findings = findings_in(case, Scan().adding(names=names), patterns or ()).in_text
    made = list(map(inventor.replacement, findings))
    return rewrite_case(case, Substitution(made)), [each.invented for each in made]


@pytest.mark.parametrize(
    ("said", "parts"),
    [
        ("Send it to 14 Elm Street, Apt 3, Leeds LS1 4AB.", ["14 Elm Street", "Apt 3", "LS1 4AB"]),
        ("i live at 9 orchard close", ["9 orchard close"]),
        ("It is at 12 rue de la Paix", ["12 rue de la Paix"]),
        ("Wir wohnen Lindenstraße 5a", ["Lindenstraße 5a"]),
        ("Write to PO Box 771", ["PO Box 771"]),
        ("It is a 10 minute drive", []),
        ("I paid £20 on the high street", []),
        ("Is there a 2 way transfer?", []),
    ],
)
def test_an_address_is_found_in_its_parts(said, parts):
    assert list(addresses_in(said)) == parts


def test_a_name_is_replaced_alike_in_turns_calls_and_checks():
    record = json.dumps({"first_name": "Ines", "last_name": "Duarte"}, indent=1)
    case = Case(
        id="c",
        input="This is INES DUARTE, user ines_duarte_77.",
        history=[{"role": "assistant", "content": "Hello Ms Duarte"}],
        tool_results=[{"name": "find", "result": record}],
        expected_tools=[{"name": "find", "arguments": {"user": "ines_duarte_77"}}],
        expected_contains=["Ines"],
    )
    new, (invented,) = replaced(case)
    first, last = invented.split()
    handle = f"{first}_{last}_77".lower()
    assert new.input == f"This is {invented.upper()}, user {handle}."
    assert new.history[0]["content"] == f"Hello Ms {last}"
    assert new.tool_results[0]["result"] == record.replace("Ines", first).replace("Duarte", last)
    assert new.expected_tools[0]["arguments"] == {"user": handle}
    assert new.expected_contains == [first]


def test_a_word_of_a_name_is_left_where_it_is_an_ordinary_word():
    case = Case(id="c", input="Mark May here. Please mark it paid on May 3, if you may.")
    new, (invented,) = replaced(case, "Mark May")
    assert new.input == f"{invented} here. Please mark it paid on May 3, if you may."


def test_two_people_with_one_surname_still_share_it():
    _, invented = replaced(
        Case(id="c", input="Ines Duarte, Rui Duarte"), "Ines Duarte", "Rui Duarte"
    )
    (first, last), (other_first, other_last) = map(str.split, invented)
    assert last == other_last
    assert first != other_first


def test_placeholders_get_values_of_their_own_form():
    case = Case(id="c", input="[EMAIL] [MEMBER_ID] [OTHER]", expected_contains=["[EMAIL]"])
    new, _ = replaced(case, patterns={"member_id": r"\bM-\d{6}\b"})
    assert re.fullmatch(r"user\d+@example\.com M-\d{6} \[OTHER\]", new.input)
    assert new.expected_contains == new.input.split()[:1]


def test_a_kept_finding_is_reviewed_and_the_others_are_not():
    case = with_kept(Case(id="c", input="Ask Alexa about Ines"), ["Alexa"])
    findings = findings_in(case, Scan().adding(names=["Alexa", "Ines"]))
    assert [each.text for each in findings.unreviewed] == ["Ines"]


def test_a_name_in_the_category_stays_a_finding():
    assert [each.text for each in found("Hi", "Ines", category="Ines refunds").in_id] == ["Ines"]


def test_a_file_may_hold_anything_under_the_key_of_the_review():
    assert len(found("Mail [EMAIL]", metadata={REVIEW_KEY: 7}).unreviewed) == 1


def test_marks_leave_tags_and_escapes_alone():
    said = "<b>Sean O'Neil</b> & Div\nauto"
    html = markup.with_marks(markup.text(said), found(said, "Sean O'Neil", "auto").matcher.spans)
    marked = re.findall('<mark class="ec-finding">(.*?)</mark>', html)
    assert marked == ["Sean O&#x27;Neil", "auto"]
    assert re.sub("</?mark.*?>", "", html) == markup.text(said)


def test_a_role_and_a_label_stay_when_a_name_shares_their_word():
    history = [{"role": "user", "content": "I am Jane Chase, or User Nine."}]
    case = Case(id="c", input="Help", history=history, expected_label="Chase dispute")
    new, _ = replaced(case, "Jane Chase", "user")
    assert (new.messages[0].role, new.expected_label) == ("user", "Chase dispute")
    assert "Chase" not in new.messages[0].content
    assert [each.text for each in findings_in(case, Scan().adding(names=["Jane Chase"])).in_id] == [
        "Jane Chase"
    ]


@pytest.mark.parametrize(
    ("phrase", "is_scanned"), [("within 30 days", True), ("Ann", False), ("by Friday", False)]
)
def test_a_phrase_from_a_scanned_text_needs_no_scan_of_its_own(phrase, is_scanned):
    said, answer = "Where is my refund?", "Annual plans are refunded within 30 days."
    case = Case(id="c", input=said, expected_output=answer, expected_contains=[phrase])
    assert findings_in(case, Scan().adding([said, answer])).is_scanned == is_scanned
