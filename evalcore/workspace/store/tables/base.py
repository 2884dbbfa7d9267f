"""The column types and conventions that every table shares."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import DateTime, Dialect, ForeignKey, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import (
    ERASED,
    NO_USER_TEXT,
    derives_from,
    erased_to,
    holds,
)


class Instant(TypeDecorator[datetime]):
    """A time, stored as UTC without a zone, because SQLite drops a zone without converting it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class JsonText(TypeDecorator[Any]):
    """JSON in a text column. In a column declared as JSON, SQLite would round a long number."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


def now() -> datetime:
    """Return the current time in UTC, in whole seconds."""
    return datetime.now(UTC).replace(microsecond=0)


Key = Annotated[int, mapped_column(primary_key=True)]
SuiteKey = Annotated[int, mapped_column(ForeignKey("suites.key"), index=True)]
CaseKey = Annotated[
    int, mapped_column(ForeignKey("cases.key"), index=True, info=derives_from("cases.key"))
]
ItemKey = Annotated[
    int,
    mapped_column(ForeignKey("audit_items.key"), index=True, info=derives_from("audit_items.key")),
]
QuestionKey = Annotated[
    int, mapped_column(ForeignKey("questions.key", ondelete="CASCADE"), index=True)
]
AnnotationKey = Annotated[
    int,
    mapped_column(
        ForeignKey("annotations.key", ondelete="CASCADE"),
        index=True,
        info=derives_from("annotations.key"),
    ),
]
Stamp = Annotated[datetime, mapped_column(Instant, insert_default=now)]
Json = Annotated[Any, mapped_column(JsonText, nullable=True)]

Plain = Annotated[str, mapped_column(info=NO_USER_TEXT)]
PlainJson = Annotated[Any, mapped_column(JsonText, nullable=True, info=NO_USER_TEXT)]
"""`Plain` and `PlainJson` columns hold no text from the product's users."""
Prose = Annotated[str, mapped_column(info=holds(quoted=scrubbers.prose))]
"""Free text that may mention any case."""
Name = Annotated[str, mapped_column(info=holds(quoted=scrubbers.name))]
"""The name of a topic, a theme or a category, which may be made of users' words."""
Wording = Annotated[str, mapped_column(info=holds(quoted=scrubbers.wording))]
"""What the team wrote, such as a criterion's name or rubric, which may quote a note or a log."""
Note = Annotated[str, mapped_column(info=erased_to("", quoted=scrubbers.note))]
Explanation = Annotated[str, mapped_column(info=erased_to(ERASED, quoted=scrubbers.prose))]
"""Free text about the row's own case. Erasure empties a `Note`, and marks this as erased."""


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, datetime: Instant}  # noqa: RUF012


class SuiteTable(Base):
    """A table whose rows each belong to one suite."""

    __abstract__ = True

    key: Mapped[Key] = mapped_column(sort_order=-1)
    suite_key: Mapped[SuiteKey] = mapped_column(sort_order=-1)


class AttributionMixin:
    """The columns that record who created a row, and when."""

    by: Mapped[Plain]
    at: Mapped[Stamp]
