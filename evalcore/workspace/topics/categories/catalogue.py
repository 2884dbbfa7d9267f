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
"""Stands for "fits no category" among category keys, which start at 1."""
MAX_CATEGORIES, MAX_CATEGORY_NAME_LENGTH = 1000, 200
QUOTES, FINAL_PUNCTUATION = " \"'`\u201c\u201d\u2018\u2019", ".,;:!?\u3002\u3001"
STATED = func.coalesce(LogRow.stated_category, LogRow.label)
"""The category that a log was imported with. If no category column was mapped, it is the label."""


@dataclass(frozen=True)
class Category:
    """A category with its log and example counts. Only an unaccepted draft has `drafted_by`."""

    name: str
    description: str
    logs: int
    examples: int
    drafted_by: str | None


def active_categories(suite: SuiteStore) -> ColumnElement[bool]:
    """Return a SQL condition for the suite's active categories: not removed, and not drafts."""
    own = CategoryRow.suite_key == suite.key
    return and_(own, ~CategoryRow.removed, CategoryRow.drafted_by.is_(None))


def category_names(session: Session, suite: SuiteStore) -> dict[int, str]:
    """Map the keys of the suite's categories to their names."""
    names = (
        select(CategoryRow.key, CategoryRow.name)
        .where(active_categories(suite))
        .order_by(CategoryRow.key)
    )
    return dict(session.execute(names).all())


def listed_names(suite: SuiteStore) -> list[str]:
    """Return the names of the suite's active categories, in alphabetical order."""
    with suite.reading() as session:
        return sorted(category_names(session, suite).values(), key=folded)


def resolve_category(suite: SuiteStore, name: str) -> str:
    """Return the canonical name of the category that `name` matches, or raise InputError."""
    with suite.reading() as session:
        return UNCATEGORISED if means_none(name) else CategoryList(session, suite).get(name).name


def new_name_notice(name: str, before: Sequence[str]) -> str:
    """Return a notice if `name` is not among the categories `before`, with a did-you-mean hint."""
    if means_none(name) or normalize_name(name) in map(normalize_name, before):
        return ""
    longer = [each for each in before if normalize_name(each).startswith(normalize_name(name))]
    hint = did_you_mean(name, before) or did_you_mean(name, longer, 0)
    return f"“{name}” is a new category.{hint}"


def has_categories(suite: SuiteStore) -> bool:
    with suite.reading() as session:
        return (
            session.scalar(select(CategoryRow.key).where(active_categories(suite)).limit(1))
            is not None
        )


def list_categories(suite: SuiteStore) -> list[Category]:
    """Return the active and drafted categories, those with most logs first."""
    rows = select(CategoryRow).filter_by(suite_key=suite.key, removed=False)
    log_counts = select(LogRow.category_key, func.count()).where(LogRow.category_key.is_not(None))
    log_counts = log_counts.where(LogRow.category_key.in_(rows.with_only_columns(CategoryRow.key)))
    example_query = select(ExampleRow.category_key, func.count()).filter_by(undone=False)
    with suite.reading() as session:
        logs = dict(session.execute(log_counts.group_by(LogRow.category_key)).all())
        examples = dict(session.execute(example_query.group_by(ExampleRow.category_key)).all())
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


def imported_names(session: Session, suite: SuiteStore) -> list[str]:
    """Return the distinct category names that logs were imported with, or else their labels."""
    stated = select(LogRow.stated_category).where(LogRow.stated_category.is_not(None))
    labels = select(LogRow.label).where(LogRow.label.is_not(None), LogRow.stated_category.is_(None))
    names = (session.scalars(each.where(suite.live_logs).distinct()) for each in (stated, labels))
    return sorted({name for some in names for name in some if name})


def normalize_name(name: str) -> str:
    """Normalize a name's case, spacing, width, quotes and final punctuation, for comparison."""
    plain = folded(" ".join(unicodedata.normalize("NFKC", name).split()))
    return plain.lstrip(QUOTES).rstrip(QUOTES + FINAL_PUNCTUATION) or plain


def means_none(name: str) -> bool:
    """Whether a name is "Uncategorised", which stands for no category."""
    return normalize_name(name) in (normalize_name(UNCATEGORISED), "uncategorized")


