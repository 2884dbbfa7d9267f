"""Values that identify a person: contact details, postcodes, national ids, birthdays, passwords.

Some have a form of their own. The others count where a cue says what they are: a word next to the
value, the name of its field, or the question that it answers.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib import import_module

from evalcore.workspace.privacy import redaction
from evalcore.workspace.privacy.case_texts import CaseTexts, digits_of
from evalcore.workspace.privacy.findings import Finding, FindingKind

REDACTED_KINDS: dict[str, FindingKind] = {
    redaction.EMAIL: "email",
    redaction.PHONE: "phone",
    redaction.CARD: "card",
    redaction.IBAN: "iban",
    redaction.API_KEY: "api key",
}
"""The kind of value for which each of redaction's placeholders stands."""

_LONGEST_KEY, _LONGEST_REPLY = 40, 120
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


class _CuedValue:
    """A kind of value that counts only with a cue. `link` is what may come between the two."""

    def __init__(self, kind: FindingKind, cue: str, value: str, link: str = r"[^\d\n.!]{0,25}?"):
        cue, value = rf"(?<![a-z.])(?:{cue})(?![a-z])", rf"{_START}({value}){_END}"
        self.kind, self.cue, self.value = kind, re.compile(cue, re.I), re.compile(value, re.I)
        self._either_order = re.compile(rf"{cue}{link}{value}|{value} (?:is \w+ )?{cue}", re.I)

    def in_text(self, text: str) -> list[str]:
        found = self._either_order.findall(text) if self.cue.search(text) else []
        return ["".join(groups) for groups in found]

    def in_field(self, key: str, value: str) -> list[str]:
        """Return a field's value if the field's name ends with a cue, as `customer_dob` does."""
        name = snake_case(key).replace("_", " ")
        if not any(name[cue.end() :] in ("", " number", " no") for cue in self.cue.finditer(name)):
            return []
        is_password = self.kind == "password" and re.fullmatch(r"[^\s*\[]\S{3,}", value)
        return [value] if is_password else self.value.findall(value)


_CUED = (
    _CuedValue(
        "address",
        r"zip(?! ?(?:file|archive|folder))(?: ?code)?|(?:post|postal|pin|eir) ?code|pin|plz"
        r"|postleitzahl|code postal|c[oó]digo postal|cep",
        rf"\d{{5,6}}(?:-\d{{3,4}})?|\d{{3}}[ -]\d{{3,4}}|{_BRITISH_POSTCODE}|{_CANADIAN_POSTCODE}",
    ),
    _CuedValue("address", r"post ?code|postal code|plz", r"\d{4}(?: ?(?-i:[A-Z]{2}))?"),
    _CuedValue(
        "national id",
        r"ssn|social (?:security|insurance)|national (?:insurance|id|identity)|nino|ni number|nhs"
        r"|passport|driv(?:er['’]?s?|ing) licen[cs]e|tax ?(?:id|number|file number)|id card"
        r"|identity (?:card|number)|aadhaa?r|itin|bsn|dni|nie|cpf|pesel|personnummer|nric",
        r"(?=(?:[a-z -]{0,6}\d){6})[a-z]{0,5}\d[a-z\d]*(?:[ .-]\d+){0,4}(?:-[a-z]|(?-i: [A-D]))?",
    ),
    _CuedValue(
        "birth date",
        r"born|birth ?(?:date|day)|date of birth|d\.?o\.?b\.?|geburtsdatum|geboren"
        r"|date de naissance|fecha de nacimiento|data de nascimento",
        rf"\d{{4}}[./-]\d\d?[./-]\d\d?(?:T[\d:.]+Z?)?|\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?|\d{{8}}"
        rf"|{_DAY}\.?(?: of)?[ -]{_MONTH},?[ -]\d{{4}}|{_MONTH} {_DAY},? \d{{4}}",
    ),
    _CuedValue(
        "password",
        r"pass ?(?:word|code|phrase)|passwd|pwd|pin(?! ?code)|cv[vc]|passwort|mot de passe"
        r"|contraseña|senha",
        rf"""{_SECRET}|(?<=cv[vc] )\d{{3}}|(?<=is ["'“\u2018`])[^\s"'”’`]{{4,64}}(?=["'”’`])"""
        r"|(?<=\w=)[^\s&;,]{4,64}",
        r"""(?:(?: \w+){0,4}? (?:is|was|to|ist|est|es)\b)?[ :="'“\u2018`]{1,4}""",
    ),
)
_BY_FORM: dict[str, tuple[FindingKind, str | None]] = {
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
"""Each form that needs no cue, with its kind and the module of python-stdnum that validates it."""
_ANY_FORM = re.compile(rf"{_START}(?:{'|'.join(f'({form})' for form in _BY_FORM)}){_END}", re.I)
_DIGIT = re.compile(r"\d")


def identifiers_in(texts: CaseTexts, patterns: Mapping[str, str]) -> Iterator[Finding]:
    """Yield what redaction removes from a log, and the values that only this scan looks for."""
    fields = [
        (key, text)
        for _, each in texts.objects
        for key, value in each.items()
        if (text := value if isinstance(value, str) else digits_of(value))
    ]
    short_fields = [(key, text.strip()) for key, text in fields if len(text) <= _LONGEST_REPLY]
    replies = [(asked, reply) for asked, reply in texts.replies if len(reply) <= _LONGEST_REPLY]
    for rule in _CUED:
        values = [value for text in texts.texts for value in rule.in_text(text)]
        values += [value for key, text in short_fields for value in rule.in_field(key, text)]
        answers = (reply for asked, reply in replies if rule.cue.search(asked))
        values += [value for reply in answers for value in rule.value.findall(reply)]
        yield from (Finding(kind=rule.kind, text=value) for value in values)
    for text in filter(_DIGIT.search, texts.texts):
        yield from _by_form(text)
    redactor = _redactor(tuple(patterns.items()))
    for placeholder, value in redactor.findings([texts.texts, [dict([f]) for f in short_fields]]):
        yield Finding(kind=REDACTED_KINDS.get(placeholder, "identifier"), text=value)


@lru_cache(maxsize=4096)
def snake_case(key: str) -> str:
    """Normalize the end of a field's name, which is where its meaning is."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.-]+", "_", key[-_LONGEST_KEY:]).lower()


def _by_form(text: str) -> Iterator[Finding]:
    for found in _ANY_FORM.finditer(text):
        kind, validator = list(_BY_FORM.values())[(found.lastindex or 1) - 1]
        if not validator or import_module(f"stdnum.{validator}").is_valid(found[0]):
            yield Finding(kind=kind, text=found[0])


@lru_cache(maxsize=8)
def _redactor(patterns: tuple[tuple[str, str], ...]) -> redaction.Redactor:
    return redaction.Redactor(dict(patterns))
