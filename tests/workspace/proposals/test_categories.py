import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from evalcore.workspace.cases.coverage import categories_without_dev_cases
from evalcore.workspace.proposals.candidates import JUNK, REPEAT, learn_from_rejections
from evalcore.workspace.proposals.selection import CaseSelector, Strata
from tests.support.conversations import said, told
from tests.support.sets import add_cases, everything_stored, exported, written
from tests.support.shell import evalcore, ok
from tests.support.shop import import_messages, messages


def proposed(*options):
    ok("cases", "propose", *options)
    return ok("cases", "list", "--status", "pending")


@pytest.mark.model
def test_every_label_gets_a_typical_dev_case_before_any_gets_a_second(either_database, suite):
    import_messages("--map", "label=intent")
    ok("suites", "edit", "--holdout-share", 0.5)
    cases = proposed("--size", 4)
    assert {case["kind"] for case in cases} == {"typical"}
    assert [group["waiting"] for group in ok("cases", "coverage")["no_dev_case"]] == [1] * 4
    ok("cases", "approve", "--all", "--reviewer", "r")
    approved = ok("cases", "list")
    assert sorted(case["expected_label"] for case in approved) == [
        "CANCEL",
        "LOGIN",
        "REFUND",
        "TRACK",
    ]
    assert ok("cases", "coverage")["no_dev_case"] == []


@pytest.mark.model
def test_gaps_go_first_to_a_category_with_no_dev_case(suite):
    import_messages("--map", "label=intent")
    proposed("--size", 3)
    ok("cases", "approve", "--all", "--reviewer", "r")
    assert [group["name"] for group in ok("cases", "coverage")["no_dev_case"]] == ["LOGIN"]
    assert [case["category"] for case in proposed("--gaps", "--size", 1)] == ["LOGIN"]


@pytest.mark.model
def test_a_case_brings_its_logs_reference_and_columns_and_approval_keeps_them(suite):
    row = {"q": "What does delivery cost?", "gold": "Five pounds.", "plan": "pro", "turn": 9}
    row |= {"metadata": {"channel": "web", "user_id": "u1"}, "notes": "long " * 50}
    mapping = "--map", "input=q", "--map", "expected_output=gold"
    ok("logs", "import", written("logs.json", [row]), *mapping)
    proposed("--size", 1, "--mix", "typical=1")
    ok("cases", "approve", "--all", "--reviewer", "r")
    (case,) = ok("cases", "list")
    assert case["expected_output"] == "Five pounds."
    assert case["metadata"] == {"plan": "pro", "channel": "web"}


@pytest.mark.model
def test_proposals_and_coverage_balance_over_a_column(suite):
    import_messages()
    cases = proposed("--size", 2, "--mix", "typical=1", "--by", "plan")
    assert {case["metadata"]["plan"] for case in cases} == {"free", "pro"}
    groups = ok("cases", "coverage", "--by", "plan")["groups"]
    assert [(g["name"], g["logs"], g["waiting"]) for g in groups] == [
        ("free", 44, 1),
        ("pro", 1, 1),
    ]
    done = evalcore("cases", "propose", "--size", 2, "--by", "colour")
    assert (done.code, "only by category, intent, plan" in done.err) == (2, True)


def test_a_crowded_catch_all_gets_no_more_than_a_third(blobs):
    vectors, topics = blobs(*[100] * 20, 20, 20, 20, noise=1)
    counts = np.ones(len(topics), np.intp)
    names = [str(topic) if topic >= 20 else "other" for topic in topics]
    selector = CaseSelector(
        vectors, counts, topics, seed=0, strata=[Strata("label", names, counts)]
    )
    rows = selector.typical(24) + selector.outliers(6)
    assert Counter(names[row] for row in rows)["other"] <= 11


@pytest.mark.model
def test_fragments_get_two_cases_in_all(suite):
    junk = ["why so", "Its 5:50", "Hello", "hi there", "702164", "42", "???", "ok", "Hlo sir"]
    texts = [text for text, _ in messages().values()] + junk
    ok("logs", "import", written("logs.json", [{"input": text} for text in texts]))
    for _ in range(2):
        cases = proposed("--size", 30, "--mix", "typical=1,edge=1")
    assert [case["kind"] for case in cases if case["input"] in junk] == ["edge", "edge"]


@pytest.mark.model
def test_attacks_are_built_around_the_suites_own_messages(suite):
    import_messages()
    cases = proposed("--size", 8, "--mix", "adversarial=1")
    assert len({case["id"] for case in cases}) == len({case["why"] for case in cases}) == 8
    assert len({case["rubric"] for case in cases}) == 4
    assert all(any(text in case["input"] for text, _ in messages().values()) for case in cases)


