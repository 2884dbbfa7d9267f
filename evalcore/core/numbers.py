"""The one parser of quantities: numbers with their sign, scale and unit, dates and times of day.

A text can often be read in several ways: `5m` is five metres or five million, and `3/4/25` is two
dates. A `Quantity` keeps every reading, and two quantities are equal if they share one. Number
words come from text2num, and the names of units, scales and months from `core/units.py`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, lru_cache
from itertools import pairwise

from evalcore.core.units import CLOCK, Unit, Vocabulary, decimal_point, vocabulary
from evalcore.core.words import (
    ENGLISH,
    READABLE_LANGUAGES,
    UNSPACED_SCRIPTS,
    language_of,
    stop_words,
)

Date = tuple[int | None, int, int | None]
"""A year, a month and a day. A text may leave out the year or the day."""
MAX_DIGITS = 40

_LETTER = rf"[^\W\d_{UNSPACED_SCRIPTS}]"
_DIGITS = re.compile(r"\d{1,3}(?:[ '\u00a0\u202f]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\B\.\d+")
_GROUPED = r"[1-9]\d{{0,2}}(?:[{0}]\d{{2,3}})*[{0}]\d{{3}}"
_NOTATIONS = tuple(
    (re.compile(rf"(?:{_GROUPED.format(groups)}|\d*)(?:[{point}]\d+)?"), point)
    for groups, point in ((", '\u00a0\u202f", "."), (". '\u00a0\u202f", ","))
)
"""Patterns for 1,234.5 and for 1.234,5, each with its decimal separator."""
_MINUS = re.compile(r"(?:(?:^|(?<=[\s(\[=:*~]))[-−–]|\b(?:minus|negative) )\Z", re.I)
_SIGN_BEFORE = re.compile(r"(?:\b[A-Z]{3}|(?:\b[A-Z]{1,2})?[$£€¥₹₩])\s?(?P<minus>-)?\Z")
_NEXT_WORD = re.compile(rf"[\s-]?(°\s?[CF]?\b|[%°$£€¥₹₩]|[^\W\d_]+(?:[/']{_LETTER}+)?)\.?")
_RANGE = re.compile(r"\s?[-–]\s?|\s(?:to|and|or|bis|und|a|y|à|et|e|tot|en)\s", re.I)
_TOKEN = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*|\d+|\S")
_ARTICLE = re.compile(r"\b(?P<half>half )?(?:an?|eine[mnrs]?|een)\b", re.I)
_TIME = re.compile(
    r"(?<![\d.,:])(?P<hour>\d{1,2})(?:(?::|(?:\.|\s?h\s?)(?=\d\d))(?P<minute>[0-5]\d))?(?::\d\d)?"
    r"(?!\d)(?:\s?(?P<half>[ap])\.?m\b\.?|\s?(?P<clock>o['’]clock|uhr|uur)\b)?",
    re.I,
)
_NUMERIC_DATE = re.compile(
    r"(?<!\d)(?<!\d[./-])(\d{4}|\d\d?)([-/.年])(\d\d?)(?:\2|月)(\d{4}|\d\d?)日?(?!\d|[./-]\d)"
)


@dataclass(frozen=True)
class Quantity:
    """A number, a date or a time in a text, with every value that it may have."""

    text: str
    start: int
    values: frozenset[Decimal]
    """The number with its sign and scale, whatever its unit. A date has its year."""
    measures: frozenset[tuple[str, Decimal]] = frozenset()
    """Each dimension that the unit may be of, with the amount in the dimension's base unit."""
    dates: frozenset[Date] = frozenset()
    counts_things: bool = False
    """Whether a noun follows that is no known unit, as in "5 shops"."""
    is_incidental: bool = False
    """Whether it is a word that often states no amount, such as "one", "second" or "a day"."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def equals(self, other: "Quantity") -> bool:
        """Whether two quantities may be the same. One that has no unit may have the other's."""
        if self.dates and other.dates:
            return any(_same_date(a, b) for a in self.dates for b in other.dates)
        if self.measures and other.measures:
            return not self.measures.isdisjoint(other.measures)
        if (self.measures and other.counts_things) or (other.measures and self.counts_things):
            return False
        return not self.values.isdisjoint(other.values)

    def is_comparable_to(self, other: "Quantity") -> bool:
        """Whether two quantities are of one kind, so that one could stand in the other's place."""
        if self.measures and other.measures:
            return bool(_kinds(self) & _kinds(other))
        return bool(self.dates) == bool(other.dates) and not (self.measures or other.measures)

    def is_supported_by(self, others: Iterable["Quantity"]) -> bool:
        """Whether any of the others equals this quantity, or has a number that rounds to it."""
        return any(
            self.equals(other)
            or (
                not (self.measures and other.measures and not self.measures_alike(other))
                and not (self.dates and other.dates)
                and any(_rounds_to(a, b) for a in other.values for b in self.values)
            )
            for other in others
        )

    def measures_alike(self, other: "Quantity") -> bool:
        """Whether two quantities may have the same unit."""
        return not _units(self).isdisjoint(_units(other))


