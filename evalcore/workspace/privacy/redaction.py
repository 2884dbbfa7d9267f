"""Redaction of personal data with typed placeholders, in time linear in the text.

Redaction runs on every string of every import, and a log's identity is hashed from its result. So
it uses patterns and not a model: it must be fast, and give the same result in every release. Every
built-in pattern is bounded or possessive, and runs only after a much cheaper test passes.
"""

import re
import string
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from evalcore.core.errors import InputError

Span = tuple[int, int, str]
"""The start and end of a match, and its placeholder."""

EMAIL, PHONE, CARD, IBAN, API_KEY = "[EMAIL]", "[PHONE]", "[CARD]", "[IBAN]", "[API_KEY]"
PATTERN_SECONDS, PATTERN_SECONDS_PER_CHARACTER = 1.0, 2e-6
MIN_PHONE_DIGITS, MIN_KEY_LENGTH = 7, 16
PLACEHOLDER = re.compile(r"\[[A-Z][A-Z\d_]+\]")
"""What redaction leaves in place of a value, which no real answer would contain."""
LOOK_BACK = 40

# Other scripts are left out because they put no spaces between words and an address.
_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏ\u0370-\u04ff"
_DOMAIN = re.compile(
    rf"(?:@|%40|\\u0040|\uff20)(?!\dx\.)(?:[{_LETTERS}0-9-]{{1,63}}+\.){{1,8}}[{_LETTERS}]{{2,24}}"
)
_MAILBOX_BACKWARDS = re.compile(rf"[{_LETTERS}0-9_.%+'-]{{0,127}}[{_LETTERS}0-9_](?!\\)")

# In JSON inside a string, an escape sequence such as \n also counts as a word boundary.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_END = r"(?![A-Za-z0-9])"
_KEY = re.compile(
    _START + r"(?:(?:sk|pk|rk|gsk|xai|pplx|hf|r8|npm|pypi|glpat|lsv2|whsec|github_pat|gh[pousr]"
    r"|xox[abeprs]|xapp|shpat|nvapi|tvly)[-_][\w-]{16,}+"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}+|ya29\.[\w-]{20,}+"
    r"|SG\.[\w-]{16,64}+\.[\w-]{16,}+"
    r"|(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)",
    re.ASCII,
)
_SECRET_NAME = (
    r"(?:api[ _-]?key|api[ _-]?token|access[ _-]?(?:key|token)|auth[ _-]?token"
    r"|secret(?:[ _-]?key)?|authorization)"
)
_NAMED_KEY = re.compile(
    rf"""(?:{_SECRET_NAME}(?:\\?["'])?(?: is|\ ?[:=])|bearer)[ \\"']{{0,4}}(?:basic )?"""
    r"([\w+/~-]{16,}+(?:\.[\w+/~-]++)*+={0,2})",
    re.ASCII | re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*+(?:-----END [A-Z ]{0,40}-----)?"
)
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_PHONE_FIELD = re.compile(r"(?:phone|mobile|msisdn|\btel|fax|whatsapp)[ _-]?(?:number|no)?$", re.I)

