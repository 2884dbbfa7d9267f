"""Finding people's names in texts with the model, and leaving out its likely false alarms."""

import re
from collections.abc import Iterable
from functools import lru_cache

from evalcore.golden.personal_data.finding import name_words
from evalcore.models import ner
from evalcore.topics.vocabulary import Vocabulary, is_listed_name

_WORD = re.compile(r"[^\W\d_]{2,}")
_HANDLE = re.compile(r"(?<![^\W_])([^\W\d_]{2,})[._]([^\W\d_]{2,})(?=[._]?\d)")
_SENTENCE_START = re.compile(r"(?:^|[.!?\n])\W*$")
_INTRODUCTION = re.compile(
    r"\b(?:name(?: is|'s)?|named|i am|i['’]?m|this is|it['’]?s|call(?:ed| me)?|ask|tell|text"
    r"|mrs?|ms|dr|dear|regards|thanks)\W+$",
    re.IGNORECASE,
)
_LOOK_BACK = 20


class NameReader:
    """Reads texts with the model, each only once, since cases often share a system prompt."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def read(self, texts: Iterable[str]) -> None:
        """Read new texts. A name needs a plausible word, so a text with none skips the model."""
        new = {text: _plausible_words(text) for text in set(texts).difference(self._names)}
        self._names |= {text: _handles(text) for text in new}
        worth_reading = [text for text, places in new.items() if places]
        for text, spans in zip(worth_reading, ner.find_people(worth_reading), strict=True):
            self._names[text] += [
                text[start:end]
                for start, end in spans
                if not new[text].isdisjoint(range(start, end))
            ]

    def names_in(self, texts: list[str], in_fields: Iterable[str] = ()) -> list[str]:
        """Return the names in texts, and those words of any name that are safe in lower case."""
        self.read(texts)
        names = [name for text in texts for name in self._names[text]]
        words = (word for name in (*names, *in_fields) for word in name_words(name))
        return [*names, *(word.lower() for word in words if not ner.is_common_word(word))]


def _plausible_words(text: str) -> set[int]:
    """Return where the words start that could be part of a name.

    The model takes most unknown words for names, typos and brands among them. So a word in lower
    case counts only if it is a listed name, or follows an introduction such as "my name is".
    """
    return {word.start() for word in _WORD.finditer(text) if _is_plausible(word, text)}


def _is_plausible(word: re.Match[str], text: str) -> bool:
    before = max(0, word.start() - _LOOK_BACK), word.start()
    is_lower = word[0][0].islower()
    if not (is_lower or _SENTENCE_START.search(text, *before)):
        return True
    if (is_lower and ner.is_common_word(word[0])) or _is_ordinary(word[0].lower()):
        return False
    return not is_lower or is_listed_name(word[0]) or bool(_INTRODUCTION.search(text, *before))


@lru_cache(maxsize=65_536)
def _is_ordinary(word: str) -> bool:
    """Whether a word is in the dictionary and is no usual name, as "billing" is."""
    return Vocabulary().masked(word) == word


def _handles(text: str) -> list[str]:
    """Return the user names, such as `lucas.brown47`, that are two listed names and a number."""
    return [
        " ".join(words)
        for words in _HANDLE.findall(text)
        if all(map(is_listed_name, words)) and not ner.is_common_word(words[0])
    ]
