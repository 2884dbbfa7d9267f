import pytest

from evalcore.logs.formats.parts import has_attachment


@pytest.mark.parametrize(
    "message",
    [
        "What is this?\n[image_url]",
        "[inlineData]\nTranslate it",
        "[image-url]",
        "Sum column B\n[container_upload]",
        "See ![scan]([file]) please",
        "See data:image/png;base64,AAAA",
        {"question": "Is it ripe?", "photo": "[file]"},
        {"question": "Is it ripe?", "photo": {"type": "image", "source": {"data": "AAAA"}}},
    ],
)
def test_a_stored_message_shows_its_attachment(message):
    assert has_attachment(message)


@pytest.mark.parametrize(
    "message",
    ["[EMAIL]", "[API_KEY]", "[server]\nport = 80", "Is row[order_id] set?", "My [file](a.md)", 7],
)
def test_other_brackets_are_no_attachment(message):
    assert not has_attachment(message)
