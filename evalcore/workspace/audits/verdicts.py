"""Copying a stored run's judge verdicts into an audit."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import select

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult, CriterionScore, Results, Score, Trial
from evalcore.evals.scorers.criteria import READY_CRITERIA, wording_of
from evalcore.evals.scorers.judge import Judge
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import Scorer, context_of
from evalcore.workspace.audits.items import OWN, PAIRS, JudgeInput, audit_named
from evalcore.workspace.runs.display import run_name
from evalcore.workspace.runs.history import list_runs, load_run
from evalcore.workspace.store.holdout_filter import held_out_ids
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import AuditRow, ItemRow, LabelRow, OpinionRow

OWN_RUBRIC, OWN_CRITERION = "Its own rubric", "Its own criterion"
"""The criterion names for a case's rubric, and for a criterion unique to one case."""


@dataclass(frozen=True)
class Auditable:
    """A set of verdicts that can be audited. A stored run's `name` is its number."""

    name: str
    label: str
    at: datetime
    opened: bool
    is_labelled: bool
    is_pairs: bool = False


def auditable(suite: SuiteStore) -> list[Auditable]:
    """List imported verdicts and judged runs: opened audits first, then the newest."""
    audits = select(AuditRow).filter_by(suite_key=suite.key)
    with suite.reading() as session:
        rows = session.scalars(audits).all()
        has_label = select(ItemRow.key).filter_by(audit_key=AuditRow.key).join(LabelRow).exists()
        labelled = set(session.scalars(audits.where(has_label).with_only_columns(AuditRow.name)))
    found = [
        Auditable(row.name, row.name, row.at, True, row.name in labelled, row.kind == PAIRS)
        for row in rows
        if not row.run_key
    ]
    opened = {row.run_key for row in rows}
    for run in list_runs(suite):
        name, summary = str(run.number), run.summary
        if summary.judge and summary.errors < summary.total:
            state = run.number in opened, name in labelled
            found.append(Auditable(name, run_name(run), summary.run_at, *state))
    return sorted(found, key=lambda each: (each.opened, each.at), reverse=True)


def open_audit(suite: SuiteStore, name: str, by: str) -> None:
    """Create the audit of a stored run on first use, if `name` is a run's number."""
    with suite.reading() as session:
        if not name.isdecimal() or len(name) > 8 or session.scalar(audit_named(suite, name)):
            return
    store_run_verdicts(suite, name, load_run(suite, int(name)), by)


def store_run_verdicts(suite: SuiteStore, name: str, run: Results, by: str) -> None:
    """Store a run's verdicts for audit, except those of held-out cases."""
    held_out = held_out_ids(suite)
    results = [result for result in run.cases if result.id not in held_out]
    named = _named_criteria(results)
    items = [item for result in results if (item := _item(result, named))]
    if all(list(item.criteria) == [OWN_RUBRIC] for item in items):
        for item in items:
            item.criteria = None
    if not run.judge or not items:
        raise InputError(f"The judge gave no verdict in run {name}, so there is nothing to audit.")
    with suite.writing() as session:
        if not session.scalar(audit_named(suite, name)):
            audit = AuditRow(suite_key=suite.key, name=name, judge=run.judge.model, by=by)
            audit.kind = OWN
            audit.at, audit.run_key = run.run_at, int(name) if name.isdecimal() else None
            session.add(audit)
            session.flush()
            for item in items:
                item.audit_key = audit.key
            session.add_all(items)


def _named_criteria(results: Iterable[CaseResult]) -> set[str]:
    """Return the criteria whose text may serve as a name: built-in or shared by families.

    Any other criterion is a case's own text, which erasure must be able to remove from an item.
    """
    asked = {
        (each.criterion, result.family)
        for result in results
        for trial in result.trials
        for score in trial.scores.values()
        for each in score.criteria
    }
    families = Counter(criterion for criterion, _ in asked)
    return {*READY_CRITERIA, *(criterion for criterion, n in families.items() if n > 1)}


