"""What is left of each kind of stored value once personal data is erased.

The scrubbers of a row's own text list what they keep, so that a new field is erased by default.
"""

from typing import Any

from evalcore.cases import Case
from evalcore.results import CaseResult, Score, Trial
from evalcore.store.personal_data import ERASED, Erased

Document = dict[str, Any]

TOMBSTONE = "erased"
"""The key in an erased case's metadata that holds a keyed hash of its former id."""
_KEPT_OF_A_CASE = ("id", "category", "kind", "split", "origin", "family")
_KEPT_OF_A_TRIAL = {
    *("status", "answered", "latency_ms", "cached", "filtered"),
    *("target_spend", "judge_spend"),
}


def case_id(value: str, erased: Erased) -> str:
    return erased.id(value)


def case_ids(value: list[str], erased: Erased) -> list[str]:
    return [erased.id(each) for each in value]


def prose(value: str, erased: Erased) -> str:
    return erased.text(value)


def topic_name(value: str, erased: Erased) -> str:
    return ERASED if erased.has_erased_word(value) else value


def keywords(value: list[str], erased: Erased) -> list[str]:
    return [word for word in value if not erased.has_erased_word(word)]


def revision(case: Document, erased: Erased) -> Document:
    """Keep how a case was filed, and the tombstone by which an old export's copy is refused."""
    tombstone = case.get("metadata", {}).get(TOMBSTONE) if case["input"] == ERASED else None
    metadata = {TOMBSTONE: tombstone or erased.tombstones[case["id"]]}
    return _erased_copy(case, erased).edit(metadata=metadata).to_json()


def family_of_case(case: Document, erased: Erased) -> Document:
    """Rename a case's family, which has the id of its first member."""
    return case | {"family": erased.id(case["family"])} if case.get("family") else case


def state_before(before: Document, erased: Erased) -> Document:
    draft = before["draft"]
    if not draft or not draft["case"]:
        return before
    return before | {"draft": draft | {"case": family_of_case(draft["case"], erased)}}


def result(stored: Document, erased: Erased) -> Document:
    """Keep the outcomes, times and costs, so that no run's totals change."""
    trials = [_erased_trial(trial) for trial in CaseResult.model_validate(stored).trials]
    return CaseResult.of(_erased_copy(stored["case"], erased), trials).model_dump(mode="json")


def family_of_result(stored: Document, erased: Erased) -> Document:
    return stored | {"case": family_of_case(stored["case"], erased)}


def run_summary(summary: Document, erased: Erased) -> Document:
    """Rename the cases that the gate lists, and remove the examples in the judge's prompt."""
    families = {
        erased.id(family): _ids_by_name(sides, erased)
        for family, sides in summary["split_families"].items()
    }
    summary = summary | {
        "description": erased.text(summary["description"]),
        "filtered_out": case_ids(summary["filtered_out"], erased),
        "split_families": families,
    }
    if judge := summary["judge"]:
        summary["judge"] = judge | {"prompt": erased.text(judge["prompt"])}
    if gate := summary["gate"]:
        lines = {name: list(map(erased.text, gate[name])) for name in ("reasons", "notes")}
        summary["gate"] = gate | lines | {"changes": _ids_by_name(gate["changes"], erased)}
    return summary


def version_members(members: Document, erased: Erased) -> Document:
    return {
        erased.id(name): [number, side, family and erased.id(family)]
        for name, (number, side, family) in members.items()
    }


def manifest(document: Document, erased: Erased) -> Document:
    topics = [
        topic | {name: topic_name(topic[name], erased) for name in ("name", "theme")}
        for topic in document["topics"]
    ]
    ledger = document["ledger"] | {
        "cases": {erased.id(name): each for name, each in document["ledger"]["cases"].items()},
        "been_in_dev": case_ids(document["ledger"]["been_in_dev"], erased),
    }
    return document | {"topics": topics, "ledger": ledger}


def tried_judge(judge: Document, erased: Erased) -> Document:
    """Remove the erased examples, and a rewrite of an erased case's rubric."""
    if judge["replaces"] in erased.rubrics:
        judge = judge | {"replaces": ERASED, "rubric": None}
    return judge | {"instructions": erased.text(judge["instructions"])}


def tryout_verdicts(verdicts: list[Document], erased: Erased) -> list[Document]:
    """Rename the cases. A judge that saw an erased one as an example may quote it in any reason."""
    saw_erased = any(each["id"] in erased.new_ids for each in verdicts)
    reason = {"reason": ERASED} if saw_erased else {}
    return [
        each | {"id": erased.id(each["id"]), "family": erased.id(each["family"])} | reason
        for each in verdicts
    ]


def job_spec(spec: Document, erased: Erased) -> Document:
    """Drop a job's copies of cases. An import has none: it names its uploads."""
    return spec if "uploads" in spec else {}


def nothing(value: Any, erased: Erased) -> None:
    return None


def _erased_copy(case: Document, erased: Erased) -> Case:
    kept = {name: case[name] for name in _KEPT_OF_A_CASE if name in case}
    return Case(**kept | {"id": erased.id(case["id"]), "input": ERASED})


def _erased_trial(trial: Trial) -> Trial:
    scores = {
        name: Score(status=each.status, score=each.score, pass_mark=each.pass_mark, reason=ERASED)
        for name, each in trial.scores.items()
    }
    kept = trial.model_dump(include=_KEPT_OF_A_TRIAL)
    return Trial(output=ERASED, error=trial.error and ERASED, scores=scores, **kept)


def _ids_by_name(lists: dict[str, list[str]], erased: Erased) -> dict[str, list[str]]:
    return {name: case_ids(ids, erased) for name, ids in lists.items()}
