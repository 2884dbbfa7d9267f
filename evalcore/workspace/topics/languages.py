"""Language identification with py3langid, whose model ships in its wheel.

A short message says too little to name its language among 139. So each question here is whether
another language is far likelier than the expected one, which also suits close relatives, such as
Serbian and Croatian, that share the probability between them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from evalcore.core.words import ENGLISH, NO_LANGUAGE, identify_language

CHARACTERS_READ = 400
SHARE_ODDS = 10  # The odds needed to count a text in a share, where a few mistakes don't matter.
MESSAGE_ODDS = 1000  # The odds needed to flag one message among thousands.
PHRASE_ODDS = 30  # The odds needed to flag a phrase, whose words must also be rare in these logs.
MIN_OPENING_WORDS, MIN_PHRASE_WORDS = 3, 5
VOCABULARY_SAMPLE = 2000
MAX_CHECKED = 10_000  # The model takes 0.1 ms a message, too long for a million.

_WORD = re.compile(r"[^\W\d_]+")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f]{2}")


def is_english(text: str) -> bool | None:
    """Return whether a text is English, or None if it says too little to tell."""
    language, odds = identify_language(text[:CHARACTERS_READ], ENGLISH)
    if language == ENGLISH:
        return True
    return False if odds >= SHARE_ODDS else None


def non_english_share(texts: Sequence[str]) -> float:
    """Return the share of texts in other languages, among those whose language can be told."""
    verdicts = Counter(map(is_english, texts))
    return verdicts[False] / max(1, verdicts[False] + verdicts[True])


def language_outliers(messages: Sequence[str]) -> dict[int, Literal["mixed", "other"]]:
    """Map the index of each message not in the usual language to "mixed" or "other".

    If there are very many messages, only those with the most unfamiliar words are checked.
    """
    texts = [message[:CHARACTERS_READ] for message in messages]
    sample = texts[:: 1 + len(texts) // VOCABULARY_SAMPLE]
    languages = [identify_language(text, ENGLISH)[0] for text in sample]
    counts = Counter(language for language in languages if language != NO_LANGUAGE)
    if not counts:
        return {}
    usual = counts.most_common(1)[0][0]
    uses = Counter(
        word
        for text, language in zip(sample, languages, strict=True)
        if language == usual
        for word in set(_WORD.findall(text.lower()))
    )
    familiar = {word for word, times in uses.items() if times > 1}
    suspects = sorted(range(len(texts)), key=lambda row: _familiar_share(texts[row], familiar))
    outliers: dict[int, Literal["mixed", "other"]] = {}
    for row in sorted(suspects[:MAX_CHECKED]):
        if _is_mixed(texts[row], usual, familiar):
            outliers[row] = "mixed"
        elif identify_language(texts[row], usual)[1] >= MESSAGE_ODDS:
            outliers[row] = "other"
    return outliers


def _familiar_share(text: str, familiar: set[str]) -> float:
    """Return the share of a text's words that are in `familiar`, or 1 if it has no words."""
    words = _WORD.findall(text.lower())
    return sum(map(familiar.__contains__, words)) / len(words) if words else 1.0


def _is_mixed(text: str, usual: str, familiar: set[str]) -> bool:
    """Whether a text is in the `usual` language but contains a phrase in another."""
    for phrase in _unfamiliar_phrases(text, familiar):
        language, odds = identify_language(phrase, usual)
        if odds >= PHRASE_ODDS:
            language_of_rest, odds = identify_language(text.replace(phrase, ""), language)
            if language_of_rest == usual and odds >= PHRASE_ODDS:
                return True
    return False


def _unfamiliar_phrases(text: str, familiar: set[str]) -> Iterator[str]:
    """Yield each run of unfamiliar words that is long enough to identify, or in another script.

    Inside a sentence a short run is usually a name, which says nothing about the writer's language.
    """
    for is_familiar, run in groupby(_WORD.finditer(text), lambda word: word[0].lower() in familiar):
        if is_familiar:
            continue
        words = list(run)
        start, end = words[0].start(), words[-1].end()
        opens_sentence = text[:start].rstrip(" ¿¡")[-1:] in ("", ".", "!", "?", "\n")
        min_words = MIN_OPENING_WORDS if opens_sentence else MIN_PHRASE_WORDS
        if len(words) >= min_words or _OTHER_SCRIPT.search(text, start, end):
            yield text[start:end]
