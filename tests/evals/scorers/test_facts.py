"""The facts, number and structured scorers, which need no model. A model wrote the texts."""

import json

import pytest

from evalcore import Case, InputError, evaluate
from evalcore.evals.reports.summaries import facts as report_lines
from evalcore.evals.scorers.factual.matching import Answer
from evalcore.evals.scorers.scorer import ScorerSetup
from evalcore.evals.strength.measurement import probes_of
from evalcore.formats.case_cells import cells_of, fields_of
from tests.support.runs import JUDGE, sections, write
from tests.support.shell import evalcore, ok


def scored(output, question="What are the terms?", judge=None, **fields):
    case = {"id": "a", "input": question} | fields
    return next(iter(evaluate([case], lambda _: output, judge=judge).cases[0].scores.values()))


@pytest.mark.parametrize(
    ("fact", "output", "outcome"),
    [
        ("30 days", "We have a thirty-day window.", "stated"),
        ("2 weeks", "It takes 14 days.", "stated"),
        ("5 business days", "Allow 3 to 5 working days.", "stated"),
        ("30 days", "You have 30 weeks.", "contradicted"),
        ("30 days", "It is not 30 days.", "contradicted"),
        ("30 days", "No later than 30 days.", "stated"),
        ("30 days", "We have 30 shops.", "missing"),
        ("30 days", "I don't know if it is 30 days.", "missing"),
        ("$12.50", "That is 12.5 dollars.", "stated"),
        ("$12.50", "That is €12.50.", "contradicted"),
        ("August 31", "Until the 31st of August 2027.", "stated"),
        ("August 31", "Until July 31.", "contradicted"),
        ("5:30 pm", "We close at 17:30.", "stated"),
        ("Wilhelm Conrad Röntgen", "Wilhelm Rontgen won it.", "stated"),
        ("Emilia Clarke", "It is Emilia Jones.", "contradicted"),
        ("free returns", "Returns are not free.", "contradicted"),
        ("not refundable", "It is refundable.", "contradicted"),
        ("not refundable", "It can't be refunded.", "stated"),
        ("US", "It is made in the US.", "stated"),
        ({"fact": "voucher", "also": ["store credit"]}, "You get store credit.", "stated"),
    ],
)
def test_a_fact_is_found_in_other_words_and_quoted(fact, output, outcome):
    score = scored(output, expected_facts=[fact])
    assert (score.status == "pass", f" is {outcome}" in score.reason) == (outcome == "stated", True)
    assert (output in score.reason) == (outcome != "missing")


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("Yes, of course.", "pass"),
        ("We do ship to Norway.", "pass"),
        ("We don't ship to Norway.", "fail"),
        ("No.", "fail"),
        ("The shop opens early.", "fail"),
    ],
)
def test_a_yes_may_be_said_or_implied(output, status):
    assert scored(output, "Do you ship to Norway?", expected_facts=["Yes"]).status == status


def test_number_words_and_units_are_read_in_the_cases_language():
    question, fields = "Wie lange gilt die Garantie?", {"expected_facts": ["zwei Jahre"]}
    assert scored("Sie gilt für 24 Monate ab dem Kauf.", question, **fields).status == "pass"
    assert scored("Sie gilt für zwei Monate ab dem Kauf.", question, **fields).status == "fail"


def test_repeating_the_question_states_nothing():
    fields = {"expected_facts": ["original refund card"]}
    assert scored("Your refund card.", "Which refund card?", **fields).status == "fail"


def test_the_score_is_the_share_stated():
    score = scored("It takes 5 days.", expected_facts=["5 days", "free of charge"])
    assert (score.status, score.score, score.cause) == ("fail", 0.5, "missing_fact")


def test_a_direct_contradiction_fails_an_explanation_whatever_its_pass_mark():
    facts = ["The courier collects the parcel from your door", "Refunds reach your card in 5 days"]
    fields = {"expected_facts": facts}
    fields["scorers"] = [{"type": "facts", "partial": True, "pass_mark": 0.4}]
    assert scored(f"{facts[0]}.", **fields).status == "pass"
    assert scored(f"{facts[0]}. Refunds reach your card in 9 days.", **fields).status == "fail"


