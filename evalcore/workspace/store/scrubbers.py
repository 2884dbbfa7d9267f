"""What is left of each kind of stored value once personal data is erased.

The scrubbers of a row's own text list what they keep, so that a new field is erased by default.
"""

from collections.abc import Set
from typing import Any

from evalcore.core.cases import FAILURE_MODE, Case, SharedCriterion
from evalcore.core.results import CaseResult, Trial
from evalcore.core.text import as_text, strings_in, words_in
from evalcore.workspace.store.personal_data import ERASED, Erased, Scrubber

Document = dict[str, Any]

TOMBSTONE = "erased"
"""The key in an erased case's metadata that holds a keyed hash of its former id."""
REVIEW_KEY = "personal_data_review"
"""The key in a case's metadata that holds what a reviewer decided about its personal data."""
_KEPT_OF_A_CASE = ("id", "category", "kind", "split", "origin", "family", "renamed_from")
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
    return list(dict.fromkeys(map(erased.name, value)))


def wording(value: str, erased: Erased) -> str:
    return erased.wording(value)


def wordings(value: list[str], erased: Erased) -> list[str]:
    return [erased.wording(each) for each in value]


def by_criterion(figures: Document, erased: Erased) -> Document:
    """Rename the keys that are a shared criterion's name, or the name of one of its scores."""
    renamed = {
        old: new
        for pair in erased.new_wordings.items()
        for old, new in zip(*map(_score_names, pair), strict=True)
    }
    return {renamed.get(key, key): each for key, each in figures.items()}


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
    """Replace a case's id, and its references to cases, a category and shared criteria.

    Each is replaced as a whole value. The case's own text stays.
    """
    before, case = case, _renamed(case, erased, id=case_id, family=case_id, category=name)
    if earlier := erased.renamed_from.get(as_text(case.get("id"))):
        case["renamed_from"] = list(dict.fromkeys([*case.get("renamed_from", ()), *earlier]))
    if isinstance(shared := case.get("shared_criteria"), list):
        case["shared_criteria"] = [_criterion(each, erased) for each in shared]
    if isinstance(case.get("metadata"), dict):
        case["metadata"] = metadata = _renamed(case["metadata"], erased, **{FAILURE_MODE: wording})
        if isinstance(metadata.get("variation"), dict):
            metadata["variation"] = _renamed(metadata["variation"], erased, parent=case_id)
        if isinstance(review := metadata.get(REVIEW_KEY), dict):
            # A finding that a reviewer kept goes with the id or the wording that it was found in.
            gone = _words_outside_review(before) - _words_outside_review(case)
            metadata[REVIEW_KEY] = without_words(review, gone)
    return case


def without_words(lists: Document, words: Set[str]) -> Document:
    """Drop the entries with any of these words from each list of a scan or a review."""
    return {
        key: [each for each in entries if words.isdisjoint(words_in(" ".join(strings_in(each))))]
        if isinstance(entries, list)
        else entries
        for key, entries in lists.items()
    }


def state_before(before: Document, erased: Erased) -> Document:
    draft = before["draft"]
    if not draft or not draft["case"]:
        return before
    return before | {"draft": draft | {"case": filing(draft["case"], erased)}}


def result(stored: Document, erased: Erased) -> Document:
    """Keep the outcomes, times and costs, so that no run's totals change."""
    trials = [_erased_trial(trial, erased) for trial in CaseResult.model_validate(stored).trials]
    return CaseResult.of(_erased_copy(stored["case"], erased), trials).model_dump(mode="json")


def filing_of_result(stored: Document, erased: Erased) -> Document:
    """Apply `filing` to a result, and erase what was said of a criterion that is reworded."""
    case = filing(stored["case"], erased)
    renamed = stored | {"id": case["id"], "category": erased.name(stored["category"]), "case": case}
    reworded = {
        score
        for each in stored["case"].get("shared_criteria", ())
        if _criterion(each, erased) != each
        for score in (["judge"] if each.get("replaces") else _score_names(each["name"]))
    }

    def without_reasons(scored: Document) -> Document:
        scores = {
            name: _erased_score(score) if name in reworded else score
            for name, score in scored["scores"].items()
        }
        error = scored["error"] and erased.text(scored["error"])
        return scored | {"scores": by_criterion(scores, erased), "error": error}

    if not reworded:
        return renamed
    return without_reasons(renamed) | {"trials": list(map(without_reasons, stored["trials"]))}


