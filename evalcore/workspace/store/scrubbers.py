"""Scrubbers: the functions that apply an erasure or a renaming to each kind of stored value.

The tables declare which scrubber each column uses. A scrubber that erases a row's own text lists
the fields that it keeps, so that a new field is erased by default.
"""

from collections.abc import Set
from typing import Any

from evalcore.core.cases import FAILURE_MODE, Case, SharedCriterion
from evalcore.core.results import CaseResult, Trial
from evalcore.core.text import as_text, digest, strings_in, words_in
from evalcore.workspace.store.personal_data import ERASED, Rewrites, Scrubber

Document = dict[str, Any]

TOMBSTONE = "erased"
"""The key in an erased case's metadata that holds a keyed hash of its former id."""
REVIEW_KEY = "personal_data_review"
"""The key in a case's metadata that holds what a reviewer decided about its personal data."""
_KEPT_CASE_FIELDS = ("id", "category", "kind", "split", "origin", "family", "renamed_from")
_KEPT_SCORE_FIELDS = {"status", "score", "pass_mark", "stage", "cause"}
_KEPT_TRIAL_FIELDS = {
    *("status", "answered", "latency_ms", "cached", "filtered"),
    *("target_spend", "judge_spend", "simulator_spend"),
}


def case_id(value: str, rewrites: Rewrites) -> str:
    """Replace a renamed case's id."""
    return rewrites.id(value)


def case_ids(value: list[str], rewrites: Rewrites) -> list[str]:
    """Replace the ids of renamed cases in a list."""
    return [rewrites.id(each) for each in value]


def prose(value: str, rewrites: Rewrites) -> str:
    """Replace the quotations, ids, names and wordings in a free text."""
    return rewrites.text(value)


def name(value: str, rewrites: Rewrites) -> str:
    """Replace the name of a renamed topic, theme or category."""
    return rewrites.name(value)


def names(value: list[str], rewrites: Rewrites) -> list[str]:
    """Replace the names of renamed categories in a list, and drop duplicates."""
    return list(dict.fromkeys(map(rewrites.name, value)))


def wording(value: str, rewrites: Rewrites) -> str:
    """Replace the text of a reworded criterion or failure mode."""
    return rewrites.wording(value)


def wordings(value: list[str], rewrites: Rewrites) -> list[str]:
    """Replace the texts of reworded criteria in a list."""
    return [rewrites.wording(each) for each in value]


def by_criterion(figures: Document, rewrites: Rewrites) -> Document:
    """Rename the keys that are a shared criterion's name, or the name of one of its scores."""
    renamed = {
        old: new
        for pair in rewrites.new_wordings.items()
        for old, new in zip(*map(_score_names, pair), strict=True)
    }
    return {renamed.get(key, key): each for key, each in figures.items()}


def note(value: str, rewrites: Rewrites) -> str:
    """Scrub a reviewer's note. Topic names stay, since in a note they may be ordinary words."""
    return rewrites.without_names.text(value)


def sentences(value: Any, rewrites: Rewrites) -> Any:
    """Replace the quotations, ids, names and wordings in every string of a JSON value."""
    match value:
        case str():
            return rewrites.text(value)
        case list():
            return [sentences(item, rewrites) for item in value]
        case dict():
            return {key: sentences(item, rewrites) for key, item in value.items()}
    return value


def keywords(value: list[str], rewrites: Rewrites) -> list[str]:
    """Drop a topic's keywords that contain a word which only erased logs used."""
    return [word for word in value if rewrites.words.isdisjoint(words_in(word))]


def revision(case: Document, rewrites: Rewrites) -> Document:
    """Erase a case's revision, except its id, classification and the tombstone of its old id."""
    tombstone = case.get("metadata", {}).get(TOMBSTONE) if case["input"] == ERASED else None
    metadata = {TOMBSTONE: tombstone or rewrites.tombstones[case["id"]]}
    return _erased_copy(case, rewrites).edit(metadata=metadata).to_json()


def answer_key(case_id: str, judged: Document) -> str:
    """Identify a judged answer by its case, its output and its calls."""
    return digest(case_id, judged.get("output"), judged.get("tool_calls") or [])


def case_references(case: Document, rewrites: Rewrites) -> Document:
    """Replace a case's id and its references to other cases, a category and shared criteria.

    Each reference is replaced as a whole value. The case's own text is unchanged.
    """
    before, case = case, _scrub_fields(case, rewrites, id=case_id, family=case_id, category=name)
    if earlier := rewrites.renamed_from.get(as_text(case.get("id"))):
        case["renamed_from"] = list(dict.fromkeys([*case.get("renamed_from", ()), *earlier]))
    if isinstance(shared := case.get("shared_criteria"), list):
        case["shared_criteria"] = [_criterion(each, rewrites) for each in shared]
    if isinstance(judged := case.get("judged_answers"), list):
        case["judged_answers"] = [
            _scrub_fields(each, rewrites, criterion=wording)
            for each in judged
            if answer_key(as_text(before.get("id")), each) not in rewrites.answers
        ]
    if isinstance(case.get("metadata"), dict):
        case["metadata"] = metadata = _scrub_fields(
            case["metadata"], rewrites, **{FAILURE_MODE: wording}
        )
        if isinstance(metadata.get("variation"), dict):
            metadata["variation"] = _scrub_fields(metadata["variation"], rewrites, parent=case_id)
        if isinstance(review := metadata.get(REVIEW_KEY), dict):
            # Drop a kept finding when the id or wording that contained it is replaced.
            gone = _words_outside_review(before) - _words_outside_review(case)
            metadata[REVIEW_KEY] = without_words(review, gone)
    return case


