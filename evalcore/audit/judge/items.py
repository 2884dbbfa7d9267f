"""An audited verdict, with what people and other judges made of the same output."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from evalcore.errors import InputError
from evalcore.files.tables.rows import normalize_id
from evalcore.messages import MessageField, Response, ToolCallField
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import AssignmentRow, AuditRow, ItemRow, LabelRow
from evalcore.store.work_queue import WorkQueue
from evalcore.text import folded, listing

Label = Literal["pass", "fail", "unsure"]
LABELS: tuple[Label, ...] = ("pass", "fail", "unsure")
VERDICTS = ("pass", "fail")
CHOICES = ("1", "2", "tie")
"""The verdicts and labels of a pair: which of its outputs is better."""
OWN, IMPORTED, PAIRS = "own", "imported", "pairs"
"""The kinds of audit."""

LABELLING = WorkQueue("labelling", ItemRow, private_drafts=True)


class JudgeInput(BaseModel):
    """What the judge saw, and so what a reviewer sees. It holds no verdict."""

    input: JsonValue
    output: JsonValue
    history: list[MessageField] = []
    context: JsonValue = None
    tool_calls: tuple[ToolCallField, ...] = Field((), exclude_if=not_)
    rubric: str | None = None
    reference: JsonValue = None
    other_output: JsonValue = Field(None, exclude_if=lambda output: output is None)
    """The second output of a pair."""

    @property
    def response(self) -> Response:
        return Response(self.output, self.tool_calls, self.context)


@dataclass(frozen=True)
class Opinion:
    """One side of a disagreement. `source` is judge, person, rules, trial or second judge."""

    source: str
    by: str
    verdict: str
    reason: str
    score: float | None = None
    """A judge's score, or a person's rating."""


class ReviewerNames:
    """An audit's reviewers, each under one name whatever the letter case and spacing."""

    def __init__(self, session: Session, audit: AuditRow) -> None:
        labelled = select(LabelRow.by).join(ItemRow).filter_by(audit_key=audit.key)
        assigned = select(AssignmentRow.reviewer).filter_by(queue=LABELLING.name, scope=audit.key)
        known = (sorted(session.scalars(names.distinct())) for names in (assigned, labelled))
        self._names = {name_key(name): name for names in known for name in names}

    def resolve(self, name: str) -> str:
        """Return the name that the audit has for this person. A new name is kept as it is given."""
        return self._names.setdefault(name_key(name), require_reviewer(name))


def name_key(name: str) -> str:
    """Normalize a reviewer's or a criterion's name, whose letter case and spacing don't count."""
    return folded(" ".join(name.split()))


def by_id(items: Iterable[ItemRow]) -> dict[str, ItemRow]:
    """Index items by their ids, both normalized and as stored, which wins."""
    listed = list(items)
    return {normalize_id(item.id): item for item in listed} | {item.id: item for item in listed}


def audit_row(session: Session, suite: Suite, name: str) -> AuditRow:
    audits = {
        row.name: row for row in session.scalars(select(AuditRow).filter_by(suite_key=suite.key))
    }
    if name not in audits:
        known = f" There are {listing(audits)}." if audits else ""
        raise InputError(f"There is no stored run and no imported verdicts named {name!r}.{known}")
    return audits[name]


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


def single_audit_row(session: Session, suite: Suite, name: str) -> AuditRow:
    """Return an audit of single outputs, or raise InputError for one of pairs."""
    audit = audit_row(session, suite, name)
    if audit.kind == PAIRS:
        raise InputError(f"{name} compares pairs of outputs, which have only labels and a report.")
    return audit
