"""Pseudonyms: invented names, addresses and other values that replace personal data."""

import random
import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count

from evalcore.core.text import words_in
from evalcore.workspace.privacy import redaction
from evalcore.workspace.privacy.detection import REDACTED_KINDS, is_street, placeholder_of
from evalcore.workspace.privacy.findings import Finding, Replacement

FIRST_NAMES = (
    "Alexis", "Amari", "Arden", "Avery", "Blair", "Cameron", "Casey", "Darcy", "Devin", "Ellis",
    "Emery", "Finley", "Hayden", "Jamie", "Jesse", "Jody", "Kendall", "Kiran", "Logan", "Marlon",
    "Micah", "Morgan", "Noor", "Peyton", "Quinn", "Remy", "Riley", "Rowan", "Sasha", "Shiloh",
)  # fmt: skip
"""Most of these suit any pronoun, and none is an everyday word."""
LAST_NAMES = (
    "Abbott", "Adeyemi", "Alvarado", "Barlow", "Calloway", "Castellano", "Delgado", "Ellery",
    "Fairbairn", "Galloway", "Haddad", "Halvorsen", "Ibarra", "Jansen", "Kimura", "Lindqvist",
    "Marchetti", "Mensah", "Novak", "Okafor", "Pemberton", "Quintero", "Rahimi", "Sandoval",
    "Tanaka", "Thackeray", "Varga", "Whitlock", "Yilmaz", "Zielinski",
)  # fmt: skip
STREETS = (
    "Alderwick", "Brackenmoor", "Cloverhythe", "Dunmarrow", "Elmsworthy", "Foxhollow",
    "Greywillow", "Hazelmarch", "Ivywold", "Larkmead", "Mossenden", "Netherfern",
)  # fmt: skip
TEST_CARDS = ("4111 1111 1111 1111", "4242 4242 4242 4242", "5555 5555 5555 4444")
EXAMPLE_IBANS = ("GB82 WEST 1234 5698 7654 32", "DE89 3704 0044 0532 0130 00")
MAX_TRIES, USUAL_LENGTH = 50, 10

_BUILT_IN: dict[str, Callable[[random.Random], str]] = {
    redaction.EMAIL: lambda rng: f"user{rng.randrange(1000, 10_000)}@example.com",
    redaction.PHONE: lambda rng: f"+1 202-555-01{rng.randrange(100):02}",
    redaction.CARD: lambda rng: rng.choice(TEST_CARDS),
    redaction.IBAN: lambda rng: rng.choice(EXAMPLE_IBANS),
    redaction.API_KEY: lambda rng: f"example-key-{rng.getrandbits(64):016x}",
}
"""The domain, phone numbers and accounts here are reserved for examples and tests."""
_PLACEHOLDERS = {kind: placeholder for placeholder, kind in REDACTED_KINDS.items()}


class Inventor:
    """Invents the replacement values for one case, avoiding any that its `texts` contain.

    A value depends on the seed and the order of findings, never on the finding's text, so it
    reveals nothing. A word that was replaced `earlier` keeps the same value.
    """

    def __init__(
        self,
        seed: str,
        texts: Iterable[str],
        earlier: Sequence[Replacement],
        patterns: Mapping[str, str],
    ) -> None:
        self._rng = random.Random(f"{seed} {len(earlier)}")
        self._patterns = {placeholder_of(name): each for name, each in patterns.items()}
        self._values = {old.lower(): new for each in earlier for old, new in each.pairs}
        self._taken = "\n".join([*texts, *self._values, *self._values.values()]).lower()

    def replacement(self, finding: Finding) -> Replacement:
        """Return a finding with its invented value. A repeated word always gets the same value."""
        for index, part in enumerate(finding.parts):
            if part.lower() not in self._values:
                value = self._values[part.lower()] = self._unused_value(finding, index)
                self._taken += f"\n{value.lower()}"
        values = (self._values[part.lower()] for part in finding.parts)
        return Replacement(finding=finding, invented=" ".join(values))

    def _unused_value(self, finding: Finding, index: int) -> str:
        """Invent a value for one part of a finding that the case does not already contain."""
        if finding.kind == "name":
            return self._name(LAST_NAMES if index else FIRST_NAMES)
        values = (self._value(finding) for _ in range(MAX_TRIES))
        return next((v for v in values if v.lower() not in self._taken), self._value(finding))

    def _value(self, finding: Finding) -> str:
        """Invent a value of the same kind as a finding."""
        rng, text = self._rng, finding.text
        if placeholder := _PLACEHOLDERS.get(finding.kind):
            example = _BUILT_IN[placeholder](rng)
            return re.sub(r"\D", "", example) if text.isdecimal() else example
        match finding.kind:
            case "placeholder":
                return self._placeholder(text)
            case "address" if is_street(text):
                return f"{rng.randrange(10, 1000)} {rng.choice(STREETS)} Street"
            case "birth date":
                return re.sub(r"(\d+)(st|nd|rd|th)?", self._part_of_date, text)
            case "password" if not text.isdecimal():
                return f"Example-{rng.randrange(1000, 10_000)}"
            case "national id":
                return self._randomize(text)
        return self._randomize(text, keep_letters=re.search("[A-Za-z]{3}.*\\d", text) is not None)

    def _name(self, names: Sequence[str]) -> str:
        """Choose a name that the case doesn't contain, adding a suffix once all are taken."""
        taken = words_in(re.sub(r"\d", " ", self._taken))
        rounds = ([name + "son" * extra for name in names] for extra in count())
        unused = ([name for name in each if name.lower() not in taken] for each in rounds)
        return self._rng.choice(next(filter(None, unused)))

    def _randomize(self, text: str, *, keep_letters: bool = False) -> str:
        """Replace each digit at random, and each letter too unless `keep_letters` is set."""
        if not keep_letters:
            text = re.sub(r"[^\W\d_]", lambda _: self._rng.choice(string.ascii_uppercase), text)
        return re.sub(r"\d", lambda _: str(self._rng.randrange(1, 10)), text)

    def _part_of_date(self, number: re.Match[str]) -> str:
        """Invent a year, or a number that is valid as a day or a month and ends in "th"."""
        year, small = self._rng.randrange(1950, 2000), self._rng.randrange(4, 13)
        if len(number[1]) > 2:
            return f"{year}{small:02}{small:02}"[: len(number[1])]
        return f"{small}th" if number[2] else str(small).zfill(len(number[1]))

    def _placeholder(self, placeholder: str) -> str:
        """Invent a value for a redaction placeholder such as [EMAIL]."""
        if placeholder in _BUILT_IN:
            return _BUILT_IN[placeholder](self._rng)
        plain = f"{placeholder.strip('[]')}-{self._rng.randrange(100_000, 1_000_000)}"
        return self._generate_match(self._patterns[placeholder]) or plain

    def _generate_match(self, pattern: str) -> str | None:
        """Generate a text that matches a regular expression, or None if that fails."""
        from rstr import Rstr

        with suppress(re.error, KeyError, ValueError):  # `regex` has syntax that `re` lacks.
            made = (Rstr(self._rng).xeger(pattern) for _ in range(MAX_TRIES))
            valid = [text for text in made if text.isprintable() and re.fullmatch(pattern, text)]
            return min(valid, key=lambda text: abs(len(text) - USUAL_LENGTH))
        return None
