"""No case text leaves with an unreviewed finding. All examples are model-written."""

import errno
import json
import re
import shutil
from pathlib import Path

import pytest

from evalcore.models import ner
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.criteria import save_criterion
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, CaseDraft, open_draft
from evalcore.workspace.cases.holdout import access_log
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.privacy.replacement import replace_findings
from evalcore.workspace.privacy.scan import scan_cases
from evalcore.workspace.proposals.log_cases import recut_draft
from evalcore.workspace.review import queue
from evalcore.workspace.sync.versions import list_versions
from evalcore.workspace.topics.categories.catalogue import describe_category
from tests.support.github import edit_golden
from tests.support.sets import RELEASED, add_cases, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model

NAME = "Ines Duarte"
SAID = f"I am {NAME}. Where is my parcel?"
CLEAN = {"unreviewed": 0, "unscanned": 0}


@pytest.fixture(autouse=True)
def read(monkeypatch):
    """The texts that were read by a stand-in for the model, which knows one name."""
    texts = []

    def find_people(new):
        texts.extend(new)
        return [[found.span() for found in re.finditer(NAME, text, re.I)] for text in new]

    monkeypatch.setattr(ner, "find_people", find_people)
    monkeypatch.setattr(ner, "is_common_word", lambda word: word.lower() not in NAME.lower())
    return texts


def leaked(folder="evals"):
    files = "".join(path.read_text("utf-8") for path in Path(folder).iterdir())
    return re.findall(r"(?<![a-z])(?:ines|duarte)", files.lower())


def assert_stops_until_replaced(listed):
    refused = evalcore("export", "evals")
    assert refused.code == 2
    assert listed in refused.err
    ok("cases", "scan", "--replace")
    assert ok("export", "evals")["personal_data"] == CLEAN
    assert leaked() == []


@pytest.mark.parametrize(
    "options", [(), ("--version", "Q4"), ("--format", "promptfoo"), ("--format", "deepeval")]
)
def test_a_refused_export_lists_the_findings_and_leaves_no_trace(suite, options):
    add_cases(suite, in_dev(SAID, "Mail kim@mail.org"))
    if "--version" in options:
        ok("versions", "freeze", "Q4")
    versions, done = list_versions(suite), evalcore("export", "evals", *options)
    assert done.code == 2
    assert f"c1: {NAME} (name)\n  c2: kim@mail.org (email)" in done.err
    assert not Path("evals").exists()
    assert (list_versions(suite), access_log(suite)) == (versions, [])


def test_a_name_in_a_judged_answer_stops_the_export(suite):
    add_cases(
        suite, in_dev("Hello", judged_answers=[{"output": f"Ask {NAME}.", "verdict": "fail"}])
    )
    assert_stops_until_replaced(f"c1: {NAME}")


def test_an_edited_file_brings_back_no_name_that_was_replaced(suite):
    add_cases(suite, in_dev(SAID))
    ok("export", "evals", "--allow-personal-data")
    edit_golden(lambda cases: cases["c1"].update(rubric=f"Greets {NAME}."), "evals")
    ok("cases", "scan", "--replace")
    ok("cases", "import", "evals")
    ok("cases", "approve", "c1", "--reviewer", "r")
    ok("export", "evals")
    assert (leaked(), exported("evals")["c1"]["rubric"].startswith("Greets")) == ([], True)


def test_a_push_is_refused_before_anything_is_sent(suite, platform):
    add_cases(suite, in_dev(SAID))
    assert f"c1: {NAME}" in evalcore("push", "prod").err
    assert platform.requests == []
    assert ok("push", "prod", "--allow-personal-data")["added"] == 1


def test_the_override_scans_nothing_and_holds_for_one_export(suite, read):
    add_cases(suite, in_dev(SAID, "Mail kim@mail.org"))
    done = ok("export", "evals", "--allow-personal-data")
    assert (done["personal_data"], read) == ({"unreviewed": 1, "unscanned": 2}, [])
    assert exported("evals")["c1"]["input"] == SAID
    assert evalcore("export", "evals").code == 2


def test_a_shell_replaces_some_findings_and_keeps_others(suite):
    add_cases(suite, in_dev(f"{SAID} I wrote to help@shop.org.", expected_contains=["Ines"]))
    assert evalcore("cases", "scan", "--replace", "--keep", "hepl@shop.org").code == 2
    assert ok("cases", "scan", "--replace", "--keep", "help@shop.org")["changed"] == 1
    ok("export", "evals")
    case = exported("evals")["c1"]
    assert leaked() == []
    assert case["input"].startswith(f"I am {case['expected_contains'][0]} ")
    assert case["input"].endswith("help@shop.org.")


