"""Audit items: the judge's verdict on an output, with reviewers' labels and rulings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import not_
from statistics import median
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, selectinload

from evalcore.core.errors import InputError
from evalcore.core.messages import MessageField, Response, ToolCallField
from evalcore.core.text import folded, listing
from evalcore.formats.tables.rows import normalize_id
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import AssignmentRow, AuditRow, ItemRow, LabelRow, RulingRow
from evalcore.workspace.store.work_queue import WorkQueue

Label = Literal["pass", "fail", "unsure"]
LABELS: tuple[Label, ...] = ("pass", "fail", "unsure")
VERDICTS = ("pass", "fail")
CHOICES = ("1", "2", "tie")
"""The verdicts and labels of a pair: which of its outputs is better."""
OWN, IMPORTED, PAIRS, PRODUCTION = "own", "imported", "pairs", "production"
"""The kinds of audit."""

LABELLING = WorkQueue("labelling", ItemRow, private_drafts=True)


class JudgeInput(BaseModel):
    """What the judge was shown, which reviewers see too. The verdict is not included."""

    input: JsonValue
    output: JsonValue
    history: list[MessageField] = []
    context: JsonValue = None
    tool_calls: tuple[ToolCallField, ...] = Field((), exclude_if=not_)
    transcript: tuple[MessageField, ...] = Field((), exclude_if=not_)
    rubric: str | None = None
    reference: JsonValue = None
    other_output: JsonValue = Field(None, exclude_if=lambda output: output is None)
    """The second output of a pair."""

    @property
    def response(self) -> Response:
        return Response(self.output, self.tool_calls, self.context, self.transcript)


@dataclass(frozen=True)
class Opinion:
    """A verdict or label on an output. `source` is judge, person, rules, trial or second judge."""

    source: str
    by: str
    verdict: str
    reason: str
    score: float | None = None
    """A judge's score, or a person's rating."""


class ReviewerNames:
    """Matches reviewers' names within an audit, ignoring letter case and spacing."""

    def __init__(self, session: Session, audit: AuditRow) -> None:
        labelled = select(LabelRow.by).join(ItemRow).filter_by(audit_key=audit.key)
        assigned = select(AssignmentRow.reviewer).filter_by(queue=LABELLING.name, scope=audit.key)
        known = (sorted(session.scalars(names.distinct())) for names in (assigned, labelled))
        self._names = {name_key(name): name for names in known for name in names}

    def resolve(self, name: str) -> str:
        """Return the audit's stored form of a name. A new name is kept as given."""
        return self._names.setdefault(name_key(name), require_reviewer(name))


def name_key(name: str) -> str:
    """Normalize the letter case and spacing of a reviewer's or a criterion's name."""
    return folded(" ".join(name.split()))


def by_id(items: Iterable[ItemRow]) -> dict[str, ItemRow]:
    """Index items by normalized id and by stored id. The stored id wins a collision."""
    listed = list(items)
    return {normalize_id(item.id): item for item in listed} | {item.id: item for item in listed}


def audit_row(session: Session, suite: SuiteStore, name: str) -> AuditRow:
    audits = {
        row.name: row for row in session.scalars(select(AuditRow).filter_by(suite_key=suite.key))
    }
    if name not in audits:
        known = f" There are {listing(audits)}." if audits else ""
        raise InputError(f"There is no stored run and no imported verdicts named {name!r}.{known}")
    return audits[name]


def audit_named(suite: SuiteStore, name: str) -> Select[AuditRow]:
    return select(AuditRow).filter_by(suite_key=suite.key, name=name)


def item_rows(session: Session, audit: AuditRow, *conditions: Any) -> list[ItemRow]:
    related = ItemRow.labels, ItemRow.rulings, ItemRow.opinions, ItemRow.assignments, ItemRow.drafts
    rows = select(ItemRow).filter_by(audit_key=audit.key).options(*map(selectinload, related))
    return list(session.scalars(rows.where(*conditions).order_by(ItemRow.key)))


def item_row(session: Session, audit: AuditRow, item_id: str) -> ItemRow:
    named = select(ItemRow).filter_by(audit_key=audit.key)
    row = session.scalar(named.filter_by(id=item_id))
    row = row or by_id(session.scalars(named)).get(normalize_id(item_id))
    if row is None:
        raise InputError(f"{audit.name} has no verdict with the id {item_id!r}")
    return row


def single_audit_row(session: Session, suite: SuiteStore, name: str) -> AuditRow:
    """Return an audit of single outputs, or raise InputError for one of pairs."""
    audit = audit_row(session, suite, name)
    if audit.kind == PAIRS:
        raise InputError(f"{name} compares pairs of outputs, which have only labels and a report.")
    return audit


@dataclass(frozen=True)
class Vote:
    """One reviewer's label, with the rating that the label was derived from, if any."""

    label: str
    rating: float | None
    note: str


