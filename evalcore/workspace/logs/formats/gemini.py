"""Gemini's `generateContent` requests, with or without their responses."""

from evalcore.workspace.logs.formats.base import Chats, Record, at, decoded
from evalcore.workspace.logs.formats.chats import is_chat
from evalcore.workspace.logs.formats.openai import REQUESTS

RESPONSES = ("response.body", "response", "full_response")


def _columns(record: Record) -> dict[str, str] | None:
    answered = (
        path
        for path in RESPONSES
        if at(record, f"{path}.candidates", f"{path}.0.candidates", f"{path}.promptFeedback")
    )
    output = next(answered, None)
    for request in (*REQUESTS, "full_request."):
        contents = decoded(at(record, f"{request}contents"))
        if is_chat(contents) or (contents and output):
            return {"input": f"{request}contents"} | ({"output": output} if output else {})
    return None


FORMAT = Chats("Gemini", _columns)