@lru_cache(maxsize=1 << 14)
def quantities_in(text: str, language: str = ENGLISH) -> tuple[Quantity, ...]:
    """Return the numbers, dates and times in a text, in order."""
    known = vocabulary(language)
    numbers = [*_in_digits(text, language), *_in_words(text, language)]
    candidates = [
        *_dates(text, known),
        *_times(text),
        *(_with_scale_and_unit(number, text, known) for number in numbers),
    ]
    found: list[Quantity] = []
    taken: set[int] = set()
    for each in candidates:
        if taken.isdisjoint(range(each.start, each.end)) and _is_stated(each):
            found.append(each)
            taken.update(range(each.start, each.end))
    return _with_shared_units(sorted(found, key=lambda each: each.start), text)


def changed_numbers(before: str, after: str) -> list[str]:
    """List the quantities that only one of two texts states, however each writes them."""
    texts = (re.sub(r"(?i)\btwice\b", "2", text) for text in (before, after))
    old, new = (quantities_in(text, language_of(text)) for text in texts)
    changed = {
        each.text
        for quantities, others in ((old, new), (new, old))
        for each in quantities
        if not (each.is_incidental or each.is_supported_by(others))
    }
    return sorted(changed)


def _is_stated(quantity: Quantity) -> bool:
    """Whether a candidate is a quantity at all. An article is one only before a unit of time."""
    is_duration = any(dimension == "duration" for dimension, _ in quantity.measures)
    article = _ARTICLE.match(quantity.text)
    return is_duration or not (article and quantity.is_incidental)


def _in_digits(text: str, language: str) -> Iterator[Quantity]:
    """Yield each run of digits. Where both notations fit, as in `1,250`, the language decides."""
    for match in _DIGITS.finditer(text):
        digits = "".join(str(int(c)) if c.isdecimal() else c for c in match[0][:MAX_DIGITS])
        points = [point for notation, point in _NOTATIONS if notation.fullmatch(digits)]
        if points:
            point = points[0] if len(points) == 1 or digits.isdecimal() else decimal_point(language)
            values = [Decimal(re.sub(rf"[^\d{point}]", "", digits).replace(",", "."))]
        else:  # A version, or numbers in a row.
            values = list(map(Decimal, re.findall(r"\d+", digits)))
        yield Quantity(match[0], match.start(), frozenset(values))


@dataclass(frozen=True)
class _Token:
    """A word, in the form that text2num reads."""

    match: re.Match[str]

    def text(self) -> str:
        return self.match[0]

    def nt_separated(self, previous: "_Token") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def _in_words(text: str, language: str) -> Iterator[Quantity]:
    """Yield the numbers that are written out, and the articles that may stand for "one"."""
    from text_to_num import find_numbers

    if language not in READABLE_LANGUAGES:
        return
    tokens = [_Token(match) for match in _TOKEN.finditer(re.sub(_hyphen_before_unit(), " ", text))]
    for found in find_numbers(tokens, language, 0):
        start, end = tokens[found.start].match.start(), tokens[found.end - 1].match.end()
        value = frozenset({Decimal(f"{found.value:.15g}")})
        is_incidental = found.is_ordinal or found.value == 1
        yield Quantity(text[start:end], start, value, is_incidental=is_incidental)
    for match in _ARTICLE.finditer(text):
        value = frozenset({Decimal("0.5" if match["half"] else 1)})
        yield Quantity(match[0], match.start(), value, is_incidental=True)