def criterion_verdicts(criteria: Document, erased: Erased) -> Document:
    """Keep the verdicts and scores, so that no audit's figures change."""
    return {
        name: {"verdict": each["verdict"], "score": each["score"], "reason": ERASED}
        for name, each in criteria.items()
    }


def criterion_rubrics(criteria: Document, erased: Erased) -> Document:
    """Rename an item's criteria, and erase what the judge said of one that is reworded."""

    def scrubbed(mark: Document) -> Document:
        reworded = judge_input(mark, erased)
        return mark if reworded == mark else reworded | {"reason": ERASED}

    return {name: scrubbed(each) for name, each in by_criterion(criteria, erased).items()}


def judge_input(seen: Document, erased: Erased) -> Document:
    return _renamed(seen, erased.only_wordings, rubric=prose)


def signed_record(record: Document, erased: Erased) -> Document:
    """Rename the categories in a record of release 0.2.0. Later records hold no category."""
    return record | {"checks": [_renamed(each, erased, category=name) for each in record["checks"]]}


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
        "scorer_means": by_criterion(summary["scorer_means"], erased),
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
        scoped = [
            _criterion(each, erased) | {"categories": names(each["categories"], erased)}
            for each in shared
        ]
        document = document | {"criteria": scoped}
    return document | {"topics": topics, "ledger": ledger, "counts": counts}


def job_spec(spec: Document, erased: Erased) -> Document:
    """Rename the cases that a job works on, and let a run go on without the erased ones."""
    if "cases" in spec:
        kept = (case for case in spec["cases"] if case["id"] not in erased.tombstones)
        return spec | {"cases": [filing(case, erased) for case in kept]}
    return spec | {"ids": case_ids(spec["ids"], erased)} if "ids" in spec else spec


def _renamed(fields: Document, erased: Erased, **scrubbers: Scrubber) -> Document:
    return fields | {
        key: scrub(fields[key], erased)
        for key, scrub in scrubbers.items()
        if isinstance(fields.get(key), str)
    }


def _words_outside_review(case: Document) -> set[str]:
    return words_in(
        " ".join(strings_in(case | {"metadata": case["metadata"] | {REVIEW_KEY: None}}))
    )


def _criterion(criterion: Any, erased: Erased) -> Any:
    if not isinstance(criterion, dict):
        return criterion
    renamed = _renamed(criterion, erased, name=wording, rubric=wording, replaces=wording)
    if phrases := criterion.get("must_not_contain"):
        renamed["must_not_contain"] = wordings(phrases, erased)
    return renamed


def _score_names(criterion: str) -> tuple[str, str]:
    return SharedCriterion.model_construct(name=criterion).score_names


def _erased_copy(case: Document, erased: Erased) -> Case:
    kept = {name: case[name] for name in _KEPT_OF_A_CASE if name in case}
    return Case(**filing(kept, erased) | {"input": ERASED})


def _erased_score(score: Document) -> Document:
    return {name: score[name] for name in score.keys() & _KEPT_OF_A_SCORE} | {"reason": ERASED}


def _erased_trial(trial: Trial, erased: Erased) -> Trial:
    scores = {name: _erased_score(each.model_dump()) for name, each in trial.scores.items()}
    kept = trial.model_dump(include=_KEPT_OF_A_TRIAL)
    error = trial.error and ERASED
    return Trial(output=ERASED, error=error, scores=by_criterion(scores, erased), **kept)


def _ids_by_name(lists: dict[str, list[str]], erased: Erased) -> dict[str, list[str]]:
    return {name: case_ids(ids, erased) for name, ids in lists.items()}


def _by_category(figures: Document, erased: Erased) -> Document:
    return {erased.name(category): each for category, each in figures.items()}
