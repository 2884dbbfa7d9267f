"""Renders a conversation: its turns, tool calls and retrieved passages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import streamlit as st

from evalcore.core.cases import Case, Scenario
from evalcore.core.messages import (
    Message,
    Response,
    ToolCall,
    calls_in,
    paired_calls,
    passages_in,
    split_turns,
    user_texts,
)
from evalcore.core.text import as_structure, as_text, count, listing, shorten
from evalcore.evals.scenarios.transcripts import Failure
from evalcore.evals.scorers.retrieval import rank_of
from evalcore.evals.scorers.scorer import context_of
from evalcore.formats.outline import outline
from evalcore.ui import markup
from evalcore.ui.markup import Spans, badge, caption, card, collapsible, escaped
from evalcore.workspace.logs.api import LogTurn

TURNS_IN_VIEW, CHARACTERS_IN_VIEW = 2, 600
"""The latest earlier turns stay expanded if they are this short."""
PASSAGES_IN_VIEW = 5
MAX_OUTLINE_LENGTH = 20_000
ROLES = {"tool": "Tool result", "system": "System prompt", "developer": "System prompt"}


@dataclass(frozen=True)
class Answer:
    """A response to display. `unsupported` lists its sentences that no passage supports."""

    response: Response
    label: str = "Assistant"
    error: str | None = None
    unsupported: Sequence[str] = ()
    facts: Sequence[str] = ()
    """The key facts to highlight in it."""


NO_ANSWER = Answer(Response(None))


def draw(
    history: Sequence[Message],
    message: Any,
    answer: Answer = NO_ANSWER,
    expected_passages: Sequence[str] = (),
    *,
    expanded: bool = False,
    highlights: Spans | None = None,
) -> None:
    """Draw the earlier turns, the user's message, and the answer with its calls and passages."""
    response = answer.response
    if response.transcript:
        html = markup.stack([*_history(history), *_turns(response.transcript, numbered=True)])
        _draw_highlighted(html, highlights)
        return
    turn = len(user_texts(history)) + 1
    parts = [
        *(_turns(history, numbered=True) if expanded else _history(history)),
        card(f"Person, turn {turn}" if turn > 1 else "Person", markup.text(message), "ec-person"),
    ]
    parts += [*_context(response.context, expected_passages), *map(_call, response.tool_calls)]
    if response.output is not None and (response.output != "" or not response.tool_calls):
        output, unsupported = response.output, answer.unsupported
        body = markup.text(output, unsupported) if unsupported else markup.formatted(output)
        if answer.facts:
            body = markup.highlight(body, markup.occurrences(answer.facts), "ec-fact")
        parts.append(card(answer.label, body, "ec-answer"))
    if answer.error:
        parts.append(card("Error", markup.text(answer.error), "ec-warn"))
    html = markup.stack(parts)
    _draw_highlighted(html, highlights)


def draw_case(case: Case, answer: Answer | None = None, highlights: Spans | None = None) -> None:
    """Draw a case with an answer, which defaults to the case's logged tool calls."""
    answer = answer or Answer(Response(None, case.logged_calls))
    if case.scenario is not None and not (answer.response.transcript or answer.error):
        _draw_scenario(case, case.scenario, highlights)
        return
    response = replace(answer.response, context=context_of(case, answer.response))
    answer = replace(answer, response=response)
    draw(case.messages, case.input, answer, case.expected_passages, highlights=highlights)


def _draw_highlighted(html: str, highlights: Spans | None) -> None:
    st.html(markup.highlight(html, highlights) if highlights else html)


def _draw_scenario(case: Case, scenario: Scenario, highlights: Spans | None) -> None:
    """Draw who the person is, and their logged conversation or else their messages."""
    about = {"Goal": scenario.goal, "Knows": scenario.knows, "Manner": scenario.manner}
    parts = [card(name, _data_html(value)) for name, value in about.items() if value]
    messages = _with_results(case) or [Message("user", m) for m in (case.input, *scenario.messages)]
    html = markup.stack([*parts, *_history(case.messages), *_turns(messages, numbered=True)])
    with st.container(height=560, border=False):
        _draw_highlighted(html, highlights)