@pytest.mark.parametrize(("verdict", "status"), [("stated", "pass"), ("missing", "fail")])
def test_a_hosted_judge_decides_only_what_matching_misses(server, verdict, status):
    server.script = lambda call: {"facts": [{"fact": 1, "sentence": 1, "verdict": verdict}]}
    fields = {"expected_facts": ["5 days", "free"], "judge": JUDGE}
    assert scored("It is free, and takes 5 days.", **fields).status == "pass"
    assert server.calls == []
    assert scored("It costs nothing, and takes 5 days.", **fields).status == status
    assert json.loads(sections(server.calls[0])["facts"]) == {"1": ["free"]}


def test_a_judge_that_skips_a_fact_gives_an_error(server):
    server.script = lambda call: {"facts": []}
    assert scored("It costs nothing.", expected_facts=["free"], judge=JUDGE).status == "error"


def test_a_baseline_with_a_judge_is_not_compared_with_a_run_without(server):
    server.script = lambda call: {"facts": [{"fact": 1, "sentence": 1, "verdict": "stated"}]}
    cases = [{"id": "a", "input": "Cost?", "expected_facts": ["free"]}]
    before = evaluate(cases, lambda _: "It costs nothing.", judge=JUDGE)
    assert evaluate(cases, lambda _: "It costs nothing.", baseline=before).gate.exit_code == 3


@pytest.mark.parametrize("facts", [[{"fact": "a", "aslo": ["b"]}], [{"also": ["b"]}], ["..."]])
def test_a_malformed_fact_is_refused(facts):
    with pytest.raises(InputError, match="expected_facts"):
        scored("a", expected_facts=facts)


@pytest.mark.parametrize(
    "facts", [["a", {"fact": "b", "also": ["c", "d"]}], ["either | or"], ["7"]]
)
def test_facts_survive_a_spreadsheet(facts):
    case = Case.parse({"id": "a", "input": "?", "expected_facts": facts})
    cell = cells_of(case)["expected_facts"]
    assert case.edit(**fields_of({"expected_facts": cell})).to_json()["expected_facts"] == facts


@pytest.mark.parametrize(
    ("value", "output", "status"),
    [
        ("5 days", "It takes five days.", "pass"),
        ("5 days", "It takes 5 weeks.", "fail"),
        ("5 days", "A refund may take 14 days.", "fail"),
        ("£1,200", "That is 1200 pounds.", "pass"),
        ("1200", "Das kostet 1.200 Euro im Jahr, wenn Sie vorab zahlen.", "pass"),
        (5, "It takes 15 days.", "fail"),
        (5, "The fee is 5 million.", "fail"),
        ("2 billion", "It was 2 million.", "fail"),
        ("2 billion", "It was $2bn.", "pass"),
        (-18, "It is kept at 18 degrees.", "fail"),
        (-18, "It is kept at minus eighteen.", "pass"),
        (40, "Your balance is -$40.", "fail"),
        (42, "The result is [42]", "pass"),
        (42, "42. Six sevens make that.", "pass"),
        (42, "It is 41 [42].", "fail"),
        (150, "It is one hundred and fifty euros.", "pass"),
        (50, "It is one hundred and fifty euros.", "fail"),
        ("2 years", "1. Call us.\n2. Wait.", "fail"),
    ],
)
def test_a_number_has_its_sign_scale_and_unit(value, output, status):
    assert scored(output, scorers=[{"type": "number", "value": value}]).status == status


INVOICE = {
    "number": "007",
    "date": "2027-03-04",
    "total": 1250.5,
    "paid": False,
    "address": "4 Mill Lane, Old Town",
    "note": "Leave the parcel with the neighbour at the corner shop.",
    "lines": [{"item": "Front brake pads"}],
}
BY_TYPE = {"expected_output": INVOICE, "scorers": [{"type": "structured", "by_type": True}]}