@dataclass(frozen=True)
class Judgement:
    """An item's verdict and labels for one criterion, or overall if `criterion` is None.

    `final` is the ruling's label, or else the reviewers' majority, which may be unsure or a tie.
    """

    item: ItemRow
    criterion: str | None
    verdict: str
    score: float | None
    reason: str
    rubric: str | None
    votes: dict[str, Vote]
    ruling: RulingRow | None
    final: str | None

    @property
    def rating(self) -> float | None:
        """The median of the reviewers' ratings."""
        ratings = [vote.rating for vote in self.votes.values() if vote.rating is not None]
        return median(ratings) if ratings else None

    @property
    def is_labelled(self) -> bool:
        """Whether a label exists. Different reviewers may have labelled each criterion."""
        parts = parts_of(self.item) if self.criterion is None and self.item.criteria else [self]
        return bool(self.votes) or all(part.votes for part in parts)

    @property
    def is_tied(self) -> bool:
        """Whether no label has more votes than every other."""
        return _is_tied(_tally(self.votes))

    @property
    def is_split(self) -> bool:
        """Whether one reviewer passed the output and another failed it."""
        return {"pass", "fail"} <= {vote.label for vote in self.votes.values()}


def criteria_of(items: Iterable[ItemRow]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item.criteria or ()))


def judgements(items: Sequence[ItemRow], criterion: str | None) -> list[Judgement]:
    """Return the items' judgements for `criterion`, or their overall judgements for None."""
    if criterion is None:
        return [judgement(item) for item in items]
    if criterion not in (known := criteria_of(items)):
        hint = f" They have {listing(known)}." if known else ""
        raise InputError(f"These verdicts have no criterion “{criterion}”.{hint}")
    return [judgement(item, criterion) for item in items if criterion in (item.criteria or ())]


def judgement(item: ItemRow, criterion: str | None = None) -> Judgement:
    """Build an item's judgement. The overall label passes only if every criterion passes."""
    labels = (each for each in item.labels if each.criterion == criterion and not each.undone)
    votes = {each.by: Vote(each.label, each.rating, each.note) for each in labels}
    rulings = [each for each in item.rulings if each.criterion == criterion and not each.undone]
    ruling = rulings[-1] if rulings else None
    if criterion is not None:
        grade = item.criteria[criterion]
        judged = grade["verdict"], grade["score"], grade["reason"], grade.get("rubric")
        final = ruling.label if ruling else majority_of(votes)
        return Judgement(item, criterion, *judged, votes, ruling, final)
    parts = [judgement(item, name) for name in item.criteria or ()]
    finals = [part.final for part in parts if part.final]
    by_parts = _worst_label(finals) if parts and len(finals) == len(parts) else None
    final = ruling.label if ruling else by_parts or majority_of(votes)
    judged = item.verdict, item.score, item.reason, item.judge_input.get("rubric")
    return Judgement(item, None, *judged, _overall_votes(parts) | votes, ruling, final)


def parts_of(item: ItemRow) -> list[Judgement]:
    """Return one judgement per criterion, or the overall one if the item has no criteria."""
    return [judgement(item, name) for name in item.criteria or (None,)]


def labellers(item: ItemRow) -> set[str]:
    """Return the reviewers who have labelled every part of an item."""
    return set(judgement(item).votes)


def awaits_label(item: ItemRow) -> bool:
    """Whether a blind label is outstanding, so that the item's verdict must stay hidden."""
    if item.drawn is None:
        return False
    whole = judgement(item)
    return not whole.is_labelled or bool(LABELLING.assignees(item) - set(whole.votes))


def majority_of(votes: dict[str, Vote]) -> str | None:
    if not (tally := _tally(votes)):
        return "unsure" if votes else None
    return "tie" if _is_tied(tally) else tally[0][0]


def _tally(votes: dict[str, Vote]) -> list[tuple[str, int]]:
    return Counter(vote.label for vote in votes.values() if vote.label != "unsure").most_common()


def _is_tied(tally: Sequence[tuple[str, int]]) -> bool:
    return len(tally) > 1 and tally[0][1] == tally[1][1]


def _worst_label(labels: Sequence[str]) -> str:
    return next((worst for worst in ("fail", "tie", "unsure") if worst in labels), "pass")


def _overall_votes(parts: Sequence[Judgement]) -> dict[str, Vote]:
    """Combine the votes of each reviewer who labelled every criterion."""
    combined = {}
    for name in parts[0].votes if parts else ():
        votes = [part.votes[name] for part in parts if name in part.votes]
        if len(votes) == len(parts):
            rating = votes[0].rating if len(votes) == 1 else None
            notes = " ".join(filter(None, (vote.note for vote in votes)))
            combined[name] = Vote(_worst_label([vote.label for vote in votes]), rating, notes)
    return combined
