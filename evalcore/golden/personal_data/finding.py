"""A piece of personal data, and the invented value that takes its place."""

import re
import unicodedata
from typing import Literal

from pydantic import BaseModel, ConfigDict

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


class Finding(BaseModel):
    """A piece of text that may be personal data, wherever a case has it."""

    model_config = ConfigDict(frozen=True)

    kind: FindingKind
    text: str
    spellings: tuple[str, ...] = ()
    """The words that stand for a name by themselves, such as "Mia" for "Mia Li"."""

    @property
    def parts(self) -> list[str]:
        """What is replaced one for one: a name's words, or else the whole text."""
        return name_words(self.text) if self.kind == "name" else [self.text]


class Replacement(BaseModel):
    """A finding and its invented value, which has as many parts."""

    model_config = ConfigDict(frozen=True)

    finding: Finding
    invented: str

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each part of the finding, with the part that takes its place."""
        return list(zip(self.finding.parts, self.reversed().finding.parts, strict=True))

    def reversed(self) -> "Replacement":
        """Return the replacement that puts the finding back."""
        kind = self.finding.kind
        words = name_words(self.invented) if kind == "name" else []
        spellings = tuple(form for word in words for form in (word, word.lower(), word.upper()))
        found = Finding(kind=kind, text=self.invented, spellings=spellings)
        return Replacement(finding=found, invented=self.finding.text)


def name_words(name: str) -> list[str]:
    """Return the words of a name, without initials, digits or the s of a possessive."""
    return _NAME_WORD.findall(name)


def id_words(text: str) -> set[str]:
    """Return a text's words as ids hold them: in lower case, without accents or apostrophes."""
    plain = re.sub("['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return set(re.findall(r"[^\W\d_]{2,}", plain))