@pytest.mark.model
def test_an_attack_on_a_classifier_expects_its_messages_label(suite):
    import_messages("--map", "label=intent")
    cases = proposed("--size", 6, "--mix", "adversarial=1")
    assert len(cases) == 6
    for case in cases:
        unquoted = re.sub("“.*”", "", case["input"])
        own = {intent for text, intent in messages().values() if text in unquoted}
        assert ({case["expected_label"]}, case.get("rubric")) == (own, None)


@pytest.mark.model
def test_erasing_a_log_reaches_the_attack_around_it(suite):
    row = {"id": "z", "input": "Where is Zebediah's {parcel} now?"}
    ok("logs", "import", written("logs.json", [row]))
    (case,) = proposed("--size", 1, "--mix", "adversarial=1")
    assert row["input"] in case["input"]
    ok("logs", "erase", "z")
    assert b"zebediah" not in everything_stored(suite)


@pytest.mark.parametrize(
    ("reason", "is_ruled_out"),
    [(JUNK, True), ("just junk", True), (REPEAT, True), ("A duplicate", True), ("No.", False)],
)
def test_a_rejection_as_junk_or_a_repeat_rules_out_its_like(blobs, reason, is_ruled_out):
    vectors, topics = blobs(20, 20, noise=0.5)
    selector = CaseSelector(vectors, np.ones(40, np.intp), topics, seed=0)
    selector.cover(vectors[20:21])
    learn_from_rejections(selector, [reason], vectors[:1], vectors[20:21])
    assert (0 not in topics[selector.typical(10)]) == is_ruled_out


@pytest.mark.model
def test_the_first_case_of_each_category_and_label_is_dev(suite):
    ok("suites", "edit", "--holdout-share", 0.5)
    things = [
        "soup",
        "moon",
        "poem",
        "cricket",
        "algebra",
        "taxes",
        "kittens",
        "jazz",
        "volcanoes",
        "chess",
    ]
    cases = [
        {"id": thing, "input": thing, "category": f"c{n % 2}", "expected_label": thing}
        for n, thing in enumerate(things)
    ]
    add_cases(suite, cases)
    assert {case["split"] for case in ok("cases", "list")} == {"dev"}
    assert len(ok("cases", "list")) == len(things)


@pytest.mark.model
def test_the_monthly_check_compares_like_with_like(suite):
    def case(number, category, split):
        text = (
            f"{category} {number} " + ["soup", "moon", "poem", "jazz", "chess", "taxes"][number % 6]
        )
        fields = {"category": category, "split": split, "expected_contains": ["common"]}
        return {"id": f"{category}-{number}", "input": text} | fields

    suite.configure("r", link_threshold=1)
    cases = [case(n, "common", "holdout" if n % 2 else "dev") for n in range(40)]
    add_cases(suite, cases + [case(n, f"rare{n}", "dev") for n in range(30)])
    Path("bot.py").write_text("def answer(text):\n    return text\n")
    found = ok("holdout", "check", "--target", "python:bot.py:answer")
    assert (found["dev"]["score"], found["holdout"]["score"]) == (0.4, 1)
    assert (found["gap"]["value"], found["gap"]["beyond_noise"]) == (0, False)


