"""Findings of personal data: matching them in text, and the records of scanning and reviewing.

Scan results are stored separately from a case, and are never exported. The reviewer's decisions are
in the case's metadata. `detection.findings_in` combines the two without loading a model.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.text import digest
from evalcore.workspace.store.scrubbers import REVIEW_KEY
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables.cases import CaseRow, SharedScanRow

FindingKind = Literal[
    "name",
    "address",
    "placeholder",
    "email",
    "phone",
    "card",
    "iban",
    "api key",
    "national id",
    "birth date",
    "password",
    "identifier",
]
"""An `identifier` is a match of one of the team's own redaction patterns."""

_NAME_WORD = re.compile(r"(?:[^\W\d_]['’])?[^\W\d_]{2,}")
SCAN_VERSION = 1
"""Increase this when the model's findings change, so that every case is scanned again."""
_START = r"(?:(?<![^\W_])|(?<=\\[bnrt]))"
"""No letter or digit may come before, unless it ends an escape sequence. An underscore may."""
_END = r"(?![^\W_])"
_VALUE_START = r"(?:(?<![a-z\d])|(?<=\\[bnrt]))"
"""Scripts such as Chinese put no space before a number, so only Latin letters count."""
_DISTINCTIVE_KINDS = ("placeholder", "email", "phone", "card", "iban", "api key", "identifier")
"""The kinds of finding that also match inside a longer word."""
_NAME_END = rf"(?=\d*{_END})(?!['’]t\b)"
_BETWEEN_WORDS = r"(?:, |[ _.+-])?"
_MONTHS = ("april", "may", "june", "august", "jan")


class Finding(BaseModel):
    """A piece of text that may be personal data. It stands for all its occurrences in a case."""

    model_config = ConfigDict(frozen=True)

    kind: FindingKind
    text: str
    spellings: tuple[str, ...] = ()
    """The words that refer to a name by themselves, such as "Mia" for "Mia Li"."""

    @property
    def parts(self) -> list[str]:
        """The units that are replaced one for one: a name's words, or else the whole text."""
        return name_words(self.text) if self.kind == "name" else [self.text]


class Replacement(BaseModel):
    """A finding and its invented value, which has the same number of parts."""

    model_config = ConfigDict(frozen=True)

    finding: Finding
    invented: str

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each part of the finding, paired with its invented part."""
        return list(zip(self.finding.parts, self.reversed().finding.parts, strict=True))

    def reversed(self) -> "Replacement":
        """Return the inverse replacement, which restores the original text."""
        kind = self.finding.kind
        words = name_words(self.invented) if kind == "name" else []
        spellings = tuple(form for word in words for form in (word, word.lower(), word.upper()))
        found = Finding(kind=kind, text=self.invented, spellings=spellings)
        return Replacement(finding=found, invented=self.finding.text)


def name_words(name: str) -> list[str]:
    """Return the words of a name, without initials, digits or the s of a possessive."""
    return _NAME_WORD.findall(name)


def id_words(text: str) -> set[str]:
    """Return a text's words in the form used in ids: lower case, with no accents or apostrophes."""
    plain = re.sub("['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return set(re.findall(r"[^\W\d_]{2,}", plain))


class Scan(BaseModel):
    """Which of a case's texts the model has read, the names it found, and their invented values."""

    model_config = ConfigDict(frozen=True)

    read: tuple[str, ...] = ()
    """A hash of each text that the model has read, so that an edited text is read again."""
    names: tuple[str, ...] = ()
    replacements: tuple[Replacement, ...] = ()

    @classmethod
    def of(cls, row: CaseRow) -> Self:
        """Load a case's stored scan, which is empty if the case was never scanned."""
        return cls.model_validate(row.scan or {})

    def save(self, row: CaseRow) -> None:
        row.scan = self.model_dump(mode="json", exclude_defaults=True)

    def unread(self, texts: Iterable[str]) -> list[str]:
        """Return the texts that the model has not read yet."""
        read = set(self.read)
        return [text for text in texts if _text_hash(text) not in read]

    def covers(self, texts: Sequence[str]) -> bool:
        """Whether the model has read each text, by itself or as whole words within another."""
        unread = set(self.unread(texts))
        read = "\0".join(text for text in texts if text not in unread)
        # Try a substring search first, since a long text's pattern is slow to compile.
        return all(
            text in read and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", read) for text in unread
        )

    def adding(
        self,
        texts: Iterable[str] = (),
        names: Iterable[str] = (),
        replacements: Iterable[Replacement] = (),
    ) -> Self:
        """Return a copy that also records these read texts, names and replacements."""
        return self.model_copy(
            update={
                "read": tuple(sorted({*self.read, *map(_text_hash, texts)})),
                "names": tuple(dict.fromkeys([*self.names, *names])),
                "replacements": tuple(dict.fromkeys([*self.replacements, *replacements])),
            }
        )


class SharedScan(Scan):
    """The scan of a suite's shared texts, with the findings that were kept as not personal."""

    kept: tuple[str, ...] = ()

    @classmethod
    def of_suite(cls, session: Session, suite: SuiteStore) -> Self:
        row = session.get(SharedScanRow, suite.key)
        return cls.model_validate((row and row.scan) or {})

    def save_for_suite(self, session: Session, suite: SuiteStore) -> None:
        session.merge(SharedScanRow(suite_key=suite.key, scan=self.model_dump(mode="json")))


class Review(BaseModel):
    """The values in a case that are invented, and those that a reviewer marked as not personal.

    The review is in the case's metadata, so it has revisions, can be undone, and is exported.
    """

    model_config = ConfigDict(frozen=True)

    invented: tuple[str, ...] = ()
    not_personal: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: Case) -> Self:
        """Read the review in a case's metadata. A missing or invalid review is empty."""
        with suppress(ValidationError):  # A file may hold anything under the key.
            return cls.model_validate(case.metadata.get(REVIEW_KEY, {}))
        return cls()

    def saved_in(self, case: Case, **changes: Iterable[str]) -> Case:
        """Return the case with this review in its metadata, after applying `changes` to it."""
        fields = {
            name: list(dict.fromkeys(values)) for name, values in (dict(self) | changes).items()
        }
        metadata: dict[str, Any] = {k: v for k, v in case.metadata.items() if k != REVIEW_KEY}
        if review := {name: values for name, values in fields.items() if values}:
            metadata[REVIEW_KEY] = review
        return case.edit(metadata=metadata)


