"""Keeping people's names out of generated topic names, category names and case ids.

A word is kept only if it is in a dictionary and is not a known name of a person. The dictionaries
are simplemma's, and the names are Faker's, from about 80 locales. A word that no dictionary has is
removed, so an unlisted name is caught too. Topic names also omit words that only one user wrote.
"""

import pkgutil
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import regex
from sqlalchemy import func, select

from evalcore.core.words import ENGLISH, STOP_WORDS, UNSPACED_SCRIPTS, language_of
from evalcore.models.hub import explain_load_errors, hub_file
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.topics.words import CHARACTERS_READ, GAP, UNSPACED

COMMON_NAME_LOCALES = 3
"""A last name that this many locales list counts as a name, even without a first name."""
FOREIGN_SHARE = 0.4
"""If a larger share of the words is not English, the messages' language is detected."""
SHORT_WORD = 3
"""Up to this length, a word in capitals is an abbreviation, and a foreign one a function word."""
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""Its tokenizer's vocabulary is the dictionary of the languages that simplemma lacks."""
_DICTIONARY_CODES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}
_CAPITALISED_NOUNS = ("de", "lb")

_SYLLABLES = f"[{UNSPACED_SCRIPTS}\uac00-\ud7af]"
"""The scripts without spaces, and Korean, whose particles are joined to its words."""
_WORD = regex.compile(
    rf"(?V1)(?P<syllables>{_SYLLABLES}+)|[[\p{{L}}\p{{M}}]--{_SYLLABLES}]+('(?i:[stmd]|ll|[rv]e)\b)?"
)
_WITHIN_A_NAME = re.compile(r"[ _'-]*|\. ?")
_SENTENCE_START = re.compile(r"(^|[.!?:\n/])\W*$")
_MODAL_NAMES = ("will", "may")
_DETERMINERS = frozenset({"a", "an", "the", "my", "your", "our", "any", "some"})
_RUN = re.compile(rf"(?P<unspaced>[{UNSPACED_SCRIPTS}]+)|[^\W{UNSPACED_SCRIPTS}]+")
"""A word, or a run of a script without spaces, in which each bigram counts as a word."""
ROWS_AT_ONCE = 20_000
MAX_RESENDS = 5
"""If logs have no user ids, a message repeated up to this often may be from one user."""


class _Word(NamedTuple):
    text: str
    key: str
    """The word in lower case, without a possessive ending."""
    start: int
    end: int
    is_proper: bool
    """Whether the word is capitalised in the middle of a sentence."""


class Vocabulary:
    """Removes possible names of people from text, given sample messages such as a topic's.

    The messages give the language, and show whether a word such as "bill" is an ordinary word.
    """

    def __init__(self, messages: Sequence[str] = ()) -> None:
        texts = [_normalized(message) for message in messages]
        words = [word for text in texts for word in _words(text, in_tokens=False)]
        unknown = sum(n for key, n in Counter(w.key for w in words).items() if not _is_english(key))
        is_foreign = unknown > FOREIGN_SHARE * len(words)
        self._language = language_of(" ".join(texts)) if is_foreign else ENGLISH
        self._ordinary = {word for text in texts for word in _nouns_and_verbs(text)}
        self._always_proper = {word.key for word in words if word.is_proper}
        self._always_proper -= {word.key for word in words if word.text.islower()}

    def masked(self, text: str) -> str:
        """Return the start of a text, with "…" for each word that may be a person's name."""
        text = _normalized(text)
        words = _words(text, in_tokens=self._language != ENGLISH)
        in_capitals, content = text.isupper(), [w for w in words if w.key not in STOP_WORDS]
        names = {word for word in content if self._is_name(word, in_capitals=in_capitals)}
        if not names and _person_names().first.isdisjoint(word.key for word in content):
            return text
        pairs = [p for p in pairwise(words) if _WITHIN_A_NAME.fullmatch(text, p[0].end, p[1].start)]
        names |= {word for pair in pairs if _is_full_name(*pair) for word in pair}
        adjacent = [*pairs, *((second, first) for first, second in pairs)]
        names |= {
            word for name, word in adjacent if name in names and self._continues_name(name, word)
        }
        for word in sorted(names, key=lambda word: -word.start):
            text = text[: word.start] + GAP + text[word.end :]
        return text

    def name_free(self, title: str) -> str:
        """Remove from a title the words that may be a person's name. The result may be empty."""
        words = _words(title := _normalized(title), in_tokens=False)
        is_title_case = all(word.text[0].isupper() or word.key in STOP_WORDS for word in words)
        masked = self.masked(title.lower() if is_title_case else title)
        if GAP not in masked:
            return title
        kept = masked.replace(GAP, " ").strip(" _-/,:&'").split()
        while kept and kept[-1].lower() in STOP_WORDS:
            kept.pop()
        return (name := " ".join(kept))[:1].upper() + name[1:]

    def _is_name(self, word: _Word, *, in_capitals: bool) -> bool:
        """Whether a word may be a person's name, regardless of the words around it."""
        if len(key := word.key) == 1 and key.isascii():
            return False
        locales, is_short = _person_names().locales[key], len(key) <= SHORT_WORD
        if is_short and word.text.isupper() and not (locales or in_capitals):
            return False
        is_proper = word.is_proper or key in self._always_proper
        if is_proper and (locales or self._language not in _CAPITALISED_NOUNS):
            return True
        if self._language != ENGLISH and _dictionary(self._language)(key):
            return locales >= (COMMON_NAME_LOCALES if is_short and key.isascii() else 1)
        is_listed = _is_first_name(key) or locales >= COMMON_NAME_LOCALES
        return not _is_english(key) or (is_listed and key not in self._ordinary)

    def _continues_name(self, name: _Word, word: _Word) -> bool:
        """Whether a word next to a name may belong to it, as in "ines quill" or "Will Duarte".

        Other languages' dictionaries lack many words, so there the word must look like a name.
        """
        if word.key in STOP_WORDS:
            return _is_first_name(word.key) and (word.is_proper or word.key in _MODAL_NAMES)
        if re.match(_SYLLABLES, name.text):
            return name.start < word.start and name.key in _person_names().locales
        return self._language == ENGLISH or word.is_proper or word.key in _person_names().locales


