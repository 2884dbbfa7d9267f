"""Topics."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store import scrubbers
from evalcore.store.personal_data import NO_USER_TEXT, holds
from evalcore.store.tables.base import Base, Json, Key, Name, SuiteKey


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