def _text_hash(text: str) -> str:
    return digest(SCAN_VERSION, text)[:12]


class Matcher:
    """Finds the occurrences of findings in a text, except inside the `kept` phrases.

    A full name matches in any letter case, and as a handle such as `mia_li_3668`. One word of a
    name matches only as listed in `spellings`, so that "Mia" doesn't match the airport MIA.
    """

    def __init__(self, findings: Sequence[Finding], kept: Sequence[str] = ()) -> None:
        names = [each for each in findings if each.kind == "name"]
        whole = (each.parts for each in names if len(each.parts) > 1)
        orders = (order for words in whole for order in (words, words[::-1]))
        full = _any_of(_BETWEEN_WORDS.join(map(re.escape, words)) for words in orders)
        alone = _any_of(_word_pattern(word) for each in names for word in each.spellings)
        others = [each for each in findings if each.kind != "name"]
        anywhere = _any_of(
            re.escape(each.text) for each in others if each.kind in _DISTINCTIVE_KINDS
        )
        as_words = _any_of(re.escape(each.text) for each in others)
        phrases = _any_of(re.escape(text) for text in kept if " " in text)
        self._words = re.compile(_any_of(re.escape(w) for n in names for w in n.parts), re.I)
        self.pattern = re.compile(
            rf"(?P<kept>{_START}{phrases}{_END})"
            rf"|(?P<whole>(?i:{_VALUE_START}{as_words}(?![a-z\d])|{anywhere}))"
            rf"|(?P<name>{_START}(?:(?i:{full})|{alone}){_NAME_END})"
        )

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end of each occurrence in a text."""
        return [found.span() for found in self.pattern.finditer(text) if not found["kept"]]

    def parts_in(self, texts: Iterable[str]) -> set[str]:
        """Return, in lower case, the parts of the findings that occur in these texts."""
        parts: set[str] = set()
        for found in self.pattern.finditer("\n".join(texts)):
            if not found["kept"]:
                parts.update(self._words.findall(found[0]) if found["name"] else [found[0]])
        return {part.lower() for part in parts}


class Substitution(Matcher):
    """A callable that replaces findings in a text with invented values, in the same letter case."""

    def __init__(self, replacements: Sequence[Replacement], kept: Sequence[str] = ()) -> None:
        super().__init__([each.finding for each in replacements], kept)
        self._new = {old.lower(): new for each in replacements for old, new in each.pairs}

    def __call__(self, text: str) -> str:
        return self.pattern.sub(self._replace, text)

    def _replace(self, found: re.Match[str]) -> str:
        if found["name"]:
            return self._words.sub(lambda word: self._invented_word(word[0]), found[0])
        return found[0] if found["kept"] else self._new.get(found[0].lower(), found[0])

    def _invented_word(self, word: str) -> str:
        new = self._new.get(word.lower(), word)
        if word.islower():
            return new.lower()
        if word.isupper():
            return new.upper()
        return new.capitalize() if new.islower() or new.isupper() else new


def _word_pattern(word: str) -> str:
    """Return a pattern for one word of a name that skips dates and identifiers in code."""
    pattern = re.escape(word)
    if word.lower() in _MONTHS:
        return rf"(?<!\d )(?<!\d(?:st|nd|rd|th) ){pattern}(?! \d)"
    if word.islower():
        return rf"(?<![a-z]_){pattern}(?!_[a-z])"
    return pattern


def _any_of(patterns: Iterable[str]) -> str:
    """Join patterns as alternatives, longest first. With no patterns, match nothing."""
    longest_first = sorted(set(patterns), key=lambda pattern: (-len(pattern), pattern))
    return f"(?:{'|'.join(longest_first) or '(?!)'})"
