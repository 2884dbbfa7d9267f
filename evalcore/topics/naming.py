"""Names for topics and themes, made from their own words.

Phrases are split at English stop words. A topic in another language is named by one of its messages
instead, which reads well whatever the grammar.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import TypeVar

from evalcore.models.embedding.vectors import Vectors
from evalcore.text import shorten
from evalcore.topics.languages import is_english, non_english_share

K = TypeVar("K")

EXAMPLES = 60
"""A topic is named from this many of its most typical messages."""
CHARACTERS_READ = 400
CANDIDATES = 16
LONGEST_PHRASE = 3  # In content words.
LONGEST_NAME, LONGEST_QUOTATION = 40, 50  # In characters.
SUPPORT = 0.4  # What a phrase gains in cosine when all the topic has its words, and no other.
REPETITION = 0.05  # What it gains for each doubling of the messages that have it whole.
ONE_WORD_PENALTY = 0.25  # What a single word loses, since it says little.
RARE_WORD_PENALTY = 0.2  # What it loses for a word that few have, which would mislead.
RARE_SHARE = 0.12
OTHER_TOPIC_PENALTY = 0.3  # The share of its cosine with the nearest other topic that it loses.
ENGLISH_SHARE = 0.5  # A group is English if this share of its texts is.
TERSE_SHARE = 0.15
SUBJECT_SHARE = 0.25  # A topic has no subject if no word is in this share of its messages.
NO_SUBJECT = "Miscellaneous"
GAP = "…"
"""Stands for words that were left out."""
ENOUGH_ENGLISH = 5  # Texts of a group in many languages, to take its keywords from.
THEME_WORDS, THEME_COVER = 3, 0.7  # A theme's name grows until this share of it has those words.
MINOR_SHARE = 0.05  # A word that adds less of a theme than this stays out of its name.
NOUN_SHARE = 0.05  # Even an adjective sometimes stands alone after "the", but less often.

_STOP_WORDS = """
a able about according actually after again all almost already also always am an and
another any anymore anyone anything anyway anywhere are aren't arent around as at based be because
been before being both but by can can't cannot cant could couldn't def did didn't didnt do does
doesn't doesnt doing don't dont done each either else even ever every few fine following for from
get gets getting give given go goes going gone got gotten had has hasn't hasnt have haven't havent
having he hello help her here hey hi him his hiya how i i'd i'll i'm i've if im in into is isn't
isnt it it's its ive just keep keeps know let like long made make many may maybe me might more most
much must my need needed needs never no not now of ok okay on once one ones only onto or other our
please pls possible quite really said same say saying says see seem seems seen self she should since
so some somebody someone something sorry still such sure take takes tell than thank thanks that
that's thats the their them then there there's theres these they thing things think this those
though through to today too tried try trying u until us use used using very via want wanted wants
was wasn't wasnt way we well were what what's whats when where where's wheres whether which while
who why will with without won't wondering wont would wouldn't yes yesterday yet you you're you've
your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_PARTICLES = frozenset({"up", "out", "off", "down", "back", "over", "away"})
"""These finish a phrase, as in "top up", and never start one."""
_WORD = re.compile(r"[^\W\d_][\w']*\b")
_BREAK = re.compile(
    r"\S+(?:@|://)\S+|[\[<][A-Z_\d]+[\]>]|\b\w+-\d[\w-]*|\b\d\w*|\b\w*\d{3}\w*|[^\w '-]| - "
)
"""Punctuation, and what belongs to one message alone: addresses, redactions, ids and numbers."""
_ARTICLE = r"(?:a|an|the|my|your|our|this)"
_LINK = re.compile(
    rf"(?:{_ARTICLE}|(?:is|was|are|were|got|(?:has|have) been)(?: still)?|still)"
    rf"|(?P<preposition>for|of|on|in|at|to|from|with|by|into|after)(?: {_ARTICLE})?"
    r"|(?:still |is |are )?(?P<negation>not|(?:has|have|is|did|does|wo)n'?t)"
)
"""The stop words that may join two runs of content words. Only the named groups are kept."""


