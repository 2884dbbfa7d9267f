"""Each language's words for units, currencies, scales and months, from Unicode's CLDR data."""

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from evalcore.core.words import ENGLISH, stem

CLOCK = "time of day"
"""The dimension of a time, in minutes since midnight."""
_DAY, _YEAR = 86_400, 31_557_600
_SIZES: dict[str, dict[str, float]] = {
    "duration": {
        "second": 1,
        "minute": 60,
        "hour": 3600,
        "day": _DAY,
        "night": _DAY,
        "week": 7 * _DAY,
        "month": _YEAR // 12,
        "year": _YEAR,
    },
    "length": {
        "millimeter": 0.001,
        "centimeter": 0.01,
        "meter": 1,
        "kilometer": 1000,
        "inch": 0.0254,
        "foot": 0.3048,
        "mile": 1609.344,
    },
    "mass": {"milligram": 0.001, "gram": 1, "kilogram": 1000, "ounce": 28.3495, "pound": 453.592},
    "volume": {"milliliter": 0.001, "liter": 1, "gallon": 3.785411784},
    "digital": {"kilobyte": 1, "megabyte": 10**3, "gigabyte": 10**6, "terabyte": 10**9},
    "speed": {"kilometer-per-hour": 1, "mile-per-hour": 1.609344},
    "power": {"watt": 1, "kilowatt": 1000},
    "concentr": {"percent": 1},
}
"""The size of each unit within its dimension, by their names in CLDR."""
_CURRENCIES = "USD EUR GBP JPY CNY INR CHF CAD AUD BRL MXN KRW SEK PLN RUB TRY"
_INFORMAL = {"kilo": "kg", "lbs": "lb", "hrs": "hr", "mins": "min", "secs": "sec", "per cent": "%"}
_LENGTHS: tuple[Literal["long"], Literal["short"]] = "long", "short"


@dataclass(frozen=True)
class Unit:
    """A dimension, such as "duration" or "EUR", and the unit's size in it."""

    dimension: str
    size: Decimal = Decimal(1)


@dataclass(frozen=True)
class Vocabulary:
    """One language's words in lower case. A unit's name can mean several, as "pound" does."""

    language: str
    units: dict[str, frozenset[Unit]]
    currency_signs: dict[str, frozenset[Unit]]
    """The symbols and codes that may stand before an amount."""
    scales: dict[str, int]
    """The power of ten of each word such as "million"."""
    months: dict[str, int]

    def units_named(self, name: str) -> frozenset[Unit]:
        """Return the units that a name may mean, in any inflection, or as a compound's end."""
        name = name.casefold()
        if found := self.units.get(name):
            return found
        if len(name) < 4 or not name.isalpha():
            return frozenset()
        root = stem(name, self.language)
        ends = range(4, len(root) - 2) if self.language in ("de", "nl") else ()  # "Werktage"
        stems = (f"{root[start:]}-" for start in (0, *ends))
        return next(filter(None, map(self.units.get, stems)), frozenset())


@cache
def vocabulary(language: str) -> Vocabulary:
    """Load a language's words. English abbreviations, such as "kg", are known in every language."""
    from babel import Locale, localedata

    locale = Locale(language if localedata.exists(language) else ENGLISH)
    units, signs = _unit_names(locale), _currency_signs()
    for name, meanings in _currency_names(locale).items():
        units[name] |= meanings
    for name in [name for name in units if len(name) > 2 and name.isalpha()]:
        units[f"{stem(name, language)}-"] |= units[name]
    months = {
        name.casefold().rstrip("."): number
        for context in ("format", "stand-alone")
        for width in ("abbreviated", "wide")
        for number, name in locale.months[context][width].items()
    }
    named = {name: frozenset(meanings) for name, meanings in units.items()}
    return Vocabulary(language, signs | named, signs, _scales(locale), months | {"sept": 9})


@cache
def decimal_point(language: str) -> str:
    """Return a language's decimal separator, which is a comma or a full stop."""
    from babel import localedata
    from babel.numbers import get_decimal_symbol

    return "," if localedata.exists(language) and get_decimal_symbol(language) == "," else "."


def _unit_names(locale: Any) -> defaultdict[str, set[Unit]]:
    """Map the singular, plural and short names of each unit in `_SIZES` to the unit."""
    from babel.units import format_unit

    def names(unit: str) -> set[str]:
        forms = [(length, locale) for length in _LENGTHS] + [("short", "en"), ("long", "en_GB")]
        written = (format_unit(n, unit, form, locale=at) for form, at in forms for n in (1, 2, 5))
        return {
            " ".join(re.sub(r"\d", "", each).split()).casefold().rstrip(".") for each in written
        }

    units: defaultdict[str, set[Unit]] = defaultdict(set)
    for dimension, sizes in _SIZES.items():
        for unit, size in sizes.items():
            for name in names(f"{dimension}-{unit}") - {"in", ""}:
                units[name].add(Unit(dimension, Decimal(str(size))))
    for scale in "celsius", "fahrenheit":
        own = names(f"temperature-{scale}")
        for name in own | {"°"} | {each.split()[0] for each in own if " " in each}:
            units[name].add(Unit(scale))
    for name in "o'clock", "uhr", "uur":
        units[name].add(Unit(CLOCK, Decimal(60)))
    for informal, name in _INFORMAL.items():
        units[informal] |= units[name]
    return units


def _currency_names(locale: Any) -> defaultdict[str, set[Unit]]:
    """Map the noun of each currency's name, such as "dollars", to the currencies that have it."""
    from babel.numbers import get_currency_name

    noun = 0 if locale.language in ("es", "fr", "it", "pt") else -1
    names: defaultdict[str, set[Unit]] = defaultdict(set)
    for code in _CURRENCIES.split():
        for amount in 1, 2:
            words = re.findall(r"\w+", get_currency_name(code, amount, locale).casefold())
            names[words[noun]].add(Unit(code))
    return names


@cache
def _currency_signs() -> dict[str, frozenset[Unit]]:
    """Map each currency's code and symbols to it. A bare "$" may be any dollar or peso."""
    from babel.numbers import get_currency_symbol

    signs: defaultdict[str, set[Unit]] = defaultdict(set)
    for code in _CURRENCIES.split():
        symbol = get_currency_symbol(code, "en_001")
        for sign in code, symbol, re.sub(r"^[A-Z]+(?=\W)", "", symbol):
            signs[sign.casefold()].add(Unit(code))
    del signs["try"]
    return {sign: frozenset(meanings) for sign, meanings in signs.items()}


def _scales(locale: Any) -> dict[str, int]:
    """Map each word or suffix that multiplies a number, such as "Mio" or "万", to its exponent."""
    scales = {"k": 3, "m": 6, "bn": 9} | ({"hundred": 2} if locale.language == ENGLISH else {})
    for by_plural in locale.compact_decimal_formats.values():
        for patterns in by_plural.values():
            for size, pattern in patterns.items():
                if word := re.sub(r"[0'.\s]", "", pattern.pattern).casefold():
                    scales[word] = len(size) - max(1, pattern.pattern.count("0"))
    return scales