_CARD = re.compile(
    _START + r"(?<!\d\.)(?=(\d{13,19}|\d{4}(?P<gap>[ .-]| - |  )(?:\d{6}(?P=gap)\d{4,5}"
    rf"|\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{1,4}}))((?P=gap)\d{{3}})?{_END})",
    re.ASCII,
)
_ISSUER = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6\d)\d{14,17}"
)
_IBAN_START = re.compile(_START + r"([A-Za-z]{2})\d\d(?=[ -]?[A-Za-z0-9]{4})", re.ASCII)
_GAP = r"(?:\) ?[.-]?| ?\(| - |[ ./-])"
_ALONE = _START + r"(?<!\w[-/])(?<!\d[.,:])"
_ENDS = r"(?:x\d{1,5})?(?![A-Za-z0-9]|[-.,:]\d)"
_INTERNATIONAL = re.compile(
    rf"(?:{_START}(?:\((?=\+\d{{1,3}}\)))?\+ ?|{_ALONE}00 ?)[1-9]\d*+(?:{_GAP}\d++){{0,7}}+",
    re.ASCII,
)
# Bare digits may as well be an order number, so national numbers need their usual format.
_NATIONAL = re.compile(
    rf"(?=[\d(]){_ALONE}(?:"
    r"(?:1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}-\d{3}-|\d{3}\.\d{3}\."
    r"|[2-9]\d\d[ -]\d{3}[ -])\d{4}"
    r"|07\d{9}"
    r"|0[1-9](?:[ .-]\d\d){4}"
    r"|(?<![A-Za-z]_)(?=(?:[ ()/.-]{0,3}\d){10})(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,3}(?: ?/ ?|[ -]))"
    r"(?:\d{2,4}[ -]\d{3,4}|\d{3}[ -]\d\d[ -]\d\d|\d{6,8}|\d{5}[ -]\d{5})(?! \d{4}\b)"
    rf"){_ENDS}",
    re.ASCII,
)
_PHONE_AFTER_CUE = re.compile(
    r"(?:phone|(?<![a-z])(?:call|calling|called|ring|dial|text|sms|mobile|cell|tel\.?|fax|whatsapp"
    r"|reach|contact|my (?:new )?number|telefon[a-z]{0,6}|tel[eé]fono|handy|portable)"
    r"|电话|手机|電話)"
    r"(?![a-z])(?![^\d.?!]{0,25}(?:about|order|invoice|account))[^\d.?!+(]{0,25}+"
    rf"(\(?\+?[0-9]++(?:{_GAP}[0-9]++){{0,7}}+)(?![a-z]{{2}}|[,:]\d)",
    re.IGNORECASE,
)
_NOT_A_PHONE = re.compile(
    r"\d{4}([./-])\d\d?\1\d\d?(?: .*)?|\d\d?([./-])\d\d?\2(?:\d\d|\d{4})(?: .*)?|\+?\d+\.\d+"
    r"|\d{1,3}(?:\.\d{1,3}){3}|\d{1,3}(?:[ .]000)+|(?:19|20)\d\d ?[/-] ?(?:19|20)\d\d"
    r"|\d{5}-\d{4}|\d{4}(?:[ -]\d{4}){3,}"
)
_REFERENCE_CUE = re.compile(
    r"(?:\b(?:order|invoice|tracking|ticket|ref|reference|serial|sku|isbn|imei|transaction|booking"
    r"|confirmation|version|build)(?:[ _-]?(?:number|no|nr|id|code))?(?: is| was)?"
    r"""[ .:#="'-]{0,4}|[$€£¥] ?)$""",
    re.IGNORECASE,
)

# Each character maps to one character, so that positions don't shift.
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\uff0d", "-")
    | {"\uff0b": "+", "\uff08": "(", "\uff09": ")"}
    | {chr(zero + n): str(n) for zero in (0xFF10, 0x660, 0x6F0, 0x966) for n in range(10)}
)
_LOOKALIKE = re.compile(f"[{''.join(map(chr, _LOOKALIKES))}]")
_DIGITS_ALIKE = bytes.maketrans(string.digits.encode(), b"0" * 10)
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_-+/").encode()
_KEY_CHARACTERS_ALIKE = bytes(ord("k" if n in _KEY_CHARACTERS else " ") for n in range(256))
# Substring search is fastest when the last byte of the needle is rare.
_DIGIT_RUN, _KEY_RUN = b"0" * MIN_PHONE_DIGITS, b"k" * MIN_KEY_LENGTH + b" "


