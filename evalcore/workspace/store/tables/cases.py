"""Tables of cases, their revisions and decisions, shared criteria and failure modes."""

from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import Dialect, ForeignKey, Index, Text, TypeDecorator, UniqueConstraint
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import (
    NO_USER_TEXT,
    Erased,
    derives_from,
    erased_to,
    holds,
)
from evalcore.workspace.store.tables.base import (
    Base,
    CaseKey,
    Explanation,
    Json,
    Key,
    Name,
    Note,
    Plain,
    Prose,
    Stamp,
    SuiteKey,
    Wording,
)
from evalcore.workspace.store.tables.suites import QueueItem


class State(StrEnum):
    """Where a case stands. `cases/lifecycle.py` makes every transition."""

    PENDING = "pending"
    APPROVED = "approved"
    CHANGE_PENDING = "change_pending"
    """Its approved revision stays in the set while a change to it waits for review."""
    REJECTED = "rejected"
    RETIRED = "retired"
    ERASED = "erased"

    @property
    def status(self) -> str:
        """The word that commands, filters and spreadsheets use, which know only four."""
        return {State.CHANGE_PENDING: State.PENDING, State.ERASED: State.RETIRED}.get(
            self, self
        ).value


WAITING = (State.PENDING, State.CHANGE_PENDING)
"""The states of the cases in the review queue."""
LIVE = (*WAITING, State.APPROVED)
"""The states of the cases that are in the set or may yet be."""


class StateText(TypeDecorator[State]):
    """A state in a text column, so that a new one needs no migration."""

    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> State | None:
        return State(value) if value else None


class RevisionRow(Base):
    """One version of a case's content. Only erasure changes it."""

    __tablename__ = "revisions"

    case_key: Mapped[int] = mapped_column(
        ForeignKey("cases.key"), primary_key=True, info=derives_from("cases.key")
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[Json] = mapped_column(info=holds(scrubbers.revision, quoted=scrubbers.filing))
    by: Mapped[Plain]
    at: Mapped[Stamp]
    why: Mapped[Explanation]


class CaseRow(QueueItem, Base):
    """A case's identity and state. Its content is in its revisions.

    `revision` is the current one, and the set holds `approved_revision`.
    """

    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("suite_key", "id"),
        Index(None, "suite_key", "state", "position"),
    )

    suite_key: Mapped[SuiteKey]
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
    """The person's words in `revision`, with their earlier turns."""
    search_text: Mapped[str] = mapped_column(info=erased_to(""))
    """Made from its id and its current revision, and made again when an erasure renames it."""
    review_by: Mapped[date | None]
    position: Mapped[int]
    """Its place in the review queue."""
    drafted_by: Mapped[Plain | None]
    """The model that wrote its checks, until a person approves them."""
    suggestions: Mapped[Json] = mapped_column(info=erased_to(None))
    """Checks that nobody has accepted, with the hash of the content that they were made for."""
    scan: Mapped[Json] = mapped_column(info=erased_to(None))
    """The names that a model found in it, with a hash of each text that the model read."""

    parent_id: Mapped[str | None] = mapped_column(
        info=derives_from("cases.id") | erased_to(None, quoted=scrubbers.case_id)
    )
    generator: Mapped[Plain | None]
    split: Mapped[Plain | None]
    family: Mapped[str | None] = mapped_column(info=holds(quoted=scrubbers.case_id))
    conversation: Mapped[str | None] = mapped_column(info=erased_to(None))
    linked_words: Mapped[str | None] = mapped_column(info=erased_to(None))
    """`words` when it was last approved. New cases are linked by these, even once it is retired."""
    former_words: Mapped[Json] = mapped_column(info=erased_to(None))
    """The words of its earlier approved revisions, which link new cases too."""
    linked_turns: Mapped[Json] = mapped_column(info=erased_to(None))
    """The questions that its approved revisions ask, and those that their histories show."""

    log_key: Mapped[int | None] = mapped_column(
        ForeignKey("logs.key"), index=True, info=derives_from("logs.key")
    )
    former_user: Mapped[str | None] = mapped_column(info=erased_to(None))
    """The user of its log, once an undo has removed that log or its user."""
    why: Mapped[Explanation]
    traffic: Mapped[float | None]
    theme: Mapped[Name | None]
    """Its log's category or theme. Its own category follows that until someone sets one."""

    revisions: Mapped[list[RevisionRow]] = relationship(order_by=RevisionRow.number)

    @hybrid_property
    def held_out(self) -> bool:
        return (self.split == "holdout") & self.was_approved

    @property
    def queue_scope(self) -> int:
        return self.suite_key

    @property
    def name(self) -> str:
        """Its id or, since an id may hold its case's words, a held-out case's number."""
        return f"held-out #{self.key}" if self.held_out else self.id


