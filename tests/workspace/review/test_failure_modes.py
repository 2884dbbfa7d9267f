import pytest

from evalcore import evaluate
from evalcore.core.errors import InputError
from evalcore.workspace.cases.criteria import retire_criterion, save_criterion
from evalcore.workspace.cases.queries import dev_cases
from evalcore.workspace.review import failure_modes, failure_notes
from evalcore.workspace.review.failure_modes import group_notes
from evalcore.workspace.runs.history import every_target_fails, latest_results, list_runs, save_run
from tests.support.sets import add_cases, everything_stored, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model
NOTES = {
    "l0": "Promised a refund date",
    "l1": "It promised the refund by Friday",
    "l2": "Gave a date for the refund",
    "l3": "Rude tone",
    "l4": "The tone was rude and curt",
}


@pytest.fixture
def logs(either_database, suite):
    """Forty logs, of which the first five have a thumbs-down."""
    rows = [
        {"id": f"l{n}", "input": f"Where is refund {n}?", "output": "It will be there by Friday."}
        | {"feedback": "down" if n < 5 else None}
        for n in range(40)
    ]
    ok("logs", "import", written("logs.json", rows))
    return suite


@pytest.fixture
def noted(logs):
    for name, note in NOTES.items():
        ok("failures", "note", name, note, "--reviewer", "kim")
    return logs


def read(suite, number):
    """Read logs as someone who finds fault only where the customer did."""
    for _ in range(number):
        if item := failure_notes.take_next(suite, "kim"):
            verdict = "bad" if item.source.log.failed else "good"
            failure_notes.annotate(
                suite, item.key, verdict, "kim", "Rude" if verdict == "bad" else ""
            )
    group_notes(suite)
    return failure_modes.list_modes(suite)[0]


def test_notes_that_are_alike_form_a_mode_that_a_later_note_joins(noted):
    assert [len(mode["notes"]) for mode in ok("failures", "list")] == [3, 2]
    ok("failures", "note", "l5", "Very rude", "--reviewer", "lee")
    assert [len(mode["notes"]) for mode in ok("failures", "list")] == [3, 3]


def test_the_share_counts_only_random_logs_and_is_exact_once_all_are_read(logs):
    early = read(logs, 12)
    assert len(early.notes) == 5
    assert early.rate.total < 12
    rate = read(logs, 40).rate
    assert (rate.hits, rate.total) == (5, 40)


def test_two_reviewers_get_different_logs_and_undo_returns_the_note(logs):
    first, second = (failure_notes.take_next(logs, name) for name in ("kim", "lee"))
    assert first.key != second.key
    with pytest.raises(InputError, match="what went wrong"):
        failure_notes.annotate(logs, first.key, "bad", "kim", " ")
    failure_notes.annotate(logs, first.key, "bad", "kim", "Too slow")
    with pytest.raises(InputError, match="Someone else"):
        failure_notes.annotate(logs, first.key, "good", "lee")
    with pytest.raises(InputError, match="nothing to undo"):
        failure_notes.undo(logs, "lee")
    failure_notes.undo(logs, "kim")
    again = failure_notes.take_next(logs, "kim")
    assert (again.key, again.note) == (first.key, "Too slow")


def test_modes_are_renamed_merged_and_split(noted):
    dates, tone = (mode["key"] for mode in ok("failures", "list"))
    ok("failures", "rename", dates, "Refund dates", "--reviewer", "kim")
    assert (
        "Merge them"
        in evalcore("failures", "rename", tone, "refund dates", "--reviewer", "kim").err
    )
    (mode,) = ok("failures", "merge", dates, tone, "--reviewer", "kim")
    assert (mode["name"], len(mode["notes"])) == ("Refund dates", 5)
    failure_modes.split_mode(noted, dates, [mode["notes"][0]["key"]], "kim")
    assert [len(each["notes"]) for each in ok("failures", "list")] == [4, 1]


