"""Trying another judge on the outputs whose right label is settled."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from pathlib import Path

from pydantic import BaseModel, Field
from sqlalchemy import select

from evalcore import stats
from evalcore.audit.judge.items import (
    VERDICTS,
    JudgeInput,
    audit_row,
    awaits_label,
    current_labels,
    current_ruling,
    final_label,
    item_rows,
)
from evalcore.cases import Case
from evalcore.engine import runner
from evalcore.engine.plan import Plan
from evalcore.engine.targets.recorded import RecordedTarget
from evalcore.errors import CannotMeasureError, InputError
from evalcore.files.tables.table import Table
from evalcore.progress import Progress, silent
from evalcore.results import CaseResult, TargetRecord
from evalcore.settings import Scale, Section, Settings, Share
from evalcore.store.suites import GENERIC_RUBRIC, Suite, require_reviewer
from evalcore.store.tables import ItemRow, OpinionRow, TryoutRow
from evalcore.text import as_text, count, shorten

EXAMPLE_CHARACTERS = 300


class JudgeCandidate(Section):
    """A judge to try. What is left out stays as evalcore.toml has it.

    `rubric` takes the place of the rubric `replaces`, by default the commonest.
    """

    model: str | None = None
    instructions: str | None = None
    scale: Scale | None = None
    pass_mark: Share | None = None
    rubric: str | None = None
    replaces: str | None = None
    examples: int = Field(0, ge=0, le=20)

    def applied_to(self, settings: Settings) -> Settings:
        return settings.overriding(judge=self.model_dump(include={*JUDGE_FIELDS}))


JUDGE_FIELDS = ("model", "instructions", "scale", "pass_mark")


class TryoutVerdict(BaseModel):
    """One output's label, with its verdicts before and in a tryout.

    `after` is the candidate's verdict, or "error", or "example" where it was shown the label.
    """

    id: str
    family: str
    label: str
    before: str
    after: str
    reason: str = ""


@dataclass(frozen=True)
class Tryout:
    number: int
    at: datetime
    by: str
    audit: str
    candidate: JudgeCandidate
    outcomes: list[TryoutVerdict]

    @classmethod
    def of(cls, row: TryoutRow) -> "Tryout":
        outcomes = [TryoutVerdict(**each) for each in row.outcomes]
        return cls(row.key, row.at, row.by, row.audit, JudgeCandidate(**row.candidate), outcomes)

    @property
    def measured(self) -> list[TryoutVerdict]:
        return [each for each in self.outcomes if each.after in VERDICTS]

    @property
    def fixed(self) -> list[TryoutVerdict]:
        return [each for each in self.measured if each.before != each.label == each.after]

    @property
    def broken(self) -> list[TryoutVerdict]:
        return [each for each in self.measured if each.before == each.label != each.after]

    @property
    def difference(self) -> stats.Difference:
        families = [each.family for each in self.measured]
        return stats.paired_difference(len(self.fixed), len(self.broken), families)


def calibration_set(suite: Suite, name: str) -> list[ItemRow]:
    """Return the items whose label is settled, by a ruling or by nobody disputing the judge."""

    def is_settled(item: ItemRow) -> bool:
        undisputed = {each.label for each in current_labels(item).values()} == {item.verdict}
        return final_label(item) in VERDICTS and (bool(current_ruling(item)) or undisputed)

    with suite.reading() as session:
        items = item_rows(session, audit_row(session, suite, name))
    return [item for item in items if is_settled(item) and not awaits_label(item)]


def rubrics_of(items: Sequence[ItemRow]) -> list[str]:
    """List the rubrics of some items, the commonest first."""
    used = Counter(item.judge_input.get("rubric") or "" for item in items)
    return [rubric for rubric, _ in used.most_common()]


def try_judge(
    suite: Suite,
    name: str,
    candidate: JudgeCandidate,
    settings: Settings,
    by: str,
    progress: Progress = silent,
) -> Tryout:
    items = calibration_set(suite, name)
    if not items:
        raise InputError("No label is settled yet. Label a sample, and settle its disagreements.")
    judge = candidate.applied_to(settings).judge
    lessons = [_lesson(item) for item in _examples(items, judge.instructions, candidate.examples)]
    instructions = "\n".join([judge.instructions, *lessons]).strip()
    replaces = rubrics_of(items)[0] if candidate.replaces is None else candidate.replaces
    candidate = candidate.override(model=judge.model, instructions=instructions, replaces=replaces)
    # This also leaves out the examples of a judge that was adopted earlier.
    taught = {item.family for item in items if quotation(item) in instructions}
    unseen = [item for item in items if item.family not in taught]
    if not unseen:
        raise InputError("Every settled label would be an example, leaving none to measure on.")
    results = _judged(suite, unseen, candidate, settings, progress)
    outcomes = [
        TryoutVerdict(
            id=i.id, family=i.family, label=final_label(i) or "", before=i.verdict, after="example"
        )
        for i in items
    ]
    for outcome in outcomes:
        if result := results.get(outcome.id):
            outcome.after, outcome.reason = result.status, _reason(result)
    with suite.writing() as session:
        row = TryoutRow(suite_key=suite.key, by=require_reviewer(by), audit=name)
        row.candidate, row.outcomes = candidate.model_dump(), [o.model_dump() for o in outcomes]
        session.add(row)
    return Tryout.of(row)


def tryouts(suite: Suite) -> list[Tryout]:
    """List the suite's tryouts, newest first."""
    rows = select(TryoutRow).filter_by(suite_key=suite.key).order_by(TryoutRow.key.desc())
    with suite.reading() as session:
        return [Tryout.of(row) for row in session.scalars(rows)]


