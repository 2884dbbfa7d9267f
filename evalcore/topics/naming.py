"""Naming topics and themes from their own words.

Phrases are cut out by the little words of English. A topic in another language is named by one of
its messages instead, which reads well whatever the grammar.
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
LONE_WORD = 0.25  # What a single word loses, since it says little.
RARE_WORD, RARE_SHARE = 0.2, 0.12  # What it loses for a word that few have, which would mislead.
RIVALRY = 0.3  # The share of its cosine with the nearest other topic that it loses.
ENGLISH_SHARE = 0.5  # A group is English if this share of its texts is.
TERSE_SHARE = 0.15
MISCELLANY = 0.25  # A topic has no subject if no word is in this share of its messages.
NO_SUBJECT = "Miscellaneous"
ENOUGH_ENGLISH = 5  # Texts of a group in many languages, to take its keywords from.
THEME_WORDS, THEME_COVER = 3, 0.7  # A theme's name grows until this share of it has those words.
MINOR_SHARE = 0.05  # A word that adds less of a theme than this stays out of its name.
NOUN_SHARE = 0.05  # Even an adjective sometimes stands alone after "the", but less often.

_FILLER = """a able about according actually after again all almost already also always am an and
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
FILLER = frozenset(_FILLER.split())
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
"""The little words that may join two runs of content words. Only the named groups are kept."""


def content_words(text: str) -> list[str]:
    return [word for clause in _clauses(text) for word in map(str.lower, clause) if _tells(word)]


def keywords(groups: Sequence[Sequence[str]], most: int = 6) -> list[list[str]]:
    """Return the words that set each group of texts apart from the others."""
    groups = list(map(_readable, groups))
    found = []
    for texts, weights in zip(groups, _distinction(groups), strict=True):
        forms = _commonest(chain.from_iterable(map(content_words, texts)), _stem)
        stems = [stem for stem in _ranked(weights) if forms[stem] not in _PARTICLES]
        found.append([forms[stem] for stem in stems[:most]])
    return found


def name_topics(
    groups: Sequence[Sequence[str]], centres: Vectors, encode: Callable[[list[str]], Vectors]
) -> list[str]:
    """Of a topic's common phrases, take the one whose meaning is nearest to its centre alone."""
    # Among English logs a terse topic is English too. Among others, it just quotes English titles.
    share = TERSE_SHARE if _is_english(list(chain.from_iterable(groups))) else 1 - TERSE_SHARE
    options = [
        (_is_english(texts, share) and _candidates(texts, weights)) or _quotations(texts)
        for texts, weights in zip(groups, _distinction(groups), strict=True)
    ]
    phrases = sorted(set(chain.from_iterable(options)))
    vectors = dict(zip(phrases, encode(phrases), strict=True))
    names: dict[frozenset[str] | int, str] = {}
    for topic, merits in enumerate(options):
        for phrase in merits:
            cosines = (centres @ vectors[phrase]).tolist()
            merits[phrase] += cosines.pop(topic) - RIVALRY * max(cosines, default=0)
        ranked = _ranked(merits)
        if unused := [phrase for phrase in ranked if _stems(phrase) not in names]:
            names[_stems(unused[0])] = unused[0]
        else:
            names[topic] = ranked[0]
    return distinct(map(_capital, names.values()))


def name_themes(groups: Sequence[Sequence[str]]) -> list[str]:
    """Name each group by the few things that between them most of its texts mention."""
    groups = list(map(_readable, groups))
    things = _things(list(chain.from_iterable(groups)))
    names = []
    for texts, weights in zip(groups, _distinction(groups), strict=True):
        if nouns := _is_english(texts) and weights.keys() & things:
            weights = {stem: weights[stem] for stem in nouns}
        forms = _commonest(chain.from_iterable(map(content_words, texts)), _stem) | things
        chosen = _covering(texts, weights)
        longer = list(dict.fromkeys([*chosen, *_ranked(weights)]))[:THEME_WORDS]
        name, other = (_listed([forms[stem] for stem in some], texts) for some in (chosen, longer))
        names.append(other if name in names else name)
    return distinct(names)


def distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats."""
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


def _in_english(texts: Sequence[str]) -> Sequence[str]:
    """Return all the texts of an English group, and the English texts of any other."""
    return texts if _is_english(texts) else list(filter(is_english, texts))


def _readable(texts: Sequence[str]) -> Sequence[str]:
    """The English texts if they are enough to go by, or else all without their short words."""
    english = _in_english(texts)
    if len(english) >= min(ENOUGH_ENGLISH, len(texts)):
        return english
    # In most languages the little words are the short ones.
    return [re.sub(r"\b[a-zA-ZÀ-ž]{1,4}\b", "", text[:CHARACTERS_READ]) for text in texts]


def _clauses(text: str) -> list[list[str]]:
    parts = _BREAK.split(text[:CHARACTERS_READ].replace("’", "'"))
    return [words for part in parts if (words := _WORD.findall(part))]


def _tells(word: str) -> bool:
    return 1 < len(word) < 25 and word.lower() not in FILLER


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    """Count "charge", "charged" and "charging" as one."""
    return re.sub(r"(?<=\w{3})(ing|ed|ies|es|e|y|(?<!s)s|'s)$", "", word.lower())[:7]


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(_stem, content_words(text)))


def _distinction(groups: Sequence[Sequence[str]]) -> list[dict[str, float]]:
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
    """Whole runs of content words, alone and joined in pairs. Half a run is seldom a phrase."""
    for clause in _clauses(text):
        runs = [" ".join(words) for _, words in groupby(clause, _tells)]
        for place in range(0 if _tells(clause[0]) else 1, len(runs), 2):
            if runs[place].split()[0].lower() in {*_PARTICLES, "twice"}:
                continue
            yield runs[place]
            if place + 2 < len(runs) and (link := _LINK.fullmatch(runs[place + 1].lower())):
                kept = link["preposition"] or re.sub("nt$", "n't", link["negation"] or "")
                yield " ".join(filter(None, (runs[place], kept, runs[place + 2])))


def _candidates(texts: Sequence[str], weights: dict[str, float]) -> dict[str, float]:
    """The phrases worth encoding, each with its merit apart from its meaning."""
    said = [
        phrase
        for text in texts
        for phrase in dict.fromkeys(_phrases(text))
        if len(content_words(phrase)) <= LONGEST_PHRASE and len(phrase) <= LONGEST_NAME
    ]
    times, uses = Counter(map(_stems, said)), Counter(chain.from_iterable(map(_stems, texts)))
    if uses and max(uses.values()) + 1 < MISCELLANY * len(texts):
        return {NO_SUBJECT: 0.0}
    merits, promise, few = {}, {}, max(2, RARE_SHARE * len(texts))
    for stems, phrase in _commonest(said, _stems).items():
        weight = math.fsum(weights.get(stem, 0) for stem in stems)
        merits[phrase] = SUPPORT * weight / len(stems) + REPETITION * math.log2(times[stems])
        merits[phrase] -= LONE_WORD * (len(stems) == 1 and "_" not in phrase)
        merits[phrase] -= RARE_WORD * any(uses[stem] < few for stem in stems)
        promise[phrase] = weight * times[stems] ** 0.5
    return {_recased(phrase, texts): merits[phrase] for phrase in _ranked(promise)[:CANDIDATES]}


def _quotations(texts: Sequence[str]) -> dict[str, float]:
    texts = _in_english(texts) or texts
    lines = [line for text in texts if (line := shorten(text, LONGEST_QUOTATION).rstrip(".。 "))]
    whole = [line for line in lines if not line.endswith("…")]
    return {f"“{line}”": 0.0 for line in (whole or lines)[:CANDIDATES]} or {"Empty messages": 0.0}


def _things(texts: Sequence[str]) -> dict[str, str]:
    """Find the nouns by phrases like "my card", in the plural where people use one."""
    said = []
    for clause in chain.from_iterable(map(_clauses, texts)):
        runs = [list(words) for _, words in groupby(clause, _tells)]
        for before, run, after in zip(runs, runs[1:], [*runs[2:], [""]], strict=False):
            alone = run[0] not in _PARTICLES and _PARTICLES.issuperset(run[1:])
            if alone and after[0] != "one" and re.fullmatch(f"{_ARTICLE}|of", before[-1].lower()):
                said.append(" ".join(run))
    words = Counter(chain.from_iterable(map(content_words, texts)))
    times = Counter(map(str.lower, said))
    return {
        stem: f"{noun}s" if words[f"{noun.lower()}s"] else noun
        for stem, noun in _commonest(said, lambda noun: _stem(noun.split()[0])).items()
        if stem.isalpha() and times[noun.lower()] >= max(2, NOUN_SHARE * words[noun.lower()])
    }


def _covering(texts: Sequence[str], weights: dict[str, float]) -> list[str]:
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


def _listed(words: list[str], texts: Sequence[str]) -> str:
    *first, last = words or [NO_SUBJECT]
    joint = " and " if _is_english(texts) else ", "
    return _capital(", ".join(first) + joint + last if first else last)


def _commonest(forms: Iterable[str], key: Callable[[str], K]) -> dict[K, str]:
    found: dict[K, str] = {}
    for form, _ in Counter(forms).most_common():
        found.setdefault(key(form), form)
    return found


def _ranked(scores: dict[str, float]) -> list[str]:
    return sorted(scores, key=lambda term: (-scores[term], term))


def _recased(phrase: str, texts: Sequence[str]) -> str:
    """Keep the capitals of "ATM", and drop those of one person's shouting."""
    everything = " ".join(text[:CHARACTERS_READ] for text in texts if not text.isupper())
    return " ".join(
        max(word.lower(), word, word.upper(), key=lambda form: everything.count(f" {form}"))
        if _tells(word)
        else word
        for word in phrase.split()
    )


def _capital(text: str) -> str:
    """An identifier such as `sum_product` keeps its spelling."""
    return text if "_" in text.partition(" ")[0] else text[:1].upper() + text[1:]