class CategoryList:
    """Looks up and edits a suite's categories within one transaction.

    Logs, labels and cases find a category by any name that it has had. Editing a category needs its
    current name.
    """

    def __init__(self, session: Session, suite: SuiteStore) -> None:
        self._session, self._suite = session, suite
        rows = session.scalars(select(CategoryRow).filter_by(suite_key=suite.key)).all()
        uses = Counter(normalize_name(row.name) for row in rows)
        self._lookalikes = {folded(row.name) for row in rows if uses[normalize_name(row.name)] > 1}
        self._by_name = {
            self._lookup_key(name): row for row in rows for name in row.former_names or ()
        }
        self._by_name |= {self._lookup_key(row.name): row for row in rows}

    @property
    def names(self) -> list[str]:
        """The current names of the active categories."""
        return list(dict.fromkeys(row.name for row in self._by_name.values() if _is_active(row)))

    def knows(self, name: str) -> bool:
        """Whether any category has had this name, even a draft or a removed one."""
        return self._lookup_key(name) in self._by_name

    def find(self, name: str) -> CategoryRow | None:
        """Return the active category with this current or former name, if there is one."""
        row = self._by_name.get(self._lookup_key(name))
        return row if row and _is_active(row) else None

    def current_name(self, name: str) -> str:
        """Return the current name of a category. An unknown name is returned unchanged."""
        row = self.find(name)
        return row.name if row else name

    def get(self, name: str) -> CategoryRow:
        """Return the category or draft with this current name, or raise InputError."""
        row = self._by_name.get(self._lookup_key(name))
        if row is None or row.removed:
            raise InputError(f"There is no category “{name}”.{did_you_mean(name, self.names, 0.6)}")
        if self._lookup_key(row.name) != self._lookup_key(name):
            raise InputError(f"“{name}” is now “{row.name}”.")
        return row

    def start(self, name: str) -> CategoryRow:
        """Like `add`, but if `name` is a category's former name, create a new category for it."""
        row = self._by_name.get(self._lookup_key(name))
        if row and self._lookup_key(row.name) != self._lookup_key(name):
            row.former_names = [
                old for old in row.former_names if self._lookup_key(old) != self._lookup_key(name)
            ]
            del self._by_name[self._lookup_key(name)]
        return self.add(name)

    def add(self, name: str, *, named_from_logs: bool = False) -> CategoryRow:
        """Return the category with this name, creating, restoring or accepting it as needed."""
        row = self._by_name.get(self._lookup_key(name))
        if row is None:
            if len(self._by_name) >= MAX_CATEGORIES and len(self.names) >= MAX_CATEGORIES:
                raise InputError(f"A suite can have {MAX_CATEGORIES:,} categories, and no more.")
            row = CategoryRow(suite_key=self._suite.key, name=_validated_name(name))
            row.named_from_logs = named_from_logs
            self._session.add(row)
            self._by_name[self._lookup_key(name)] = row
        row.removed, row.drafted_by = False, None
        self._session.flush()
        return row

    def key_for(self, name: str, *, named_from_logs: bool = False) -> int | None:
        """Return the key of a category, adding it if needed, or None for `UNCATEGORISED`."""
        return None if means_none(name) else self.add(name, named_from_logs=named_from_logs).key

    def rename(self, row: CategoryRow, name: str) -> CategoryRow:
        """Rename a category, or merge it into the one that has that name. Return the result."""
        name, other = _validated_name(name), self._by_name.get(self._lookup_key(name))
        if other and other is not row and self._lookup_key(other.name) == self._lookup_key(name):
            return self._merge(row, self.add(name))
        if other and other is not row and self._is_stated(name):
            raise InputError(
                f"Logs whose file says “{name}” are in the category “{other.name}”, and would "
                "move. Choose another name."
            )
        self._rename_theme(row.name, name)
        row.former_names, row.name = [*(row.former_names or ()), row.name], name
        self._by_name[self._lookup_key(name)] = row
        return row

    def remove(self, row: CategoryRow) -> None:
        """Remove a category. Its logs have no category until they are reclassified."""
        row.removed = True
        self._replace_references([LogRow.category_key, LogRow.nearest_key], row, None)
        self._rename_theme(row.name, UNCATEGORISED)

    def drop_unused_imported(self, stated: Collection[str]) -> None:
        """Delete unused categories that came from imported logs and are no longer in `stated`."""
        kept = {self._by_name.get(self._lookup_key(name)) for name in stated}
        used = set(self._session.scalars(select(ExampleRow.category_key).distinct()))
        for row in set(self._by_name.values()) - kept:
            if row.stated_by_logs and not row.description and row.key not in used:
                self.remove(row)
                self._session.delete(row)

    def _lookup_key(self, name: str) -> str:
        """Return a name's lookup key. Similar names that an old release stored stay distinct."""
        exact = folded(" ".join(name.split()))
        return exact if exact in self._lookalikes else normalize_name(name)

    def _is_stated(self, name: str) -> bool:
        """Whether any log was imported with this category name."""
        return self._lookup_key(name) in map(
            self._lookup_key, imported_names(self._session, self._suite)
        )

    def _merge(self, row: CategoryRow, into: CategoryRow) -> CategoryRow:
        """Move a category's logs, examples and names to `into`, delete it, and return `into`."""
        example_query = update(ExampleRow).filter_by(category_key=row.key)
        self._session.connection().execute(example_query.values(started_category=False))
        columns = [LogRow.category_key, LogRow.nearest_key, ExampleRow.category_key]
        self._replace_references([*columns, QuestionRow.suggested], row, into.key)
        self._rename_theme(row.name, into.name)
        into.former_names = [*(into.former_names or ()), *(row.former_names or ()), row.name]
        into.description = " ".join(filter(None, [into.description, row.description]))
        into.named_from_logs |= row.named_from_logs
        self._by_name = {k: into if each is row else each for k, each in self._by_name.items()}
        self._session.delete(row)
        return into

    def _replace_references(
        self,
        columns: Sequence[InstrumentedAttribute[int | None]],
        row: CategoryRow,
        key: int | None,
    ) -> None:
        """Replace every reference to the category `row` in these columns with `key`."""
        for column in columns:
            moved = update(column.class_).where(column == row.key).values({column: key})
            self._session.connection().execute(moved)

    def _rename_theme(self, old: str, new: str) -> None:
        """Change the theme of the topics that are under the category name `old` to `new`."""
        topics = update(TopicRow).filter_by(suite_key=self._suite.key, theme=old)
        self._session.execute(topics.values(theme=new))