class Redactor:
    """A callable that returns any JSON value with its personal data replaced by placeholders.

    `patterns` maps names to a team's own regular expressions, which apply besides the built-in
    ones.
    """

    def __init__(self, patterns: Mapping[str, str] = {}) -> None:
        self.patterns = dict(patterns)
        self._custom = [(name, _compiled(name, pattern)) for name, pattern in patterns.items()]

    def __call__(self, value: Any) -> Any:
        if type(value) is str and not self._custom:
            return _replaced(value, spans, []) if (spans := _built_in_spans(value)) else value
        return self._walk(value, [])

    def findings(self, value: Any) -> list[tuple[str, str]]:
        """Return each piece of personal data in a JSON value, as a placeholder and its text."""
        found: list[tuple[str, str]] = []
        self._walk(value, found)
        return found

    def _walk(self, value: Any, found: list[tuple[str, str]]) -> Any:
        if isinstance(value, str):
            spans = _built_in_spans(value)
            if self._custom:
                spans += self._custom_spans(value)
            return _replaced(value, spans, found) if spans else value
        if not value:
            return value
        if isinstance(value, list):
            return [self._walk(item, found) for item in value]
        if isinstance(value, dict):
            return self._walk_fields(value, found)
        if type(value) is int and (text := self._walk(str(value), found)) != str(value):
            return text
        return value

    def _walk_fields(self, fields: dict[str, Any], found: list[tuple[str, str]]) -> dict[str, Any]:
        cleaned: dict[str, Any] = {}
        for key, item in fields.items():
            name = self._walk(key, found)
            while name in cleaned:  # Two addresses used as keys must not become one.
                name = f"{name} {len(cleaned) + 1}"
            if placeholder := _field_placeholder(key, item):
                found.append((placeholder, str(item)))
            cleaned[name] = placeholder or self._walk(item, found)
        return cleaned

    def _custom_spans(self, text: str) -> Iterator[Span]:
        seconds = PATTERN_SECONDS + PATTERN_SECONDS_PER_CHARACTER * len(text)
        for name, pattern in self._custom:
            try:
                ranges = [found.span() for found in pattern.finditer(text, timeout=seconds)]
            except (TimeoutError, MemoryError):
                raise InputError(
                    f"The redaction pattern {name!r} takes too long. Give its repeats a limit, "
                    "such as {1,20} in place of +, and don't nest them."
                ) from None
            placeholder = "[" + re.sub(r"\W+", "_", name).upper() + "]"
            yield from ((start, end, placeholder) for start, end in ranges if end > start)


def unchanged(value: Any) -> Any:
    """Return the value unchanged. Use this in place of a redactor when redaction is off."""
    return value


def _compiled(name: str, pattern: str) -> Any:
    """Compile a team's pattern. Raise InputError if it is invalid or matches empty text."""
    import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"The redaction pattern {name!r} is not a regular expression: {error}."
        ) from None
    if compiled.fullmatch(""):
        raise InputError(f"The redaction pattern {name!r} matches empty text. Use + in place of *.")
    return compiled


def _replaced(text: str, spans: list[Span], found: list[tuple[str, str]]) -> str:
    """Replace each span with its placeholder, and append what was replaced to `found`.

    Overlapping spans are merged, and take the first one's placeholder.
    """
    merged: list[Span] = []
    for start, end, placeholder in sorted(spans, key=lambda span: (span[0], -span[1])):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1]), merged[-1][2]
        else:
            merged.append((start, end, placeholder))
    parts, done = [], 0
    for start, end, placeholder in merged:
        found.append((placeholder, text[start:end]))
        parts += [text[done:start], placeholder]
        done = end
    return "".join(parts) + text[done:]


def _built_in_spans(text: str) -> list[Span]:
    """Find the email addresses, keys, IBANs, card numbers and phone numbers in a text."""
    spans: list[Span] = []
    if "@" in text or "\uff20" in text or (("%" in text or "\\" in text) and "40" in text):
        spans += _emails(text)
    if not text.isascii() and _LOOKALIKE.search(text):
        text = text.translate(_LOOKALIKES)
    raw = text.encode("ascii", "replace") + b" "
    if len(raw) > MIN_KEY_LENGTH and _KEY_RUN in raw.translate(_KEY_CHARACTERS_ALIKE):
        spans += _keys(text)
    if _DIGIT_RUN in raw.translate(_DIGITS_ALIKE, b" .-/()"):
        spans += _ibans(text)
        spans += _cards(text)
        spans += _phones(text)
    return spans


def _field_placeholder(key: str, item: Any) -> str | None:
    """Return the placeholder for a phone number or secret that its field's name identifies."""
    placeholder = _kind_of_field(key[-LOOK_BACK:])
    if placeholder is None or type(item) not in (str, int):
        return None
    if placeholder == PHONE:
        return PHONE if re.fullmatch(r"\+?[ ()./-]*+(?:\d[ ()./-]*+){7,15}", str(item)) else None
    return API_KEY if re.fullmatch(r"(?:\w+ )?[!-~]{16,}", str(item)) else None


@lru_cache(maxsize=4096)
def _kind_of_field(key: str) -> str | None:
    if _PHONE_FIELD.search(key):
        return PHONE
    return API_KEY if _SECRET_FIELD.search(key) else None


def _emails(text: str) -> Iterator[Span]:
    """Yield the spans of email addresses, searching backwards from each @ for speed."""
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        if mailbox := _MAILBOX_BACKWARDS.match(text[max(0, at - 130) : at][::-1]):
            yield at - mailbox.end(), domain.end(), EMAIL