def without_words(lists: Document, words: Set[str]) -> Document:
    """Drop the entries that contain any of `words` from each list in a scan or a review."""
    return {
        key: [each for each in entries if words.isdisjoint(words_in(" ".join(strings_in(each))))]
        if isinstance(entries, list)
        else entries
        for key, entries in lists.items()
    }


def undo_state(before: Document, rewrites: Rewrites) -> Document:
    """Replace the references in the draft that undoing a decision would restore."""
    draft = before["draft"]
    if not draft or not draft["case"]:
        return before
    return before | {"draft": draft | {"case": case_references(draft["case"], rewrites)}}


def result(stored: Document, rewrites: Rewrites) -> Document:
    """Erase a case's result, except its outcomes, times and costs, so that totals don't change."""
    whole = CaseResult.model_validate(stored)
    trials = [_erased_trial(trial, rewrites) for trial in whole.trials]
    erased = CaseResult.of(_erased_copy(stored["case"], rewrites), trials)
    erased.confirming_trials = [_erased_trial(each, rewrites) for each in whole.confirming_trials]
    return erased.model_dump(mode="json")


def result_references(stored: Document, rewrites: Rewrites) -> Document:
    """Replace the references in a result, and erase the judge's reasons for reworded criteria."""
    case = case_references(stored["case"], rewrites)
    renamed = stored | {
        "id": case["id"],
        "category": rewrites.name(stored["category"]),
        "case": case,
    }
    reworded = {
        score
        for each in stored["case"].get("shared_criteria", ())
        if _criterion(each, rewrites) != each
        for score in (["judge"] if each.get("replaces") else _score_names(each["name"]))
    }

    def without_reasons(scored: Document) -> Document:
        scores = {
            name: _erased_score(score) if name in reworded else score
            for name, score in scored["scores"].items()
        }
        error = scored["error"] and rewrites.text(scored["error"])
        return scored | {"scores": by_criterion(scores, rewrites), "error": error}

    if not reworded:
        return renamed
    lists = stored.keys() & {"trials", "confirming_trials"}
    return without_reasons(renamed) | {
        key: list(map(without_reasons, stored[key])) for key in lists
    }


def log_outcomes(outcomes: Document, rewrites: Rewrites) -> Document:
    """Erase the reasons of a scored log's outcomes, and keep the verdicts."""
    return {name: each | {"reason": ERASED} for name, each in outcomes.items()}


def log_outcome_names(outcomes: Document, rewrites: Rewrites) -> Document:
    """Rename the criteria of a scored log, and erase each reason that quotes an old wording."""
    return {
        name: each if rewrites.only_wordings.text(each["reason"]) == each["reason"] else erased
        for name, each in by_criterion(outcomes, rewrites).items()
        for erased in [each | {"reason": ERASED}]
    }


def criterion_verdicts(criteria: Document, rewrites: Rewrites) -> Document:
    """Erase the reasons in an audit item's criteria, and keep the verdicts and scores."""
    return {
        name: {"verdict": each["verdict"], "score": each["score"], "reason": ERASED}
        for name, each in criteria.items()
    }


def criterion_rubrics(criteria: Document, rewrites: Rewrites) -> Document:
    """Rename an audit item's criteria, and erase the judge's reason for each reworded one."""

    def scrubbed(verdict: Document) -> Document:
        reworded = judge_input(verdict, rewrites)
        return verdict if reworded == verdict else reworded | {"reason": ERASED}

    return {name: scrubbed(each) for name, each in by_criterion(criteria, rewrites).items()}


def judge_input(fields: Document, rewrites: Rewrites) -> Document:
    """Replace reworded criteria in the rubric that a judge was given."""
    return _scrub_fields(fields, rewrites.only_wordings, rubric=prose)


def signed_record(record: Document, rewrites: Rewrites) -> Document:
    """Rename the categories in a signed audit record. Only records of release 0.2.0 have any."""
    return record | {
        "checks": [_scrub_fields(each, rewrites, category=name) for each in record["checks"]]
    }