def describe_category(
    suite: SuiteStore, name: str, description: str, by: str, *, is_new: bool = False
) -> None:
    """Set a category's description, creating the category or accepting its draft if needed."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        if (
            is_new
            and (row := categories.find(name))
            and normalize_name(row.name) == normalize_name(name)
        ):
            raise InputError(f"“{row.name}” is in the list already.")
        row = categories.start(name)
        row.description = description.strip()
        suite.note(session, by, "edited a category", row.name)


def accept_drafts(suite: SuiteStore, names: Collection[str], by: str) -> None:
    """Accept categories that a model drafted, which makes them active."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        for name in names:
            row = categories.add(categories.get(name).name)
            suite.note(session, by, "accepted a drafted category", row.name)


def remove_category(suite: SuiteStore, name: str, by: str) -> None:
    """Remove a category or a draft. Cases keep it, and using its name again restores it."""
    with suite.writing() as session:
        categories = CategoryList(session, suite)
        row = categories.get(name)
        categories.remove(row)
        suite.note(session, by, "removed a category", row.name)


def _is_active(row: CategoryRow) -> bool:
    """Whether a category is active: not removed, and not an unaccepted draft."""
    return not row.removed and row.drafted_by is None


def _validated_name(name: str) -> str:
    """Normalize a category name's whitespace. Raise if it is empty, reserved or too long."""
    name = " ".join(name.split())
    if not name:
        raise InputError("A category needs a name.")
    if means_none(name):
        raise InputError(f"“{UNCATEGORISED}” stands for the logs that fit no category.")
    if len(name) > MAX_CATEGORY_NAME_LENGTH:
        raise InputError(f"“{shorten(name, 40)}” is too long for a category's name.")
    return name
