"""Tables of imports, pulls, logs and erasures."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint, text, type_coerce
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalcore.workspace.store.personal_data import ERASED, derives_from, erased_to
from evalcore.workspace.store.tables.base import (
    Base,
    Json,
    Key,
    Plain,
    PlainJson,
    Prose,
    Stamp,
    SuiteKey,
)
from evalcore.workspace.store.tables.topics import CategoryRow, TopicRow


class ImportRow(Base):
    """One file of logs, and how it was read."""

    __tablename__ = "imports"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    file: Mapped[Plain]
    format: Mapped[Plain | None]
    mapping: Mapped[PlainJson]
    shape: Mapped[PlainJson]
    """The columns of a plain table, by which its mapping is found for the next."""
    by: Mapped[Plain]
    at: Mapped[Stamp]
    finished: Mapped[bool] = mapped_column(default=True)
    """Until it is, its logs are hidden."""
    trace_url: Mapped[Plain | None]
    """For a pull: the address that shows a trace, once its id is appended."""
    refreshed: Mapped[bool | None]
    """Whether a refresh has proposed cases for what it brought."""


class LogRow(Base):
    """One redacted log. An erased one keeps its identity, which bars it from a new import."""

    __tablename__ = "logs"
    __table_args__ = (
        UniqueConstraint("suite_key", "identity"),
        # New logs have no topic, so leaving them out spares an import this index. Without the
        # suite in it, SQLite would find a topic's logs by reading all of the suite's.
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
            for name in ("label", "stated_category")
        ),
        Index(None, "category_key", sqlite_where=text("category_key IS NOT NULL")),
    )

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    import_key: Mapped[int] = mapped_column(ForeignKey("imports.key"), index=True)
    identity: Mapped[Plain | None]
    """Its day and a keyed hash, by which it is known again under any redaction, or once erased."""
    fingerprint: Mapped[str] = mapped_column(info=erased_to(""))
    """A hash of the redacted log. It is alike in every workspace, so it can order a sample."""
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
    """What is embedded."""
    search_text: Mapped[str] = mapped_column(info=erased_to(""))
    tools: Mapped[str | None] = mapped_column(info=erased_to(None))
    """The tools that any of its turns called. See `store.tool_names`."""
    failed_tools: Mapped[str | None] = mapped_column(info=erased_to(None))
    """Those of them that had a call fail."""
    label: Mapped[str | None] = mapped_column(info=erased_to(None))
    stated_category: Mapped[str | None] = mapped_column(info=erased_to(None))
    expected_output: Mapped[Json] = mapped_column(info=erased_to(None))
    category_key: Mapped[int | None] = mapped_column(
        ForeignKey("categories.key"), info=erased_to(None)
    )
    """The category that it is filed under, if any fits."""
    nearest_key: Mapped[int | None] = mapped_column(
        ForeignKey("categories.key"), info=erased_to(None)
    )
    """The likeliest category, whether it fits or not."""
    topic_key: Mapped[int | None] = mapped_column(ForeignKey("topics.key"), info=erased_to(None))
    typicality: Mapped[float | None] = mapped_column(info=erased_to(None))
    """The cosine to its topic's centre."""
    x: Mapped[float | None] = mapped_column(info=erased_to(None))
    y: Mapped[float | None] = mapped_column(info=erased_to(None))
    lacks_tombstone: Mapped[bool | None]
    """Release 0.1.0 erased it. Its message is unknown, so its id alone bars a row."""

    topic: Mapped[TopicRow | None] = relationship(lazy="joined")
    category: Mapped[CategoryRow | None] = relationship(lazy="joined", foreign_keys=category_key)
    nearest: Mapped[CategoryRow | None] = relationship(lazy="joined", foreign_keys=nearest_key)

    @hybrid_property
    def erased(self) -> bool:
        return self.conversation == ERASED


HAS_HISTORY = type_coerce(LogRow.history, Text) != "[]"


class RepeatRow(Base):
    """A log that a later import held too, so that undoing the first one leaves it."""

    __tablename__ = "repeats"

    log_key: Mapped[int] = mapped_column(
        ForeignKey("logs.key"), primary_key=True, info=derives_from("logs.key")
    )
    import_key: Mapped[int] = mapped_column(ForeignKey("imports.key"), primary_key=True, index=True)
    supplied: Mapped[Json] = mapped_column(info=erased_to(None))
    """The names of the columns that the import had a value for, changed or not."""
    before: Mapped[Json] = mapped_column(info=erased_to(None))
    """The columns that the import changed, as they were."""


class TombstoneRow(Base):
    """Keyed hashes of an erased message. See `privacy/tombstones.py`."""

    __tablename__ = "tombstones"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    message: Mapped[Plain]
    companion: Mapped[Plain | None]
    """The message together with its log's id or user. With none, nobody else had said it.

    For a case, `message` is the hash of its id, and this is the id together with its message.
    """


class ReplacementRow(Base):
    """What took the place of a name or a criterion's wording that held personal data."""

    __tablename__ = "replacements"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    former: Mapped[Plain]
    """A keyed hash of the text that was replaced, by which an old file's copy is recognised."""
    current: Mapped[Prose]


class CheckpointRow(Base):
    """How far a source has been pulled."""

    __tablename__ = "checkpoints"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    source: Mapped[Plain]
    """A hash of what the source points to."""
    traces_from: Mapped[datetime] = mapped_column(nullable=True)
    traces_until: Mapped[datetime]
    feedback_until: Mapped[datetime]
    highest_scores: Mapped[PlainJson]


class TraceRow(Base):
    """A trace that a pull has read, whether or not it became a log."""

    __tablename__ = "traces"

    suite_key: Mapped[int] = mapped_column(ForeignKey("suites.key"), primary_key=True)
    trace_url: Mapped[Plain] = mapped_column(primary_key=True)
    """As its import has it. It stands for the platform's project."""
    id: Mapped[Plain] = mapped_column(primary_key=True)
    """As its log has it."""
    span_hashes: Mapped[PlainJson]
    """Of the spans that were read. They are unknown for what release 0.2.0 pulled."""
    first_span_at: Mapped[datetime]
    last_span_at: Mapped[datetime]
    undone: Mapped[bool] = mapped_column(default=False)
    """A person removed its log by undoing the pull."""


class RefreshRow(Base):
    """A refresh that found something new, or a change in which sources fail."""

    __tablename__ = "refreshes"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    by: Mapped[Plain]
    at: Mapped[Stamp]
    found: Mapped[PlainJson]
    """Counts, and the ids of topics."""
