"""The number parser. A value matches whether it is written as 1,200, 1.200 or 1.2 thousand."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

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
_IN_DIGITS = re.compile(
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?:[ -]?(?P<scale>(?:hundred|thousand|[mb]illion|trillion|bn|[kmb])\b|[万億亿]))?",
    re.I,
)
_GROUPED = r"[1-9]\d{{0,2}}(?:[{0}]\d{{2,3}})*[{0}]\d{{3}}"
_NOTATIONS = tuple(
    (re.compile(rf"(?:{_GROUPED.format(groups)}|\d*)(?:[{point}]\d+)?"), point)
    for groups, point in ((", '", "."), (". '", ","))
)
"""Patterns for 1,234.5 and for 1.234,5, each with its decimal separator."""
_UP_TO_19 = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
NUMBER_WORDS = _UP_TO_19.split()
"""The English words for 0 to 19, indexed by value."""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_MONTHS = "january february march april may june july august september october november december"
_WORD_VALUES = {
    **{word: value for value, word in enumerate(NUMBER_WORDS)},
    **{word: value * 10 for value, word in enumerate(_TENS.split(), 2)},
    **{word: value for value, word in enumerate(_ORDINALS.split(), 1)},
    **{word: value for value, word in enumerate(_MONTHS.split(), 1)},
}
_AMBIGUOUS_WORDS = frozenset(f"one {_ORDINALS} {_MONTHS}".split())
_IN_WORDS = re.compile(
    rf"\b(?:(?P<tens>{_TENS.replace(' ', '|')})[ -])?(?P<word>{'|'.join(_WORD_VALUES)})\b"
    r"(?: (?P<scale>hundred|thousand|[mb]illion|trillion)\b)?"
)
_AFTERNOON = re.compile(r"(?::\d\d)? ?p\.?m\b", re.I)


@dataclass(frozen=True)
class Number:
    """A number in a text. `1,250` has two `values`, since its comma may be a decimal point."""

    text: str
    start: int
    values: frozenset[Decimal]
    digits: str = ""
    """The text without its scale, such as "million". Empty for a number in words."""

    def is_among(self, others: Iterable["Number"]) -> bool:
        """Whether any of the other numbers equals this one, or rounds to it."""
        return any(
            _rounds_to(exact, stated)
            for other in others
            for exact in other.values
            for stated in self.values
        )


def numbers_in(text: str) -> list[Number]:
    """Return the numbers that a text writes in digits."""
    return [
        Number(match[0], match.start(), frozenset(_possible_values(match)), match["digits"])
        for match in _IN_DIGITS.finditer(text)
    ]


def all_numbers_in(text: str) -> list[Number]:
    """Return a text's numbers in digits and in English words. Ordinals and months count too."""
    numbers = numbers_in(text)
    for match in _IN_WORDS.finditer(text.lower()):
        value = Decimal(_WORD_VALUES[match["word"]] + _WORD_VALUES.get(match["tens"], 0))
        scaled = value.scaleb(_SCALES.get(match["scale"], 0))
        numbers.append(Number(match[0], match.start(), frozenset({value, scaled})))
    return numbers


def changed_numbers(before: str, after: str) -> list[str]:
    """List the numbers that only one of two texts states, however each text writes them.

    Words that are often no quantity, such as "one", "second" and "may", are never listed.
    """
    old, new = (all_numbers_in(re.sub(r"(?i)\btwice\b", "2", text)) for text in (before, after))
    changed = {
        number.digits or str(int(max(number.values)))
        for numbers, others in ((old, new), (new, old))
        for number in numbers
        if number.text not in _AMBIGUOUS_WORDS
        and not any(number.values & other.values for other in others)
    }
    return sorted(changed)


def _possible_values(match: re.Match[str]) -> Iterator[Decimal]:
    """Yield each value that matched digits may mean: by notation, by scale, and as a p.m. hour."""
    digits = "".join(str(int(c)) if c.isdecimal() else c for c in match["digits"])
    values = [
        Decimal(re.sub(rf"[^\d{point}]", "", digits).replace(",", "."))
        for notation, point in _NOTATIONS
        if notation.fullmatch(digits)
    ]
    if not values or " " in digits:  # A version, a date, or numbers in a row.
        values += map(Decimal, re.findall(r"\d+", digits))
    yield from values
    if match["scale"]:
        yield from (value.scaleb(_SCALES.get(match["scale"].lower(), 0)) for value in values)
    if _AFTERNOON.match(match.string, match.end()):
        yield from (value + 12 for value in values if 0 < value < 12)


def _rounds_to(exact: Decimal, stated: Decimal) -> bool:
    """Whether `exact` equals `stated`, or rounds to it if `stated` has decimals or a scale."""
    exponent = int(stated.as_tuple().exponent)
    return exact == stated or (exponent != 0 and abs(exact - stated) * 2 <= Decimal(10) ** exponent)
