"""Few links are stored, and the families are those that linking every related pair would give."""

import random
from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from sqlalchemy import func, select

from evalcore.workspace.cases import curation, family_links
from evalcore.workspace.cases.queries import get_case, relatives
from evalcore.workspace.cases.records import case_rows
from evalcore.workspace.review import queue
from evalcore.workspace.store.tables import LinkRow
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

ORDERS = [f"Where is my order? The number is {48200 + n}, and it is late." for n in range(60)]
HELMETS = "Do you sell helmets?"


def link_count(suite):
    with suite.reading() as session:
        return session.scalar(select(func.count()).select_from(LinkRow))


def families(suite):
    """Return the ids in each family, of the cases that have been approved and not erased."""
    found = defaultdict(set)
    with suite.reading() as session:
        for row in case_rows(session, suite):
            if row.linked_words is not None:
                found[row.family].add(row.id)
    return set(map(frozenset, found.values()))


def approve_next(suite):
    entry = queue.take_next(suite, "r")
    queue.approve(suite, entry.case, entry.revision, "r")


def variation(name, parent, said):
    return {"id": name, "input": said, "metadata": {"variation": {"parent": parent}}}


@pytest.mark.parametrize("batch", [60, 7, 1])
def test_near_duplicates_take_one_link_each(suite, batch):
    cases = in_dev(*ORDERS)
    for start in range(0, len(cases), batch):
        add_cases(suite, cases[start : start + batch])
    assert len(families(suite)) == 1
    assert link_count(suite) == len(cases) - 1


def test_variations_are_linked_to_their_original_and_not_to_each_other(suite):
    varied = [variation(f"v{n}", "c1", said) for n, said in enumerate(ORDERS[:5])]
    add_cases(suite, [*varied, *in_dev(HELMETS)])
    assert relatives(suite, "c1").keys() == {case["id"] for case in varied}
    assert link_count(suite) == len(varied)


def test_variations_are_one_family_while_their_original_waits(suite):
    add_cases(suite, [variation("a", "waiting", HELMETS), variation("b", "waiting", ORDERS[0])])
    assert families(suite) == {frozenset("ab")}


@pytest.mark.parametrize("seed", range(3))
def test_families_are_the_connected_components_of_all_related_pairs(suite, seed, monkeypatch):
    chance = random.Random(seed)
    angles = {f"message {n}": chance.uniform(0, 2 * np.pi) for n in range(80)}

    def on_a_circle(_suite, _encoder, words):
        return np.array([[np.cos(angles[w]), np.sin(angles[w])] for w in words], np.float32)

    monkeypatch.setattr(family_links, "case_vectors", on_a_circle)
    suite.configure("t", link_threshold=0.996)
    cases = in_dev(*angles)
    for start, end in (0, 30), (30, 31), (31, 80):
        add_cases(suite, cases[start:end])
    vectors = on_a_circle(suite, "", angles)
    number, labels = connected_components(
        vectors @ vectors.T >= 0.996 - family_links.ROUNDING_MARGIN
    )
    ids = np.array([case["id"] for case in cases])
    assert families(suite) == {frozenset(ids[labels == label]) for label in range(number)}
    assert link_count(suite) == len(cases) - number


def test_undoing_an_approval_leaves_its_family_whole(suite):
    add_cases(suite, in_dev(*ORDERS[:3]), approve=False)
    approve_next(suite)
    approve_next(suite)
    queue.undo(suite, "r")
    queue.approve_many(suite, ["c3"], "r")
    assert families(suite) == {frozenset({"c1", "c2", "c3"})}


def test_an_edited_case_keeps_its_family_and_joins_that_of_its_new_words(suite):
    add_cases(suite, in_dev(*ORDERS[:3], HELMETS))
    entry = get_case(suite, "c1")
    curation.edit_case(suite, entry.case.edit(input=HELMETS), entry.revision, "r")
    assert families(suite) == {frozenset({"c1", "c2", "c3", "c4"})}


def test_erasing_the_case_that_all_are_linked_to_leaves_the_rest_one_family(suite):
    ok("logs", "import", written("logs.json", [{"id": "log", "input": HELMETS}]))
    first = ok("cases", "regress", "log", "--went-wrong", "No answer.")["id"]
    queue.approve_many(suite, [first], "r")
    add_cases(suite, in_dev("do you sell helmets", "Do you sell helmets??"))
    ok("logs", "erase", "log")
    add_cases(suite, [{"id": "late", "input": "DO YOU SELL HELMETS?!", "split": "holdout"}])
    assert families(suite) == {frozenset({"c1", "c2", "late"})}
    assert get_case(suite, "late").case.split == "dev"