def content_words(text: str) -> list[str]:
    """Return a text's words in lower case, without stop words, ids, numbers or addresses."""
    return [
        word
        for clause in _clauses(text)
        for word in map(str.lower, clause)
        if _is_content_word(word)
    ]


def keywords(groups: Sequence[Sequence[str]], most: int = 6) -> list[list[str]]:
    """Return the words that set each group of texts apart from the others."""
    groups = list(map(_keyword_texts, groups))
    found = []
    for texts, weights in zip(groups, _stem_weights(groups), strict=True):
        forms = _commonest(chain.from_iterable(map(content_words, texts)), _stem)
        stems = [stem for stem in _ranked(weights) if forms[stem] not in _PARTICLES]
        found.append([forms[stem] for stem in stems[:most]])
    return found


def name_topics(
    groups: Sequence[Sequence[str]], centres: Vectors, encode: Callable[[list[str]], Vectors]
) -> list[str]:
    """Name each topic by the common phrase that is nearest to its centre and far from others."""
    # Among English logs a terse topic is English too. Among others, it just quotes English titles.
    share = TERSE_SHARE if _is_english(list(chain.from_iterable(groups))) else 1 - TERSE_SHARE
    options = [
        _name_options(texts, weights, share)
        for texts, weights in zip(groups, _stem_weights(groups), strict=True)
    ]
    phrases = sorted(set(chain.from_iterable(options)))
    vectors = dict(zip(phrases, encode(phrases), strict=True))
    names: dict[frozenset[str] | int, str] = {}
    for topic, scores in enumerate(options):
        for phrase in scores:
            cosines = (centres @ vectors[phrase]).tolist()
            scores[phrase] += cosines.pop(topic) - OTHER_TOPIC_PENALTY * max(cosines, default=0)
        ranked = _ranked(scores)
        if unused := [phrase for phrase in ranked if _stems(phrase) not in names]:
            names[_stems(unused[0])] = unused[0]
        else:
            names[topic] = ranked[0]
    return number_duplicates(map(_capitalised, names.values()))


def name_themes(groups: Sequence[Sequence[str]]) -> list[str]:
    """Name each group by a few nouns that together cover most of its texts."""
    groups = list(map(_keyword_texts, groups))
    nouns = _nouns(list(chain.from_iterable(groups)))
    names = []
    for texts, weights in zip(groups, _stem_weights(groups), strict=True):
        if noun_stems := _is_english(texts) and weights.keys() & nouns:
            weights = {stem: weights[stem] for stem in noun_stems}
        forms = _commonest(chain.from_iterable(map(content_words, texts)), _stem) | nouns
        chosen = _covering_stems(texts, weights)
        longer = list(dict.fromkeys([*chosen, *_ranked(weights)]))[:THEME_WORDS]
        name, other = (
            _joined_name([forms[stem] for stem in some], texts) for some in (chosen, longer)
        )
        names.append(other if name in names else name)
    return number_duplicates(names)


def number_duplicates(names: Iterable[str]) -> list[str]:
    """Make the names unique by numbering the repeats, as in "Cards (2)"."""
    numbered: dict[str, None] = {}
    for name in names:
        free, number = name, 1
        while free in numbered:
            number += 1
            free = f"{name} ({number})"
        numbered[free] = None
    return list(numbered)


def _is_english(texts: Sequence[str], share: float = ENGLISH_SHARE) -> bool:
    return 1 - non_english_share(texts) >= share


def _english_texts(texts: Sequence[str]) -> Sequence[str]:
    """Return all the texts of an English group, and the English texts of any other."""
    return texts if _is_english(texts) else list(filter(is_english, texts))


