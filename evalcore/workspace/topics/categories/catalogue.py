"""A suite's list of categories: reading it, adding to it, and changing its entries."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, func, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError
from evalcore.core.text import did_you_mean, folded, shorten
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CategoryRow, ExampleRow, LogRow, QuestionRow, TopicRow

NO_CATEGORY = 0
"""Stands for "fits none" among categories' keys, which start at 1."""
MOST_CATEGORIES, LONGEST_NAME = 1000, 200
QUOTES, FINAL_STOPS = " \"'`\u201c\u201d\u2018\u2019", ".,;:!?\u3002\u3001"
STATED = func.coalesce(LogRow.stated_category, LogRow.label)
"""The category that a log's file gave it. With none mapped, the label is the category."""


@dataclass(frozen=True)
class Category:
    """A category with its numbers of logs and examples. `drafted_by` marks one not yet accepted."""

    name: str
    description: str
    logs: int
    examples: int
    drafted_by: str | None


def listed(suite: SuiteStore) -> ColumnElement[bool]:
    """Return the condition that a category is in the suite's list."""
    own = CategoryRow.suite_key == suite.key
    return and_(own, ~CategoryRow.removed, CategoryRow.drafted_by.is_(None))


def category_names(session: Session, suite: SuiteStore) -> dict[int, str]:
    """Map the keys of the suite's categories to their names."""
    names = select(CategoryRow.key, CategoryRow.name).where(listed(suite)).order_by(CategoryRow.key)
    return dict(session.execute(names).all())


def listed_names(suite: SuiteStore) -> list[str]:
    with suite.reading() as session:
        return sorted(category_names(session, suite).values(), key=folded)


def resolve_category(suite: SuiteStore, name: str) -> str:
    """Return a category's name as the list spells it, or raise InputError."""
    with suite.reading() as session:
        return UNCATEGORISED if means_none(name) else CategoryList(session, suite).get(name).name


def new_name_notice(name: str, before: Sequence[str]) -> str:
    """Say that a name started a category, with any that it is nearly, or the start of."""
    if means_none(name) or spelling(name) in map(spelling, before):
        return ""
    longer = [each for each in before if spelling(each).startswith(spelling(name))]
    hint = did_you_mean(name, before) or did_you_mean(name, longer, 0)
    return f"“{name}” is a new category.{hint}"


def has_categories(suite: SuiteStore) -> bool:
    with suite.reading() as session:
        return session.scalar(select(CategoryRow.key).where(listed(suite)).limit(1)) is not None


def list_categories(suite: SuiteStore) -> list[Category]:
    """Return the categories and the drafts, busiest first."""
    rows = select(CategoryRow).filter_by(suite_key=suite.key, removed=False)
    filed = select(LogRow.category_key, func.count()).where(LogRow.category_key.is_not(None))
    filed = filed.where(LogRow.category_key.in_(rows.with_only_columns(CategoryRow.key)))
    taught = select(ExampleRow.category_key, func.count()).filter_by(undone=False)
    with suite.reading() as session:
        logs = dict(session.execute(filed.group_by(LogRow.category_key)).all())
        examples = dict(session.execute(taught.group_by(ExampleRow.category_key)).all())
        found = [
            Category(
                row.name,
                row.description,
                logs.get(row.key, 0),
                examples.get(row.key, 0),
                row.drafted_by,
            )
            for row in session.scalars(rows)
        ]
    return sorted(found, key=lambda each: (-each.logs, folded(each.name)))


def stated_names(session: Session, suite: SuiteStore) -> list[str]:
    """Return the categories that logs' files state. With none mapped, the label is the category."""
    stated = select(LogRow.stated_category).where(LogRow.stated_category.is_not(None))
    labels = select(LogRow.label).where(LogRow.label.is_not(None), LogRow.stated_category.is_(None))
    names = (session.scalars(each.where(suite.live_logs).distinct()) for each in (stated, labels))
    return sorted({name for some in names for name in some if name})


def spelling(name: str) -> str:
    """Normalize a name: letter case, spacing, width, quotes and a final stop don't count."""
    plain = folded(" ".join(unicodedata.normalize("NFKC", name).split()))
    return plain.lstrip(QUOTES).rstrip(QUOTES + FINAL_STOPS) or plain


def means_none(name: str) -> bool:
    return spelling(name) in (spelling(UNCATEGORISED), "uncategorized")


