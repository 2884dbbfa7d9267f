"""The log browser's filters by tool and by failed call."""

import pytest

from tests.support.conversations import RETURN, called, import_chats, said
from tests.support.pages import named, opened


@pytest.mark.parametrize(
    ("query", "rows"), [({}, 3), ({"tool": "start_return"}, 2), ({"failed_call": "true"}, 1)]
)
def test_the_page_takes_both_filters_from_its_address(suite, query, rows):
    import_chats(
        lamp=RETURN, other=[said("Return it"), *called("start_return", "Ok")], plain=RETURN[:2]
    )
    app = opened("logs", query)
    assert len(app.dataframe[0].value) == rows
    assert named(app.selectbox, "Tool").value == query.get("tool")
