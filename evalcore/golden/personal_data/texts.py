"""The texts of a case, wherever they lie: reading them all, and rewriting them all."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from evalcore.cases import CHECK_FIELDS, QUESTION_FIELDS, Case
from evalcore.golden.personal_data.records import REVIEW_KEY
from evalcore.golden.records import VARIATION
from evalcore.golden.suggestions.suggestion import VERDICT, Suggestion
from evalcore.messages import user_texts

Rewrite = Callable[[str], str]

FIELDS = (*QUESTION_FIELDS, *CHECK_FIELDS, "tags", "source", "metadata")
"""The fields that can be rewritten. An id is fixed, and a category is shared with other cases."""
_FIXED_KEYS = ("role", "expected_label")
"""Their values come from a fixed list, so an invented one would be wrong."""
_OWN_METADATA = (REVIEW_KEY, VARIATION, VERDICT)
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?')
_IDENTIFIER = re.compile(r"[a-z_]+")
_CODE = re.compile(r"[a-z_]+|[A-Z\d_-]+|\S*[A-Za-z]\d+[A-Za-z]\S*|\[\w+\]")
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")


class CaseTexts:
    """The distinct texts and the objects of a case and its suggestions.

    JSON that is held as a string, as tools' arguments and results often are, is read as data.
    """

    def __init__(self, case: Case, suggestions: Sequence[Suggestion] = ()) -> None:
        self.objects: list[tuple[str, dict[str, Any]]] = []
        """Each object, with the key that it lies under."""
        fields = (value for name, value in _fields(case).items() if name not in _FIXED_KEYS)
        offered = [[each.fields, each.quote] for each in suggestions]
        self.texts = list(dict.fromkeys(self._walk([*fields, offered], "")))
        self._said = {*user_texts(case.messages), case.input if type(case.input) is str else ""}

    @property
    def prose(self) -> list[str]:
        """The texts that are worth a model's time: no codes, unless a person said only that."""
        lettered = filter(_TWO_LETTERS.search, self.texts)
        return [text for text in lettered if text in self._said or not _CODE.fullmatch(text)]

    def _walk(self, value: Any, under: str) -> Iterator[str]:
        if isinstance(value, str):
            data = _embedded_json(value)
            yield from [value] if data is None else self._walk(data, under)
        elif isinstance(value, list):
            for item in value:
                yield from self._walk(item, under)
        elif isinstance(value, dict):
            self.objects.append((under, value))
            for key, item in value.items():
                if not _IDENTIFIER.fullmatch(key):
                    yield key
                if key not in _FIXED_KEYS:
                    yield from self._walk(item, key)


def rewrite_case(case: Case, rewrite: Rewrite) -> Case:
    fields = rewrite_value(_fields(case), rewrite)
    own = {key: case.metadata[key] for key in _OWN_METADATA if key in case.metadata}
    return case.edit(**fields | {"metadata": fields["metadata"] | own})


def rewrite_value(value: Any, rewrite: Rewrite) -> Any:
    """Rewrite every text in a JSON value. A key such as `role` is structure, and stays."""
    if isinstance(value, list):
        return [rewrite_value(item, rewrite) for item in value]
    if isinstance(value, dict):
        return {
            _key(key, rewrite): item if key in _FIXED_KEYS else rewrite_value(item, rewrite)
            for key, item in value.items()
        }
    if not isinstance(value, str):
        return value
    if _embedded_json(value) is None:
        return rewrite(value)
    return _JSON_STRING.sub(lambda found: _rewrite_literal(found, rewrite), value)


def _rewrite_literal(found: re.Match[str], rewrite: Rewrite) -> str:
    """Rewrite one string of a JSON text, so that the text keeps its layout."""
    literal, colon = found[1], found[2] or ""
    old = json.loads(literal)
    new = _key(old, rewrite) if colon else rewrite_value(old, rewrite)
    return found[0] if new == old else json.dumps(new, ensure_ascii=literal.isascii()) + colon


def _key(key: str, rewrite: Rewrite) -> str:
    return key if _IDENTIFIER.fullmatch(key) else rewrite(key)


def _fields(case: Case) -> dict[str, Any]:
    fields = {name: value for name, value in case.to_json().items() if name in FIELDS}
    return fields | {"metadata": {k: v for k, v in case.metadata.items() if k not in _OWN_METADATA}}


def _embedded_json(text: str) -> Any:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None
