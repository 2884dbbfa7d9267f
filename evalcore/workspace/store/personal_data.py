"""How a column declares the personal data in it. Erasure follows these declarations.

Every text column says one of three things: that it holds no text of the product's users, that it
holds text of the log or case that its row derives from, or that it may quote any log or case.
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
class Erased:
    """What an erasure or a renaming replaces, in the forms in which rows may quote it."""

    new_ids: Mapping[str, str] = field(default_factory=dict)
    """Each case id that may hold a person's words, and its replacement."""
    renamed_from: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The digests of a renamed case's earlier ids, by its new id."""
    tombstones: Mapping[str, str] = field(default_factory=dict)
    """A keyed hash of the id of each case that is erased."""
    quotations: Collection[str] = ()
    """The erased outputs, as a judge's examples spell them."""
    words: Set[str] = frozenset()
    """The words that only the erased logs used, of those in names, keywords and ids."""
    new_names: Mapping[str, str] = field(default_factory=dict)
    """Each name of a topic, theme or category that has such a word, and its replacement."""
    new_wordings: Mapping[str, str] = field(default_factory=dict)
    """The same for the names, rubrics and phrases of shared criteria and failure modes."""

    def id(self, case_id: str) -> str:
        return self.new_ids.get(case_id, case_id)

    def name(self, name: str) -> str:
        return self.new_names.get(name, name)

    def wording(self, wording: str) -> str:
        return self.new_wordings.get(wording, wording)

    def text(self, text: str) -> str:
        """Replace the quotations, ids, names and wordings in a sentence."""
        for quotation in self.quotations:
            text = text.replace(quotation, ERASED)
        if self._mention is None:
            return text
        return self._mention.sub(lambda found: self.wording(self.name(self.id(found[0]))), text)

    @cached_property
    def only_wordings(self) -> "Erased":
        return Erased(new_wordings=self.new_wordings)

    @cached_property
    def without_names(self) -> "Erased":
        return replace(self, new_names={})

    @cached_property
    def _mention(self) -> re.Pattern[str] | None:
        """Match the names and ids, except an id that a sentence could hold as a number or word.

        A part of a longer id, such as `q1` in `q1.2` or `faq/q1`, is no match.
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


Scrubber = Callable[[Any, Erased], Any]
"""Takes a column's value, which is never null, and returns it without the erased text."""


@dataclass(frozen=True)
class Declaration:
    own: Scrubber | None = None
    """Applies in the rows that derive from an erased log or case."""
    quoted: Scrubber | None = None
    """Applies in every row of the suite."""


Info = dict[str, Any]
NO_USER_TEXT: Info = {_DECLARATION: Declaration()}


def holds(own: Scrubber | None = None, *, quoted: Scrubber | None = None) -> Info:
    """Declare a column's personal data, as the `info` of its `mapped_column`."""
    return {_DECLARATION: Declaration(own, quoted)}


def erased_to(blank: Any, *, quoted: Scrubber | None = None) -> Info:
    """Declare a column whose whole value is replaced."""
    return holds(lambda value, erased: blank, quoted=quoted)


def derives_from(source: str) -> Info:
    """Declare that a row is made from the row of its suite whose `table.column` has this value."""
    return {_SOURCE: source}


def declaration_of(column: Column[Any]) -> Declaration | None:
    return column.info.get(_DECLARATION)


def source_of(column: Column[Any]) -> Column[Any] | None:
    if _SOURCE not in column.info:
        return None
    table, _, name = column.info[_SOURCE].partition(".")
    source: Column[Any] = column.table.metadata.tables[table].c[name]
    return source