def is_listed_name(word: str) -> bool:
    """Whether any locale lists a word as a first or last name."""
    return word.lower() in _person_names().locales


def _is_full_name(first: _Word, last: _Word) -> bool:
    """Whether two words are a first name and a last name, as in "mark price"."""
    is_pair = _is_first_name(first.key) and last.key in _person_names().locales
    return is_pair and STOP_WORDS.isdisjoint((first.key, last.key))


def _is_first_name(key: str) -> bool:
    return key in _person_names().first


def _normalized(text: str) -> str:
    """Truncate a text to `CHARACTERS_READ`, and straighten its apostrophes."""
    return text[:CHARACTERS_READ].replace("’", "'")


@lru_cache(maxsize=1024)
def _words(text: str, *, in_tokens: bool) -> list[_Word]:
    """Return a text's words. Unspaced text is split by the model's tokenizer if `in_tokens`."""
    words = []
    for run in _WORD.finditer(text):
        spans = _token_spans(run[0]) if in_tokens and run["syllables"] else [(0, len(run[0]))]
        for start, end in spans:
            word, place = run[0][start:end], run.start() + start
            is_capitalised = word[0].isupper() and not word.isupper()
            is_proper = is_capitalised and not _SENTENCE_START.search(text, 0, place)
            key = word.lower().removesuffix("'s")
            words.append(_Word(word, key, place, place + len(word), is_proper))
    return words


def _token_spans(run: str) -> list[tuple[int, int]]:
    """Return the token offsets in unspaced text. A leading "." keeps the first word whole."""
    lead = "." if UNSPACED.match(run) else ""
    offsets = _tokenizer().encode(lead + run, add_special_tokens=False).offsets
    return sorted({(max(i - len(lead), 0), j - len(lead)) for i, j in offsets if j > len(lead)})


def _nouns_and_verbs(text: str) -> set[str]:
    """Return the words used where a name can't be: "my bill is", "I add", not "the baker case"."""
    tokens = [*re.findall(r"[\w']+|[^\w\s]", text.lower()), "."]
    return {
        word
        for before, word, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if before in ("i", "we")
        or (before in _DETERMINERS and (after in STOP_WORDS or not after.isalpha()))
    }


def _is_english(key: str) -> bool:
    return key in STOP_WORDS or _dictionary(ENGLISH)(key)


@cache
def _dictionary(language: str) -> Callable[[str], bool]:
    """Return a test of whether a language has a word, other than as a proper noun."""
    from simplemma.strategies.dictionaries import StreamDictionaryFactory

    try:
        lemmas = StreamDictionaryFactory().get_dictionary(_DICTIONARY_CODES.get(language, language))
    except ValueError:
        return _is_token

    @cache
    def has_word(key: str) -> bool:
        if language in _CAPITALISED_NOUNS:
            return key in lemmas or key.capitalize() in lemmas
        return (lemma := lemmas.get(key)) is not None and not lemma.istitle()

    return has_word


