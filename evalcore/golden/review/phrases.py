"""Making words of an answer a required or a forbidden phrase."""

from typing import Literal, get_args

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden.suggestions.suggestion import Suggestion
from evalcore.text import folded

PhraseField = Literal["expected_contains", "must_not_contain"]


def with_phrase(case: Case, field: PhraseField, phrase: str) -> Case:
    """Return the case with a phrase in one of its two lists, and no longer in the other."""
    phrase = phrase.strip()
    if len(phrase.splitlines()) != 1:
        raise InputError("A phrase is on one line. Select fewer words.")
    others = {
        name: [each for each in getattr(case, name) if folded(each) != folded(phrase)]
        for name in get_args(PhraseField)
    }
    return Suggestion(fields={field: [phrase]}).add_to(case.edit(**others))
