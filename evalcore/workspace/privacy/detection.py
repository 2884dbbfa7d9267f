"""Detecting the personal data in a case, from rules and from the names that a scan stored.

Addresses, national ids and some postcodes are recognised by their format. Other values count only
where a cue identifies them: a nearby word, the name of their field, or the question they answer.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.text import words_in
from evalcore.workspace.privacy import redaction
from evalcore.workspace.privacy.case_texts import CaseTexts, digits_of
from evalcore.workspace.privacy.findings import (
    Finding,
    FindingKind,
    Matcher,
    Review,
    Scan,
    id_words,
    name_words,
)
from evalcore.workspace.proposals.suggestion import Suggestion

_NUMBER = r"(?<![\w$£€.,:/-])\d{1,5}[A-Za-z]?(?:[-/]\d{1,4})?"
_NOT_IN_A_STREET = (
    r"(?i:a|an|and|are|at|by|for|from|in|is|it|my|of|on|or|our|the|this|to|was|with|your|am|pm"
    r"|(?:minute|min|hour|day|week|month|year|mile|block|km|metre|meter|star|[gmt]b)s?)\b"
)
_WORD = rf"(?!{_NOT_IN_A_STREET})(?:[^\W\d_][\w'’-]{{0,24}}|\d{{1,3}}(?i:st|nd|rd|th))\.?"
_STREET_TYPES = "street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|crescent|parkway|pkwy"
_AMBIGUOUS_TYPES = (
    "Drive|Dr|Court|Ct|Place|Pl|Way|Close|Square|Terrace|Circle|Highway|Hwy|Gardens|Grove|Mews|Row"
)
"""These street types are everyday words too, so they count only in capitals or after a `_CUE`."""
_CUE = r"(?i:address(?: is|:)?|live at|(?:deliver|ship|send|sent|mov)\w*(?: it)? to) "
_ROMANCE_TYPES = "rue|avenue|boulevard|chemin|calle|avenida|carrer|rua|viale|piazza"
_STREETS = [
    re.compile(pattern)
    for pattern in (
        rf"({_NUMBER},? (?:{_WORD} ){{1,4}}?(?i:{_STREET_TYPES}))\b(?!-)",
        rf"({_NUMBER},? (?:(?=[A-Z\d]){_WORD} ){{1,4}}?"
        rf"(?:{_AMBIGUOUS_TYPES}|{_AMBIGUOUS_TYPES.upper()}))\b",
        rf"{_CUE}({_NUMBER},? (?:{_WORD} ){{1,4}}?(?i:{_AMBIGUOUS_TYPES}))\b",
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
_MIN_ADDRESS_LENGTH, _MAX_FIELD_LENGTH = 5, 120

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
REDACTED_KINDS: dict[str, FindingKind] = {
    redaction.EMAIL: "email",
    redaction.PHONE: "phone",
    redaction.CARD: "card",
    redaction.IBAN: "iban",
    redaction.API_KEY: "api key",
}
"""The kind of finding that each redaction placeholder stands for."""
_MAX_KEY_LENGTH, _MAX_REPLY_LENGTH = 40, 120
_START, _END = r"(?<![a-z\d#$£€])(?<!\d[.,/-])", r"(?![a-z\d]|[.,/-]\d)"
_BRITISH_POSTCODE = r"[a-pr-uwyz][a-hk-y]?\d[a-z\d]? ?\d[abd-hjlnp-uw-z]{2}"
_CANADIAN_POSTCODE = r"[a-ceghj-npr-tvxy]\d[a-z] ?\d[a-z]\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_SECRET = (
    r"(?=\S{0,63}(?:\d|[!@#$%^&*_+]\w|\w[@#$%^&*+]|(?-i:[a-z][A-Z])))"
    r"""(?!\S{0,63}(?:://|@\w+\.\w))(?!\d{1,3}-?[a-z]+\b)[\w!@#$%^&*][^\s"'”’`]{2,62}[\w!@#$%^&*+]"""
)
"""A word with a digit, a symbol or mixed case, but no link, email address or "8-digit"."""
_ID_FORMATS: dict[str, tuple[FindingKind, str | None]] = {
    rf"(?=\w+ \d)(?:{_BRITISH_POSTCODE}|{_CANADIAN_POSTCODE})(?<![gtp]b)(?<!st|nd|rd|th)": (
        "address",
        None,
    ),
    r"(?:(?<=, (?-i:[A-Z]{2}) )|(?<=live in )|(?<=deliver to )|(?<=ship to ))\d{5,6}(?:-\d{4})?": (
        "address",
        None,
    ),
    r"\d{3}-\d\d-\d{4}": ("national id", "us.ssn"),
    r"[a-ceghj-pr-tw-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]": ("national id", None),
    r"\d{8}-?[a-z]": ("national id", "es.dni"),
    r"[xyz]-?\d{7}-?[a-z]": ("national id", "es.nie"),
    r"[a-z]{6}\d\d[a-z]\d\d[a-z]\d{3}[a-z]": ("national id", "it.codicefiscale"),
    r"\d{3}\.\d{3}\.\d{3}-\d\d": ("national id", "br.cpf"),
    r"[a-z]{5}\d{4}[a-z]": ("national id", "in_.pan"),
    r"(?<!\d )\d{4} \d{4} \d{4}(?! \d)": ("national id", "in_.aadhaar"),
    r"\d{17}[\dx]": ("national id", "cn.ric"),
    r"\d{6}(?:\d\d)?-\d{4}": ("national id", "se.personnummer"),
    r"[a-z]{4}\d{6}[hm][a-z]{5}[a-z\d]\d": ("national id", "mx.curp"),
}
"""Each format that needs no cue, with its kind and the python-stdnum module that validates it."""
_ANY_FORMAT = re.compile(
    rf"{_START}(?:{'|'.join(f'({form})' for form in _ID_FORMATS)}){_END}", re.I
)


@dataclass(frozen=True)
class CaseFindings:
    """A case's unreviewed findings, and the texts that were kept as not personal."""

    in_text: list[Finding]
    in_id: list[Finding]
    """The names with a word in the case's id."""
    in_label: list[Finding]
    """The words of the case's label that are also in a name. Only an edit replaces them."""
    names: list[Finding]
    """Every name that the case has or had, unless kept. Shared texts are searched for these."""
    kept: tuple[str, ...]
    is_scanned: bool
    """Whether the model has read all of the case's current texts."""

    @property
    def unreviewed(self) -> list[Finding]:
        return list(dict.fromkeys([*self.in_text, *self.in_id, *self.in_label]))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.in_text, self.kept)