def run_summary(summary: Document, rewrites: Rewrites) -> Document:
    """Rename the cases and categories in a run's summary, and remove erased judge examples."""
    families = {
        rewrites.id(family): _ids_by_name(ids_by_split, rewrites)
        for family, ids_by_split in summary["split_families"].items()
    }
    summary = summary | {
        "description": rewrites.text(summary["description"]),
        "filtered_out": case_ids(summary["filtered_out"], rewrites),
        "split_families": families,
        "by_category": _by_category(summary["by_category"], rewrites),
        "scorer_means": by_criterion(summary["scorer_means"], rewrites),
    }
    if judge := summary["judge"]:
        summary["judge"] = judge | {"prompt": rewrites.text(judge["prompt"])}
    if gate := summary["gate"]:
        lines = {name: list(map(rewrites.text, gate[name])) for name in ("reasons", "notes")}
        p_values = {rewrites.text(name): value for name, value in gate["p_values"].items()}
        changes = _ids_by_name(gate["changes"], rewrites)
        summary["gate"] = gate | lines | {"changes": changes, "p_values": p_values}
        if findings := gate.get("findings"):
            summary["gate"]["findings"] = [
                {"summary": rewrites.text(each["summary"]), "ids": case_ids(each["ids"], rewrites)}
                for each in findings
            ]
    return summary


def version_members(members: Document, rewrites: Rewrites) -> Document:
    """Replace renamed ids in a version's map of case id to revision, split and family."""
    return {
        rewrites.id(name): [number, split, family and rewrites.id(family)]
        for name, (number, split, family) in members.items()
    }


def manifest(document: Document, rewrites: Rewrites) -> Document:
    """Replace the renamed cases, topics, categories and criteria in an export's manifest."""
    topics = [
        topic | {name: rewrites.name(topic[name]) for name in ("name", "theme")}
        for topic in document["topics"]
    ]
    ledger = document["ledger"] | {
        "cases": {rewrites.id(name): each for name, each in document["ledger"]["cases"].items()},
        "been_in_dev": case_ids(document["ledger"]["been_in_dev"], rewrites),
    }
    counts = document["counts"]
    counts = counts | {"by_category": _by_category(counts["by_category"], rewrites)}
    if listed := document.get("categories"):
        scrubbed = [_scrub_fields(each, rewrites, name=name, description=prose) for each in listed]
        document = document | {"categories": scrubbed}
    if shared := document.get("criteria"):
        scoped = [
            _criterion(each, rewrites) | {"categories": names(each["categories"], rewrites)}
            for each in shared
        ]
        document = document | {"criteria": scoped}
    return document | {"topics": topics, "ledger": ledger, "counts": counts}


def job_spec(spec: Document, rewrites: Rewrites) -> Document:
    """Rename the cases that a job works on, and let a run go on without the erased ones."""
    if "cases" in spec:
        kept = (case for case in spec["cases"] if case["id"] not in rewrites.tombstones)
        return spec | {"cases": [case_references(case, rewrites) for case in kept]}
    return spec | {"ids": case_ids(spec["ids"], rewrites)} if "ids" in spec else spec


def _scrub_fields(fields: Document, rewrites: Rewrites, **scrubbers: Scrubber) -> Document:
    """Apply each scrubber to the field of the same name, where that field is a string."""
    return fields | {
        key: scrub(fields[key], rewrites)
        for key, scrub in scrubbers.items()
        if isinstance(fields.get(key), str)
    }


def _words_outside_review(case: Document) -> set[str]:
    without_review = case | {"metadata": case["metadata"] | {REVIEW_KEY: None}}
    return words_in(" ".join(strings_in(without_review)))


def _criterion(criterion: Any, rewrites: Rewrites) -> Any:
    """Replace the reworded texts of one shared criterion."""
    if not isinstance(criterion, dict):
        return criterion
    renamed = _scrub_fields(criterion, rewrites, name=wording, rubric=wording, replaces=wording)
    if phrases := criterion.get("must_not_contain"):
        renamed["must_not_contain"] = wordings(phrases, rewrites)
    return renamed


def _score_names(criterion: str) -> tuple[str, str]:
    return SharedCriterion.model_construct(name=criterion).score_names


def _erased_copy(case: Document, rewrites: Rewrites) -> Case:
    """Return a case with only its id and classification, and a placeholder as its input."""
    kept = {name: case[name] for name in _KEPT_CASE_FIELDS if name in case}
    return Case(**case_references(kept, rewrites) | {"input": ERASED})


def _erased_score(score: Document) -> Document:
    return {name: score[name] for name in score.keys() & _KEPT_SCORE_FIELDS} | {"reason": ERASED}


def _erased_trial(trial: Trial, rewrites: Rewrites) -> Trial:
    scores = {name: _erased_score(each.model_dump()) for name, each in trial.scores.items()}
    kept = trial.model_dump(include=_KEPT_TRIAL_FIELDS)
    error = trial.error and ERASED
    return Trial(output=ERASED, error=error, scores=by_criterion(scores, rewrites), **kept)


def _ids_by_name(lists: dict[str, list[str]], rewrites: Rewrites) -> dict[str, list[str]]:
    return {name: case_ids(ids, rewrites) for name, ids in lists.items()}


def _by_category(figures: Document, rewrites: Rewrites) -> Document:
    return {rewrites.name(category): each for category, each in figures.items()}