@cache
def _hyphen_before_unit() -> re.Pattern[str]:
    """Return the pattern of the hyphen in "two-year", which is no part of the number."""
    names = (name for name in vocabulary(ENGLISH).units if name.isalpha())
    return re.compile(rf"-(?=(?:{'|'.join(names)})\b)")


def _with_scale_and_unit(number: Quantity, text: str, known: Vocabulary) -> Quantity:
    """Extend a bare number by the currency and sign before it, and the scale and unit after it."""
    start, end, values = number.start, number.end, set(number.values)
    currency = _SIGN_BEFORE.search(text, max(0, start - 4), start)
    units = known.currency_signs.get(currency[0].strip(" -").casefold()) if currency else None
    start = currency.start() if currency and units else start
    minus = _MINUS.search(text, max(0, start - 9), start)
    if minus or (currency and units and currency["minus"]):
        start, values = minus.start() if minus else start, {-value for value in values}
    plain, word = values, _NEXT_WORD.match(text, end)
    own_units, unit_end = _unit_at(text, end, known)
    scale = word and _prefix_in(word[1].casefold(), known.scales)
    if word and scale and not (len(scale) == 1 and scale.isascii() and word[0][0] in " -"):
        values = {value.scaleb(known.scales[scale]) for value in plain}
        end = word.start(1) + len(scale)
        if own_units and not units:  # "5m" is metres or millions.
            measures = _measures(plain, own_units)
            return Quantity(text[start:end], start, frozenset(plain | values), measures)
        is_abbreviated = len(scale) == 3 and word[0].endswith(".")  # As in "2 Mio. Euro".
        own_units, unit_end = _unit_at(text, end + is_abbreviated, known)
    if own_units and not units:
        units, end = own_units, unit_end
    noun = _NEXT_WORD.match(text, end)
    is_noun = noun and noun[0][0] == " " and noun[1].casefold() not in stop_words(known.language)
    return Quantity(
        text[start:end],
        start,
        frozenset(values),
        _measures(values, units or ()),
        counts_things=bool(is_noun) and not units,
        is_incidental=number.is_incidental,
    )


def _prefix_in(word: str, names: Iterable[str]) -> str | None:
    """Return the name that a word is or, in a script without spaces, the longest that starts it."""
    if not re.match(f"[{UNSPACED_SCRIPTS}]", word):
        return word if word in names else None
    return max(filter(word.startswith, names), key=len, default=None)


def _unit_at(text: str, position: int, known: Vocabulary) -> tuple[frozenset[Unit], int]:
    """Return the units named at a position and the name's end. "5 business days" has one too."""
    words: list[re.Match[str]] = []
    while len(words) < 3 and (word := _NEXT_WORD.match(text, position)):
        words.append(word)
        if word[0].endswith("."):
            break
        position = word.end()
    for length in range(len(words), 0, -1):
        name = " ".join(each[1] for each in words[:length]).casefold().replace("° ", "°")
        if units := known.units_named(name):
            return units, words[length - 1].end(1)
    if words and (name := _prefix_in(words[0][1], known.units) or ""):
        return known.units[name], words[0].start(1) + len(name)
    is_modified = len(words) > 1 and words[0][1].casefold() not in stop_words(known.language)
    if is_modified and len(words[1][1]) > 2 and not re.search("[^s]s$", words[0][1]):
        return known.units_named(words[1][1]), words[1].end(1)
    return frozenset(), position


def _measures(values: Iterable[Decimal], units: Iterable[Unit]) -> frozenset[tuple[str, Decimal]]:
    return frozenset((unit.dimension, value * unit.size) for unit in units for value in values)


def _units(quantity: Quantity) -> set[Unit]:
    """Recover the units of a quantity from its amounts and its bare values."""
    values = [value for value in quantity.values if value]
    return {Unit(name, amount / value) for name, amount in quantity.measures for value in values}


