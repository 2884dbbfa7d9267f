"""What is left of each kind of stored value once personal data is erased.

The scrubbers of a row's own text list what they keep, so that a new field is erased by default.
"""

from typing import Any

from evalcore.cases import Case
from evalcore.results import CaseResult, Score, Trial
from evalcore.store.personal_data import ERASED, Erased, Scrubber
from evalcore.text import words_in

Document = dict[str, Any]

TOMBSTONE = "erased"
"""The key in an erased case's metadata that holds a keyed hash of its former id."""
_KEPT_OF_A_CASE = ("id", "category", "kind", "split", "origin", "family")
_KEPT_OF_A_SCORE = {"status", "score", "pass_mark", "stage", "cause"}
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


def name(value: str, erased: Erased) -> str:
    return erased.name(value)


def names(value: list[str], erased: Erased) -> list[str]:
    return [erased.name(each) for each in value]


def note(value: str, erased: Erased) -> str:
    """Replace ids and quotations. In what a person typed, a topic's name may be a plain word."""
    return erased.without_names.text(value)


def sentences(value: Any, erased: Erased) -> Any:
    """Treat every string in a JSON value as prose."""
    match value:
        case str():
            return erased.text(value)
        case list():
            return [sentences(item, erased) for item in value]
        case dict():
            return {key: sentences(item, erased) for key, item in value.items()}
    return value


def keywords(value: list[str], erased: Erased) -> list[str]:
    return [word for word in value if erased.words.isdisjoint(words_in(word))]


def revision(case: Document, erased: Erased) -> Document:
    """Keep how a case was filed, and the tombstone by which an old export's copy is refused."""
    tombstone = case.get("metadata", {}).get(TOMBSTONE) if case["input"] == ERASED else None
    metadata = {TOMBSTONE: tombstone or erased.tombstones[case["id"]]}
    return _erased_copy(case, erased).edit(metadata=metadata).to_json()


def filing(case: Document, erased: Erased) -> Document:
    """Rename a case's id, family, category and parent, each as a whole. All else stays."""
    renamed = _renamed(case, erased, id=case_id, family=case_id, category=name)
    match case:
        case {"metadata": {"variation": dict(lineage)} as metadata}:
            lineage = _renamed(lineage, erased, parent=case_id)
            return renamed | {"metadata": metadata | {"variation": lineage}}
    return renamed


def state_before(before: Document, erased: Erased) -> Document:
    draft = before["draft"]
    if not draft or not draft["case"]:
        return before
    return before | {"draft": draft | {"case": filing(draft["case"], erased)}}


def result(stored: Document, erased: Erased) -> Document:
    """Keep the outcomes, times and costs, so that no run's totals change."""
    trials = [_erased_trial(trial) for trial in CaseResult.model_validate(stored).trials]
    return CaseResult.of(_erased_copy(stored["case"], erased), trials).model_dump(mode="json")


def filing_of_result(stored: Document, erased: Erased) -> Document:
    case = filing(stored["case"], erased)
    return stored | {"id": case["id"], "category": erased.name(stored["category"]), "case": case}


def criterion_verdicts(criteria: Document, erased: Erased) -> Document:
    """Keep the verdicts and scores, so that no audit's figures change."""
    return {
        name: {"verdict": each["verdict"], "score": each["score"], "reason": ERASED}
        for name, each in criteria.items()
    }


def run_summary(summary: Document, erased: Erased) -> Document:
    """Rename the cases and categories that it lists, and remove the judge's erased examples."""
    families = {
        erased.id(family): _ids_by_name(sides, erased)
        for family, sides in summary["split_families"].items()
    }
    summary = summary | {
        "description": erased.text(summary["description"]),
        "filtered_out": case_ids(summary["filtered_out"], erased),
        "split_families": families,
        "by_category": _by_category(summary["by_category"], erased),
    }
    if judge := summary["judge"]:
        summary["judge"] = judge | {"prompt": erased.text(judge["prompt"])}
    if gate := summary["gate"]:
        lines = {name: list(map(erased.text, gate[name])) for name in ("reasons", "notes")}
        p_values = {erased.text(name): value for name, value in gate["p_values"].items()}
        changes = _ids_by_name(gate["changes"], erased)
        summary["gate"] = gate | lines | {"changes": changes, "p_values": p_values}
        if findings := gate.get("findings"):
            summary["gate"]["findings"] = [
                {"summary": erased.text(each["summary"]), "ids": case_ids(each["ids"], erased)}
                for each in findings
            ]
    return summary


def version_members(members: Document, erased: Erased) -> Document:
    return {
        erased.id(name): [number, side, family and erased.id(family)]
        for name, (number, side, family) in members.items()
    }


def manifest(document: Document, erased: Erased) -> Document:
    topics = [
        topic | {name: erased.name(topic[name]) for name in ("name", "theme")}
        for topic in document["topics"]
    ]
    ledger = document["ledger"] | {
        "cases": {erased.id(name): each for name, each in document["ledger"]["cases"].items()},
        "been_in_dev": case_ids(document["ledger"]["been_in_dev"], erased),
    }
    counts = document["counts"]
    counts = counts | {"by_category": _by_category(counts["by_category"], erased)}
    if listed := document.get("categories"):
        scrubbed = [_renamed(each, erased, name=name, description=prose) for each in listed]
        document = document | {"categories": scrubbed}
    if shared := document.get("criteria"):
        scoped = [each | {"categories": names(each["categories"], erased)} for each in shared]
        document = document | {"criteria": scoped}
    return document | {"topics": topics, "ledger": ledger, "counts": counts}


def job_spec(spec: Document, erased: Erased) -> Document:
    """Let a run go on without the erased cases, and an import as it is. Drop any other job's."""
    if "cases" in spec:
        kept = (case for case in spec["cases"] if case["id"] not in erased.tombstones)
        return spec | {"cases": [filing(case, erased) for case in kept]}
    return spec if "uploads" in spec else {}


def nothing(value: Any, erased: Erased) -> None:
    return None


def _renamed(fields: Document, erased: Erased, **scrubbers: Scrubber) -> Document:
    return fields | {
        key: scrub(fields[key], erased)
        for key, scrub in scrubbers.items()
        if isinstance(fields.get(key), str)
    }


def _erased_copy(case: Document, erased: Erased) -> Case:
    kept = {name: case[name] for name in _KEPT_OF_A_CASE if name in case}
    return Case(**filing(kept, erased) | {"input": ERASED})


def _erased_trial(trial: Trial) -> Trial:
    scores = {
        name: Score(reason=ERASED, **each.model_dump(include=_KEPT_OF_A_SCORE))
        for name, each in trial.scores.items()
    }
    kept = trial.model_dump(include=_KEPT_OF_A_TRIAL)
    return Trial(output=ERASED, error=trial.error and ERASED, scores=scores, **kept)


def _ids_by_name(lists: dict[str, list[str]], erased: Erased) -> dict[str, list[str]]:
    return {name: case_ids(ids, erased) for name, ids in lists.items()}


def _by_category(figures: Document, erased: Erased) -> Document:
    return {erased.name(category): each for category, each in figures.items()}
