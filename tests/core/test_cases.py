"""Cases as people write them, and the hashes that identify them."""

import pytest

import evalcore as api
from evalcore.core import cases
from evalcore.core.messages import Message
from evalcore.models.chat.base import Request

FIELDS = {"id": "a", "input": "Hi", "history": [{"role": "user", "content": "Hello"}]}
FIELDS |= {"context": ["A passage"], "expected_contains": ["help"], "rubric": "Helps."}
RELEASED_HASHES = "6b9de942d9025134d72c54ca7087c9ad", "d665aba46f16ff9b"


def hashes(case):
    return case.question_hash, case.content_hash


def test_a_case_has_the_hashes_that_committed_baselines_hold():
    assert hashes(api.Case.parse(FIELDS)) == RELEASED_HASHES


@pytest.mark.parametrize("fields", ["QUESTION_FIELDS", "CHECK_FIELDS"])
def test_a_new_field_changes_a_hash_only_where_it_is_set(monkeypatch, fields):
    class Later(api.Case):
        added: tuple[str, ...] = ()

    monkeypatch.setattr(cases, fields, (*getattr(cases, fields), "added"))
    assert hashes(Later.parse(FIELDS)) == RELEASED_HASHES
    assert Later.parse(FIELDS | {"added": ["x"]}).content_hash != RELEASED_HASHES[1]


def test_a_request_has_the_key_that_cached_replies_lie_under():
    assert (
        Request([Message("user", "Hi")], "Be brief.").key("service")
        == "fc4d5123ae7eb15e757bf8cd3d8726c8"
    )


def test_a_check_under_another_name_is_refused():
    with pytest.raises(api.InputError, match="Did you mean 'must_not_contain'"):
        api.Case.parse({"id": "a", "input": "Hi", "must_not_include": ["refund"]})