def findings_in(
    case: Case, scan: Scan, patterns: Mapping[str, str] = {}, suggestions: Sequence[Suggestion] = ()
) -> CaseFindings:
    """Find the unreviewed personal data in a case. `patterns` are the team's redaction patterns."""
    texts, review = CaseTexts(case, suggestions), Review.of(case)
    invented = [*review.invented, *(each.invented for each in scan.replacements)]
    replaced = [each.finding for each in scan.replacements if each.finding.kind == "name"]
    known = [*(text for each in replaced for text in (each.text, *each.spellings)), *scan.names]
    invented_words = words_in(" ".join(invented)) - _words(replaced)
    found = (
        *_name_findings([*names_in_fields(texts), *known], invented_words),
        *_address_findings(texts),
        *identifiers_in(texts, patterns),
        *_placeholder_findings(texts, patterns),
        *(each.finding for each in scan.replacements if each.finding.kind != "name"),
    )
    reviewed = {text.lower() for text in (*invented, *review.not_personal)}
    distinct = {each.text.lower(): each for each in found}
    candidates = [each for text, each in distinct.items() if text not in reviewed]
    names = [each for each in candidates if each.kind == "name"]
    present = _parts_present(candidates, review.not_personal, texts.texts)
    in_label = _words(names) - reviewed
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


def placeholders(patterns: Iterable[str]) -> list[str]:
    """List the built-in redaction placeholders, and those of the team's named patterns."""
    return [*REDACTED_KINDS, *map(placeholder_of, patterns)]


@lru_cache(maxsize=256)
def placeholder_of(name: str) -> str:
    """Return the placeholder that redaction writes for the team's pattern with this name."""
    return str(redaction.Redactor({name: "x"})("x"))


def addresses_in(text: str) -> Iterator[str]:
    """Yield each street address in a text, with any flat number and postcode as separate parts."""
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
    """Whether a part of an address names a street, and not a PO box, a flat or a postcode."""
    is_numbered = _BOX.fullmatch(address) or re.fullmatch(_UNIT, address)
    return not is_numbered and re.search(r"[^\W\d_]{3}", address) is not None


def field_addresses(fields: Mapping[str, Any]) -> Iterator[str]:
    """Yield the values of fields such as `address1` and `zip` that `addresses_in` would miss."""
    for key, value in _short_texts(fields):
        is_address = _ADDRESS_FIELD.search(key) and not _OTHER_ADDRESS.search(key)
        is_postal = re.fullmatch(r"(?!0x)[^@:\[]*", value) and not re.search(r"\d\.\d", value)
        is_specific = len(value) >= _MIN_ADDRESS_LENGTH and (
            _DIGIT.search(value) or "street" in key
        )
        if is_address and is_postal and is_specific and not any(addresses_in(value)):
            yield value


