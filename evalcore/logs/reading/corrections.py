"""Logs that are corrected after they are read, and stay identified by their first reading.

Earlier releases stored that reading, so importing a file again repairs its logs and adds none.
"""

import re
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from evalcore.logs.formats.chats import Exchange, chat_in, last_exchange
from evalcore.logs.formats.parts import BESIDE_THE_TEXT
from evalcore.logs.log import Log
from evalcore.logs.reading.exchanges import without_system
from evalcore.messages import Message, user_texts
from evalcore.text import as_text

_BESIDE_THE_TEXT = re.compile(rf"\n?{re.escape(str(BESIDE_THE_TEXT))}")


@dataclass(slots=True)
class CorrectedLog(Log):
    uncorrected: Log = field(kw_only=True)

    @classmethod
    def of(cls, log: Log, uncorrected: Log) -> Self:
        return cls(**{f.name: getattr(log, f.name) for f in fields(Log)}, uncorrected=uncorrected)


def ends_with_question(chat: list[Message], log: Log) -> bool:
    """Whether the person's last message in a chat is the log's own, maybe within a template."""
    if not user_texts(chat):
        return False
    asked, last = (" ".join(as_text(x.input).split()) for x in (_request(log), last_exchange(chat)))
    return f" {asked} " in f" {last} "


def without_echo(log: Log, history: list[Message], response: list[Message]) -> Log:
    """Take a log's own exchange out of a history column, or a response, that repeats the chat.

    `history` is what the column put at the start of the log's history, if it repeats the chat.
    """
    chats = [last_exchange(chat) for chat in (response, history) if ends_with_question(chat, log)]
    if not chats:
        return log
    repeated = sum(turn.role != "system" for turn in history) * ends_with_question(history, log)
    request = _request(log)
    earlier = max(log.history[repeated:], *(each.history for each in (request, *chats)), key=len)
    if ends_with_question(response, log):
        steps, output = chats[0].steps, chats[0].output
    else:
        steps = log.steps or chats[0].steps
        output = chats[0].output if log.output is None else log.output
    fixed = without_system(
        replace(log, input=request.input, history=earlier, steps=steps, output=output)
    )
    return CorrectedLog.of(fixed, log)


def first_reading(log: Log, *, has_attachments: bool) -> Log | None:
    """Return a log without its corrections, or None if it has none."""
    first = log.uncorrected if isinstance(log, CorrectedLog) else log
    if has_attachments:
        history = [replace(turn, content=_own_text(turn.content)) for turn in first.history]
        first = replace(first, input=_own_text(first.input), history=history)
    return None if first is log or first == log else first


def _request(log: Log) -> Exchange:
    """Return a log's question, which a cell of JSON may hold as a framework's state."""
    sent = chat_in(log.input)
    return last_exchange(sent) if user_texts(sent) else Exchange([], log.input, [], None)


def _own_text(content: Any) -> Any:
    return _BESIDE_THE_TEXT.sub("", content) if isinstance(content, str) else content
