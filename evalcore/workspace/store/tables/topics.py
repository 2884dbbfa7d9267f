"""Tables of topics, categories and their examples."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import NO_USER_TEXT, derives_from, holds
from evalcore.workspace.store.tables.base import (
    Base,
    Json,
    Key,
    Name,
    Plain,
    PlainJson,
    Prose,
    Stamp,
    SuiteKey,
    Wording,
)
from evalcore.workspace.store.tables.suites import QueueItem


class TopicRow(Base):
    """A cluster of logs, named from their words."""

    __tablename__ = "topics"
    __table_args__ = (UniqueConstraint("suite_key", "id"),)

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    id: Mapped[int]
    name: Mapped[Name]
    theme: Mapped[Name]
    """Once the suite has categories, this is the name of the one that its logs are in."""
    keywords: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.keywords))
    size: Mapped[int]
    """It is 0 where an undone import emptied a topic that an expert had edited."""
    centre: Mapped[bytes] = mapped_column(info=NO_USER_TEXT)
    """The mean of its logs' vectors, as 32-bit floats."""
    ignored: Mapped[bool] = mapped_column(default=False)
    # What an expert did to a topic is carried into the next build.
    renamed: Mapped[bool] = mapped_column(default=False)
    rethemed: Mapped[bool] = mapped_column(default=False)
    merged: Mapped[bool] = mapped_column(default=False)


class CategoryRow(Base):
    """One entry of a suite's list of categories."""

    __tablename__ = "categories"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    name: Mapped[Name]
    description: Mapped[Prose] = mapped_column(default="")
    former_names: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.names))
    """Its earlier names and those of the categories merged into it, which logs may still state."""
    named_from_logs: Mapped[bool] = mapped_column(default=False)
    """Whether its name may be made of users' words, as a topic's is."""
    stated_by_logs: Mapped[bool] = mapped_column(default=False)
    """Whether a column of the logs started it, so that it goes when no log states it."""
    drafted_by: Mapped[Plain | None]
    """The model that drafted it. It is not in the list until a person accepts it."""
    removed: Mapped[bool] = mapped_column(default=False)
    """Its row stays, so that logs which state its name don't start it again."""


class ExampleRow(Base):
    """A person's word that a log, a case or a text belongs in a category, or in none.

    Of several for one log or case, the latest stands.
    """

    __tablename__ = "examples"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    category_key: Mapped[int | None] = mapped_column(ForeignKey("categories.key"))
    log_key: Mapped[int | None] = mapped_column(
        ForeignKey("logs.key", ondelete="CASCADE"), index=True, info=derives_from("logs.key")
    )
    case_key: Mapped[int | None] = mapped_column(
        ForeignKey("cases.key"), index=True, info=derives_from("cases.key")
    )
    text: Mapped[Wording | None]
    """From the team's own file. An example that is a log or a case has only its key."""
    source: Mapped[Plain]
    """See `Source` in `topics/categories/examples.py`."""
    started_category: Mapped[bool] = mapped_column(default=False)
    by: Mapped[Plain]
    at: Mapped[Stamp]
    undone: Mapped[bool] = mapped_column(default=False)


TEACHES = ~ExampleRow.undone & (ExampleRow.source != "skip")
"""The condition that an example counts. A skip is stored as one, so that it can be undone."""


class QuestionRow(QueueItem, Base):
    """A log whose category a person is asked for. It is open until the log has an example."""

    __tablename__ = "questions"

    suite_key: Mapped[SuiteKey]
    log_key: Mapped[int] = mapped_column(
        ForeignKey("logs.key", ondelete="CASCADE"), index=True, info=derives_from("logs.key")
    )
    position: Mapped[int]
    is_random: Mapped[bool]
    """Only the answers to random questions go into the estimate of how well logs are filed."""
    likeliest: Mapped[PlainJson]
    """The keys of the likeliest categories, best first."""
    suggested_by: Mapped[Plain | None]
    """The model that suggested an answer."""
    suggested: Mapped[int | None]
    """The key of the category that it suggested, or None for no category."""

    @property
    def queue_scope(self) -> int:
        return self.suite_key
