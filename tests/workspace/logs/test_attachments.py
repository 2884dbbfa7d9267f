import pytest

from evalcore.formats.vendors.parts import has_attachment
from tests.support.shell import ok
from tests.workspace.logs.table_files import saved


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


PICTURE = "data:image/png;base64,AAAA"
TEXT = {"type": "text", "text": "What is this?"}
FORMS = {
    "OpenAI": {"content": [TEXT, {"type": "image_url", "image_url": {"url": PICTURE}}]},
    "OpenAI Responses": {"content": [TEXT, {"type": "input_file", "file_id": "f-1"}]},
    "OpenAI Assistants": {"content": "What is this?", "attachments": [{"file_id": "f-1"}]},
    "Anthropic": {"content": [TEXT, {"type": "document", "source": {"data": "AAAA"}}]},
    "Anthropic code": {"content": [TEXT, {"type": "container_upload", "file_id": "f-1"}]},
    "Gemini": {"parts": [{"text": "What is this?"}, {"fileData": {"fileUri": "gs://a"}}]},
    "Bedrock": {"content": [{"text": "What is this?"}, {"video": {"source": {"bytes": "AA"}}}]},
    "OpenTelemetry": {"parts": [TEXT, {"type": "blob", "modality": "image", "content": "AA"}]},
    "Langfuse": {"content": "What is this? @@@langfuseMedia:type=image/png|id=1@@@"},
    "Ollama": {"content": "What is this?", "images": ["AAAA"]},
    "Vercel": {"content": "What is this?", "experimental_attachments": [{"url": PICTURE}]},
}


def only_log():
    (log,) = ok("logs", "list")
    return log


@pytest.mark.parametrize("vendor", FORMS)
def test_an_import_counts_each_vendors_attachment(vendor):
    file = saved([{"messages": [{"role": "user"} | FORMS[vendor]]}])
    report = ok("logs", "import", file)
    assert report["attachments"] == 1
    assert report["warnings"][0].startswith("The new logs came with 1 image or file. ")
    assert has_attachment(only_log()["input"])
    again = ok("logs", "import", file)
    assert (again["imported"], again["updated"], again["attachments"]) == (0, 0, 0)


def test_a_file_in_chatgpts_export_counts_once():
    parts = [{"content_type": "image_asset_pointer", "asset_pointer": "file-1"}, "Compare them"]
    message = {
        "author": {"role": "user"},
        "content": {"content_type": "multimodal_text", "parts": parts},
        "metadata": {"attachments": [{"id": "file-1"}, {"id": "file-2", "name": "a.pdf"}]},
    }
    file = saved([{"id": "c", "current_node": "a", "mapping": {"a": {"message": message}}}])
    assert ok("logs", "import", file)["attachments"] == 2


def test_a_transcripts_column_of_attachments_counts():
    rows = [
        {"chat_id": 1, "role": "user", "text": "It broke", "attachment_url": "https://a.test/1"},
        {"chat_id": 1, "role": "agent", "text": "Oh no", "attachment_url": ""},
        {"chat_id": 1, "role": "user", "text": "Refund it", "attachment_url": ""},
    ]
    assert ok("logs", "import", saved(rows, "a.csv"))["attachments"] == 1
    assert only_log()["history"][0]["content"] == "It broke\n[attachment]"


def test_a_log_that_was_stored_without_its_attachment_gains_it():
    asked = {"role": "user", "content": "What is this?"}
    ok("logs", "import", saved([{"messages": [asked]}]))
    report = ok("logs", "import", saved([{"messages": [asked | {"images": ["AAAA"]}]}]))
    assert (report["imported"], report["updated"]) == (0, 1)
    assert only_log()["input"] == "What is this?\n[attachment]"
