"""Reading and rewriting all the texts of a case, including those in nested JSON."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from evalcore.core.cases import FAILURE_MODE, Case
from evalcore.core.messages import user_texts
from evalcore.core.text import words_in
from evalcore.workspace.cases.records import VARIATION, lineage_of
from evalcore.workspace.proposals.suggestion import VERDICT, Suggestion
from evalcore.workspace.store.scrubbers import REVIEW_KEY

Rewrite = Callable[[str], str]

_NOT_REWRITTEN = {
    *("id", "family", "category", "expected_label"),
    *("kind", "split", "review_by", "renamed_from", "widened"),
}
"""The fields that hold no free text, or that other cases share. All others are rewritten."""
_FIXED_KEYS = ("role", "expected_label", "judged_for", "covers")
"""The keys whose values come from a fixed list, so that an invented value would be wrong."""
_OWN_METADATA = (REVIEW_KEY, VARIATION, VERDICT, FAILURE_MODE)
_JSON_LITERAL = re.compile(r'("(?:[^"\\]|\\.)*+"|(?<![\w.+-])\d++(?:\.0)?(?![\w.]))(\s*:)?')
_MIN_POSTCODE = 1000
_IDENTIFIER = re.compile(r"[a-z_]+")
_CODE = re.compile(r"[a-z_]+|[A-Z\d_-]+|\S*[A-Za-z]\d+[A-Za-z]\S*|\[\w+\]")
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")


class CaseTexts:
    """The distinct texts and the JSON objects in a case and its suggestions.

    A string that contains JSON, as tool arguments and results often do, is parsed.
    """

    def __init__(self, case: Case, suggestions: Sequence[Suggestion] = ()) -> None:
        self.objects: list[tuple[str, dict[str, Any]]] = []
        """Each JSON object, with the key that it is stored under."""
        offered = [[each.fields, each.quote] for each in suggestions]
        prompt = lineage_of(case).get("prompt")
        self.texts = list(
            dict.fromkeys(self._walk([*_text_fields(case).values(), prompt, offered], ""))
        )
        messages, asked = case.messages, case.input if type(case.input) is str else ""
        self._user_texts = {*user_texts(messages), asked}
        self._names = [id_as_text(case.id), case.expected_label or ""]
        turns = [*((each.role, each.text) for each in messages), ("user", asked)]
        self.replies = [(a[1], b[1]) for a, b in pairwise(turns) if b[0] == "user"]
        """Pairs of a message and the user's reply to it."""

    @property
    def prose(self) -> list[str]:
        """The texts for the model to read. Codes are left out, unless a user's message is one."""
        texts = [
            text for text in self.texts if text in self._user_texts or not _CODE.fullmatch(text)
        ]
        return list(filter(_TWO_LETTERS.search, dict.fromkeys([*texts, *self._names])))

    def _walk(self, value: Any, parent_key: str) -> Iterator[str]:
        if isinstance(value, str):
            data = _embedded_json(value)
            yield from [value] if data is None else self._walk(data, parent_key)
        elif digits := digits_of(value):
            yield digits
        elif isinstance(value, list):
            for item in value:
                yield from self._walk(item, parent_key)
        elif isinstance(value, dict):
            self.objects.append((parent_key, value))
            for key, item in value.items():
                if not _IDENTIFIER.fullmatch(key):
                    yield key
                if key not in _FIXED_KEYS:
                    yield from self._walk(item, key)


def id_as_text(case_id: str) -> str:
    """Return the words of an id, separated by spaces, for the model to read."""
    return " ".join(re.findall(r"[^\W\d_]{2,}", case_id))


def digits_of(value: Any) -> str:
    """Return a whole number as text if it is long enough to be a postcode, and otherwise ""."""
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return str(int(value)) if is_whole and value >= _MIN_POSTCODE else ""


def rewrite_case(case: Case, rewrite: Rewrite) -> Case:
    """Return a case with `rewrite` applied to all its free text. Its id and category stay."""
    fields = rewrite_value(_text_fields(case), rewrite)
    fields["expected_label"] = case.expected_label and rewrite_label(case.expected_label, rewrite)
    own: dict[str, Any] = {key: case.metadata[key] for key in _OWN_METADATA if key in case.metadata}
    if (lineage := lineage_of(case)).get("prompt"):
        own[VARIATION] = lineage | {"prompt": rewrite(lineage["prompt"])}
    return case.edit(**fields | {"metadata": fields["metadata"] | own})


def rewrite_label(label: str, rewrite: Rewrite) -> str:
    """Rewrite a label only if every word changes, which shows that it is a name and not a class."""
    new = rewrite(label)
    return new if words_in(label).isdisjoint(words_in(new)) else label


def rewrite_value(value: Any, rewrite: Rewrite) -> Any:
    """Apply `rewrite` to every text in a JSON value, except structural keys such as `role`."""
    if isinstance(value, list):
        return [rewrite_value(item, rewrite) for item in value]
    if isinstance(value, dict):
        return {
            _rewrite_key(key, rewrite): item if key in _FIXED_KEYS else rewrite_value(item, rewrite)
            for key, item in value.items()
        }
    if (digits := digits_of(value)) and (new := rewrite(digits)) != digits:
        return int(new) if new.isdecimal() else new
    if not isinstance(value, str):
        return value
    if _embedded_json(value) is None:
        return rewrite(value)
    return _JSON_LITERAL.sub(lambda found: _rewrite_literal(found, rewrite), value)


def _rewrite_literal(found: re.Match[str], rewrite: Rewrite) -> str:
    """Rewrite one string or number in a JSON text, preserving the text's formatting."""
    literal, colon = found[1], found[2] or ""
    old = json.loads(literal)
    new = _rewrite_key(old, rewrite) if colon else rewrite_value(old, rewrite)
    return found[0] if new == old else json.dumps(new, ensure_ascii=literal.isascii()) + colon


def _rewrite_key(key: str, rewrite: Rewrite) -> str:
    return key if _IDENTIFIER.fullmatch(key) else rewrite(key)


def _text_fields(case: Case) -> dict[str, Any]:
    """Return the fields of a case that may contain free text."""
    fields = {name: value for name, value in case.to_json().items() if name not in _NOT_REWRITTEN}
    return fields | {"metadata": {k: v for k, v in case.metadata.items() if k not in _OWN_METADATA}}


def _embedded_json(text: str) -> Any:
    """Parse a text that is a JSON object or array. Return None for any other text."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None
