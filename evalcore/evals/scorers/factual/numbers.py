"""Reading the numbers in a text, so that one value matches however it is written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from evalcore.evals.scorers.factual.words import content_words

_SCALES = {
    "hundred": 2,
    "thousand": 3,
    "k": 3,
    "million": 6,
    "m": 6,
    "billion": 9,
    "bn": 9,
    "b": 9,
    "trillion": 12,
    "万": 4,
    "億": 8,
    "亿": 8,
}
_DIGITS = re.compile(
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?:[ -]?(?P<scale>(?:hundred|thousand|[mb]illion|trillion|bn|[kmb])\b|[万億亿]))?",
    re.I,
)
_GROUPED = r"[1-9]\d{{0,2}}(?:[{0}]\d{{2,3}})*[{0}]\d{{3}}"
_NOTATIONS = tuple(
    (re.compile(rf"(?:{_GROUPED.format(groups)}|\d*)(?:[{point}]\d+)?"), point)
    for groups, point in ((", '", "."), (". '", ","))
)
"""1,234.5 and 1.234,5, each with its decimal point."""
_UP_TO_19 = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_MONTHS = "january february march april may june july august september october november december"
_WORDS = {
    **{word: value for value, word in enumerate(_UP_TO_19.split())},
    **{word: value * 10 for value, word in enumerate(_TENS.split(), 2)},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    **{word: value for value, word in enumerate(_MONTHS.split(), 1)},
}
_SPELT = re.compile(
    rf"\b(?:(?P<tens>{_TENS.replace(' ', '|')})[ -])?(?P<word>{'|'.join(_WORDS)})\b"
    r"(?: (?P<scale>hundred|thousand|[mb]illion|trillion)\b)?"
)
_AFTERNOON = re.compile(r"(?::\d\d)? ?p\.?m\b", re.I)
_NEARBY = 40
"""How many characters on each side of a number are searched for its neighbouring words."""


@dataclass(frozen=True)
class Number:
    """A number in a text. `1,250` has two `values`, since its comma may be a decimal point."""

    text: str
    values: frozenset[Decimal]
    neighbours: tuple[str, str] = ("", "")
    """The content words before and after it, which say what it is a number of."""

    def is_among(self, others: Iterable["Number"]) -> bool:
        """Whether another number is this one, or rounds to it."""
        return any(
            _rounds_to(theirs, ours)
            for other in others
            for theirs in other.values
            for ours in self.values
        )


def numbers_in(text: str) -> list[Number]:
    """Return the numbers that a text writes in digits."""
    return [
        Number(found[0], frozenset(_values(found)), _neighbours(found))
        for found in _DIGITS.finditer(text)
    ]


def all_numbers_in(text: str) -> list[Number]:
    """Return a text's numbers in digits and in English words, with its months as numbers."""
    spelt = []
    for found in _SPELT.finditer(text.lower()):
        value = Decimal(_WORDS[found["word"]] + _WORDS.get(found["tens"], 0))
        scaled = value.scaleb(_SCALES.get(found["scale"], 0))
        spelt.append(Number(found[0], frozenset({value, scaled}), _neighbours(found)))
    return numbers_in(text) + spelt


def _values(found: re.Match[str]) -> Iterator[Decimal]:
    digits = "".join(str(int(c)) if c.isdecimal() else c for c in found["digits"])
    values = [
        Decimal(re.sub(rf"[^\d{point}]", "", digits).replace(",", "."))
        for notation, point in _NOTATIONS
        if notation.fullmatch(digits)
    ]
    if not values or " " in digits:  # A version, a date, or numbers in a row.
        values += map(Decimal, re.findall(r"\d+", digits))
    yield from values
    if found["scale"]:
        yield from (value.scaleb(_SCALES.get(found["scale"].lower(), 0)) for value in values)
    if _AFTERNOON.match(found.string, found.end()):
        yield from (value + 12 for value in values if 0 < value < 12)


def _rounds_to(exact: Decimal, stated: Decimal) -> bool:
    """Whether a value is within half a unit of the last digit of a decimal or a scaled number."""
    exponent = int(stated.as_tuple().exponent)
    return exact == stated or (exponent != 0 and abs(exact - stated) * 2 <= Decimal(10) ** exponent)


def _neighbours(found: re.Match[str]) -> tuple[str, str]:
    before = content_words(found.string[max(0, found.start() - _NEARBY) : found.start()])
    after = content_words(found.string[found.end() : found.end() + _NEARBY])
    return "".join(before[-1:]), "".join(after[:1])
