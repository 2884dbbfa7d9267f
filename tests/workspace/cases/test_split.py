import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from evalcore.core.cases import Case
from evalcore.core.errors import EvalcoreError
from evalcore.core.settings import Settings
from evalcore.models.encoders import EXACT, embed
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.counts import case_counts
from evalcore.workspace.cases.holdout import open_case
from evalcore.workspace.cases.queries import approved_cases, history, list_cases, relatives
from evalcore.workspace.cases.records import linking_words
from evalcore.workspace.cases.similarity import similar_cases
from evalcore.workspace.proposals.variations import vary
from evalcore.workspace.review import queue
from evalcore.workspace.sync.export import export
from evalcore.workspace.topics.catalogue import map_points
from tests.support.sets import SAMPLE_CASES, add_cases, exported, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


SUBJECTS = ["a refund", "a new battery", "a tracking link", "an invoice", "a helmet", "a repair"]
FORMS = [
    "How do I get {}?",
    "how do i get {}",
    "How can I get {}?",
    "I was told about {} last week",
]


def test_a_fifth_is_held_out_but_never_a_regression_case(suite):
    add_cases(suite, SAMPLE_CASES)
    held = approved_cases(suite, "holdout")
    assert len(held) == pytest.approx(0.2 * len(SAMPLE_CASES), abs=1)
    assert {case.kind for case in held} == {"typical", "edge", "adversarial"}
    assert len({case.category for case in held}) >= 7


def test_a_case_that_links_the_sides_moves_its_relatives_to_dev_and_says_why(suite):
    add_cases(suite, [{"id": "held", "input": "How do I get a refund?", "split": "holdout"}])
    add_cases(suite, [{"id": "twin", "input": "how do i get a refund", "kind": "regression"}])
    assert (case_counts(suite).dev, case_counts(suite).holdout) == (2, 0)
    assert "twin" in next(e.why for e in history(suite, "held") if e.what == "moved to dev")


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_done_no_family_is_split_and_only_approved_cases_are_exported(suite, seed):
    chance, ids, approved, been_in_dev = random.Random(seed), [], {}, set()
    suite.configure("t", holdout_share=0.5)

    def said():
        return chance.choice(FORMS).format(chance.choice(SUBJECTS))

    def importing():
        name = chance.choice([*ids[-2:], f"c{len(ids)}", f"c{len(ids)}"])
        case = {
            "id": name,
            "input": said(),
            "rubric": "Helps.",
            "split": chance.choice([None, None, "dev", "holdout"]),
        }
        add_cases(
            suite, [case | {"kind": chance.choice(["typical"] * 5 + ["regression"])}], approve=False
        )
        ids.extend({name} - set(ids))

    def approving():
        if entry := queue.take_next(suite, "r"):
            queue.approve(suite, entry.case, entry.revision, "r")
            approved[entry.case.id] = entry.case.input

    def editing():
        entry = open_case(suite, chance.choice(ids), "r", "A test.")
        edited = entry.case.edit(input=said(), rubric=chance.choice(["Helps.", "Is short."]))
        curation.edit_case(suite, edited, entry.revision, "r")
        approved.update({edited.id: edited.input} if entry.status == "approved" else {})

    def varying():
        ids.extend(vary(suite, [chance.choice(ids)], ["noise"], Settings(), "r", len(ids)).proposed)

    def retiring():
        name = chance.choice(ids)
        curation.retire(suite, name, "r", "A test.")
        del approved[name]

    def restoring():
        name = chance.choice(ids)
        curation.restore(suite, name, "r")
        approved[name] = open_case(suite, name, "r", "A test.").case.input

    importing()
    for _ in range(70):
        with suppress(EvalcoreError):
            chance.choice([importing, approving] * 3 + [editing, varying, retiring, restoring])()
        if not approved:
            continue
        dev, held = (
            [Case(**c) for c in json.loads(data)] for data in export(suite, "r").splits.values()
        )
        assert {case.id: case.input for case in dev + held} == approved
        assert not {case.family for case in dev} & {case.family for case in held}
        assert not been_in_dev & {case.id for case in held}
        been_in_dev |= {case.id for case in dev}
        assert all("variation" not in case.metadata for case in held)
        if dev and held:
            a, b = (
                embed(list(map(linking_words, side)), EXACT, suite.folder) for side in (dev, held)
            )
            assert (a @ b.T).max() < 0.9


