"""Renaming a topic, theme or category that has a person's name takes it out of the next export."""

from pathlib import Path

import pytest

from evalcore.workspace.cases.criteria import save_criterion
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.cases.reclassification import rename_categories
from evalcore.workspace.cases.records import case_row
from evalcore.workspace.store.tables import TopicRow
from evalcore.workspace.topics.categories.catalogue import CategoryList, listed_names
from evalcore.workspace.topics.edits import edit_theme, edit_topic, merge_topics
from tests.support.sets import add_cases, exported, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

NAME = "Ines duarte divorce"
IDS = ("ines-duarte-divorce-settlement-01", "ines-parcel-01", "parcel-late-01")
SAID = ("What does a settlement cost?", "Did my papers arrive?", "Why is my parcel late?")


def stored_by_an_earlier_release(suite, name=NAME, ids=IDS, *, as_category=False):
    """Release 0.2.0 named a topic, its theme and its cases after a customer who wrote often."""
    logs = [
        {"id": str(n), "input": f"{name}: question {n} about my bill.", "user_id": f"u{n // 3}"}
        for n in range(3 if name == NAME else 12)
    ]
    ok("logs", "import", written("logs.json", logs))
    categories = (name, name, "Parcels")
    checked = {"origin": "log", "split": "dev", "expected_contains": ["help"]}
    cases = zip(ids, SAID, categories, strict=True)
    add_cases(suite, [{"id": i, "input": said, "category": c} | checked for i, said, c in cases])
    with suite.writing() as session:
        for number, (topic, theme) in enumerate([(name, name), ("Parcel late", "Parcels")], 1):
            row = TopicRow(suite_key=suite.key, id=number, name=topic, theme=theme, size=3)
            row.keywords, row.centre = topic.lower().split(), b"\0\0\x80?" * 4
            session.add(row)
        for case_id, category in zip(ids, categories, strict=True):
            case_row(session, suite, case_id).theme = category
            if as_category:
                CategoryList(session, suite).add(category, named_from_logs=True)
    save_criterion(suite, "Tone", "kim", rubric="Is polite.", categories=[name])
    ok("export", "old")


def next_export():
    ok("export", "new")
    return "".join(path.read_text("utf-8") for path in Path("new").iterdir()).lower()


@pytest.mark.parametrize(
    "edit",
    [
        lambda suite: edit_topic(suite, 1, "kim", name="Divorce"),
        lambda suite: edit_theme(suite, NAME, "kim", name="Family law"),
        lambda suite: merge_topics(suite, 2, [1], "kim"),
    ],
)
def test_dropping_the_name_of_a_topic_or_theme_renames_what_was_made_from_it(suite, edit):
    stored_by_an_earlier_release(suite)
    assert edit(suite) == ["case-1", "case-2"]
    text = next_export()
    assert ("ines" in text, "duarte" in text) == (False, False)
    assert list(exported("new")) == ["case-1", "case-2", "parcel-late-01"]
    assert exported("new")["case-1"]["shared_criteria"][0]["name"] == "Tone"


@pytest.mark.parametrize("new_name", ["Family law", "Parcels"])
def test_renaming_or_merging_the_category_reaches_approved_cases_too(suite, new_name):
    stored_by_an_earlier_release(suite, as_category=True)
    done = rename_categories(suite, [NAME], new_name, "kim", refile_approved=False)
    assert (done.cases, done.approved_left) == (2, 0)
    assert "duarte" not in next_export()
    assert exported("new")["case-1"]["category"] == new_name
    assert set(listed_names(suite)) == {new_name, "Parcels"}
    with suite.reading() as session:
        assert CategoryList(session, suite).current_name(NAME) == new_name


def test_the_old_export_does_not_bring_the_name_back(suite):
    stored_by_an_earlier_release(suite)
    edit_topic(suite, 1, "kim", name="Divorce")
    report = ok("cases", "import", "old")
    assert (report["imported"], report["already_present"]) == (0, 3)
    assert "duarte" not in next_export()


@pytest.mark.parametrize("name", ["Late refunds", "Curekart plus", "Bill"])
def test_an_ordinary_renaming_changes_no_id_and_no_approved_case(suite, name):
    stem = name.lower().replace(" ", "-")
    ids = (f"{stem}-01", f"{stem}-02", "parcel-late-01")
    stored_by_an_earlier_release(suite, name, ids, as_category=True)
    done = rename_categories(suite, [name], "Money", "kim", refile_approved=False)
    assert (done.new_ids, done.approved_left) == ([], 2)
    assert get_case(suite, ids[0]).case.category == name
