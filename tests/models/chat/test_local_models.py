"""Real models from the Hugging Face hub."""

import pytest

from evalcore import InputError, evaluate
from tests.support.runs import recorded, run, statuses, write
from tests.support.shell import evalcore

pytestmark = pytest.mark.model

LOCAL = "local:google/flan-t5-base"
DISTILBERT = {"type": "bertscore", "model": "distilbert/distilbert-base-uncased"}
REFUND = "Your refund arrives within five days."
PARAPHRASE, UNRELATED = "We will pay you back in under a week.", "Charge the battery indoors."


def scored(scorer, output, reference):
    case = {"id": "a", "input": "?", "expected_output": reference, "scorers": [scorer]}
    return evaluate([case], lambda text: output).cases[0].scores[scorer["type"]]


@pytest.mark.parametrize(
    ("output", "reference", "f1"),
    [
        (REFUND, PARAPHRASE, 0.820527),
        (REFUND, UNRELATED, 0.700919),
        ("退款 café 🙂", "Refund at the cafe", 0.653757),
        ("  Two\nlines,  spaced ", "two lines", 0.908802),
        ("long " * 600, "long", 0.635287),
        ("", "two lines", 0),
    ],
    ids=["paraphrase", "unrelated", "unicode", "spaces", "too long", "empty"],
)
def test_bertscore_gives_the_values_of_bert_score_0_3_13(output, reference, f1):
    mark = scored(DISTILBERT, output, reference)
    assert mark.score == pytest.approx(f1, abs=1e-4)
    assert mark.status == ("pass" if f1 >= 0.85 else "fail")


def test_a_layer_that_the_model_lacks_is_refused():
    with pytest.raises(InputError, match="has 6"):
        scored(DISTILBERT | {"layer": 7}, "a", "b")


def test_embedding_similarity_follows_meaning():
    near = scored({"type": "embedding"}, "You will get your refund in five days.", REFUND)
    far = scored({"type": "embedding"}, UNRELATED, REFUND)
    assert (near.status, far.status) == ("pass", "fail")


def test_the_local_judge_tells_a_right_answer_from_a_wrong_one_and_is_labelled():
    case = {"input": "Capital of France?", "expected_output": "Paris", "rubric": "It is correct."}
    golden = write("golden.json", [case | {"id": "right"}, case | {"id": "wrong"}])
    write("o.csv", "id,output\nright,It is Paris.\nwrong,It is Berlin.\n")
    done = evalcore("run", golden, "--target", "recorded:o.csv", "--judge", LOCAL)
    assert "FAIL wrong: A small local model chose “fail”" in done.out
    assert "1 passed, 1 failed" in done.out
    assert f"Judge: {LOCAL} (a small local model)" in done.out


def test_the_local_judge_answers_on_every_scale_and_refuses_what_is_too_long():
    scales = [{"scale": "0-10"}, {"choices": {"A": 1, "B": 0}}, {"criteria": ["Short", "Kind"]}]
    cases = [
        {
            "id": f"c{n}",
            "input": "Hi",
            "rubric": "A: polite. B: rude.",
            "scorers": [{"type": "judge"} | scale],
        }
        for n, scale in enumerate(scales)
    ]
    cases.append({"id": "long", "input": "word " * 3000, "rubric": "Good"})
    done = run(cases, recorded(cases), "--judge", LOCAL)
    assert [status == "error" for status in statuses(done)] == [False, False, False, True]
    assert "Use a hosted model" in done.json["cases"][3]["error"]


def test_a_local_target_answers_for_nothing_and_a_cut_off_reply_is_an_error():
    write("evalcore.toml", f'[targets.terse]\nuse = "{LOCAL}"\nmax_tokens = 2')
    cases = [{"id": "a", "input": "Translate to German: Thank you", "expected_contains": ["dank"]}]
    done = run(cases, LOCAL)
    assert (done.code, done.json["cost"]["total"]) == (0, 0)
    assert "cut off" in run(cases, "terse").json["cases"][0]["error"]