def _kinds(quantity: Quantity) -> set[str]:
    """Return a quantity's dimensions, with all currencies as one."""
    return {"money" if name.isupper() else name for name, _ in quantity.measures}


def _with_shared_units(found: list[Quantity], text: str) -> tuple[Quantity, ...]:
    """Give the first number of a range, as in "3 to 5 days", the unit of the second."""
    for index, (first, second) in enumerate(pairwise(found)):
        is_bare = not (first.measures or first.dates)
        if is_bare and _RANGE.fullmatch(text, first.end, second.start):
            units = (unit for unit in _units(second) if unit.dimension != CLOCK)
            found[index] = replace(
                first, measures=_measures(first.values, units), counts_things=second.counts_things
            )
    return tuple(found)


def _times(text: str) -> Iterator[Quantity]:
    """Yield each time of day. "5:30" may be in the morning or in the afternoon."""
    for match in _TIME.finditer(text):
        is_marked = match["half"] or match["clock"] or re.search("[:h]", match[0])
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        if not is_marked or hour > 24:
            continue
        hours = {hour, hour + 12} if 0 < hour < 12 and match["hour"][0] != "0" else {hour}
        if match["half"]:
            hours = {hour % 12 + (12 if match["half"] in "pP" else 0)}
        values = frozenset(() if minute else map(Decimal, {hour, *hours}))
        measures = frozenset((CLOCK, Decimal(60 * each + minute)) for each in hours)
        yield Quantity(match[0].rstrip("."), match.start(), values, measures)


def _dates(text: str, known: Vocabulary) -> Iterator[Quantity]:
    """Yield each date. A month's name counts only with a day or a year, so "may" is no date."""
    found: list[tuple[re.Match[str], list[Date]]] = []
    for match in _NUMERIC_DATE.finditer(text):
        a, b, c = map(int, match.group(1, 3, 4))
        if len(match[1]) == 4:
            found.append((match, [(a, b, c)]))
        elif len(match[4]) == 4:
            found.append((match, [(c, b, a)] if match[2] == "." else [(c, b, a), (c, a, b)]))
    for match in _written_date(known.language).finditer(text):
        year, day = match["year"], match["before"] or match["after"]
        if (year or day) and (month := known.months.get(match["month"].casefold())):
            found.append((match, [(int(year) if year else None, month, int(day) if day else None)]))
    for match, readings in found:
        if dates := frozenset(d for d in readings if 1 <= d[1] <= 12 and (d[2] or 0) <= 31):
            years = frozenset(Decimal(year) for year, _, _ in dates if year)
            yield Quantity(match[0].rstrip("."), match.start(), years, dates=dates)


@cache
def _written_date(language: str) -> re.Pattern[str]:
    """Return the pattern of "3 March 2027", "March 3rd, 2027" and "3 de marzo de 2027"."""
    names = "|".join(map(re.escape, sorted(vocabulary(language).months, key=len, reverse=True)))
    return re.compile(
        r"(?:(?<![\d.,])(?P<before>\d{1,2})(?:st|nd|rd|th|er|º|\.)?\s(?:(?:of|de)\s)?)?"
        rf"\b(?P<month>{names})\b\.?"
        r"(?(before)|(?:\s(?:the\s)?(?P<after>\d{1,2})(?:st|nd|rd|th)?\b(?![.,:]\d{1,3}\b))?)"
        r"(?:\s?,?\s?(?:(?:of|de)\s)?(?P<year>\d{4})\b)?",
        re.I,
    )


def _same_date(one: Date, other: Date) -> bool:
    """Whether two dates agree in each part that both have, and have two parts in common."""
    common = [(a, b) for a, b in zip(one, other, strict=True) if a and b]
    return len(common) > 1 and all(a == b for a, b in common)


def _rounds_to(exact: Decimal, stated: Decimal) -> bool:
    """Whether `exact` equals `stated`, or rounds to it if `stated` has decimals or a scale."""
    exponent = int(stated.as_tuple().exponent)
    return exact == stated or (exponent != 0 and abs(exact - stated) * 2 <= Decimal(10) ** exponent)