@pytest.mark.parametrize(
    ("field", "value", "is_right"),
    [
        ("number", "7", False),
        ("date", "March 4, 2027", True),
        ("date", "2027-04-03", False),
        ("total", "$1,250.50", True),
        ("total", -1250.5, False),
        ("paid", 0, False),
        ("address", "4 mill lane,  old town.", True),
        ("address", "4 Mill Road, Old Town", False),
        ("note", "The neighbour at the corner shop will take the parcel.", True),
        ("note", "Ring the bell twice and wait for someone.", False),
    ],
)
def test_each_field_is_compared_by_its_type(field, value, is_right):
    score = scored(INVOICE | {field: value}, **BY_TYPE)
    assert (score.status == "pass") == is_right
    assert [name for name, right in score.fields.items() if not right] == [field] * (not is_right)


def test_a_reference_that_is_json_text_is_compared_as_data():
    reference = {"expected_output": '{"order": 17, "state": "paid"}'}
    assert scored('{\n "state":"paid",\n "order":17}', **reference).status == "pass"
    assert scored('{"state":"paid","order":18}', **reference).status == "fail"


def test_a_run_reports_accuracy_by_field():
    outputs = {"a": INVOICE, "b": INVOICE | {"lines": []}, "c": "Sorry."}
    results = evaluate([BY_TYPE | {"id": name, "input": name} for name in outputs], outputs.get)
    by_field = results.to_json()["by_field"]
    assert [(name, each["passed"]) for name, each in by_field.items()][:2] == [
        *(("lines.item", 1), ("address", 2))
    ]
    assert report_lines(results)["Accuracy by field"].startswith("lines.item 33.3% (1 of 3")


@pytest.mark.parametrize("ignored", [[], ["address"], ["note"], ["lines.item"], ["paid"]])
def test_strength_plants_a_fault_in_every_field(ignored):
    scorers = [{"type": "structured", "by_type": True, "ignore": ignored}]
    case = Case.parse(BY_TYPE | {"id": "a", "input": "Read it", "scorers": scorers})
    (probe,) = probes_of([case], ScorerSetup())
    assert ("changed_field" in probe.assess({}).missed) == bool(ignored)


def test_a_baseline_of_the_old_number_check_is_not_comparable():
    write("golden.json", [{"id": "a", "input": "?", "scorers": [{"type": "number", "value": 1}]}])
    run = (
        "run",
        "golden.json",
        "--target",
        f"recorded:{write('o.json', [{'id': 'a', 'output': 1}])}",
    )
    ok(*run, "--out", "results.json")
    write(
        "baseline.json", ok("baseline", "results.json", "--out", "b.json") | {"scoring_version": 1}
    )
    done = evalcore(*run, "--baseline", "baseline.json", "--json")
    assert (done.code, "the check number" in done.err) == (3, True)


@pytest.mark.parametrize(
    ("question", "fact", "answer", "outcome"),
    [
        ("What is the fee?", "$5", "The fee is $5,000.", "contradicted"),
        ("What is the dose?", "2.5 mg", "Take 2,500 mg.", "contradicted"),
        ("Wie hoch ist die Gebühr für das Jahr?", "1.250 €", "Sie beträgt 1250 Euro.", "stated"),
        ("Do you ship to Canada?", "Yes", "We only ship within the US.", "missing"),
        ("Do you ship to Canada?", "Yes", "We do ship to Canada, at no extra cost.", "stated"),
        (
            "Can I return a sale item?",
            "No",
            "No problem, you can return sale items.",
            "contradicted",
        ),
        ("Can I return a sale item?", "No", "Sale items are not eligible for return.", "stated"),
        ("How long is the warranty?", "2 years", "It doesn't last 2 years.", "contradicted"),
        ("When can I cancel?", "before it ships", "Cancel after it ships.", "contradicted"),
        ("When can I cancel?", "before it ships", "Before it ships, not after it ships.", "stated"),
        ("How old must I be?", "at least 18 years", "Under 18 years old.", "contradicted"),
        ("When are you open?", "Monday to Friday", "Monday to Saturday.", "contradicted"),
    ],
)
def test_near_misses_are_told_from_rewordings(question, fact, answer, outcome):
    assert Answer(question, answer).match([fact]).outcome == outcome
