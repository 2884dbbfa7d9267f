"""Detecting a case's findings, from the rules and from the names that a scan stored."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.text import words_in
from evalcore.workspace.privacy import redaction
from evalcore.workspace.privacy.case_texts import CaseTexts
from evalcore.workspace.privacy.findings import Finding, Review, Scan, id_words, name_words
from evalcore.workspace.privacy.identifiers import REDACTED_KINDS, identifiers_in, snake_case
from evalcore.workspace.privacy.occurrences import Matcher
from evalcore.workspace.proposals.suggestion import Suggestion

_NUMBER = r"(?<![\w$£€.,:/-])\d{1,5}[A-Za-z]?(?:[-/]\d{1,4})?"
_NOT_IN_A_STREET = (
    r"(?i:a|an|and|are|at|by|for|from|in|is|it|my|of|on|or|our|the|this|to|was|with|your|am|pm"
    r"|(?:minute|min|hour|day|week|month|year|mile|block|km|metre|meter|star|[gmt]b)s?)\b"
)
_WORD = rf"(?!{_NOT_IN_A_STREET})(?:[^\W\d_][\w'’-]{{0,24}}|\d{{1,3}}(?i:st|nd|rd|th))\.?"
_SURE_TYPES = "street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|crescent|parkway|pkwy"
_OTHER_TYPES = (
    "Drive|Dr|Court|Ct|Place|Pl|Way|Close|Square|Terrace|Circle|Highway|Hwy|Gardens|Grove|Mews|Row"
)
"""These are everyday words too, so they count only with capitals or after a `_CUE`."""
_CUE = r"(?i:address(?: is|:)?|live at|(?:deliver|ship|send|sent|mov)\w*(?: it)? to) "
_ROMANCE_TYPES = "rue|avenue|boulevard|chemin|calle|avenida|carrer|rua|viale|piazza"
_STREETS = [
    re.compile(pattern)
    for pattern in (
        rf"({_NUMBER},? (?:{_WORD} ){{1,4}}?(?i:{_SURE_TYPES}))\b(?!-)",
        rf"({_NUMBER},? (?:(?=[A-Z\d]){_WORD} ){{1,4}}?"
        rf"(?:{_OTHER_TYPES}|{_OTHER_TYPES.upper()}))\b",
        rf"{_CUE}({_NUMBER},? (?:{_WORD} ){{1,4}}?(?i:{_OTHER_TYPES}))\b",
        rf"({_NUMBER},? (?i:{_ROMANCE_TYPES})(?: (?:de|du|des|la))*"
        rf"(?: (?:[dl]['’])?[A-ZÀ-Þ][\w-]+){{1,3}})",
        rf"\b((?i:{_ROMANCE_TYPES})(?: (?:de|del|da|la))*(?: [A-ZÀ-Þ][\w-]+){{1,3}},? \d{{1,4}})\b",
        r"\b((?:[A-ZÄÖÜ][\w-]{2,30} ?)"
        r"(?i:stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|straat|laan) \d{1,4}[a-z]?)\b",
    )
]
_DIGIT = re.compile(r"\d")
_BOX = re.compile(r"\bP\.? ?O\.? Box \d{1,6}\b", re.IGNORECASE)
_UNIT = r"(?i:(?:apt|apartment|flat|suite|ste|unit|floor)\.? #?\d{1,5}[a-z]?)\b"
_UNIT_BEFORE = re.compile(rf"\b({_UNIT}),? $")
_POSTCODE = r"\d{5}(?:-\d{4})?|(?i:[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}|[a-z]\d[a-z] \d[a-z]\d)"
_REST_OF_ADDRESS = re.compile(
    rf"\.?(?:,?\s{{1,3}}({_UNIT}))?(?:(?:,?\s{{1,3}}{_WORD}){{0,4}}?,?\s{{1,3}}({_POSTCODE})\b)?"
)
_LOOK_BACK = 30
_SHORTEST_PART, _LONGEST_FIELD = 5, 120

_PERSON = "customer|user|passenger|guest|patient|client|contact|recipient|sender|holder|employee"
_NAME_PARTS = [
    re.compile(rf"(?:^|_)(?:{part})$")
    for part in (
        "first_?name|given_?name|forename",
        "middle_?name",
        "last_?name|family_?name|surname",
        rf"full_?name|(?:card)?(?:{_PERSON})_name",
    )
]
_PEOPLE = re.compile(rf"(?:^|_)(?:{_PERSON})s?$")
_ADDRESS_FIELD = re.compile(
    r"(?:^|_)(?:address(?:_?line)?_?\d?|street(?:_?\d)?|zip(?:_?code)?|post(?:al)?_?code)$"
)
_OTHER_ADDRESS = re.compile(r"(?:^|_)(?:e_?mail|ip|mac|web|wallet|server|memory)_")


def placeholders(patterns: Iterable[str]) -> list[str]:
    """List redaction's placeholders, with those of a team's own named patterns."""
    return [*REDACTED_KINDS, *map(placeholder_of, patterns)]


@lru_cache(maxsize=256)
def placeholder_of(name: str) -> str:
    """Return what redaction writes for a match of the team's pattern with this name."""
    return str(redaction.Redactor({name: "x"})("x"))


