"""The text tools that scorers and topics share: languages, stop lists, stems and negations."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

ENGLISH, NO_LANGUAGE = "en", "zxx"
_STOP_WORDS = """
a able about above according actually after again all almost already also although am an and another
any anymore anyone anything anyway anywhere are aren't arent around as at based be because been
before being below between both but by can can't cannot cant could couldn't def did didn't didnt do
does doesn't doesnt doing don't done dont during each either else etc even ever every few fine
following for from further get gets getting give given go goes going gone got gotten had has hasn't
hasnt have haven't havent having he hello help her here hers hey hi him his hiya how however i i'd
i'll i'm i've if im in into is isn't isnt it it's its itself ive just keep keeps know let like long
made make many may maybe me might more most much must my need needed needs no nor not now of ok okay
on once one ones only onto or other our ours own please pls possible quite really said same say
saying says see seem seems seen self shall she should shouldn't since so some somebody someone
something sorry still such sure take takes tell than thank thanks that that's thats the their theirs
them then there there's therefore theres these they thing things think this those though through
thus to too tried try trying u under until upon us use used using very via want wanted wants was
wasn't wasnt way we well were what what's whats when where where's wheres whether which while who
whom whose why will with within won't wondering wont would wouldn't yes yet you you're you've your
yours
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
"""English words that don't show what a text is about. Particles ("top up") are not among them."""
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
COMBINING_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff\u0e31-\u0e4e"
"""Accents and vowel signs, which are parts of words but are not letters."""
_LANGUAGE_BY_SCRIPT = {"ARABIC": "ar", "CYRILLIC": "ru", "DEVANAGARI": "hi", "GREEK": "el"}
_YES_NO_NOT = {
    "en": (
        "yes yeah yep absolutely certainly",
        "no nope",
        "not no non never cannot without nor neither none unable",
    ),
    "de": ("ja doch", "nein", "nicht nichts kein keine keinen keinem keiner keines nie ohne"),
    "es": ("sí", "no", "no nunca sin ni ningún ninguna ninguno tampoco"),
    "fr": ("oui", "non", "pas non jamais sans ni aucun aucune"),
    "it": ("sì", "no", "non mai senza né nessun nessuna nessuno"),
    "nl": ("ja", "nee", "niet geen nooit zonder"),
    "pt": ("sim", "não", "não nunca sem nem nenhum nenhuma"),
}
"""The words for yes, for no, and that negate a clause. No library lists them."""
READABLE_LANGUAGES = tuple(_YES_NO_NOT)
"""The languages in which number words, negations, yes and no are all recognized."""
MIN_ENGLISH_STOP_WORDS = 0.3
"""ASCII text with this share of English stop words is English, so no model needs loading."""
MIN_ODDS = 1000
MAX_CHARACTERS_IDENTIFIED = 2000
_LETTERS = re.compile(r"[^\W\d_]+")
_NON_ASCII_LETTER = re.compile(r"[^\W\d\x00-\x7f]")


@lru_cache(maxsize=1 << 12)
def language_of(text: str) -> str:
    """Return the code of a text's language, which is English unless another is far likelier."""
    text = text[:MAX_CHARACTERS_IDENTIFIED]
    words = _LETTERS.findall(text.lower())
    is_short = len(words) < 4 and not _NON_ASCII_LETTER.search(text)
    if is_short or sum(map(STOP_WORDS.__contains__, words)) >= MIN_ENGLISH_STOP_WORDS * len(words):
        return ENGLISH
    language, odds = identify_language(text, ENGLISH)
    return language if odds >= MIN_ODDS else ENGLISH


@lru_cache(maxsize=1 << 14)
def identify_language(text: str, expected: str) -> tuple[str, float]:
    """Return the likeliest language, and how many times likelier it is than the expected one."""
    if not _LETTERS.search(text):
        return NO_LANGUAGE, 1.0
    ranked = _language_identifier().rank(text)
    language, probability = ranked[0]
    if language == NO_LANGUAGE:
        return NO_LANGUAGE, 1.0
    return language, probability / max(dict(ranked)[expected], 1e-30)


@cache
def _language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def stop_words(language: str) -> frozenset[str]:
    """Return a language's stop words. A language with no list gets the English one."""
    if language != ENGLISH:
        from stop_words import safe_get_stop_words

        return frozenset(safe_get_stop_words(language)) or STOP_WORDS
    return STOP_WORDS


@cache
def negation_words(language: str) -> frozenset[str]:
    """Return the words that negate a clause, or none if the language is not readable."""
    return frozenset(_YES_NO_NOT.get(language, ("", "", ""))[2].split())


def yes_or_no(word: str, language: str) -> bool | None:
    """Return True for a language's word for yes, False for its word for no, and otherwise None."""
    yes, no, _ = _YES_NO_NOT.get(language, _YES_NO_NOT[ENGLISH])
    word = word.casefold()
    return True if word in yes.split() else False if word in no.split() else None


@lru_cache(maxsize=1 << 15)
def stem(word: str, language: str = ENGLISH) -> str:
    """Return a word's Snowball stem, so that "charge", "charged" and "charging" count as one.

    A word in another script is stemmed in that script's main language.
    """
    from Stemmer import Stemmer

    script = unicodedata.name(word[0], "").partition(" ")[0]
    if script == "HANGUL":  # Korean has no stemmer, and most of its stems have two syllables.
        return word[:2]
    in_latin = language if language in READABLE_LANGUAGES else ENGLISH
    stemmer = Stemmer(_LANGUAGE_BY_SCRIPT.get(script, in_latin))  # Threads can't share one.
    return str(stemmer.stemWord(word.lower())) or word