def _item(result: CaseResult, named: set[str]) -> ItemRow | None:
    """Build an item from a case's first judged trial, with other trials of the same output."""
    case = result.case
    checks = checks_of(case)
    judges = {name: check for name, check in checks.items() if check.uses_judge}

    def view(trial: Trial, *, judge: bool) -> tuple[str, str] | None:
        return _combine_scores([s for name, s in trial.scores.items() if (name in judges) == judge])

    judged = [(n, t, v) for n, t in enumerate(result.trials, 1) if (v := view(t, judge=True))]
    if not judged:
        return None
    (_, trial, (verdict, reason)), *others = judged
    judge_input = JudgeInput(
        input=case.input,
        output=trial.output,
        history=case.messages,
        context=context_of(case, trial.response),
        tool_calls=trial.tool_calls,
        transcript=trial.transcript,
        rubric="\n".join(judge.requirement for judge in judges.values()),
        reference=case.expected_output,
    )
    opinions = [
        ("trial", f"The judge, in trial {n}", v) for n, t, v in others if t.output == trial.output
    ]
    if rules := view(trial, judge=False):
        opinions.append(("rules", "The rule checks", rules))
    criteria = dict(_criteria(judges, trial, named))
    scores = [each["score"] for each in criteria.values()]
    return ItemRow(
        id=case.id,
        category=case.category,
        family=result.family,
        judge_input=judge_input.model_dump(),
        verdict=verdict,
        reason=reason,
        score=scores[0] if len(scores) == 1 else None,
        criteria=criteria,
        opinions=[
            OpinionRow(source=s, by=by, verdict=v, reason=why) for s, by, (v, why) in opinions
        ],
    )


def _criteria(
    judges: Mapping[str, Scorer], trial: Trial, named: set[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the judge's grade for each criterion, or for each check that has only a rubric.

    A binary score is stored as None.
    """
    unnamed = (f"{OWN_CRITERION} {number}" for number in itertools.count(1))
    for name, check in judges.items():
        score = trial.scores.get(name)
        if score is None or score.status == "skipped":
            continue
        graded: list[tuple[str, str, Score | CriterionScore]]
        rubric = check.rubric if isinstance(check, Judge) else ""
        graded = [
            (
                each.criterion if each.criterion in named else next(unnamed),
                "\n".join(filter(None, [rubric, wording_of(each.criterion)])),
                each,
            )
            for each in score.criteria
        ]
        whole = OWN_RUBRIC if name == Judge.name else name, check.requirement, score
        for title, wording, grade in graded or [whole]:
            is_binary = grade.score in (0, 1) and score.pass_mark == 1
            fields = {"verdict": grade.status, "score": None if is_binary else grade.score}
            yield title, fields | {"reason": grade.reason, "rubric": wording}


def criterion_in_case(case: Case, title: str | None, wording: str | None) -> str | None:
    """Return the case's name for the check or criterion that the judge got in this wording."""
    for name, check in checks_of(case).items():
        own = OWN_RUBRIC if name == Judge.name else name
        if check.uses_judge and check.requirement == wording and title in (None, own):
            return name
        if isinstance(check, Judge):
            for criterion in check.criteria:
                if wording == "\n".join(filter(None, [check.rubric, wording_of(criterion)])):
                    return criterion
    return None


def _combine_scores(scores: list[Score]) -> tuple[str, str] | None:
    """Combine scores into a verdict and a reason. Like labels, it needs every criterion to pass."""
    given = [score for score in scores if score.status != "skipped"]
    if not given or any(score.status == "error" for score in given):
        return None
    failed = [s for s in given if "fail" in (s.status, *(each.status for each in s.criteria))]
    return "fail" if failed else "pass", " ".join(score.reason for score in failed or given)


def is_pair_audit(suite: SuiteStore, name: str) -> bool:
    """Whether the named audit exists and compares pairs."""
    with suite.reading() as session:
        return session.scalar(audit_named(suite, name).filter_by(kind=PAIRS)) is not None