class CategoryList:
    """A suite's categories in one transaction.

    Logs, labels and cases find a category by any name that it has had. A change to the list needs
    its current one.
    """

    def __init__(self, session: Session, suite: SuiteStore) -> None:
        self._session, self._suite = session, suite
        rows = session.scalars(select(CategoryRow).filter_by(suite_key=suite.key)).all()
        uses = Counter(spelling(row.name) for row in rows)
        self._lookalikes = {folded(row.name) for row in rows if uses[spelling(row.name)] > 1}
        self._by_name = {self._key(name): row for row in rows for name in row.former_names or ()}
        self._by_name |= {self._key(row.name): row for row in rows}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(row.name for row in self._by_name.values() if _is_listed(row)))

    def knows(self, name: str) -> bool:
        """Whether any category has had this name, even a draft or a removed one."""
        return self._key(name) in self._by_name

    def find(self, name: str) -> CategoryRow | None:
        row = self._by_name.get(self._key(name))
        return row if row and _is_listed(row) else None

    def current_name(self, name: str) -> str:
        """Return what a category is called now. Any other name is returned as it is."""
        row = self.find(name)
        return row.name if row else name

    def get(self, name: str) -> CategoryRow:
        """Return a category or a draft, or raise InputError."""
        row = self._by_name.get(self._key(name))
        if row is None or row.removed:
            raise InputError(f"There is no category “{name}”.{did_you_mean(name, self.names, 0.6)}")
        if self._key(row.name) != self._key(name):
            raise InputError(f"“{name}” is now “{row.name}”.")
        return row

    def start(self, name: str) -> CategoryRow:
        """Do as `add` does, but take a former name back from the category that had it."""
        row = self._by_name.get(self._key(name))
        if row and self._key(row.name) != self._key(name):
            row.former_names = [
                old for old in row.former_names if self._key(old) != self._key(name)
            ]
            del self._by_name[self._key(name)]
        return self.add(name)

    def add(self, name: str, *, named_from_logs: bool = False) -> CategoryRow:
        """Return the category with this name, which is started or brought back if need be."""
        row = self._by_name.get(self._key(name))
        if row is None:
            if len(self._by_name) >= MOST_CATEGORIES and len(self.names) >= MOST_CATEGORIES:
                raise InputError(f"A suite can have {MOST_CATEGORIES:,} categories, and no more.")
            row = CategoryRow(suite_key=self._suite.key, name=_valid(name))
            row.named_from_logs = named_from_logs
            self._session.add(row)
            self._by_name[self._key(name)] = row
        row.removed, row.drafted_by = False, None
        self._session.flush()
        return row

    def key_for(self, name: str, *, named_from_logs: bool = False) -> int | None:
        """Return the key of a category, which a new name starts, or None for `UNCATEGORISED`."""
        return None if means_none(name) else self.add(name, named_from_logs=named_from_logs).key

    def rename(self, row: CategoryRow, name: str) -> CategoryRow:
        """Rename a category, or merge it into the one that has the name. Return what it became."""
        name, other = _valid(name), self._by_name.get(self._key(name))
        if other and other is not row and self._key(other.name) == self._key(name):
            return self._merge(row, self.add(name))
        if other and other is not row and self._is_stated(name):
            raise InputError(
                f"Logs whose file says “{name}” are filed under “{other.name}”, and would move. "
                "Choose another name."
            )
        self._retheme(row.name, name)
        row.former_names, row.name = [*(row.former_names or ()), row.name], name
        self._by_name[self._key(name)] = row
        return row

    def remove(self, row: CategoryRow) -> None:
        """Take a category out of the list. Its logs fit none until they are filed again."""
        row.removed = True
        self._repoint([LogRow.category_key, LogRow.nearest_key], row, None)
        self._retheme(row.name, UNCATEGORISED)

    def drop_unstated(self, stated: Collection[str]) -> None:
        """Delete the categories that logs started, if no log states them and nobody used them."""
        kept = {self._by_name.get(self._key(name)) for name in stated}
        used = set(self._session.scalars(select(ExampleRow.category_key).distinct()))
        for row in set(self._by_name.values()) - kept:
            if row.stated_by_logs and not row.description and row.key not in used:
                self.remove(row)
                self._session.delete(row)

    def _key(self, name: str) -> str:
        """Normalize a name. Categories that an earlier release told apart stay apart."""
        exact = folded(" ".join(name.split()))
        return exact if exact in self._lookalikes else spelling(name)

    def _is_stated(self, name: str) -> bool:
        return self._key(name) in map(self._key, stated_names(self._session, self._suite))

    def _merge(self, row: CategoryRow, into: CategoryRow) -> CategoryRow:
        taught = update(ExampleRow).filter_by(category_key=row.key)
        self._session.connection().execute(taught.values(started_category=False))
        columns = [LogRow.category_key, LogRow.nearest_key, ExampleRow.category_key]
        self._repoint([*columns, QuestionRow.suggested], row, into.key)
        self._retheme(row.name, into.name)
        into.former_names = [*(into.former_names or ()), *(row.former_names or ()), row.name]
        into.description = " ".join(filter(None, [into.description, row.description]))
        into.named_from_logs |= row.named_from_logs
        self._by_name = {k: into if each is row else each for k, each in self._by_name.items()}
        self._session.delete(row)
        return into

    def _repoint(
        self,
        columns: Sequence[InstrumentedAttribute[int | None]],
        row: CategoryRow,
        key: int | None,
    ) -> None:
        for column in columns:
            moved = update(column.class_).where(column == row.key).values({column: key})
            self._session.connection().execute(moved)

    def _retheme(self, old: str, new: str) -> None:
        topics = update(TopicRow).filter_by(suite_key=self._suite.key, theme=old)
        self._session.execute(topics.values(theme=new))


def describe_category(
    suite: SuiteStore, name: str, description: str, by: str, *, is_new: bool = False
) -> None:
    """Set a category's description. A new name starts a category, and a draft is accepted."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        if is_new and (row := categories.find(name)) and spelling(row.name) == spelling(name):
            raise InputError(f"“{row.name}” is in the list already.")
        row = categories.start(name)
        row.description = description.strip()
        suite.note(session, by, "edited a category", row.name)


def accept_drafts(suite: SuiteStore, names: Collection[str], by: str) -> None:
    """Put categories that a model drafted in the list."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        for name in names:
            row = categories.add(categories.get(name).name)
            suite.note(session, by, "accepted a drafted category", row.name)


def remove_category(suite: SuiteStore, name: str, by: str) -> None:
    """Remove a category or a draft. Cases keep theirs, and using its name brings it back."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        row = categories.get(name)
        categories.remove(row)
        suite.note(session, by, "removed a category", row.name)


def _is_listed(row: CategoryRow) -> bool:
    return not row.removed and row.drafted_by is None


def _valid(name: str) -> str:
    name = " ".join(name.split())
    if not name:
        raise InputError("A category needs a name.")
    if means_none(name):
        raise InputError(f"“{UNCATEGORISED}” stands for the logs that fit no category.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"“{shorten(name, 40)}” is too long for a category's name.")
    return name