def test_a_shell_decides_only_the_named_case_and_approves_no_waiting_one(suite):
    add_cases(suite, in_dev(SAID, f"Thanks from {NAME}"), approve=False)
    ok("cases", "scan", "--case", "c2", "--replace")
    assert [each["id"] for each in ok("cases", "scan")["cases"]] == ["c1"]
    assert get_case(suite, "c2").status == "pending"


def test_a_variation_gets_its_originals_name_and_its_prompt_is_scanned(suite):
    original, variation = in_dev(SAID, f"{NAME} here, my parcel is late")
    lineage = {"parent": "c1", "prompt": "Write as kim@mail.org would."}
    add_cases(suite, [original, variation | {"metadata": {"variation": lineage}}])
    assert_stops_until_replaced("kim@mail.org (email)")
    first, second = exported("evals").values()
    assert second["input"].split()[0] == first["input"].split()[2]
    assert "kim@mail.org" not in second["metadata"]["variation"]["prompt"]


def test_keeping_a_finding_frees_a_frozen_version_and_replacing_does_not(suite):
    add_cases(suite, in_dev(SAID, "Mail help@shop.org"))
    ok("versions", "freeze", "Q4")
    ok("cases", "scan", "--replace", "--keep", "help@shop.org")
    refusal = evalcore("export", "evals", "--version", "Q4").err
    assert NAME in refusal
    assert "help@shop.org" not in refusal


def test_a_held_out_case_is_only_counted_until_a_logged_look(suite):
    first, second = in_dev("Reset my password", SAID)
    add_cases(suite, [first, second | {"split": "holdout"}])
    ok("export", "other", "--format", "promptfoo")
    refusal = evalcore("export", "evals").err
    assert "held-out #2: 1 finding" in refusal
    assert [word for word in ("Ines", "c2") if word in refusal] == []
    assert ok("cases", "scan", "--replace")["changed"] == 0
    assert access_log(suite) == []
    assert NAME in evalcore("cases", "scan", "--held-out", "For export").out
    assert [(each.subject, each.reason) for each in access_log(suite)] == [
        ("Case #2", "For export")
    ]
    ok("cases", "scan", "--held-out", "For export", "--replace")
    assert ok("export", "evals")["counts"]["holdout"] == 1
    assert leaked() == []


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_what_a_release_exported_is_not_read_again(release, read, monkeypatch):
    shutil.copytree(RELEASED / release / "workspace", ".evalcore")
    monkeypatch.setattr("evalcore.workspace.cases.similarity.embed", None)
    ok("export", "evals")
    ok("export", "again", "--version", "released")
    assert read == []
    assert exported("evals") == exported(RELEASED / release / "evals")


def test_a_restored_export_is_exempt_until_a_case_changes(suite, read):
    add_cases(suite, in_dev(SAID))
    ok("export", "evals", "--allow-personal-data")
    ok("cases", "import", "evals", "--suite", "other")
    ok("export", "again", "--suite", "other")
    assert read == []
    changed = [exported("evals")["c1"] | {"input": f"{SAID} Hurry."}]
    ok("cases", "import", written("changed.json", changed), "--suite", "other")
    ok("cases", "approve", "c1", "--reviewer", "kim", "--suite", "other")
    assert evalcore("export", "again", "--suite", "other").code == 2


def test_a_note_in_a_failure_modes_cases_and_criterion_stops_the_export(suite):
    log = {"id": "a", "input": "Where is my refund?", "output": "No idea."}
    ok("logs", "import", written("logs.json", [log]))
    ok("failures", "note", "a", f"It was rude to {NAME}", "--reviewer", "kim")
    ok("failures", "list")
    ok("failures", "convert", 1, "--reviewer", "kim")
    ok("cases", "approve", "--all", "--reviewer", "kim")
    assert_stops_until_replaced("The shared criterion")
    (case,) = exported("evals").values()
    assert case["metadata"]["failure_mode"] == case["shared_criteria"][0]["name"]


@pytest.mark.parametrize(
    ("place", "write"),
    [
        ("criterion “Tone”", lambda s: save_criterion(s, "Tone", "r", rubric=f"Kind to {NAME}")),
        ("category “Law”", lambda s: describe_category(s, "Law", f"As {NAME} asked", "r")),
        ("description", lambda s: s.configure("r", description=f"For {NAME}")),
    ],
)
def test_a_name_in_a_shared_text_stops_the_export(suite, place, write):
    add_cases(suite, in_dev("Where is my parcel?"))
    write(suite)
    assert_stops_until_replaced(f"{place}: {NAME} (name)")


def test_a_shared_text_is_searched_for_the_names_that_cases_have(suite):
    add_cases(suite, in_dev(SAID, category="Duarte divorce"))
    assert_stops_until_replaced("The category “Duarte divorce”: Duarte (name)")
    assert exported("evals")["c1"]["category"] == "[NAME] divorce"