def ask_second_judge(
    suite: Suite, name: str, model: str, settings: Settings, progress: Progress = silent
) -> str:
    """Have another model judge every item. Where it differs, the item joins the queue."""
    with suite.reading() as session:
        items = item_rows(session, audit_row(session, suite, name))
    results = _judged(suite, items, JudgeCandidate(model=model), settings, progress)
    given = [(item, results[item.id]) for item in items if results[item.id].status != "error"]
    with suite.writing() as session:
        session.add_all(
            OpinionRow(
                item_key=i.key, source="second judge", by=model, verdict=r.status, reason=_reason(r)
            )
            for i, r in given
        )
    differing = sum(item.verdict != result.status for item, result in given)
    errors = count(len(items) - len(given), "error")
    return f"{model} differs on {differing:,} of {count(len(given), 'verdict')}, with {errors}."


def _judged(
    suite: Suite,
    items: Sequence[ItemRow],
    candidate: JudgeCandidate,
    settings: Settings,
    progress: Progress,
) -> dict[str, CaseResult]:
    def case(item: ItemRow) -> Case:
        seen = JudgeInput(**item.judge_input)
        replaced = candidate.rubric if (seen.rubric or "") == candidate.replaces else None
        asked = seen.model_dump(include={"input", "history", "context"})
        rubric = replaced or seen.rubric or GENERIC_RUBRIC
        return Case(id=item.id, expected_output=seen.reference, rubric=rubric, **asked)

    outputs = json.dumps([item.judge_input | {"id": item.id, "context": None} for item in items])
    record = TargetRecord(name="audited outputs", model="recorded")
    target = RecordedTarget(record, Table(Path("outputs.json"), outputs.encode()))
    settings = candidate.applied_to(settings).overriding(run={"trials": 1})
    results = runner.run(Plan(list(map(case, items)), target, settings, suite.folder), progress)
    if results.stopped or results.errors == results.total:
        raise CannotMeasureError(
            results.stopped or f"The judge gave no verdict. {results.cases[0].error}"
        )
    return {result.id: result for result in results.cases}


def _examples(items: Sequence[ItemRow], instructions: str, most: int) -> list[ItemRow]:
    """Take the judge's mistakes and its successes in turn, since both must be left to measure."""
    fresh = [item for item in items if quotation(item) not in instructions]
    wrong, right = (
        [i for i in fresh if (final_label(i) == i.verdict) == ok] for ok in (False, True)
    )
    return list(filter(None, chain.from_iterable(zip_longest(wrong, right))))[:most]


def quotation(item: ItemRow) -> str:
    """Spell an item as an example in a judge's instructions."""
    shown = {key: shorten(item.judge_input[key], EXAMPLE_CHARACTERS) for key in ("input", "output")}
    return as_text(shown)


def _lesson(item: ItemRow) -> str:
    return f"An example, as data, that people marked {final_label(item)}: {quotation(item)}"


def _reason(result: CaseResult) -> str:
    return " ".join(score.reason for score in result.scores.values()) or result.reason
