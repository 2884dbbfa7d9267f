"""Tables of imports, pulls, logs and erasures."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint, text, type_coerce
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import ERASED, derives_from, erased_to, holds
from evalcore.workspace.store.tables.base import (
    AttributionMixin,
    Base,
    CaseKey,
    Json,
    Plain,
    PlainJson,
    Prose,
    SuiteTable,
)
from evalcore.workspace.store.tables.topics import CategoryRow, TopicRow


class ImportRow(AttributionMixin, SuiteTable):
    """One file of logs, and how it was read."""

    __tablename__ = "imports"

    file: Mapped[Plain]
    format: Mapped[Plain | None]
    mapping: Mapped[PlainJson]
    shape: Mapped[PlainJson]
    """The columns of a plain table, so that its mapping can be reused for a similar file."""
    finished: Mapped[bool] = mapped_column(default=True)
    """An import's logs are hidden until it has finished."""
    trace_url: Mapped[Plain | None]
    """For a pull: the URL of a trace on its platform, without the trace's id at the end."""
    refreshed: Mapped[bool | None]
    """Whether a refresh has proposed cases from this import's logs."""


class LogRow(SuiteTable):
    """One redacted log. An erased log keeps its identity, so that it is not imported again."""

    __tablename__ = "logs"
    __table_args__ = (
        UniqueConstraint("suite_key", "identity"),
        # New logs have no topic, so a partial index keeps imports fast. Without the
        # suite's key, SQLite would find a topic's logs by reading all of the suite's.
        Index(
            None,
            "topic_key",
            "suite_key",
            "category_key",
            sqlite_where=text("topic_key IS NOT NULL"),
        ),
        Index(None, "id"),
        *(
            Index(None, "suite_key", name, sqlite_where=text(f"{name} IS NOT NULL"))
            for name in ("label", "stated_category", "feedback", "error")
        ),
        Index(None, "category_key", sqlite_where=text("category_key IS NOT NULL")),
    )

    import_key: Mapped[int] = mapped_column(ForeignKey("imports.key"), index=True)
    identity: Mapped[Plain | None]
    """The log's date and a keyed hash, which match it under any redaction and after erasure."""
    fingerprint: Mapped[str] = mapped_column(info=erased_to(""))
    """A hash of the redacted log. It is the same in every workspace, so it can order a sample."""
    id: Mapped[Plain]
    input: Mapped[Json] = mapped_column(info=erased_to(ERASED))
    output: Mapped[Json] = mapped_column(info=erased_to(None))
    history: Mapped[Json] = mapped_column(info=erased_to([]))
    context: Mapped[Json] = mapped_column(info=erased_to(None))
    """The retrieved passages, then the tool steps. See `messages.join_context`."""
    timestamp: Mapped[datetime | None]
    feedback: Mapped[str | None] = mapped_column(info=erased_to(None))
    error: Mapped[str | None] = mapped_column(info=erased_to(None))
    model: Mapped[Plain | None]
    user: Mapped[str | None] = mapped_column(info=erased_to(None))
    conversation: Mapped[str] = mapped_column(info=erased_to(ERASED))
    extra: Mapped[Json] = mapped_column(info=erased_to({}))
    words: Mapped[str] = mapped_column(info=erased_to(""))
    """The user's words, which are embedded to find the topic."""
    search_text: Mapped[str] = mapped_column(info=erased_to(""))
    tools: Mapped[str | None] = mapped_column(info=erased_to(None))
    """The names of the tools that any turn called, each between line breaks."""
    failed_tools: Mapped[str | None] = mapped_column(info=erased_to(None))
    """The names of the tools that had a failed call, in the same format."""
    label: Mapped[str | None] = mapped_column(info=erased_to(None))
    stated_category: Mapped[str | None] = mapped_column(info=erased_to(None))
    expected_output: Mapped[Json] = mapped_column(info=erased_to(None))
    category_key: Mapped[int | None] = mapped_column(
        ForeignKey("categories.key"), info=erased_to(None)
    )
    """The category that the log was classified into, if any fits."""
    nearest_key: Mapped[int | None] = mapped_column(
        ForeignKey("categories.key"), info=erased_to(None)
    )
    """The likeliest category, whether it fits or not."""
    topic_key: Mapped[int | None] = mapped_column(ForeignKey("topics.key"), info=erased_to(None))
    typicality: Mapped[float | None] = mapped_column(info=erased_to(None))
    """The cosine similarity to the centre of the log's topic."""
    x: Mapped[float | None] = mapped_column(info=erased_to(None))
    y: Mapped[float | None] = mapped_column(info=erased_to(None))
    lacks_tombstone: Mapped[bool | None]
    """Release 0.1.0 erased this log and kept no hash, so any row with its id is refused."""

    topic: Mapped[TopicRow | None] = relationship(lazy="joined")
    category: Mapped[CategoryRow | None] = relationship(lazy="joined", foreign_keys=category_key)
    nearest: Mapped[CategoryRow | None] = relationship(lazy="joined", foreign_keys=nearest_key)

    @hybrid_property
    def erased(self) -> bool:
        return self.conversation == ERASED