def field_names(fields: Mapping[str, Any], parent_key: str) -> Iterator[str]:
    """Yield the personal names in the fields of a JSON object stored under `parent_key`."""
    texts = dict(_short_texts(fields))
    *parts, whole = ([v for k, v in texts.items() if part.search(k)] for part in _NAME_PARTS)
    if all(len(values) <= 1 for values in parts):
        whole.append(" ".join(value for values in parts for value in values))
    else:
        whole += [value for values in parts for value in values]
    if "name" in texts and _PEOPLE.search(snake_case(parent_key)):
        whole.append(texts["name"])
    yield from (name for name in whole if name and not re.search(r"[\d@\[/]", name))


def _short_texts(fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each short string field of an object, with its key in snake case."""
    for key, value in fields.items():
        if isinstance(value, str) and len(value) <= _MAX_FIELD_LENGTH:
            yield snake_case(key), value.strip()


def names_in_fields(texts: CaseTexts) -> Iterator[str]:
    """Yield the personal names in JSON fields such as `first_name`, anywhere in a case."""
    for parent_key, fields in texts.objects:
        yield from field_names(fields, parent_key)


def _parts_present(candidates: list[Finding], kept: Sequence[str], texts: list[str]) -> set[str]:
    """Return the candidates' parts that occur in the texts, in lower case."""
    whole = "\n".join(texts).lower()
    if not any(part.lower() in whole for each in candidates for part in each.parts):
        return set()
    return Matcher(candidates, kept).parts_in(texts)


def _name_findings(names: Iterable[str], invented: set[str]) -> list[Finding]:
    """Make one finding for each person, merging shorter forms such as "Mia" into "Mia Li"."""
    every = ([w for w in name_words(name) if w.lower() not in invented] for name in names)
    people: dict[tuple[str, ...], set[str]] = {}
    for words in sorted(filter(None, every), key=lambda ws: (-len(ws), not ws[0].istitle())):
        own = {word.lower() for word in words}
        fuller = (name for name in people if own <= {word.lower() for word in name})
        people.setdefault(next(fuller, tuple(words)), set()).update(_standalone_words(words))
    return [
        Finding(kind="name", text=" ".join(name), spellings=tuple(sorted(spellings)))
        for name, spellings in people.items()
    ]


def _standalone_words(words: list[str]) -> list[str]:
    """Return the words that refer to a name by themselves, unlike "van" in "Eva van Dijk"."""
    if len(words) == 1:
        return [words[0], words[0].capitalize()]
    capitalised = [word for word in words if not word.islower()]
    return [w.capitalize() if w.islower() or w.isupper() else w for w in capitalised or words]


def _words(names: Iterable[Finding]) -> set[str]:
    return words_in(" ".join(each.text for each in names))


def _address_findings(texts: CaseTexts) -> list[Finding]:
    found = [address for text in texts.texts for address in addresses_in(text)]
    found += [address for _, fields in texts.objects for address in field_addresses(fields)]
    return [Finding(kind="address", text=address) for address in found]


def _placeholder_findings(texts: CaseTexts, patterns: Iterable[str]) -> list[Finding]:
    whole = "\n".join(texts.texts)
    used = (each for each in dict.fromkeys(placeholders(patterns)) if each in whole)
    return [Finding(kind="placeholder", text=each) for each in used]


class _CuedRule:
    """Matches one kind of value next to its cue. `link` matches what may come between the two."""

    def __init__(self, kind: FindingKind, cue: str, value: str, link: str = r"[^\d\n.!]{0,25}?"):
        cue, value = rf"(?<![a-z.])(?:{cue})(?![a-z])", rf"{_START}({value}){_END}"
        self.kind, self.cue, self.value = kind, re.compile(cue, re.I), re.compile(value, re.I)
        self._either_order = re.compile(rf"{cue}{link}{value}|{value} (?:is \w+ )?{cue}", re.I)

    def in_text(self, text: str) -> list[str]:
        """Return the values that come just before or after a cue in a text."""
        found = self._either_order.findall(text) if self.cue.search(text) else []
        return ["".join(groups) for groups in found]

    def in_field(self, key: str, value: str) -> list[str]:
        """Return a field's value if the field's name ends with a cue, as `customer_dob` does."""
        name = snake_case(key).replace("_", " ")
        if not any(name[cue.end() :] in ("", " number", " no") for cue in self.cue.finditer(name)):
            return []
        is_password = self.kind == "password" and re.fullmatch(r"[^\s*\[]\S{3,}", value)
        return [value] if is_password else self.value.findall(value)


_CUED_RULES = (
    _CuedRule(
        "address",
        r"zip(?! ?(?:file|archive|folder))(?: ?code)?|(?:post|postal|pin|eir) ?code|pin|plz"
        r"|postleitzahl|code postal|c[oó]digo postal|cep",
        rf"\d{{5,6}}(?:-\d{{3,4}})?|\d{{3}}[ -]\d{{3,4}}|{_BRITISH_POSTCODE}|{_CANADIAN_POSTCODE}",
    ),
    _CuedRule("address", r"post ?code|postal code|plz", r"\d{4}(?: ?(?-i:[A-Z]{2}))?"),
    _CuedRule(
        "national id",
        r"ssn|social (?:security|insurance)|national (?:insurance|id|identity)|nino|ni number|nhs"
        r"|passport|driv(?:er['’]?s?|ing) licen[cs]e|tax ?(?:id|number|file number)|id card"
        r"|identity (?:card|number)|aadhaa?r|itin|bsn|dni|nie|cpf|pesel|personnummer|nric",
        r"(?=(?:[a-z -]{0,6}\d){6})[a-z]{0,5}\d[a-z\d]*(?:[ .-]\d+){0,4}(?:-[a-z]|(?-i: [A-D]))?",
    ),
    _CuedRule(
        "birth date",
        r"born|birth ?(?:date|day)|date of birth|d\.?o\.?b\.?|geburtsdatum|geboren"
        r"|date de naissance|fecha de nacimiento|data de nascimento",
        rf"\d{{4}}[./-]\d\d?[./-]\d\d?(?:T[\d:.]+Z?)?|\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?|\d{{8}}"
        rf"|{_DAY}\.?(?: of)?[ -]{_MONTH},?[ -]\d{{4}}|{_MONTH} {_DAY},? \d{{4}}",
    ),
    _CuedRule(
        "password",
        r"pass ?(?:word|code|phrase)|passwd|pwd|pin(?! ?code)|cv[vc]|passwort|mot de passe"
        r"|contraseña|senha",
        rf"""{_SECRET}|(?<=cv[vc] )\d{{3}}|(?<=is ["'“\u2018`])[^\s"'”’`]{{4,64}}(?=["'”’`])"""
        r"|(?<=\w=)[^\s&;,]{4,64}",
        r"""(?:(?: \w+){0,4}? (?:is|was|to|ist|est|es)\b)?[ :="'“\u2018`]{1,4}""",
    ),
)


def identifiers_in(texts: CaseTexts, patterns: Mapping[str, str]) -> Iterator[Finding]:
    """Yield a case's contact details, postcodes, national ids, birth dates and secrets."""
    fields = [
        (key, text)
        for _, each in texts.objects
        for key, value in each.items()
        if (text := value if isinstance(value, str) else digits_of(value))
    ]
    short_fields = [(key, text.strip()) for key, text in fields if len(text) <= _MAX_REPLY_LENGTH]
    replies = [(asked, reply) for asked, reply in texts.replies if len(reply) <= _MAX_REPLY_LENGTH]
    for rule in _CUED_RULES:
        values = [value for text in texts.texts for value in rule.in_text(text)]
        values += [value for key, text in short_fields for value in rule.in_field(key, text)]
        answers = (reply for asked, reply in replies if rule.cue.search(asked))
        values += [value for reply in answers for value in rule.value.findall(reply)]
        yield from (Finding(kind=rule.kind, text=value) for value in values)
    for text in filter(_DIGIT.search, texts.texts):
        yield from _found_by_format(text)
    redactor = _redactor(tuple(patterns.items()))
    for placeholder, value in redactor.findings([texts.texts, [dict([f]) for f in short_fields]]):
        yield Finding(kind=REDACTED_KINDS.get(placeholder, "identifier"), text=value)


@lru_cache(maxsize=4096)
def snake_case(key: str) -> str:
    """Convert a field's name to snake case, keeping only the end of a very long one."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.-]+", "_", key[-_MAX_KEY_LENGTH:]).lower()


def _found_by_format(text: str) -> Iterator[Finding]:
    """Yield the postcodes and national ids in a text that are recognised by format alone."""
    for found in _ANY_FORMAT.finditer(text):
        kind, validator = list(_ID_FORMATS.values())[(found.lastindex or 1) - 1]
        if not validator or import_module(f"stdnum.{validator}").is_valid(found[0]):
            yield Finding(kind=kind, text=found[0])


@lru_cache(maxsize=8)
def _redactor(patterns: tuple[tuple[str, str], ...]) -> redaction.Redactor:
    return redaction.Redactor(dict(patterns))
