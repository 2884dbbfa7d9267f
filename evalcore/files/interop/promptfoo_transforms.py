"""JavaScript that prepares an output as evalcore's checks do, for an assertion's `transform`.

None of it holds a user's text. The reader knows these by their spelling, so a change to one makes
earlier exports' checks unreadable.
"""

import re
import unicodedata

from evalcore.text import as_typed, whole_number_bounds

TEXT = '(typeof output === "string" ? output : JSON.stringify(output))'
_FOLD = '.toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize()'
_AS_TYPED = (
    r""".replace(/[\u2018\u2019]/g, "'").replace(/[\u201c\u201d]/g, '"')"""
    r""".replace(/[\u00a0\u202f\u2009]/g, " ").replace(/\u2011/g, "-")"""
)

TRIMMED = f"{TEXT}.trim()"
TRIMMED_IN_ANY_CASE = TRIMMED + _FOLD
LOWER_CASE = f"{TEXT}.toLowerCase()"
AS_TYPED = TEXT + _FOLD + _AS_TYPED
UNFENCED = TRIMMED + r'.replace(/^```[\w-]*([\s\S]*)```$/, "$1")'
LABEL = (
    f"let label = {TEXT};\n"
    f'try {{ const found = JSON.parse({UNFENCED}); if ("label" in found) label = found.label; }} '
    "catch {}\n"
    f'return String(label ?? "").trim(){_FOLD};'
)

READ_WITH = {
    TRIMMED: ("equals",),
    TRIMMED_IN_ANY_CASE: ("equals",),
    LABEL: ("equals",),
    UNFENCED: ("equals", "is-json"),
    LOWER_CASE: ("regex", "not-regex"),
    AS_TYPED: ("icontains-all", "not-icontains-any", "regex"),
}
"""The types of assertion that each transform is written with."""


def in_any_case(text: str) -> str:
    """Fold a text's letter case as the transforms fold an output's."""
    return unicodedata.normalize("NFC", text.upper().lower().replace("ς", "σ"))


def phrase_as_typed(phrase: str) -> str:
    """Spell a phrase so that promptfoo finds it after `AS_TYPED`. Most stay as they are."""
    spelt = as_typed(in_any_case(phrase))
    return phrase if phrase.lower() == spelt else spelt


def whole_number_pattern(phrase: str) -> str | None:
    """Return the pattern that keeps "30 days" from matching "130 days", if a phrase needs one."""
    before, after = whole_number_bounds(phrase)
    literal = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", as_typed(in_any_case(phrase)))
    return before + literal + after if before or after else None