def addresses_in(text: str) -> Iterator[str]:
    """Yield each street with its number, and any flat and postcode that come with it."""
    if not _DIGIT.search(text):
        return
    yield from _BOX.findall(text)
    for street in (found for pattern in _STREETS for found in pattern.finditer(text)):
        start, end = street.span(1)
        yield street[1]
        yield from _UNIT_BEFORE.findall(text, max(0, start - _LOOK_BACK), start)
        if rest := _REST_OF_ADDRESS.match(text, end):
            yield from filter(None, rest.groups())


def is_street(address: str) -> bool:
    """Whether a part of an address is more than a box, a flat or a postcode."""
    is_numbered = _BOX.fullmatch(address) or re.fullmatch(_UNIT, address)
    return not is_numbered and re.search(r"[^\W\d_]{3}", address) is not None


def field_addresses(fields: Mapping[str, Any]) -> Iterator[str]:
    """Yield the values of fields such as `address1` and `zip`, where `addresses_in` finds none."""
    for key, value in _short_texts(fields):
        is_address = _ADDRESS_FIELD.search(key) and not _OTHER_ADDRESS.search(key)
        is_postal = re.fullmatch(r"(?!0x)[^@:\[]*", value) and not re.search(r"\d\.\d", value)
        is_specific = len(value) >= _SHORTEST_PART and (_DIGIT.search(value) or "street" in key)
        if is_address and is_postal and is_specific and not any(addresses_in(value)):
            yield value


def field_names(fields: Mapping[str, Any], under: str) -> Iterator[str]:
    """Yield the names in an object's fields. `under` is the key that the object lies under."""
    texts = dict(_short_texts(fields))
    *parts, whole = ([v for k, v in texts.items() if part.search(k)] for part in _NAME_PARTS)
    if all(len(values) <= 1 for values in parts):
        whole.append(" ".join(value for values in parts for value in values))
    else:
        whole += [value for values in parts for value in values]
    if "name" in texts and _PEOPLE.search(snake_case(under)):
        whole.append(texts["name"])
    yield from (name for name in whole if name and not re.search(r"[\d@\[/]", name))


def _short_texts(fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, str) and len(value) <= _LONGEST_FIELD:
            yield snake_case(key), value.strip()


@dataclass(frozen=True)
class CaseFindings:
    """The findings of one case that nobody has reviewed, and those kept as not personal."""

    in_text: list[Finding]
    in_id: list[Finding]
    """The names with a word in the case's id."""
    in_label: list[Finding]
    """The words of its label that are also a name's. Only an edit changes those."""
    names: list[Finding]
    """Every name that it has or had, and that was not kept. Shared texts are searched for these."""
    kept: tuple[str, ...]
    is_scanned: bool
    """Whether the model has read each of its texts as it is now."""

    @property
    def unreviewed(self) -> list[Finding]:
        return list(dict.fromkeys([*self.in_text, *self.in_id, *self.in_label]))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.in_text, self.kept)


