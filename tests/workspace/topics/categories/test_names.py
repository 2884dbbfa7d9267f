"""A category is one category however its name is written, and junk makes none."""

from pathlib import Path

import pytest

from evalcore.formats.tables.table import Table
from evalcore.workspace.privacy.redaction import DEFAULT
from evalcore.workspace.store.tables import CategoryRow
from evalcore.workspace.topics.categories.catalogue import CategoryList, listed_names
from evalcore.workspace.topics.categories.importer import import_categories, import_labels
from tests.support.sets import written
from tests.support.shell import ok


def imported(suite, *lines):
    table = Table(Path("c.csv"), "\n".join(lines).encode())
    return import_categories(suite, table, {}, "kim", DEFAULT)


@pytest.mark.parametrize(
    "name", ["Delivery.", "\uff24elivery", " DELIVERY :", "“Delivery”", "Delivery\u3002"]
)
def test_a_name_written_another_way_is_the_same_category(suite, name):
    report = imported(suite, "category,example", "Delivery,Where is it", f"{name},It is late")
    assert report.imported == 2
    assert listed_names(suite) == ["Delivery"]


def test_punctuation_that_is_part_of_a_name_tells_categories_apart(suite):
    names = ["-", "?", ".NET", "C", "C#", "C++", "NET"]
    imported(suite, "category,example", *(f"{name},About {name}" for name in names))
    assert set(listed_names(suite)) == set(names)


@pytest.mark.parametrize("junk", ["```", "~~~", "---,---"])
def test_a_code_fence_or_a_rule_is_rejected(suite, junk):
    report = imported(suite, "category,example", "Delivery,Where is it", junk, "Refunds,Pay me")
    assert [row.line for row in report.rejected] == [3]
    assert listed_names(suite) == ["Delivery", "Refunds"]


def test_nearly_the_same_name_within_a_file_is_warned_of(suite):
    report = imported(suite, "category,example", "Refunds,Pay me", "Refund,My money")
    assert report.warnings == ["“Refund” is a new category. Did you mean “Refunds”?"]


def test_lookalikes_that_were_stored_stay_apart_until_they_are_merged(suite):
    with suite.writing() as session:
        session.add_all(CategoryRow(suite_key=suite.key, name=n) for n in ("Delivery.", "Delivery"))
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        assert categories.names == ["Delivery.", "Delivery"]
        categories.rename(categories.get("Delivery."), "Delivery")
    assert listed_names(suite) == ["Delivery"]


@pytest.mark.parametrize(("logged", "labelled"), [("7.0", "7"), ("7", "7.0")])
def test_a_logs_id_is_found_with_or_without_a_decimal_point(suite, logged, labelled):
    ok("logs", "import", written("logs.json", [{"id": logged, "input": "Where is it?"}]))
    table = Table(written("labels.json", [{"id": labelled, "category": "Delivery"}]))
    assert import_labels(suite, table, {}, "kim").imported == 1
