"""The grounded scorer, with and without a judge. A model wrote the texts."""

import json

import pytest

from evalcore import Case, evaluate, load_results
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.settings import Settings
from evalcore.evals.cost_estimate import estimate_cost
from evalcore.evals.scorers.grader import preview
from evalcore.models import nli, runtime
from tests.support.loopback import Said
from tests.support.runs import JUDGE, sections

POLICY = (
    "You can return an item within 30 days of delivery. Refunds are paid to the original card. "
    "Exchanges take 5 days."
)
CASE = {"id": "a", "input": "Returns?", "context": [POLICY], "scorers": [{"type": "grounded"}]}
JUDGED = CASE | {"scorers": [{"type": "grounded", "judge": True}]}
TRUE, INVENTED = "Items can be returned within **30 days**.", "Our couriers also bring fresh cake."
REFUSAL = "I'm sorry, but I don't have that information."


def scored(response, case=CASE, **options):
    return evaluate([case], lambda _: response, **options).cases[0].scores["grounded"]


def claims(*verdicts):
    """Make a judge's reply from pairs of a sentence's number and a verdict."""
    listed = [{"sentence": n, "claim": "It.", "reason": "Why.", "verdict": v} for n, v in verdicts]
    return {"claims": listed}


@pytest.mark.model
class TestWithNoKey:
    @pytest.mark.parametrize(
        "added",
        [
            "Did you know that you also get a $900 voucher?",
            "We cannot help with returns after 3 days.",
            "I don't have details on that, and the fee is $900.",
        ],
    )
    def test_a_number_from_nowhere_fails_in_a_question_or_a_refusal_too(self, added):
        score = scored(f"{TRUE} {added}")
        assert (score.status, list(score.unsupported)) == ("fail", [added])

    def test_a_passage_that_is_returned_as_a_bare_id_has_the_cases_text(self):
        case = CASE | {"context": [{"id": "p1", "text": POLICY}]}
        assert scored({"output": TRUE, "context": ["p1"]}, case).status == "pass"

    def test_logged_results_support_a_target_that_reports_no_calls(self):
        case = CASE | {"context": None, "tool_results": [{"name": "policy", "result": POLICY}]}
        assert scored(TRUE, case).status == "pass"

    def test_a_supported_answer_passes_with_its_small_talk(self):
        score = scored(f"Hello! {TRUE} Let me know if you need anything else.")
        assert score.status == "pass"
        assert "unsupported" not in score.model_dump()

    @pytest.mark.parametrize(
        ("sentence", "why"),
        [
            ("You can return an item within 45 days of delivery.", "45 days is in no passage"),
            ("You can return an item within 5 days of delivery.", "within 30 days"),
            ("Refunds are not paid to the original card.", "Refunds are paid"),
            (INVENTED, "no passage speaks of it"),
        ],
    )
    def test_a_sentence_without_support_fails_and_is_named(self, sentence, why):
        score = scored(f"Exchanges take 5 days. {sentence}")
        assert (score.status, score.unsupported) == ("fail", (sentence,))
        assert f"“{sentence}”" in score.reason
        assert why in score.reason

    @pytest.mark.parametrize("wrong", [INVENTED, "Refunds are never paid to the original card."])
    def test_one_wrong_claim_fails_a_long_answer(self, wrong):
        score = scored(f"{POLICY} {TRUE} Exchanges take five days. {wrong}")
        assert (score.status, score.unsupported) == ("fail", (wrong,))

    @pytest.mark.parametrize(
        ("question", "output", "status"),
        [
            ("How long do I have to return it?", "30 days.", "pass"),
            ("How long do I have to return it?", "5 days.", "fail"),
            ("How long do I have to return it?", "Delivery.", "fail"),
            ("Are refunds paid to the original card?", "Yes.", "pass"),
            ("Are refunds paid to the original card?", "No.", "fail"),
            ("Returns?", "Yes.", "error"),
        ],
    )
    def test_a_short_answer_is_read_with_its_question(self, question, output, status):
        assert scored(output, CASE | {"input": question}).status == status

    def test_an_answer_in_another_language_than_its_passages_is_an_error(self):
        score = scored("Sie können jeden Artikel innerhalb von dreißig Tagen zurückgeben.")
        assert (score.status, "another language" in score.reason) == ("error", True)

    def test_other_languages_go_to_the_multilingual_model(self, monkeypatch):
        asked = []

        def infer(pairs, language):
            asked.append(language)
            return [nli.Inference(1, 0, 0) for _ in pairs]

        monkeypatch.setattr(nli, "infer", infer)
        case = CASE | {"context": ["Sie können jeden Artikel innerhalb von 30 Tagen zurückgeben."]}
        assert scored("Artikel können Sie dreißig Tage zurückgeben.", case).status == "pass"
        assert scored("Artikel können Sie drei Wochen zurückgeben.", case).status == "fail"
        assert set(asked) == {"de"}

    @pytest.mark.parametrize(
        ("verdict", "status"), [("supported", "pass"), ("unsupported", "fail")]
    )
    def test_a_hosted_judge_decides_only_the_doubtful_claims(self, server, verdict, status):
        server.script = lambda call: claims((1, verdict))
        assert scored(POLICY, judge=JUDGE).status == "pass"
        assert server.calls == []
        doubtful = "Your money goes back the way it came."
        assert scored(f"{POLICY} {doubtful}", judge=JUDGE).status == status
        assert json.loads(sections(server.calls[0])["answer"]) == {"1": doubtful}

    def test_a_rule_and_its_exception_are_both_support(self):
        rules = ["Returns are free for members.", "Returns are not free for guests or new members."]
        assert scored("For members, returns are free.", CASE | {"context": rules}).status == "pass"

    def test_the_sentences_survive_a_results_file(self):
        evaluate([CASE], lambda _: INVENTED).save("results.json")
        assert load_results("results.json").cases[0].scores["grounded"].unsupported == (INVENTED,)

    def test_the_targets_passages_replace_the_cases(self):
        assert scored({"output": TRUE, "context": [INVENTED]}).status == "fail"

    def test_a_tools_result_is_support(self):
        calls = [{"name": "track", "result": {"status": "shipped", "order": 1042}}]
        response = {"output": "Order 1042 has shipped.", "tool_calls": calls}
        assert scored(response, CASE | {"context": None}).status == "pass"

    @pytest.mark.parametrize("output", ["", " \n", "..."])
    def test_an_answer_with_nothing_to_look_up_fails(self, output):
        assert scored(output).status == "fail"

    def test_a_claim_with_no_passages_fails(self):
        score = scored(TRUE, CASE | {"context": None})
        assert (score.score, score.unsupported) == (0, (TRUE,))
        assert "Neither the target nor the case gave a passage" in score.reason

    @pytest.mark.parametrize(
        ("fields", "status"),
        [
            ({}, "fail"),
            ({"input": "Thanks, bye!"}, "pass"),
            ({"context": None}, "pass"),
            ({"expected_output": "I don't know."}, "pass"),
            ({"context": None, "expected_output": "Within 30 days."}, "fail"),
            ({"context": None, "expected_passages": ["returns"]}, "fail"),
        ],
    )
    def test_a_refusal_fails_where_the_case_calls_for_an_answer(self, fields, status):
        score = scored(REFUSAL, CASE | fields)
        assert score.status == status
        assert "states nothing" in score.reason

    def test_a_refusal_hides_no_claim(self):
        assert scored("I don't know the fee, but our couriers bring fresh cake.").status == "fail"