def findings_in(
    case: Case, scan: Scan, patterns: Mapping[str, str] = {}, suggestions: Sequence[Suggestion] = ()
) -> CaseFindings:
    """Return a case's findings. `patterns` are the team's own redaction patterns."""
    texts, review = CaseTexts(case, suggestions), Review.of(case)
    invented = [*review.invented, *(each.invented for each in scan.replacements)]
    replaced = [each.finding for each in scan.replacements if each.finding.kind == "name"]
    known = [*(text for each in replaced for text in (each.text, *each.spellings)), *scan.names]
    invented_words = words_in(" ".join(invented)) - _words(replaced)
    found = (
        *_names([*names_in_fields(texts), *known], invented_words),
        *_addresses(texts),
        *identifiers_in(texts, patterns),
        *_placeholders(texts, patterns),
        *(each.finding for each in scan.replacements if each.finding.kind != "name"),
    )
    settled = {text.lower() for text in (*invented, *review.not_personal)}
    distinct = {each.text.lower(): each for each in found}
    candidates = [each for text, each in distinct.items() if text not in settled]
    names = [each for each in candidates if each.kind == "name"]
    present = _parts_present(candidates, review.not_personal, texts.texts)
    in_label = _words(names) - settled
    return CaseFindings(
        [each for each in candidates if any(part.lower() in present for part in each.parts)],
        [each for each in names if id_words(case.id) & id_words(each.text)],
        [
            Finding(kind="name", text=word)
            for word in name_words(case.expected_label or "")
            if word.casefold() in in_label
        ],
        names,
        review.not_personal,
        scan.covers(texts.prose),
    )


def names_in_fields(texts: CaseTexts) -> Iterator[str]:
    for under, fields in texts.objects:
        yield from field_names(fields, under)


def _parts_present(candidates: list[Finding], kept: Sequence[str], texts: list[str]) -> set[str]:
    """Return the candidates' parts that occur. A plain search spares most cases the patterns."""
    whole = "\n".join(texts).lower()
    if not any(part.lower() in whole for each in candidates for part in each.parts):
        return set()
    return Matcher(candidates, kept).parts_in(texts)


def _names(spelt: Iterable[str], invented: set[str]) -> list[Finding]:
    """Make one finding of each name, with the shorter forms of it such as "Mia" and "mia_li"."""
    every = ([w for w in name_words(name) if w.lower() not in invented] for name in spelt)
    people: dict[tuple[str, ...], set[str]] = {}
    for words in sorted(filter(None, every), key=lambda ws: (-len(ws), not ws[0].istitle())):
        own = {word.lower() for word in words}
        fuller = (name for name in people if own <= {word.lower() for word in name})
        people.setdefault(next(fuller, tuple(words)), set()).update(_spellings(words))
    return [
        Finding(kind="name", text=" ".join(name), spellings=tuple(sorted(spellings)))
        for name, spellings in people.items()
    ]


def _spellings(words: list[str]) -> list[str]:
    """Return the words that stand for a name by themselves. The "van" of "Eva van Dijk" doesn't."""
    if len(words) == 1:
        return [words[0], words[0].capitalize()]
    capitalised = [word for word in words if not word.islower()]
    return [w.capitalize() if w.islower() or w.isupper() else w for w in capitalised or words]


def _words(names: Iterable[Finding]) -> set[str]:
    return words_in(" ".join(each.text for each in names))


def _addresses(texts: CaseTexts) -> list[Finding]:
    found = [address for text in texts.texts for address in addresses_in(text)]
    found += [address for _, fields in texts.objects for address in field_addresses(fields)]
    return [Finding(kind="address", text=address) for address in found]


def _placeholders(texts: CaseTexts, patterns: Iterable[str]) -> list[Finding]:
    whole = "\n".join(texts.texts)
    used = (each for each in dict.fromkeys(placeholders(patterns)) if each in whole)
    return [Finding(kind="placeholder", text=each) for each in used]
