"""Tables of cases, their revisions and decisions, shared criteria and failure modes."""

from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import Dialect, ForeignKey, Index, Text, TypeDecorator, UniqueConstraint
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import (
    NO_USER_TEXT,
    Rewrites,
    derives_from,
    erased_to,
    holds,
)
from evalcore.workspace.store.tables.base import (
    AttributionMixin,
    Base,
    CaseKey,
    Explanation,
    Json,
    Key,
    Name,
    Note,
    Plain,
    PlainJson,
    Prose,
    Stamp,
    SuiteTable,
    Wording,
)
from evalcore.workspace.store.tables.suites import SuiteQueueItem


class State(StrEnum):
    """A case's lifecycle state. Only `cases/lifecycle.py` changes it."""

    PENDING = "pending"
    APPROVED = "approved"
    CHANGE_PENDING = "change_pending"
    """Its approved revision stays in the set while a change to it waits for review."""
    REJECTED = "rejected"
    RETIRED = "retired"
    ERASED = "erased"

    @property
    def status(self) -> str:
        """The status shown by commands, filters and spreadsheets, which have only four."""
        shown_as = {State.CHANGE_PENDING: State.PENDING, State.ERASED: State.RETIRED}
        return shown_as.get(self, self).value


WAITING = (State.PENDING, State.CHANGE_PENDING)
"""The states of the cases in the review queue."""
LIVE = (*WAITING, State.APPROVED)
"""The states of the cases that are in the golden set or waiting for review."""


class StateText(TypeDecorator[State]):
    """A state in a text column, so that a new one needs no migration."""

    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> State | None:
        return State(value) if value else None


class RevisionRow(AttributionMixin, Base):
    """One version of a case's content. Only erasure changes it."""

    __tablename__ = "revisions"

    case_key: Mapped[int] = mapped_column(
        ForeignKey("cases.key"), primary_key=True, info=derives_from("cases.key")
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[Json] = mapped_column(
        info=holds(scrubbers.revision, quoted=scrubbers.case_references)
    )
    why: Mapped[Explanation]


class CaseRow(SuiteQueueItem):
    """A case's identity and state. Its content is in its revisions.

    `revision` is the latest revision, and `approved_revision` is the one in the golden set.
    """

    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("suite_key", "id"),
        Index(None, "suite_key", "state", "position"),
    )

    id: Mapped[str] = mapped_column(info=holds(quoted=scrubbers.case_id))
    state: Mapped[State] = mapped_column(StateText, info=NO_USER_TEXT)
    revision: Mapped[int]
    approved_revision: Mapped[int | None]
    was_approved: Mapped[bool] = mapped_column(default=False)
    """Retiring a case leaves this true, so that a held-out one stays hidden."""
    category: Mapped[Name]
    kind: Mapped[Plain]
    label: Mapped[str | None] = mapped_column(info=erased_to(None))
    words: Mapped[str] = mapped_column(info=erased_to(""))
    """The user's words in the latest revision, including earlier turns."""
    search_text: Mapped[str] = mapped_column(info=erased_to(""))
    """Made from its id and its current revision, and made again when an erasure renames it."""
    review_by: Mapped[date | None]
    position: Mapped[int]
    """The case's position in the review queue."""
    drafted_by: Mapped[Plain | None]
    """The model that wrote its checks, until a person approves them."""
    suggestions: Mapped[Json] = mapped_column(info=erased_to(None))
    """Checks that nobody has accepted, with the hash of the content that they were made for."""
    scan: Mapped[Json] = mapped_column(info=erased_to(None))
    """The personal names that a model found, with a hash of each text that the model read."""

    parent_id: Mapped[str | None] = mapped_column(
        info=derives_from("cases.id") | erased_to(None, quoted=scrubbers.case_id)
    )
    generator: Mapped[Plain | None]
    split: Mapped[Plain | None]
    family: Mapped[str | None] = mapped_column(info=holds(quoted=scrubbers.case_id))
    conversation: Mapped[str | None] = mapped_column(info=erased_to(None))
    linked_words: Mapped[str | None] = mapped_column(info=erased_to(None))
    """`words` at the latest approval. New cases join its family by these, even after it retires."""
    former_words: Mapped[Json] = mapped_column(info=erased_to(None))
    """`words` at earlier approvals. New cases join its family by these too."""
    linked_turns: Mapped[Json] = mapped_column(info=erased_to(None))
    """The questions that its approved revisions ask, and those that their histories show."""

    log_key: Mapped[int | None] = mapped_column(
        ForeignKey("logs.key"), index=True, info=derives_from("logs.key")
    )
    former_user: Mapped[str | None] = mapped_column(info=erased_to(None))
    """The user of the case's log, kept when undoing an import removes the log or its user."""
    why: Mapped[Explanation]
    traffic: Mapped[float | None]
    theme: Mapped[Name | None]
    """The category or theme of the case's log. `category` follows it until a person sets one."""

    revisions: Mapped[list[RevisionRow]] = relationship(order_by=RevisionRow.number)

    @hybrid_property
    def held_out(self) -> bool:
        """Whether the case is, or was before it retired, an approved case of the held-out split."""
        return (self.split == "holdout") & self.was_approved

    @property
    def name(self) -> str:
        """The display name: the id, or a number if held out, since an id can reveal a case."""
        return f"held-out #{self.key}" if self.held_out else self.id