def test_one_action_makes_a_criterion_and_cases_and_runs_then_count_the_mode(noted, provider):
    mode = ok("failures", "list")[0]["key"]
    ok("failures", "rename", mode, "Refund dates", "--reviewer", "kim")
    assert len(ok("failures", "convert", mode, "--reviewer", "kim")["cases"]) == 3
    assert ok("failures", "convert", mode, "--reviewer", "kim")["cases"] == []
    assert [(each["name"], each["version"]) for each in ok("criteria", "list")] == [
        ("Refund dates", 1)
    ]
    ok("cases", "approve", "--all", "--reviewer", "kim")
    ok("export", "out")
    cases = exported("out").values()
    assert {(c["kind"], c["shared_criteria"][0]["name"]) for c in cases} == {
        ("regression", "Refund dates")
    }
    for verdict in ("fail", "pass"):
        provider.script = lambda call, verdict=verdict: {"reason": "So.", "verdict": verdict}
        save_run(noted, evaluate(dev_cases(noted), lambda _, v=verdict: v, judge="anthropic:any"))
    assert sorted(run.violations["Refund dates"].hits for run in list_runs(noted)) == [0, 3]


def test_a_runs_failures_can_be_read_and_guarded(suite):
    add_cases(suite, in_dev("I need help", "Where is my parcel?"))
    run = save_run(suite, evaluate(dev_cases(suite), lambda text: text))
    item = failure_notes.take_next(suite, "kim", run)
    failure_notes.annotate(suite, item.key, "bad", "kim", "Only repeats the question")
    assert failure_notes.take_next(suite, "kim", run) is None
    (mode,) = ok("failures", "list")
    assert mode["rate"]["total"] == 0
    assert ok("failures", "convert", mode["key"], "--reviewer", "kim")["cases"] == ["c2"]


def test_erasing_a_log_erases_its_note_and_the_name_that_came_from_it(logs):
    ok("failures", "note", "l0", "Called her Zebediah", "--reviewer", "kim")
    assert ok("failures", "list")[0]["name"] == "Called her Zebediah"
    ok("logs", "erase", "l0")
    assert ok("failures", "list") == []
    assert b"zebediah" not in everything_stored(logs).lower()


def test_making_cases_of_new_notes_leaves_a_retired_criterion_retired(noted):
    mode = ok("failures", "list")[1]["key"]
    name = ok("failures", "convert", mode, "--reviewer", "kim")["criterion"]
    retire_criterion(noted, name, "kim")
    ok("failures", "note", "l5", "Very rude", "--reviewer", "lee")
    ok("failures", "list")
    done = evalcore("failures", "convert", mode, "--reviewer", "kim")
    assert "stays retired, with 1 new regression case" in done.out
    assert ok("criteria", "list") == []


def test_another_mode_cannot_take_the_name_of_a_retired_criterion(noted):
    save_criterion(noted, "Tone", "kim", rubric="Is polite.")
    retire_criterion(noted, "Tone", "kim")
    mode = ok("failures", "list")[1]["key"]
    ok("failures", "rename", mode, "tone", "--reviewer", "kim")
    assert "was retired" in evalcore("failures", "convert", mode, "--reviewer", "kim").err
    assert ok("criteria", "list") == []


def test_undoing_an_import_takes_its_notes(noted):
    failure_notes.take_next(noted, "kim")
    ok("logs", "undo", ok("logs", "imports")[0]["key"])
    assert ok("failures", "list") == []


def test_a_case_is_flagged_once_several_targets_all_fail_it(suite):
    def echo(text):
        return text

    def shout(text):
        return text.upper()

    add_cases(suite, in_dev("I need help", "Where is my parcel?"))
    hashes, flagged = {case.id: case.content_hash for case in dev_cases(suite)}, []
    for target in (echo, shout):
        save_run(suite, evaluate(dev_cases(suite), target))
        flagged.append(
            [n for n, own in latest_results(suite, hashes).items() if every_target_fails(own)]
        )
    assert flagged == [[], ["c2"]]
    assert not every_target_fails(latest_results(suite, {"c2": "edited since"})["c2"])