def _is_token(key: str) -> bool:
    """Whether the multilingual model has one token for a whole word. Names take several tokens."""
    if re.match(_SYLLABLES, key):
        return len(key) > 1 or regex.match(r"\p{Hiragana}", key) is not None
    return _tokenizer().token_to_id(f"▁{key}") is not None


@cache
def _tokenizer() -> Any:
    """Load the multilingual model's tokenizer."""
    from tokenizers import Tokenizer

    with explain_load_errors(MULTILINGUAL_MODEL):
        tokenizer = Tokenizer.from_file(hub_file(MULTILINGUAL_MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


@dataclass(frozen=True)
class _PersonNames:
    locales: Counter[str]
    """For each first or last name in lower case, the number of locales that list it."""
    first: set[str]
    """First names, and titles such as "Dr" that can take their place."""


@cache
def _person_names() -> _PersonNames:
    """Load people's first and last names from all of Faker's locales."""
    from faker.providers import person

    names = _PersonNames(Counter(), set())
    for locale in pkgutil.iter_modules(person.__path__):
        listed: set[str] = set()
        for field, entries in vars(
            import_module(f"{person.__name__}.{locale.name}").Provider
        ).items():
            if isinstance(entries, tuple | list | dict) and re.search("names|^prefixes", field):
                words = {each.lower().rstrip(".") for each in entries if isinstance(each, str)}
                listed |= words
                if re.match("first|prefixes", field):
                    names.first.update(words)
        names.locales.update(listed)
    return names


def mask_private_words(suite: SuiteStore, groups: Sequence[Sequence[str]]) -> list[list[str]]:
    """Remove held-out messages from each group, and mask the private words in the others.

    A word is private if it may be part of a person's name, or if no two people used it in logs that
    are not held out. A person is a user or, if the logs have at most one user, a conversation.
    """
    texts = {text for group in groups for text in group}
    unshared = {word for text in texts for word in _message_words(text)}
    first_used_by: dict[str, str] = {}
    visible = set()
    for person, text in _messages(suite):
        if text in texts:
            visible.add(text)
        for word in unshared.intersection(_message_words(text)):
            if first_used_by.setdefault(word, person) != person:
                unshared.remove(word)
    shown = [[text for text in group if text in visible] for group in groups]
    return [
        [_mask_words(vocabulary.masked(text), unshared) for text in group]
        for group, vocabulary in zip(shown, map(Vocabulary, shown), strict=True)
    ]


def _messages(suite: SuiteStore) -> Iterator[tuple[str, str]]:
    """Yield the sender and the words of each log that is not held out, skipping likely resends."""
    with suite.reading() as session:
        users = select(func.count(func.coalesce(LogRow.user, "").distinct())).where(suite.live_logs)
        has_users = session.scalars(users).one() > 1
        user = func.coalesce(LogRow.user, LogRow.conversation)
        person = user if has_users else LogRow.conversation
        logs = select(person, LogRow.words).where(suite.live_logs, ~held_out_logs(suite))
        found = session.connection().execute(logs.execution_options(yield_per=ROWS_AT_ONCE))
        times = Counter[int]()
        for name, text in found:
            times[hash(text)] += 1
            if has_users or not 1 < times[hash(text)] <= MAX_RESENDS:
                yield name, text


def _message_words(text: str) -> Iterator[str]:
    for run in _RUN.finditer(text[:CHARACTERS_READ].casefold()):
        yield from _bigrams(run[0]) if run["unspaced"] else [run[0]]


def _bigrams(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(max(1, len(run) - 1))]


def _mask_words(text: str, private: set[str]) -> str:
    """Replace each run of private words in a text with a gap marker."""

    def mask(run: re.Match[str]) -> str:
        if not run["unspaced"]:
            return GAP if run[0].casefold() in private else run[0]
        shared = [pair not in private for pair in _bigrams(run[0])]
        kept = (any(shared[max(0, index - 1) : index + 1]) for index in range(len(run[0])))
        return "".join(each if keep else GAP for each, keep in zip(run[0], kept, strict=True))

    return re.sub(rf"{GAP}(\W*{GAP})+", GAP, _RUN.sub(mask, text[:CHARACTERS_READ]))