class DecisionRow(AttributionMixin, Base):
    """What someone decided about a revision."""

    __tablename__ = "decisions"
    __table_args__ = (Index(None, "by", "key"),)

    key: Mapped[Key]
    case_key: Mapped[CaseKey]
    revision: Mapped[int]
    action: Mapped[Plain]
    reason: Mapped[Note]
    before: Mapped[Json] = mapped_column(info=erased_to(None, quoted=scrubbers.undo_state))
    """The state that undoing the decision restores, if it can be undone."""
    undone: Mapped[bool] = mapped_column(default=False)


class LinkRow(Base):
    """The reason that two cases belong to one family."""

    __tablename__ = "links"

    key: Mapped[Key]
    case_key: Mapped[CaseKey]
    other_key: Mapped[CaseKey]
    reason: Mapped[Plain]


class VersionRow(AttributionMixin, SuiteTable):
    """The set as it was exported or frozen. Only a frozen one has a name."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("suite_key", "number"),)

    number: Mapped[int]
    content_hash: Mapped[Plain]
    members: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.version_members))
    """Each case's revision, split and family, by its id."""
    manifest: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.manifest))
    name: Mapped[Prose | None]
    note: Mapped[Prose] = mapped_column(default="")
    unchecked_manifest: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.manifest))
    """The manifest, if the version was restored, or exported before the personal data check."""


def _only_kept(scan: scrubbers.Document, rewrites: Rewrites) -> scrubbers.Document:
    """Reset a shared scan, except for the findings that reviewers kept."""
    return {"kept": scrubbers.keywords(scan["kept"], rewrites)}


class SharedScanRow(Base):
    """The names that a model found in a suite's shared texts. Any erasure resets the scan."""

    __tablename__ = "shared_scans"

    suite_key: Mapped[int] = mapped_column(ForeignKey("suites.key"), primary_key=True)
    scan: Mapped[Json] = mapped_column(info=holds(quoted=_only_kept))


class CriterionRow(SuiteTable):
    """One version of a shared criterion. Saving a version approves it, and the latest applies."""

    __tablename__ = "criteria"
    __table_args__ = (UniqueConstraint("suite_key", "name", "version"),)

    name: Mapped[Wording]
    version: Mapped[int]
    rubric: Mapped[Wording]
    must_not_contain: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.wordings))
    categories: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.names))
    replaces: Mapped[Wording | None]
    """A rubric that this criterion replaces. It then applies only to cases with that rubric."""
    retired: Mapped[bool] = mapped_column(default=False)
    approved_by: Mapped[Plain]
    approved_at: Mapped[Stamp]
    why: Mapped[Prose] = mapped_column(default="")


class FactChangeRow(AttributionMixin, SuiteTable):
    """A replacement in many cases and criteria at once, with what undoing it needs."""

    __tablename__ = "fact_changes"

    cases: Mapped[PlainJson]
    """Each case's key, with its revision before the change and after it."""
    criteria: Mapped[PlainJson]
    """The keys of the criterion versions that the change added."""
    undone: Mapped[bool] = mapped_column(default=False)


class FailureModeRow(SuiteTable):
    """A way in which answers go wrong. Until a person names it, one of its notes is its name."""

    __tablename__ = "failure_modes"

    name: Mapped[Wording | None]
    criterion: Mapped[Wording | None]
    """The name of the shared criterion that was made from it."""


class AnnotationRow(SuiteQueueItem):
    """A reviewer's verdict on a log or a failed result. It is in the queue until it has one."""

    __tablename__ = "annotations"

    log_key: Mapped[int | None] = mapped_column(
        ForeignKey("logs.key", ondelete="CASCADE"), index=True, info=derives_from("logs.key")
    )
    result_key: Mapped[int | None] = mapped_column(
        ForeignKey("results.key"), index=True, info=derives_from("results.key")
    )
    is_random: Mapped[bool] = mapped_column(default=False)
    verdict: Mapped[Plain | None]
    """`good`, `bad` or `skipped`."""
    turn: Mapped[int | None]
    note: Mapped[Note] = mapped_column(default="")
    by: Mapped[Plain | None]
    at: Mapped[datetime | None]
    mode_key: Mapped[int | None] = mapped_column(ForeignKey("failure_modes.key"))
    typicality: Mapped[float] = mapped_column(default=0)
    """The similarity of the note to its failure mode's other notes, when it was added."""
