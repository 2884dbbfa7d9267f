"""The stop list and the stemmer that scorers and topic names share."""

import unicodedata
from functools import lru_cache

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
_STEMMER_BY_SCRIPT = {
    "ARABIC": "arabic",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
}


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    """Return a word's Snowball stem, so that "charge", "charged" and "charging" count as one.

    The word's script selects the language. Words in Latin letters are stemmed as English.
    """
    from Stemmer import Stemmer

    script = unicodedata.name(word[0], "").partition(" ")[0]
    stemmer = Stemmer(_STEMMER_BY_SCRIPT.get(script, "english"))  # Threads can't share one.
    return str(stemmer.stemWord(word.lower())) or word
