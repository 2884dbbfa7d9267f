"""Finding every form in which findings occur in a text, and substituting other values."""

import re
from collections.abc import Iterable, Sequence

from evalcore.workspace.privacy.findings import Finding, Replacement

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