def _keys(text: str) -> Iterator[Span]:
    """Yield the spans of API keys and private keys.

    An identifier such as `sk_model_selection_helper` is skipped: it has no digits or mixed case.
    """
    ranges = [found.span() for found in _KEY.finditer(text)]
    ranges += [found.span(1) for found in _NAMED_KEY.finditer(text)]
    for start, end in ranges:
        if re.search(r"\d|[a-z][A-Z]|[A-Za-z]{20}", text[start:end]):
            yield start, end, API_KEY
    yield from ((*found.span(), API_KEY) for found in _PRIVATE_KEY.finditer(text))


def _cards(text: str) -> Iterator[Span]:
    """Yield the spans of payment card numbers that pass the Luhn check."""
    from stdnum import luhn

    for found in _CARD.finditer(text):
        start = found.start()
        if not found["gap"] and _is_reference(text, start):
            continue
        # Three more digits are the end of a long number, or the security code after a usual one.
        for end in {found.end(1), max(found.end(1), found.end(3))}:
            digits = re.sub(r"\D", "", text[start:end])
            if _ISSUER.fullmatch(digits) and luhn.is_valid(digits):
                yield start, end, CARD


def _ibans(text: str) -> Iterator[Span]:
    """Yield the spans of IBANs with valid check digits."""
    from stdnum import iban

    for start in _IBAN_START.finditer(text):
        shape = _iban_pattern(start[1].upper())
        found = shape and shape.match(text, start.end())
        if found and iban.is_valid(text[start.start() : found.end()], check_country=False):
            yield start.start(), found.end(), IBAN


@lru_cache(maxsize=26**2)
def _iban_pattern(country: str) -> re.Pattern[str] | None:
    """Return a pattern for the part of a country's IBAN that follows the check digits."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban", "")
    length = sum(map(int, re.findall(r"\d+", layout)))
    return re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{length}}}") if length else None


def _phones(text: str) -> Iterator[Span]:
    """Yield the spans of phone numbers that have a known format or follow a cue such as "call"."""
    ranges = [found.span() for found in _NATIONAL.finditer(text)]
    if "+" in text or "00" in text:
        ranges += filter(None, map(_international, _INTERNATIONAL.finditer(text)))
    known = {start for start, _ in ranges}
    for found in _PHONE_AFTER_CUE.finditer(text):
        start = found.start(1)
        if start not in known and not _NOT_A_PHONE.fullmatch(found[1]):
            ranges += [(start, start + len(number)) for number in _phone_candidates(found[1])[:1]]
    for start, end in ranges:
        if not _is_reference(text, start):
            if text[start] == "(" and ")" not in text[start:end]:
                start += 1
            yield start, end, PHONE


def _international(found: re.Match[str]) -> tuple[int, int] | None:
    """Return the span of the international phone number that a match starts with, if any.

    After a plus, a number that is long enough counts even where no country has issued it.
    """
    candidates = _phone_candidates(found[0])
    issued = (number for number in candidates if _is_issued("+" + number.lstrip("(+ 0")))
    long = (n for n in candidates if "+" in n and sum(map(str.isdigit, n)) > 9)
    number = next(issued, None) or next(long, None)
    return (found.start(), found.start() + len(number)) if number else None


def _phone_candidates(run: str) -> list[str]:
    """Return the phone numbers that a run of digits could start with, longest first.

    Another number may follow a phone number, so each shorter prefix of the run is tried too.
    """
    ends = [gap.start() for gap in re.finditer(r"(?<=\d)(?: |/\d{3}|$)", run)]
    return [
        number
        for end in reversed(ends)
        if MIN_PHONE_DIGITS <= sum(map(str.isdigit, (number := run[:end]).removeprefix("00"))) <= 15
        and not _NOT_A_PHONE.fullmatch(number)
    ]


def _is_reference(text: str, position: int) -> bool:
    """Return whether a word such as "order", or a currency sign, precedes this position."""
    return bool(_REFERENCE_CUE.search(text, max(0, position - LOOK_BACK), position))


def _is_issued(number: str) -> bool:
    """Whether an international phone number is valid in its country's numbering plan."""
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number))
    except phonenumbers.NumberParseException:
        return False


DEFAULT = Redactor()