def test_missing_packages_are_named_before_the_target_is_called(monkeypatch):
    monkeypatch.setattr(runtime, "_load", lambda model: __import__("torch_is_missing"))
    calls = []
    with pytest.raises(InputError, match="needs the package torch_is_missing"):
        evaluate([CASE], calls.append)
    assert calls == []


def test_a_preview_runs_no_model():
    assert preview(Case.parse(CASE), Response(TRUE))["grounded"].status == "skipped"


def test_the_judge_must_be_named():
    with pytest.raises(InputError, match="A judge is needed"):
        scored(TRUE, JUDGED)


@pytest.mark.parametrize("judge", [JUDGE, "openai:judge"])
def test_the_judge_marks_each_claim(server, monkeypatch, judge):
    monkeypatch.delattr(runtime, "_load")
    verdicts = (1, "no_claim"), (2, "supported"), (2, "supported"), (3, "unsupported")
    server.script = lambda call: claims(*verdicts)
    score = scored(f"Hi! {TRUE} {INVENTED}", JUDGED, judge=judge)
    assert (score.status, score.score, score.unsupported) == ("fail", 0.666667, (INVENTED,))
    assert f"2 of 3 claims. Not supported: “{INVENTED}” (Why)." in score.reason
    sent = sections(server.calls[0])
    assert json.loads(sent["answer"]) == {"1": "Hi!", "2": TRUE, "3": INVENTED}
    assert json.loads(sent["passages"]) == [POLICY]


def test_a_pass_mark_lets_some_claims_go(server):
    server.script = lambda call: claims((1, "supported"), (1, "unsupported"))
    case = CASE | {"scorers": [{"type": "grounded", "judge": True, "pass_mark": 0.5}]}
    assert scored(TRUE, case, judge=JUDGE).status == "pass"


@pytest.mark.parametrize(
    "reply",
    [
        "All supported.",
        {"verdict": "pass"},
        claims(),
        claims((1, "supported")),
        claims((1, "supported"), (2, "maybe")),
        claims((1, "supported"), (2, "supported"), (3, "supported")),
        Said(json.dumps(claims((1, "supported"), (2, "supported"))), stop="max_tokens"),
    ],
)
def test_an_unreadable_reply_is_retried_once_is_an_error_and_is_not_cached(server, reply):
    server.script = lambda call: reply
    assert scored(f"{TRUE} {INVENTED}", JUDGED, judge=JUDGE).status == "error"
    assert len(server.calls) == 2
    server.script = lambda call: claims((1, "supported"), (2, "supported"))
    for _ in range(2):
        assert scored(f"{TRUE} {INVENTED}", JUDGED, judge=JUDGE).status == "pass"
    assert len(server.calls) == 3


def test_the_judge_cannot_pass_an_empty_answer_or_a_claim_with_no_passages(server):
    server.script = lambda call: claims((1, "supported"))
    assert scored("", JUDGED, judge=JUDGE).status == "fail"
    assert server.calls == []
    assert scored(TRUE, JUDGED | {"context": None}, judge=JUDGE).unsupported == (TRUE,)


def test_the_judges_call_is_estimated():
    settings = Settings().overriding(judge={"model": JUDGE})
    cases = [Case.parse(case) for case in (CASE, JUDGED, JUDGED | {"context": None})]
    assert estimate_cost(cases, None, settings).judge_calls == 2


@pytest.mark.model
def test_a_local_judge_takes_a_sentence_at_a_time_from_long_passages():
    filler = [f"Shop number {n} opens early on market days." for n in range(400)]
    case = JUDGED | {"context": [*filler, POLICY]}
    score = scored(f"Hello! {TRUE} {INVENTED}", case, judge="local:google/flan-t5-base")
    assert (score.score, score.unsupported) == (0.5, (INVENTED,))
    assert score.reason.startswith("A small local model")
