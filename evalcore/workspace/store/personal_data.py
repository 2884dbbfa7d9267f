"""Declarations of the personal data in each column. Erasure follows these declarations.

Every text column declares that it holds no text of the product's users, that it holds text of the
log or case that its row derives from, or that it may quote any log or case. A key column declares
which row its own row derives from. A test fails for a text column that declares nothing.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sqlalchemy import Column

ERASED = "[erased]"
_DECLARATION, _SOURCE = "personal_data", "derives_from"


@dataclass(frozen=True)
class Rewrites:
    """The ids, names and texts that an erasure or a renaming rewrites throughout a suite."""

    new_ids: Mapping[str, str] = field(default_factory=dict)
    """New case ids, by the old ids."""
    renamed_from: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The digests of a renamed case's earlier ids, by its new id."""
    tombstones: Mapping[str, str] = field(default_factory=dict)
    """A keyed hash of each erased case's id, by that id."""
    quotations: Collection[str] = ()
    """The erased outputs, formatted as the examples in a judge's prompt quote them."""
    answers: Set[str] = frozenset()
    """The `answer_key` of each judged answer that a case copied from an erased log."""
    words: Set[str] = frozenset()
    """The words in names, keywords and ids that only the erased logs used."""
    new_names: Mapping[str, str] = field(default_factory=dict)
    """New names of topics, themes and categories, by the old names."""
    new_wordings: Mapping[str, str] = field(default_factory=dict)
    """New names, rubrics and phrases of shared criteria and failure modes, by the old ones."""

    def id(self, case_id: str) -> str:
        """Return a case id's replacement, or the same id if it has none."""
        return self.new_ids.get(case_id, case_id)

    def name(self, name: str) -> str:
        """Return the replacement of a topic's, theme's or category's name, or the same name."""
        return self.new_names.get(name, name)

    def wording(self, wording: str) -> str:
        """Return the replacement of a criterion's or failure mode's text, or the same text."""
        return self.new_wordings.get(wording, wording)

    def text(self, text: str) -> str:
        """Replace every quotation, id, name and wording that occurs in a free text."""
        for quotation in self.quotations:
            text = text.replace(quotation, ERASED)
        if self._pattern is None:
            return text
        return self._pattern.sub(lambda found: self.wording(self.name(self.id(found[0]))), text)

    @cached_property
    def only_wordings(self) -> "Rewrites":
        return Rewrites(new_wordings=self.new_wordings)

    @cached_property
    def without_names(self) -> "Rewrites":
        return replace(self, new_names={})

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        """A pattern for the old ids, names and wordings, or None if there are none.

        It skips an id that could be an ordinary number or word, and a part of a longer id, such as
        `q1` in `q1.2` or `faq/q1`.
        """
        ids = (
            each
            for each in self.new_ids
            if any(map(str.isalpha, each)) and (not each.isalpha() or each.casefold() in self.words)
        )
        longest_first = sorted([*ids, *self.new_names, *self.new_wordings], key=len, reverse=True)
        options = "|".join(map(re.escape, longest_first))
        whole = rf"(?<![\w-])(?<!\w[./:])(?:{options})(?![\w-]|[./:]\w)"
        return re.compile(whole) if options else None


Scrubber = Callable[[Any, Rewrites], Any]
"""Takes a column's value, which is never null, and returns the value to store in its place."""


@dataclass(frozen=True)
class Declaration:
    """The scrubbers of one column."""

    own: Scrubber | None = None
    """Applies in the rows that derive from an erased log or case."""
    quoted: Scrubber | None = None
    """Applies in every row of the suite."""


Info = dict[str, Any]
NO_USER_TEXT: Info = {_DECLARATION: Declaration()}


def holds(own: Scrubber | None = None, *, quoted: Scrubber | None = None) -> Info:
    """Declare a column's scrubbers. Pass the result as the `info` of `mapped_column`."""
    return {_DECLARATION: Declaration(own, quoted)}


def erased_to(blank: Any, *, quoted: Scrubber | None = None) -> Info:
    """Declare that a column is set to `blank` when its row's log or case is erased."""
    return holds(lambda value, rewrites: blank, quoted=quoted)


def derives_from(source: str) -> Info:
    """Declare that a key column refers to the `table.column` that its row was derived from."""
    return {_SOURCE: source}


def declaration_of(column: Column[Any]) -> Declaration | None:
    """Return a column's declaration of personal data, if it has one."""
    return column.info.get(_DECLARATION)


def source_of(column: Column[Any]) -> Column[Any] | None:
    """Return the column that `derives_from` declared as this column's source, if any."""
    if _SOURCE not in column.info:
        return None
    table, _, name = column.info[_SOURCE].partition(".")
    source: Column[Any] = column.table.metadata.tables[table].c[name]
    return source