def _keyword_texts(texts: Sequence[str]) -> Sequence[str]:
    """Return the English texts if there are enough, or else all without their short words."""
    english = _english_texts(texts)
    if len(english) >= min(ENOUGH_ENGLISH, len(texts)):
        return english
    # In most languages the stop words are the short ones.
    return [re.sub(r"\b[a-zA-ZÀ-ž]{1,4}\b", "", text[:CHARACTERS_READ]) for text in texts]


def _clauses(text: str) -> list[list[str]]:
    parts = _BREAK.split(text[:CHARACTERS_READ].replace("’", "'"))
    return [words for part in parts if (words := _WORD.findall(part))]


def _is_content_word(word: str) -> bool:
    return 1 < len(word) < 25 and word.lower() not in STOP_WORDS


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    """Strip a word's ending, so that "charge", "charged" and "charging" count as one."""
    return re.sub(r"(?<=\w{3})(ing|ed|ies|es|e|y|(?<!s)s|'s)$", "", word.lower())[:7]


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(_stem, content_words(text)))


def _stem_weights(groups: Sequence[Sequence[str]]) -> list[dict[str, float]]:
    """Weigh a group's stems by how many of its texts have them, and how few of the others' do."""
    shares = [_shares(texts) for texts in groups]
    totals: defaultdict[str, float] = defaultdict(float)
    for stem, share in chain.from_iterable(own.items() for own in shares):
        totals[stem] += share
    return [
        {stem: share * math.sqrt(share / totals[stem]) for stem, share in own.items()}
        for own in shares
    ]


def _shares(texts: Sequence[str]) -> dict[str, float]:
    counts = Counter(chain.from_iterable(map(_stems, texts)))
    return {stem: times / len(texts) for stem, times in counts.items()}


def _phrases(text: str) -> Iterator[str]:
    """Yield whole runs of content words, alone and joined in pairs.

    Half a run is seldom a phrase.
    """
    for clause in _clauses(text):
        runs = [" ".join(words) for _, words in groupby(clause, _is_content_word)]
        for place in range(0 if _is_content_word(clause[0]) else 1, len(runs), 2):
            if runs[place].split()[0].lower() in {*_PARTICLES, "twice"}:
                continue
            yield runs[place]
            if place + 2 < len(runs) and (link := _LINK.fullmatch(runs[place + 1].lower())):
                kept = link["preposition"] or re.sub("nt$", "n't", link["negation"] or "")
                yield " ".join(filter(None, (runs[place], kept, runs[place + 2])))


def _name_options(
    texts: Sequence[str], weights: dict[str, float], english_share: float
) -> dict[str, float]:
    """Return an English topic's phrases if it has any, or else quotations."""
    if _is_english(texts, english_share) and (phrases := _candidates(texts, weights)):
        return phrases
    return _quotations(texts)


def _candidates(texts: Sequence[str], weights: dict[str, float]) -> dict[str, float]:
    """Return the phrases worth encoding, each with its score before meaning is counted."""
    phrases = [
        phrase
        for text in texts
        for phrase in dict.fromkeys(_phrases(text))
        if len(content_words(phrase)) <= LONGEST_PHRASE and len(phrase) <= LONGEST_NAME
    ]
    times, uses = Counter(map(_stems, phrases)), Counter(chain.from_iterable(map(_stems, texts)))
    if uses and max(uses.values()) + 1 < SUBJECT_SHARE * len(texts):
        return {NO_SUBJECT: 0.0}
    scores, priority, few = {}, {}, max(2, RARE_SHARE * len(texts))
    for stems, phrase in _commonest(phrases, _stems).items():
        weight = math.fsum(weights.get(stem, 0) for stem in stems)
        scores[phrase] = SUPPORT * weight / len(stems) + REPETITION * math.log2(times[stems])
        if len(stems) == 1 and "_" not in phrase:
            scores[phrase] -= ONE_WORD_PENALTY
        if any(uses[stem] < few for stem in stems):
            scores[phrase] -= RARE_WORD_PENALTY
        priority[phrase] = weight * times[stems] ** 0.5
    return {_recased(phrase, texts): scores[phrase] for phrase in _ranked(priority)[:CANDIDATES]}