def test_a_name_that_is_kept_in_a_case_is_not_replaced_in_a_shared_text(suite):
    add_cases(suite, in_dev(SAID, category="ines_duarte_books"))
    ok("cases", "scan", "--replace", "--keep", NAME)
    ok("export", "evals")
    assert exported("evals")["c1"]["category"] == "ines_duarte_books"


def test_a_finding_in_a_shared_text_can_be_kept(suite):
    add_cases(suite, in_dev("Where is my parcel?"))
    save_criterion(suite, "Contact", "r", rubric="It gives help@shop.org.")
    assert evalcore("export", "evals").code == 2
    ok("cases", "scan", "--keep", "help@shop.org")
    ok("export", "evals")


def test_a_name_in_an_id_leaves_the_export_and_the_baseline(suite):
    (case,) = in_dev("When is the hearing?")
    add_cases(suite, [case | {"id": "ines-duarte-divorce-01"}])
    ok("export", "evals", "--allow-personal-data")
    outputs = written("outputs.json", [{"id": "ines-duarte-divorce-01", "output": "help"}])
    ok("run", "evals/golden.json", "--target", f"recorded:{outputs}", "--out", "results.json")
    ok("baseline", "results.json", "--out", "evals/baseline.json")
    assert_stops_until_replaced("ines duarte (name, in its id)")
    outcomes = json.loads(Path("evals/baseline.json").read_bytes())["outcomes"]
    assert [each["id"] for each in outcomes] == list(exported("evals"))


@pytest.mark.parametrize("fields", [{"id": "ines-duarte-01"}, {"family": "ines-duarte"}])
def test_a_name_in_a_family_or_in_a_retired_cases_id_stops_the_export(suite, fields):
    first, second = in_dev("When is the hearing?", "Where is my parcel?")
    add_cases(suite, [first | fields, second])
    if "id" in fields:
        curation.retire(suite, fields["id"], "kim")
    assert_stops_until_replaced("ines duarte (name)")


def test_approving_a_replaced_case_gives_it_a_new_id(suite):
    add_cases(suite, [in_dev(SAID)[0] | {"id": "duarte-parcel-01"}], approve=False)
    scan_cases(suite)
    entry = get_case(suite, "duarte-parcel-01")
    new_id = queue.approve(suite, replace_findings(suite, entry.case, {}), entry.revision, "kim")
    ok("export", "evals")
    assert (list(exported("evals")), leaked()) == ([new_id], [])


@pytest.fixture
def replaced_case(suite):
    """A waiting case from the last turn of a conversation, with its name replaced."""
    turns = [SAID, f"It comes on Monday, {NAME}.", "Can it come sooner than that?", "No."]
    roles = ["user", "assistant"] * 2
    messages = [{"role": role, "content": text} for role, text in zip(roles, turns, strict=True)]
    ok("logs", "import", written("logs.json", [{"id": "a", "messages": messages}]))
    case_id = ok("cases", "cut", "a", "--turn", 2)["id"]
    ok("cases", "scan", "--replace")
    return get_case(suite, case_id)


@pytest.mark.parametrize("way", ["recut", "draft", "cut"])
def test_another_turn_of_the_log_has_the_same_invented_name(suite, replaced_case, way):
    case_id = replaced_case.case.id
    if way == "recut":
        ok("cases", "recut", case_id, "--turn", 1)
    elif way == "draft":
        recut_draft(suite, CaseDraft(replaced_case.case, replaced_case.revision), 1, "kim")
    else:
        case_id = ok("cases", "cut", "a", "--turn", 1)["id"]
    case = open_draft(suite, REVIEW_DRAFTS, case_id, "kim").draft.case
    assert case.input == replaced_case.case.messages[0].text != SAID
    assert ok("cases", "scan")["cases"] == []


def test_a_full_disk_leaves_the_earlier_export_whole(suite, monkeypatch):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    ok("export", "evals")
    before = {path: path.read_bytes() for path in Path("evals").iterdir()}
    curation.retire(suite, "c1", "kim")
    write_bytes = Path.write_bytes

    def fail_on_manifest(path, content):
        if "manifest" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail_on_manifest)
    assert [evalcore("export", folder).code for folder in ("evals", "new")] == [2, 2]
    assert {path: path.read_bytes() for path in Path("evals").iterdir()} == before
    assert list(Path("new").glob("*")) == []


def test_an_export_names_the_categories_with_no_dev_case(suite):
    add_cases(suite, in_dev("Where is my parcel?", category="Delivery"))
    for name in ("Delivery", "Payments"):
        describe_category(suite, name, "", "kim")
    assert ok("export", "evals")["categories_without_dev_cases"] == ["Payments"]
    assert "No dev case tests these categories: Payments." in evalcore("export", "evals").out