class DecisionRow(Base):
    """What someone decided about a revision."""

    __tablename__ = "decisions"
    __table_args__ = (Index(None, "by", "key"),)

    key: Mapped[Key]
    case_key: Mapped[CaseKey]
    revision: Mapped[int]
    action: Mapped[Plain]
    by: Mapped[Plain]
    at: Mapped[Stamp]
    reason: Mapped[Note]
    before: Mapped[Json] = mapped_column(info=erased_to(None, quoted=scrubbers.state_before))
    """What undoing it restores, where it can be undone."""
    undone: Mapped[bool] = mapped_column(default=False)


class LinkRow(Base):
    """Why two cases are one family."""

    __tablename__ = "links"

    key: Mapped[Key]
    case_key: Mapped[CaseKey]
    other_key: Mapped[CaseKey]
    reason: Mapped[Plain]


class VersionRow(Base):
    """The set as it was exported or frozen. Only a frozen one has a name."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("suite_key", "number"),)

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    number: Mapped[int]
    content_hash: Mapped[Plain]
    members: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.version_members))
    """Each case's revision, split and family, by its id."""
    manifest: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.manifest))
    at: Mapped[Stamp]
    by: Mapped[Plain]
    name: Mapped[Prose | None]
    note: Mapped[Prose] = mapped_column(default="")
    unchecked_manifest: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.manifest))
    """Its manifest, if it left before exports were checked, or was restored from an export."""


def _only_kept(scan: scrubbers.Document, erased: Erased) -> scrubbers.Document:
    return {"kept": scrubbers.keywords(scan["kept"], erased)}


class SharedScanRow(Base):
    """The names that a model found in a suite's shared texts. Any erasure has them read again."""

    __tablename__ = "shared_scans"

    suite_key: Mapped[int] = mapped_column(ForeignKey("suites.key"), primary_key=True)
    scan: Mapped[Json] = mapped_column(info=holds(quoted=_only_kept))


class CriterionRow(Base):
    """One version of a shared criterion. Saving it was its approval, and the latest stands."""

    __tablename__ = "criteria"
    __table_args__ = (UniqueConstraint("suite_key", "name", "version"),)

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    name: Mapped[Wording]
    version: Mapped[int]
    rubric: Mapped[Wording]
    must_not_contain: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.wordings))
    categories: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.names))
    replaces: Mapped[Wording | None]
    """The cases' own rubric that it stands in for. It then applies to those cases alone."""
    retired: Mapped[bool] = mapped_column(default=False)
    approved_by: Mapped[Plain]
    approved_at: Mapped[Stamp]
    why: Mapped[Prose] = mapped_column(default="")


class FailureModeRow(Base):
    """A way in which answers go wrong. Until a person names it, one of its notes does."""

    __tablename__ = "failure_modes"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    name: Mapped[Wording | None]
    criterion: Mapped[Wording | None]
    """The name of the shared criterion that was made from it."""


class AnnotationRow(QueueItem, Base):
    """A log or a failed result that is read for what went wrong. With no verdict, it waits."""

    __tablename__ = "annotations"

    suite_key: Mapped[SuiteKey]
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
    """How alike its note and the rest of its mode's were, when it joined."""

    @property
    def queue_scope(self) -> int:
        return self.suite_key
