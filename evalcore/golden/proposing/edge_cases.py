"""Messages whose shape is unusual for these logs."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

LONG_CHARACTERS, LONG_TIMES_MEDIAN = 500, 5
SHORT_CHARACTERS = 5
ORDINARY_SHARE = 0.1
"""A trait that more of the messages have is how these users write, and no edge."""
CHARACTERS_READ = 1000

MALFORMED = {
    "has broken characters": r"[\ufffd\x01-\x08\x0b\x0e-\x1f]|Ã[\x80-\xbf]|â€",
    "holds markup, data or a stack trace": r"</\w+>|!\[.*\]\(|\{\{.*\}\}|^\s*[{\[]\s*[\"{]|"
    r"Traceback \(most|\n\s+at \w|^=\w+\(|;\s*--|\[object Object\]",
    "repeats one key or word over and over": r"([^\s\d=_*#.-])\1{7}|\b(\w+)( \2\b){4}",
}
FUNCTION_WORDS = {
    "English": "the my is and you can how what have with it to of not please this",
    "Spanish": "el mi los una por para que cómo dónde está hola pero gracias puedo quiero del",
    "French": "le les mon est une je pas avec bonjour merci vous pour comment et ne où",
    "German": "der das ist und ich nicht mein meine wie ein eine mit kann bitte wo",
    "Italian": "il mio mia non sono che della ciao grazie posso dove è",
    "Portuguese": "meu minha não uma você obrigado olá onde quero com",
    "Dutch": "het mijn een niet ik hoe waar kan van mij wordt",
}
_LANGUAGE_OF = {word: name for name, words in FUNCTION_WORDS.items() for word in words.split()}
_MALFORMED = {trait: re.compile(pattern) for trait, pattern in MALFORMED.items()}


def edge_reasons(messages: Sequence[str]) -> dict[str, list[int]]:
    """Map each trait, worded to follow "The message", to the positions that have it."""
    long = max(LONG_CHARACTERS, LONG_TIMES_MEDIAN * median(map(len, messages)))
    languages = [_languages(message[:CHARACTERS_READ]) for message in messages]
    usual = Counter(name for found in languages for name in found).most_common(1)
    found = defaultdict(list)
    for position, message in enumerate(messages):
        trait = _shape(message.strip(), long)
        if trait is None and len(languages[position]) > 1:
            trait = "mixes languages"
        elif trait is None and languages[position] - {name for name, _ in usual}:
            trait = "is in a language that few of the logs use"
        if trait:
            found[trait].append(position)
    most = max(3, ORDINARY_SHARE * len(messages))
    return {
        trait: positions for trait, positions in sorted(found.items()) if len(positions) <= most
    }


def _shape(message: str, long: float) -> str | None:
    if not message:
        return "is empty"
    if len(message) > long:
        return "is very long"
    if not any(character.isalnum() for character in message):
        return "has no words"
    if len(message) <= SHORT_CHARACTERS and message.isascii():
        return "is very short"
    start = message[:CHARACTERS_READ]
    return next((trait for trait, pattern in _MALFORMED.items() if pattern.search(start)), None)


def _languages(message: str) -> set[str]:
    """Tell scripts apart by their letters, and Latin languages by two common words."""
    words = set(re.findall(r"[^\W\d_]+", message.lower()))
    signs = Counter(_LANGUAGE_OF[word] for word in words if word in _LANGUAGE_OF)
    if not message.isascii():
        scripts = (unicodedata.name(c, "LATIN").split()[0] for c in message if c.isalpha())
        signs.update(re.sub("HIRAGANA|KATAKANA.*", "CJK", s) for s in scripts if s != "LATIN")
    return {name for name, times in signs.items() if times > 1}
