"""What is found with no model, and how it is replaced. All examples are model-written."""

import json
import re

import pytest

from evalcore.core.cases import Case
from evalcore.ui import markup
from evalcore.workspace.privacy.case_texts import rewrite_case
from evalcore.workspace.privacy.detection import addresses_in, findings_in
from evalcore.workspace.privacy.findings import Scan, Substitution
from evalcore.workspace.privacy.replacement import PseudonymGenerator, with_kept
from evalcore.workspace.store.scrubbers import REVIEW_KEY


def found(said, *names, patterns=None, **fields):
    return findings_in(
        Case(id="c", input=said, **fields), Scan().adding(names=names), patterns or {}
    )


def replaced(case, *names, patterns=None):
    inventor = PseudonymGenerator(case.id, [json.dumps(case.to_json())], [], patterns or {})
    findings = findings_in(case, Scan().adding(names=names), patterns or {}).in_text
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


@pytest.mark.parametrize(("name", "case_id"), [("Ines", "ines-01"), ("Inês O'Neil", "a-oneil-01")])
def test_a_name_in_the_id_is_a_finding(name, case_id):
    findings = findings_in(Case(id=case_id, input="Hi"), Scan().adding(names=[name]))
    assert [each.text for each in findings.in_id] == [name]


IDENTIFIERS = [
    ("Write to kim.lee@mail.org.", "email", "kim.lee@mail.org"),
    ("Call +44 20 7946 0958 today", "phone", "+44 20 7946 0958"),
    ("我的电话13800138000谢谢", "phone", "13800138000"),
    ("I paid with 4012 8888 8888 1881", "card", "4012 8888 8888 1881"),
    ("My zip is 94110.", "address", "94110"),
    ("560034 is my pin code", "address", "560034"),
    ("Do you deliver to SW1A 1AA?", "address", "SW1A 1AA"),
    ("I am in Springfield, IL 62704", "address", "62704"),
    ("My postcode is 3141", "address", "3141"),
    ("It is 536-90-4399", "national id", "536-90-4399"),
    ("my ssn is 123456789", "national id", "123456789"),
    ("NI: JG 10 37 59 A", "national id", "JG 10 37 59 A"),
    ("Soy el 12345678Z", "national id", "12345678Z"),
    ("Passport number X1234567, please", "national id", "X1234567"),
    ("I was born on 3 March 1985.", "birth date", "3 March 1985"),
    ("DOB: 1985-03-03", "birth date", "1985-03-03"),
    ("My date of birth is March 3rd, 1985", "birth date", "March 3rd, 1985"),
    ("My password is hunter2.", "password", "hunter2"),
    ('the password for my account is "sunshine"', "password", "sunshine"),
    ("I set my password to Tr0ub4dor&3, and it failed", "password", "Tr0ub4dor&3"),
    ("My PIN is 4821", "password", "4821"),
]


@pytest.mark.parametrize(("said", "kind", "text"), IDENTIFIERS)
def test_an_identifier_is_found_and_replaced(said, kind, text):
    assert [(each.kind, each.text) for each in found(said).unreviewed] == [(kind, text)]
    new, (invented,) = replaced(Case(id="c", input=said, expected_contains=[text]))
    assert (new.input, new.expected_contains) == (said.replace(text, invented), [invented])
    assert invented != text


@pytest.mark.parametrize(
    "said",
    [
        "Order 94110 arrives on 3 March 2027.",
        "The zip file has 20000 rows.",
        "My password is incorrect, and the PIN is blocked.",
        "A password is case-sensitive, and has an 8-character minimum.",
        "Reset your password: https://example.org/reset2",
        "I lost my passport on 12.03.2026.",
        "It has a M1 8GB chip.",
    ],
)
def test_a_cue_without_a_value_is_no_finding(said):
    assert found(said).unreviewed == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("zip", 94110),
        ("postalCode", 94110.0),
        ("phone", 2025550143),
        ("card", 4012888888881881),
        ("dob", "1985-03-03"),
        ("ssn", 536904399),
        ("password", "sunshine"),
    ],
)
def test_a_fields_value_is_replaced_in_data_and_in_json_text(field, value):
    record = {field: value, "total": 1250}
    case = Case(id="c", input="Hi", context=record, expected_output=json.dumps(record))
    new, _ = replaced(case)
    assert new.context[field] != value
    assert isinstance(new.context[field], str) == isinstance(value, str)
    assert new.context["total"] == 1250
    assert json.loads(new.expected_output) == new.context


@pytest.mark.parametrize(
    ("asked", "reply"), [("What is your zip code?", "94110"), ("And your date of birth?", "3/3/85")]
)
def test_a_bare_reply_is_read_with_the_question(asked, reply):
    history = [{"role": "user", "content": "Help"}, {"role": "assistant", "content": asked}]
    assert [each.text for each in found(reply, history=history).unreviewed] == [reply]


def test_a_match_of_the_teams_own_pattern_is_found_in_a_written_case():
    (finding,) = found("I am M-123456", patterns={"member": r"M-\d{6}"}).unreviewed
    assert (finding.kind, finding.text) == ("identifier", "M-123456")


def test_a_label_that_is_a_name_is_replaced():
    case = Case(id="c", input="Who signed? Jane Chase did.", expected_label="Jane Chase")
    new, (invented,) = replaced(case, "Jane Chase")
    assert new.expected_label == invented


def test_a_file_may_hold_anything_under_the_key_of_the_review():
    assert len(found("Mail [EMAIL]", metadata={REVIEW_KEY: 7}).unreviewed) == 1


def test_marks_leave_tags_and_escapes_alone():
    said = "<b>Sean O'Neil</b> & Div\nauto"
    html = markup.highlight(markup.text(said), found(said, "Sean O'Neil", "auto").matcher.spans)
    marked = re.findall('<mark class="ec-finding">(.*?)</mark>', html)
    assert marked == ["Sean O&#x27;Neil", "auto"]
    assert re.sub("</?mark.*?>", "", html) == markup.text(said)


def test_a_role_and_a_label_stay_when_a_name_shares_their_word():
    history = [{"role": "user", "content": "I am Jane Chase, or User Nine."}]
    case = Case(id="c", input="Help", history=history, expected_label="Chase dispute")
    new, _ = replaced(case, "Jane Chase", "user")
    assert (new.messages[0].role, new.expected_label) == ("user", "Chase dispute")
    assert "Chase" not in new.messages[0].content
    findings = findings_in(case, Scan().adding(names=["Jane Chase"]))
    assert [each.text for each in findings.in_label] == ["Chase"]


@pytest.mark.parametrize(
    ("phrase", "is_scanned"), [("within 30 days", True), ("Ann", False), ("by Friday", False)]
)
def test_a_phrase_from_a_scanned_text_needs_no_scan_of_its_own(phrase, is_scanned):
    said, answer = "Where is my refund?", "Annual plans are refunded within 30 days."
    case = Case(id="c", input=said, expected_output=answer, expected_contains=[phrase])
    assert findings_in(case, Scan().adding([said, answer])).is_scanned == is_scanned