HAS_HISTORY = type_coerce(LogRow.history, Text) != "[]"


class LogScoreRow(SuiteTable):
    """The latest outcomes of a log that was drawn for scoring. See `production/scoring.py`."""

    __tablename__ = "log_scores"
    __table_args__ = (Index(None, "suite_key", "logged_at"),)

    log_key: Mapped[int] = mapped_column(
        ForeignKey("logs.key", ondelete="CASCADE"), unique=True, info=derives_from("logs.key")
    )
    case_key: Mapped[CaseKey | None]
    """The dev case that asks the same question, if its checks applied."""
    logged_at: Mapped[datetime]
    scored_at: Mapped[datetime]
    decided_at: Mapped[datetime | None]
    """When a reviewer last decided on the log in the queue of production failures."""
    judged_case_key: Mapped[int | None]
    """The case whose history holds the log's answer as a judged answer, for erasure to find."""
    status: Mapped[Plain]
    outcomes: Mapped[Json] = mapped_column(
        info=holds(scrubbers.log_outcomes, quoted=scrubbers.log_outcome_names)
    )


class RepeatRow(Base):
    """Records that a later import also contained a log, so that undoing the first one keeps it."""

    __tablename__ = "repeats"

    log_key: Mapped[int] = mapped_column(
        ForeignKey("logs.key"), primary_key=True, info=derives_from("logs.key")
    )
    import_key: Mapped[int] = mapped_column(ForeignKey("imports.key"), primary_key=True, index=True)
    supplied: Mapped[Json] = mapped_column(info=erased_to(None))
    """The names of the columns that the import had a value for, changed or not."""
    before: Mapped[Json] = mapped_column(info=erased_to(None))
    """The previous values of the columns that the import changed."""


class TombstoneRow(SuiteTable):
    """Keyed hashes of an erased message. See `privacy/tombstones.py`."""

    __tablename__ = "tombstones"

    message: Mapped[Plain]
    companion: Mapped[Plain | None]
    """A hash of the message with its log's id or user, or None if nobody else sent the message.

    For a case, `message` is the hash of its id, and this is a hash of the id with the message.
    """


class ReplacementRow(SuiteTable):
    """The replacement of a name or a criterion's wording that contained personal data."""

    __tablename__ = "replacements"

    former: Mapped[Plain]
    """A keyed hash of the replaced text, which recognises that text in an old file."""
    current: Mapped[Prose]


class CheckpointRow(SuiteTable):
    """How far a source has been pulled."""

    __tablename__ = "checkpoints"

    source: Mapped[Plain]
    """A hash of the source's platform, project and filters."""
    traces_from: Mapped[datetime] = mapped_column(nullable=True)
    traces_until: Mapped[datetime]
    feedback_until: Mapped[datetime]
    highest_scores: Mapped[PlainJson]


class TraceRow(Base):
    """A trace that a pull has read, whether or not it became a log."""

    __tablename__ = "traces"

    suite_key: Mapped[int] = mapped_column(ForeignKey("suites.key"), primary_key=True)
    trace_url: Mapped[Plain] = mapped_column(primary_key=True)
    """The same as `ImportRow.trace_url`. It identifies the platform's project."""
    id: Mapped[Plain] = mapped_column(primary_key=True)
    """The same as `LogRow.id`."""
    span_hashes: Mapped[PlainJson]
    """Hashes of the ids of the spans that were read, or None if release 0.2.0 pulled them."""
    first_span_at: Mapped[datetime]
    last_span_at: Mapped[datetime]
    undone: Mapped[bool] = mapped_column(default=False)
    """A person removed its log by undoing the pull."""


class RefreshRow(AttributionMixin, SuiteTable):
    """A refresh that found something new, or a change in which sources fail."""

    __tablename__ = "refreshes"

    found: Mapped[PlainJson]
    """Counts, and the ids of topics."""