def _quotations(texts: Sequence[str]) -> dict[str, float]:
    """Return short messages in quotation marks, as candidate names with a score of 0."""
    texts = _english_texts(texts) or texts
    lines = [line for text in texts if (line := shorten(text, LONGEST_QUOTATION).rstrip(".。 "))]
    whole = [line for line in lines if GAP not in line]
    worded = [line for line in lines if GAP in line and content_words(line)]
    quoted = {f"“{line}”": 0.0 for line in (whole or worded)[:CANDIDATES]}
    return quoted or {NO_SUBJECT if lines or not texts else "Empty messages": 0.0}


def _nouns(texts: Sequence[str]) -> dict[str, str]:
    """Map stems to the nouns found in phrases like "my card", in the plural if people use it."""
    nouns = []
    for clause in chain.from_iterable(map(_clauses, texts)):
        runs = [list(words) for _, words in groupby(clause, _is_content_word)]
        for before, run, after in zip(runs, runs[1:], [*runs[2:], [""]], strict=False):
            alone = run[0] not in _PARTICLES and _PARTICLES.issuperset(run[1:])
            if alone and after[0] != "one" and re.fullmatch(f"{_ARTICLE}|of", before[-1].lower()):
                nouns.append(" ".join(run))
    words = Counter(chain.from_iterable(map(content_words, texts)))
    times = Counter(map(str.lower, nouns))
    return {
        stem: f"{noun}s" if words[f"{noun.lower()}s"] else noun
        for stem, noun in _commonest(nouns, lambda noun: _stem(noun.split()[0])).items()
        if stem.isalpha() and times[noun.lower()] >= max(2, NOUN_SHARE * words[noun.lower()])
    }


def _covering_stems(texts: Sequence[str], weights: dict[str, float]) -> list[str]:
    """Choose stems one by one, each for the texts that the earlier ones miss."""
    left, shares = list(map(_stems, texts)), _shares(texts)
    few = min(len(texts), max(3, MINOR_SHARE * len(texts)))
    chosen: list[str] = []
    while len(chosen) < THEME_WORDS and len(left) > (1 - THEME_COVER) * len(texts):
        counts = Counter(stem for stems in left for stem in stems if stem in weights)
        gains = {s: n * weights[s] / shares[s] for s, n in counts.items() if n >= few}
        if not gains:
            break
        chosen.append(_ranked(gains)[0])
        left = [stems for stems in left if chosen[-1] not in stems]
    return [] if len(chosen) == 1 and len(left) > len(texts) / 2 else chosen


def _joined_name(words: list[str], texts: Sequence[str]) -> str:
    *first, last = words or [NO_SUBJECT]
    conjunction = " and " if _is_english(texts) else ", "
    return _capitalised(", ".join(first) + conjunction + last if first else last)


def _commonest(forms: Iterable[str], key: Callable[[str], K]) -> dict[K, str]:
    """Map each key to the most frequent of the forms that have it."""
    found: dict[K, str] = {}
    for form, _ in Counter(forms).most_common():
        found.setdefault(key(form), form)
    return found


def _ranked(scores: dict[str, float]) -> list[str]:
    return sorted(scores, key=lambda term: (-scores[term], term))


def _recased(phrase: str, texts: Sequence[str]) -> str:
    """Give each word its usual letter case in the texts.

    This keeps the capitals of "ATM", and drops those of one person's shouting.
    """
    everything = " ".join(text[:CHARACTERS_READ] for text in texts if not text.isupper())
    return " ".join(
        max(word.lower(), word, word.upper(), key=lambda form: everything.count(f" {form}"))
        if _is_content_word(word)
        else word
        for word in phrase.split()
    )


def _capitalised(text: str) -> str:
    """Capitalise the first letter, unless it starts an identifier such as `sum_product`."""
    return text if "_" in text.partition(" ")[0] else text[:1].upper() + text[1:]
