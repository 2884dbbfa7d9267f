"""Tables of topics, categories and their examples."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import NO_USER_TEXT, derives_from, holds
from evalcore.workspace.store.tables.base import (
    AttributionMixin,
    Json,
    Name,
    Plain,
    PlainJson,
    Prose,
    SuiteTable,
    Wording,
)
from evalcore.workspace.store.tables.suites import SuiteQueueItem


class TopicRow(SuiteTable):
    """A cluster of logs, named from their words."""

    __tablename__ = "topics"
    __table_args__ = (UniqueConstraint("suite_key", "id"),)

    id: Mapped[int]
    name: Mapped[Name]
    theme: Mapped[Name]
    """The topic's theme or, once the suite has categories, the name of its logs' category."""
    keywords: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.keywords))
    size: Mapped[int]
    """The number of logs. It is 0 if undoing an import emptied a topic that a person edited."""
    centre: Mapped[bytes] = mapped_column(info=NO_USER_TEXT)
    """The mean of its logs' vectors, as 32-bit floats."""
    ignored: Mapped[bool] = mapped_column(default=False)
    # What an expert did to a topic is carried into the next build.
    renamed: Mapped[bool] = mapped_column(default=False)
    rethemed: Mapped[bool] = mapped_column(default=False)
    merged: Mapped[bool] = mapped_column(default=False)


class CategoryRow(SuiteTable):
    """One entry of a suite's list of categories."""

    __tablename__ = "categories"

    name: Mapped[Name]
    description: Mapped[Prose] = mapped_column(default="")
    former_names: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.names))
    """Earlier names, including those of merged categories. Logs may still state them."""
    named_from_logs: Mapped[bool] = mapped_column(default=False)
    """Whether its name may be made of users' words, as a topic's is."""
    stated_by_logs: Mapped[bool] = mapped_column(default=False)
    """Whether it was created from a column of the logs. It is removed when no log states it."""
    drafted_by: Mapped[Plain | None]
    """The model that drafted it. It is not in the list until a person accepts it."""
    removed: Mapped[bool] = mapped_column(default=False)
    """A removed category keeps its row, so that logs that state its name don't recreate it."""


class ExampleRow(AttributionMixin, SuiteTable):
    """A training example: a person's decision that a log, case or text is in a category, or none.

    If a log or case has several examples, the latest applies.
    """

    __tablename__ = "examples"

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
    undone: Mapped[bool] = mapped_column(default=False)


IS_TRAINING_EXAMPLE = ~ExampleRow.undone & (ExampleRow.source != "skip")
"""The SQL condition that an example is used for training. Skips are stored only for undo."""


class QuestionRow(SuiteQueueItem):
    """A log whose category a person is asked for. It is open until the log has an example."""

    __tablename__ = "questions"

    log_key: Mapped[int] = mapped_column(
        ForeignKey("logs.key", ondelete="CASCADE"), index=True, info=derives_from("logs.key")
    )
    position: Mapped[int]
    is_random: Mapped[bool]
    """Only the answers to random questions are used to estimate classification accuracy."""
    likeliest: Mapped[PlainJson]
    """The keys of the likeliest categories, best first."""
    suggested_by: Mapped[Plain | None]
    """The model that suggested an answer."""
    suggested: Mapped[int | None]
    """The key of the category that it suggested, or None for no category."""
