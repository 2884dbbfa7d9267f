"""A case as people write one."""

import pytest

import evalcore as api


def test_a_check_under_another_name_is_refused():
    with pytest.raises(api.InputError, match="Did you mean 'must_not_contain'"):
        api.Case.parse({"id": "a", "input": "Hi", "must_not_include": ["refund"]})
