"""The log browser's filters by tool and by failed call."""

import pytest

from tests.support.conversations import RETURN, called, import_chats, said
from tests.support.pages import named, opened


@pytest.mark.model
def test_the_page_filters_by_tool_and_by_failed_call(suite):
    import_chats(
        lamp=RETURN, other=[said("Return it"), *called("start_return", "Ok")], plain=RETURN[:2]
    )
    app = opened("logs")
    assert len(app.dataframe[0].value) == 3
    named(app.selectbox, "Tool").set_value("start_return").run()
    assert len(app.dataframe[0].value) == 2
    named(app.checkbox, "Failed call").check().run()
    assert list(app.dataframe[0].value["Turns"]) == [5]