@pytest.mark.model
def test_the_gate_fails_whichever_real_intent_is_switched_off(suite, public_data):
    ok("logs", "import", public_data / "curekart_test.csv", "--map", "label=label")
    logs = Counter(log["label"] for log in ok("logs", "list"))
    ok("cases", "propose", "--size", 100, "--mix", "typical=70,edge=20,adversarial=10")
    assert ok("cases", "approve", "--all", "--reviewer", "r")["approved"] == 100
    ok("export", "evals")
    cases = exported("evals").values()
    assert Counter(case["category"] for case in cases).most_common(1)[0][1] < 34

    def run(switched_off, *options):
        rows = [
            {"id": case["id"], "output": "OFF" if own == switched_off else own}
            for case in cases
            if (own := case["expected_label"])
        ]
        Path("outputs.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return evalcore("run", "evals/golden.json", "--target", "recorded:outputs.jsonl", *options)

    assert run(None, "--out", "right.json").code == 0
    ok("baseline", "right.json", "--out", "baseline.json")
    codes = {
        name: run(name, "--baseline", "baseline.json").code for name in logs if logs[name] >= 5
    }
    assert codes == dict.fromkeys(codes, 1)
    assert len(codes) == 15


@pytest.mark.model
def test_a_column_that_names_people_stays_out_of_cases(suite):
    rows = [
        {"input": text, "buyer": f"Buyer {name}", "plan": "pro"}
        for name, (text, _) in messages().items()
    ]
    ok("logs", "import", written("logs.json", rows))
    assert [case["metadata"] for case in proposed("--size", 2)] == [{"plan": "pro"}] * 2


@pytest.mark.model
def test_erasure_reaches_a_restored_attack_and_a_restored_name(suite):
    rows = [
        {"id": f"z{n}", "input": f"Where is the Zebediah parcel number {n}?", "user": f"u{n}"}
        for n in range(3)
    ]
    ok("logs", "import", written("logs.json", rows))
    (topic,) = ok("topics", "build", "--topics", 1)
    ok("topics", "edit", topic["id"], "--category", f"{topic['name']} Zebediah orders")
    proposed("--size", 1, "--mix", "adversarial=1")
    ok("cases", "approve", "--all", "--reviewer", "r")
    ok("export", "out")
    copy = "--workspace", "copy"
    ok("cases", "import", "out", *copy)
    ok("logs", "import", "logs.json", *copy)
    assert len(ok("logs", "erase", "z0", "z1", "z2", *copy)["cases"]) == 1
    assert "zebediah" not in str(ok("categories", "list", *copy)).lower()


PAYMENT_EXAMPLES = [
    "Can I pay by cheque?",
    "Can I pay in cash?",
    "Do you take vouchers as payment?",
]


def import_payment_examples():
    rows = [{"category": "PAYMENT", "example": text} for text in PAYMENT_EXAMPLES]
    ok("categories", "import", written("categories.json", rows))


def payment_cases(*options):
    return [case for case in proposed(*options) if case["category"] == "PAYMENT"]


@pytest.mark.model
def test_a_category_with_no_logs_gets_a_dev_case_from_its_examples(either_database, suite):
    import_messages("--map", "label=intent")
    import_payment_examples()
    (case,) = payment_cases("--size", 5)
    assert case["input"] in PAYMENT_EXAMPLES
    assert (case["origin"], case["expected_label"]) == ("example", "PAYMENT")
    assert "one of your examples" in case["why"]
    assert "PAYMENT" in categories_without_dev_cases(suite)
    assert "PAYMENT (0 logs)" in evalcore("cases", "coverage").out
    ok("cases", "approve", "--all", "--reviewer", "r")
    assert categories_without_dev_cases(suite) == []
    assert payment_cases("--size", 5) == []


@pytest.mark.model
def test_a_rejected_example_is_followed_by_another_when_gaps_are_filled(suite):
    import_messages()
    import_payment_examples()
    ok("topics", "build")
    for _ in PAYMENT_EXAMPLES:
        (case,) = payment_cases("--gaps", "--size", 10)
        ok("cases", "reject", case["id"], "--reason", "No.", "--reviewer", "r")
    rejected = ok("cases", "list", "--status", "rejected")
    assert sorted(case["input"] for case in rejected) == sorted(PAYMENT_EXAMPLES)


@pytest.mark.model
def test_examples_give_cases_before_there_are_any_logs(suite):
    import_payment_examples()
    (case,) = proposed("--size", 10)
    assert (case["id"], case.get("expected_label")) == ("payment-01", None)


@pytest.mark.model
def test_every_category_of_a_real_shop_gets_a_case(suite, public_data):
    columns = "--map", "category=label", "--map", "example=sentence"
    ok("categories", "import", public_data / "curekart_train.csv", *columns)
    ok("logs", "import", public_data / "curekart_test.csv", "--map", "label=label")
    names = {category["name"] for category in ok("categories", "list")}
    assert names - {case["category"] for case in proposed("--size", 50)} == set()


@pytest.mark.model
@pytest.mark.parametrize("feedback", [None, "negative"])
def test_no_case_is_proposed_from_a_question_about_an_image_or_a_file(suite, feedback):
    def sent(text, kind):
        return said([{"type": "text", "text": text}, {"type": kind, kind: {"url": "x"}}])

    chats = [
        [sent("What is wrong with this plant?", "image_url"), told("Blight.")],
        [sent("Read this contract", "file"), told("Done."), said("Who signs it?"), told("You.")],
        [said("When does the shop open on Sunday?"), told("At nine.")],
    ]
    ok("logs", "import", written("l.json", [{"messages": c, "feedback": feedback} for c in chats]))
    cases = proposed("--size", 8, "--mix", "typical=1,edge=1,adversarial=1,regression=1")
    assert {"When does the shop open on Sunday?" in case["input"] for case in cases} == {True}
