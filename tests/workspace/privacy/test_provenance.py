"""Erasure follows where a row came from, not its wording, and does what its preview showed."""

from pathlib import Path

import pytest

from evalcore.core.errors import InputError
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.privacy import erasure
from evalcore.workspace.topics.categories.examples import examples_of
from tests.support.sets import add_cases, everything_stored, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.usefixtures("either_database"), pytest.mark.model]

SAID = "Where is my order? It is two weeks late."


def import_log(name, **columns):
    ok("logs", "import", written(f"{name}.json", [{"id": name, "input": SAID} | columns]))


@pytest.mark.parametrize(
    ("column", "subject"),
    [("user_id", ["--user", "first"]), ("user_id", ["a"]), ("session_id", ["a"])],
)
def test_another_persons_case_with_the_same_words_outlives_its_import(suite, column, subject):
    import_log("a", **{column: "first"})
    import_log("b", **{column: "second"})
    case = ok("cases", "cut", "b")["id"]
    ok("logs", "undo", 2)
    done = ok("logs", "erase", *subject)
    assert (done["cases"], done["same_message"]) == ([], [case])
    assert get_case(suite, case).case.input == SAID


def test_two_users_who_share_a_session_id_are_told_apart(suite):
    import_log("a", user_id="first", session_id="1")
    import_log("b", user_id="second", session_id="1")
    ok("cases", "cut", "b")
    ok("logs", "undo", 2)
    assert ok("logs", "erase", "--user", "first")["cases"] == []


@pytest.mark.parametrize("again", [{"session_id": "s"}, {"session_id": "t", "user_id": "first"}])
def test_their_own_case_goes_after_an_undo_and_a_new_import(suite, again):
    import_log("a", session_id="s")
    case = ok("cases", "cut", "a")["id"]
    ok("logs", "undo", 1)
    import_log("a", **again)
    assert ok("logs", "erase", "a")["cases"] == [case]


def test_a_case_of_unknown_source_stays_if_another_log_could_be_that_source(suite):
    import_log("a", user_id="first")
    import_log("b", user_id="second")
    add_cases(suite, [{"id": "late", "input": SAID, "origin": "log"}], approve=False)
    assert ok("logs", "erase", "--user", "first")["same_message"] == ["late"]
    assert ok("logs", "erase", "--user", "second")["cases"] == ["late"]


def test_a_typed_copy_goes_only_when_it_is_named(suite):
    import_log("a", user_id="first")
    add_cases(suite, [{"id": "typed", "input": SAID}], approve=False)
    assert ok("logs", "erase", "--user", "first")["same_message"] == ["typed"]
    assert "no case 'other'" in evalcore("logs", "erase", "--case", "other").err
    assert ok("logs", "erase", "--case", "typed")["cases"] == ["typed"]
    assert b"two weeks late" not in everything_stored(suite)


def test_a_category_example_with_the_same_words_stays_and_can_become_a_case(suite):
    import_log("a", user_id="first")
    Path("categories.csv").write_text(f"category,example\nDelivery,{SAID}\n")
    ok("categories", "import", "categories.csv")
    assert "example" in ok("logs", "erase", "--user", "first")["elsewhere"][0]
    assert examples_of(suite, "Delivery") == [SAID]
    add_cases(suite, [{"id": "late", "input": SAID}], approve=False)


def test_the_preview_gives_each_effect_with_its_reason_and_changes_nothing(suite):
    import_log("a", user_id="first", session_id="s")
    later = {"id": "b", "input": "Well?", "history": [{"role": "user", "content": SAID}]}
    ok("logs", "import", written("b.json", [later | {"session_id": "s"}]))
    case = ok("cases", "cut", "a")["id"]
    ok("cases", "approve", case, "--reviewer", "kim")
    (variation,) = ok("cases", "vary", case, "--way", "noise")["proposed"]
    ok("failures", "note", "a", "Gave no date", "--reviewer", "kim")
    preview = ok("logs", "erase", "--user", "first", "--dry-run")
    assert {each["what"]: each["why"] for each in preview["effects"]} == {
        "The log b": "It is a later turn that quotes an erased log.",
        f"The case {case}": "It was made from the log a.",
        f"The case {variation}": f"It is a variation of {case}.",
        "1 failure note": "Each is about an erased log or result.",
    }
    assert ok("logs", "erase", "--user", "first") == preview


def test_nothing_is_erased_if_more_would_go_than_was_previewed(suite):
    import_log("a", user_id="first")
    subject = erasure.Subject.of_user(suite, "first")
    previewed = erasure.preview(suite, subject)
    case = ok("cases", "cut", "a")["id"]
    with pytest.raises(InputError, match="Nothing was erased"):
        erasure.erase(suite, subject, "admin", previewed=previewed)
    assert get_case(suite, case).case.input == SAID
    assert not erasure.is_unfinished(suite)
