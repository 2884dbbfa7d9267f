"""Shared criteria."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store import scrubbers
from evalcore.store.personal_data import holds
from evalcore.store.tables.base import Base, Json, Key, Plain, Prose, Stamp, SuiteKey, Wording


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
