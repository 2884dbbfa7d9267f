"""The one view of a conversation: its turns, tool calls and passages."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.messages import (
    Message,
    Response,
    ToolCall,
    calls_in,
    paired_calls,
    passages_in,
    user_texts,
)
from evalcore.core.text import as_json, as_text, count, listing, shorten
from evalcore.evals.scorers.retrieval import rank_of
from evalcore.evals.scorers.scorer import context_of
from evalcore.formats.outline import outline
from evalcore.ui import markup
from evalcore.ui.markup import Spans, badge, caption, card, collapsible, escaped
from evalcore.workspace.logs.api import LogTurn

TURNS_IN_VIEW, CHARACTERS_IN_VIEW = 2, 600
"""The latest turns stay in view if they are this short. More would push the message off screen."""
PASSAGES_IN_VIEW = 5
MOST_OUTLINED = 20_000
ROLES = {"tool": "Tool result", "system": "System prompt", "developer": "System prompt"}


@dataclass(frozen=True)
class Answer:
    """A response to draw under a label, with the sentences of it that no passage supports."""

    response: Response
    label: str = "Assistant"
    error: str | None = None
    unsupported: Sequence[str] = ()


def draw(
    history: Sequence[Message],
    message: Any,
    answer: Answer,
    expected: Sequence[str] = (),
    *,
    unfolded: bool = False,
    marks: Spans | None = None,
) -> None:
    """Draw the earlier turns, the message and what came of it. `expected` names passages."""
    response = answer.response
    turn = len(user_texts(history)) + 1
    parts = [
        *(_turns(history, numbered=True) if unfolded else _history(history)),
        card(f"Person, turn {turn}" if turn > 1 else "Person", markup.text(message), "ec-person"),
    ]
    parts += [*_context(response.context, expected), *map(_call, response.tool_calls)]
    if response.output is not None and (response.output != "" or not response.tool_calls):
        marked = answer.unsupported
        body = markup.text(response.output, marked) if marked else markup.formatted(response.output)
        parts.append(card(answer.label, body, "ec-answer"))
    if answer.error:
        parts.append(card("Error", markup.text(answer.error), "ec-warn"))
    st.html(markup.with_marks(markup.stack(parts), marks) if marks else markup.stack(parts))


def of_case(case: Case, answer: Answer | None = None, marks: Spans | None = None) -> None:
    """Draw a case with an answer to it or, with none, with the calls that were logged for it."""
    answer = answer or Answer(Response(None, case.logged_calls))
    response = replace(answer.response, context=context_of(case, answer.response))
    answer = replace(answer, response=response)
    draw(case.messages, case.input, answer, case.expected_passages, marks=marks)


def calls(made: Sequence[ToolCall]) -> None:
    if made:
        st.html(markup.stack(map(_call, made)))


def turn_line(turn: LogTurn) -> str:
    """Describe a turn on one line, for a list of them."""
    tools = listing(dict.fromkeys(turn.tools), 3) + (
        " (a call failed)" if turn.has_failed_call else ""
    )
    return f"{turn.number}. {shorten(turn.input, 70)}" + (f" → {tools}" if tools else "")


def _history(messages: Sequence[Message]) -> list[str]:
    """Return the earlier turns, with all but the latest few folded."""
    latest = messages[-TURNS_IN_VIEW:]
    is_talk = all(m.role in ("user", "assistant") and not m.tool_calls for m in latest)
    is_short = sum(len(message.text) for message in latest) <= CHARACTERS_IN_VIEW
    in_view = latest if is_talk and is_short else []
    rest = messages[: len(messages) - len(in_view)]
    if not rest:
        return list(_turns(in_view))
    spoken = sum(bool(m.text.strip()) and m.role in ("user", "assistant") for m in rest)
    called = sum(len(message.tool_calls) for message in rest)
    counts = {"earlier message": spoken, "tool call": called}
    label = ", ".join(count(number, noun) for noun, number in counts.items() if number)
    earlier = (
        collapsible(caption(label), markup.stack(_turns(rest))) if label else "".join(_turns(rest))
    )
    return [earlier, *_turns(in_view)]


def _turns(messages: Sequence[Message], *, numbered: bool = False) -> Iterator[str]:
    results, made = {place for _, place in paired_calls(messages)}, iter(calls_in(messages))
    turn = 0
    for place, message in enumerate(messages):
        if message.role == "user":
            turn += 1
            label = f"Person, turn {turn}" if numbered else "Person"
            yield card(label, markup.text(message.content), "ec-earlier ec-person")
        elif message.role == "assistant":
            if message.text.strip() or not message.tool_calls:
                yield card("Assistant", markup.formatted(message.content), "ec-earlier")
        elif place not in results:
            label = ROLES.get(message.role, message.role)
            yield collapsible(
                caption(label) + _preview(message.text), _data(message.content), "ec-row"
            )
        yield from (_call(next(made)) for _ in message.tool_calls)


def _call(call: ToolCall) -> str:
    result = call.error or call.result
    summary = f"{caption('Tool')}<b>{escaped(call.name)}</b>{badge('failed') if call.error else ''}"
    summary += _preview(call.argument_text) + (_preview(f"→ {_line(result)}") if result else "")
    parts = {"Arguments": call.arguments, "Error" if call.error else "Result": result}
    details = (caption(name) + _data(value) for name, value in parts.items() if value is not None)
    return collapsible(summary, "".join(details), "ec-row")


def _context(context: Any, expected: Sequence[str]) -> list[str]:
    """Return a card for each passage. A context that is data, and not passages, stays whole."""
    if isinstance(context, dict) and "text" not in context:
        return [collapsible(caption("Context"), _data(context))]
    passages = passages_in(context)
    wanted = {rank_of(name, passages) for name in expected}
    cards = [
        collapsible(
            caption(f"Passage {rank}")
            + (f"<b>{escaped(shorten(passage.id, 30))}</b>" if passage.id else "")
            + (badge("expected") if rank in wanted else "")
            + _preview(passage.text),
            markup.text(passage.text),
            "ec-row ec-passage",
        )
        for rank, passage in enumerate(passages, 1)
    ]
    if len(cards) <= PASSAGES_IN_VIEW:
        return cards
    return [collapsible(caption(count(len(cards), "passage")), markup.stack(cards))]


def _preview(line: str) -> str:
    return f'<span class="ec-preview">{escaped(shorten(line, 200))}</span>' if line else ""


def _line(value: Any) -> str:
    """Put a result on one line, without the quotes and braces of JSON."""
    data = _parsed(value)
    return ToolCall("", data).argument_text if isinstance(data, dict) else as_text(data)


def _data(value: Any) -> str:
    """Write structured data as `name: value` lines, even where it came as a string of JSON."""
    data = _parsed(value)
    is_outlined = isinstance(data, dict | list) and len(as_text(data)) <= MOST_OUTLINED
    return markup.text(outline(data) if is_outlined else data)


def _parsed(value: Any) -> Any:
    with suppress(ValueError):
        if isinstance(data := as_json(value), dict | list):
            return data
    return value