def test_held_out_cases_and_their_logs_stay_out_of_sight(logged):
    ok("cases", "propose", "--size", 30)
    ok("cases", "approve", "--all", "--reviewer", "r")
    ok("export", "out")
    held = [case for case in exported("out").values() if case["split"] == "holdout"]
    ok("cases", "sheet", "cases.csv")
    run = evalcore(
        "run", "--target", "python:string:capwords", "--judge", "anthropic:any", "--json"
    )
    views = [
        ok("cases", "list"),
        ok("logs", "list"),
        Path("cases.csv").read_text("utf-8"),
        run.out,
        ok("cases", "weak"),
    ]
    views += [[point.message for point in map_points(logged)]]
    seen = json.dumps(views, ensure_ascii=False)
    assert len(ok("logs", "list")) == ok("status")["logs"]
    for case in (case for case in held if len(case["input"]) > 25):
        assert not re.search(rf"(?<![\w-]){case['id']}(?![\w-])", seen)
        assert json.dumps(case["input"], ensure_ascii=False) not in seen
        assert all(
            log["input"] != case["input"] for log in ok("logs", "list", "--search", case["input"])
        )
        probe = Case(id="probe", input=case["input"])
        assert case["id"] not in [entry.case.id for _, entry in similar_cases(logged, probe)]
    assert len(list_cases(logged)) == 30 - len(held)


def test_opening_and_exporting_are_logged_as_looks(suite):
    add_cases(suite, [{"id": "held", "input": "A secret question", "split": "holdout"}])
    assert "is held out" in evalcore("cases", "show", "held").err
    assert evalcore("holdout", "open", "held", "--reviewer", "a", "--reason", " ").code == 2
    assert (
        ok("holdout", "open", "held", "--reviewer", "a", "--reason", "A typo")["input"]
        == "A secret question"
    )
    ok("export", "out")
    assert [look["reason"] for look in ok("holdout", "looks")] == ["An export", "A typo"]


def test_the_monthly_check_shows_totals_and_warns_of_a_gap_beyond_noise(suite):
    add_cases(
        suite,
        [
            case | {"expected_contains": ["good"], "must_not_contain": [], "scorers": []}
            for case in SAMPLE_CASES
        ],
    )
    assert ok("status")["holdout_check"]["is_due"]
    for answer, warned in (("good", False), ("bad", True)):
        outputs = [{"id": c.id, "output": "good"} for c in approved_cases(suite, "dev")]
        outputs += [{"id": c.id, "output": answer} for c in approved_cases(suite, "holdout")]
        done = ok("holdout", "check", "--target", f"recorded:{written('outputs.json', outputs)}")
        assert done["gap"]["beyond_noise"] is warned
    assert done["holdout"].keys() == {"passed", "failed", "errors", "total", "score", "interval"}
    assert ok("runs", "list") == []
    assert not ok("status")["holdout_check"]["is_due"]


def test_a_results_file_with_held_out_cases_is_not_kept(suite):
    add_cases(suite, [{"id": "held", "input": "x", "expected_output": "X", "split": "holdout"}])
    ok("export", "out")
    ok("run", "out/holdout.json", "--target", "python:string:capwords", "--out", "results.json")
    assert "1 held-out case" in evalcore("runs", "import", "results.json").err


def test_what_was_once_seen_in_dev_never_becomes_held_out(suite):
    add_cases(suite, [{"id": "edited", "input": "Delete my account", "split": "dev"}])
    case = list_cases(suite)[0].case
    curation.edit_case(suite, case.edit(input="Do you sell helmets?"), 2, "r")
    ran = {"id": "ran", "input": "x", "expected_output": "X"}
    ok("run", written("ran.json", [ran]), "--target", "python:string:capwords", "--out", "r.json")
    ok("runs", "import", "r.json")
    add_cases(
        suite, [each | {"split": "holdout"} for each in (ran, {"id": "again", "input": case.input})]
    )
    assert case_counts(suite).holdout == 0
    assert relatives(suite, "again") == {"edited": "near-duplicate (cosine 1.00)"}


def test_a_retired_held_out_case_stays_sealed_when_a_file_changes_it(suite):
    add_cases(suite, [{"id": "held", "input": "A secret question", "split": "holdout"}])
    curation.retire(suite, "held", "r")
    add_cases(suite, [{"id": "held", "input": "A secret question", "tags": ["x"]}], approve=False)
    assert ok("cases", "list") == []
    (envelope,) = ok("holdout", "list")
    assert (
        ok("holdout", "open", f"#{envelope['number']}", "--reviewer", "r", "--reason", "Why")["id"]
        == "held"
    )