def draw_beside_log(
    case: Case, transcript: Sequence[Message], parting: int | None, failure: Failure | None
) -> None:
    """Draw a scenario's transcript and the logged one, turn by turn, in two columns."""
    logged, rows = split_turns(_with_results(case)), []
    for number, pair in enumerate(zip_longest(split_turns(transcript), logged, fillvalue=()), 1):
        own, old = (markup.stack(_turns(turn)) for turn in pair)
        title = caption(f"Turn {number}")
        if number == parting:
            title += badge("parts from the log here")
        if failure and number == failure.turn:
            what = f"The call of {failure.call.name}" if failure.call else "This turn"
            own = card(f"{what} failed", own, "ec-bad")
        rows.append(
            title
            + (f'<div class="ec-pair"><div>{own}</div><div>{old}</div></div>' if logged else own)
        )
    names = '<div class="ec-pair"><b>This run</b><b>The log</b></div>' if logged else ""
    st.html(markup.stack([names, *(f"<div>{row}</div>" for row in rows)]))


def _with_results(case: Case) -> list[Message]:
    """Return a scenario's logged turns, with each call's result from the case."""
    results = iter(case.logged_calls)
    return [
        replace(turn, tool_calls=tuple(next(results, call) for call in turn.tool_calls))
        for turn in (case.scenario.logged_turns if case.scenario else ())
    ]


def draw_calls(calls: Sequence[ToolCall]) -> None:
    if calls:
        st.html(markup.stack(map(_call, calls)))


def turn_line(turn: LogTurn) -> str:
    """Summarize a turn on one line."""
    failure = " (a call failed)" if turn.has_failed_call else ""
    tools = listing(dict.fromkeys(turn.tools), 3) + failure
    return f"{turn.number}. {shorten(turn.input, 70)}" + (f" → {tools}" if tools else "")


def _history(messages: Sequence[Message]) -> list[str]:
    """Return the HTML of the earlier turns, with all but the latest collapsed."""
    latest = messages[-TURNS_IN_VIEW:]
    is_talk = all(m.role in ("user", "assistant") and not m.tool_calls for m in latest)
    is_short = sum(len(message.text) for message in latest) <= CHARACTERS_IN_VIEW
    in_view = latest if is_talk and is_short else []
    collapsed = messages[: len(messages) - len(in_view)]
    if not collapsed:
        return list(_turns(in_view))
    message_count = sum(bool(m.text.strip()) and m.role in ("user", "assistant") for m in collapsed)
    call_count = sum(len(message.tool_calls) for message in collapsed)
    counts = {"earlier message": message_count, "tool call": call_count}
    label = ", ".join(count(number, noun) for noun, number in counts.items() if number)
    turns = _turns(collapsed)
    earlier = collapsible(caption(label), markup.stack(turns)) if label else "".join(turns)
    return [earlier, *_turns(in_view)]


def _turns(messages: Sequence[Message], *, numbered: bool = False) -> Iterator[str]:
    results, calls = {index for _, index in paired_calls(messages)}, iter(calls_in(messages))
    turn = 0
    for index, message in enumerate(messages):
        if message.role == "user":
            turn += 1
            label = f"Person, turn {turn}" if numbered else "Person"
            yield card(label, markup.text(message.content), "ec-earlier ec-person")
        elif message.role == "assistant":
            if message.text.strip() or not message.tool_calls:
                yield card("Assistant", markup.formatted(message.content), "ec-earlier")
        elif index not in results:
            label = ROLES.get(message.role, message.role)
            summary = caption(label) + _preview(message.text)
            yield collapsible(summary, _data_html(message.content), "ec-row")
        yield from (_call(next(calls)) for _ in message.tool_calls)


def _call(call: ToolCall) -> str:
    result = call.error or call.result
    summary = f"{caption('Tool')}<b>{escaped(call.name)}</b>{badge('failed') if call.error else ''}"
    summary += _preview(call.argument_text) + (_preview(f"→ {_inline(result)}") if result else "")
    parts = {"Arguments": call.arguments, "Error" if call.error else "Result": result}
    details = (
        caption(name) + _data_html(value) for name, value in parts.items() if value is not None
    )
    return collapsible(summary, "".join(details), "ec-row")


def _context(context: Any, expected: Sequence[str]) -> list[str]:
    """Return a card for each passage, or a single card if the context is structured data."""
    if isinstance(context, dict) and "text" not in context:
        return [collapsible(caption("Context"), _data_html(context))]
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


def _inline(value: Any) -> str:
    """Format a tool result on one line, without JSON's quotes and braces."""
    data = _parsed(value)
    return ToolCall("", data).argument_text if isinstance(data, dict) else as_text(data)


def _data_html(value: Any) -> str:
    """Render structured data, or a JSON string, as `name: value` lines."""
    data = _parsed(value)
    is_outlined = isinstance(data, dict | list) and len(as_text(data)) <= MAX_OUTLINE_LENGTH
    return markup.text(outline(data) if is_outlined else data)


def _parsed(value: Any) -> Any:
    return value if (data := as_structure(value)) is None else data
