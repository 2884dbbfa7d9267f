"""Reading files whose rows are the spans of traces, as one log for each trace.

The outermost span gives the question, since a model's prompt may be a template. The last model
call of that conversation gives the history, the tool steps and, failing the outer span, the answer.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall, paired_calls, user_texts
from evalcore.core.text import listing
from evalcore.formats.columns import CONTEXT_NAMES, MESSAGE_NAMES, OUTPUT_NAMES
from evalcore.formats.tables.rows import Rejected, column_key
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import read_time
from evalcore.formats.vendors.chats import (
    Exchange,
    chat_in,
    is_response,
    last_exchange,
    outcome,
    passages_of,
    stored_value,
    text_of,
    turns,
)
from evalcore.formats.vendors.parts import is_failure, is_parts, without_attachments
from evalcore.formats.vendors.records import at, parse_embedded, text_or_none
from evalcore.formats.vendors.replies import error_in
from evalcore.workspace.logs.formats.base import Step, Traces
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.readers.feedback import (
    Scale,
    ScoreRange,
    feedback_scales,
    is_from_a_person,
    observe_feedback,
    read_feedback,
)
from evalcore.workspace.logs.readers.rows import CorrectedLog, joined_calls, without_system

EMPTY_OR_REDACTED: tuple[Any, ...] = (
    None,
    "",
    "null",
    "redacted-by-litellm",
    "__REDACTED__",
    "<elided>",
    {},
    [],
)
ANSWER_KEYS = [*OUTPUT_NAMES, "final_output", "result", "text", "content"]
DOCUMENT_KEYS = (*CONTEXT_NAMES, "docs", "passages", "nodes", "results", "output")
PASSAGE_KEYS = (
    "page_content",
    "kwargs.page_content",
    "pageContent",
    "content",
    "text",
    "node.text",
)
NO_TIME = datetime.max.replace(tzinfo=UTC)


def _tool_turns(spans: list[Step]) -> list[Message]:
    """Return a call and its result for each tool span."""
    turns = []
    for span in spans:
        call = ToolCall.parse({"name": span.name, "arguments": parse_embedded(span.input)})
        result = without_attachments(parse_embedded(span.output))
        if span.error and text_or_none(result) is None:
            result = span.error
        turns.append(Message("assistant", tool_calls=(call,)))
        turns.append(Message.tool_result(result, failed=_has_failed(span)))
    return turns


def _with_failures(turns: list[Message], spans: list[Step]) -> list[Message]:
    """Mark the results whose spans failed, which a model's own messages seldom show.

    A tool's calls and spans are paired in order if they are as many, and else by their arguments.
    """
    marked, pairs = list(turns), paired_calls(turns)
    for name in dict.fromkeys(span.name for span in spans if _has_failed(span)):
        calls = [(call, index) for call, index in pairs if call.name == name]
        runs = [span for span in spans if span.name == name]
        for number, (call, index) in enumerate(calls):
            alike = [span for span in runs if parse_embedded(span.input) == call.arguments]
            own = runs[number : number + 1] if len(runs) == len(calls) else alike[-1:]
            if not any(map(_has_failed, own)):
                continue
            if index is None:  # The failure ended the trace, so no model saw a result.
                marked.append(Message.tool_result(own[0].error, call.id, failed=True))
            else:
                result = turns[index]
                marked[index] = Message.tool_result(
                    result.content, result.tool_call_id, failed=True
                )
    return marked


def _has_failed(span: Step) -> bool:
    """Whether a span has an error, or returned a LangChain or MCP result that reports one."""
    result = at(span.output, "output.kwargs", "output") or span.output
    is_marked = at(result, "tool_call_id", "isError") is not None and is_failure(result)
    return bool(span.error) or is_marked


class NoMessageError(InputError):
    """Nothing in a trace is a person's message."""


@dataclass(frozen=True)
class Call:
    """A step, with the question and answer that it holds."""

    step: Step
    exchange: Exchange


def log_of(steps: list[Step], scales: Mapping[str, Scale]) -> Log:
    """Make one log of a trace's steps.

    `scales` has the scale of each score that a person gave.
    """
    steps = sorted(_merged(steps), key=lambda step: _start_time(step) or NO_TIME)
    by_id = {step.id: step for step in steps if step.id}
    calls = [call for step in steps if step.kind == "model" and (call := _call(step))]
    main = _main_call(calls)
    roots = _roots(steps, by_id, calls[0].step if calls else None)
    exchange = _exchange(roots, main, calls)
    passages = [text for step in steps for text in _passages(step)]
    tool_spans = [step for step in steps if step.kind == "tool"]
    tools = (
        _with_failures(exchange.steps, tool_spans) if exchange.steps else _tool_turns(tool_spans)
    )
    by_priority = [*roots, *([main.step] if main else []), *steps]
    # A tool or a first attempt may fail in a trace that ends well.
    failing = roots if exchange.output is not None else [*roots, *reversed(steps)]
    extra = {
        key: value for key, value in by_priority[0].extra.items() if value not in EMPTY_OR_REDACTED
    }
    if main and main.step.system:
        extra["system"] = text_of(main.step.system)
    scores = ((name, value) for step in by_priority for name, value in step.scores.items())
    feedback = (read_feedback(value, scales[name]) for name, value in scores if name in scales)
    log = Log(
        id=_first_value(by_priority, "log_id") or steps[0].trace,
        input=exchange.input,
        output=exchange.output,
        history=exchange.history,
        retrieved=passages or None,
        steps=tools,
        timestamp=_start_time(steps[0]),
        feedback=next(filter(None, feedback), None),
        error=_first_value(failing, "error")
        or (error_in(main.step.output) if main and exchange.output is None else None),
        model=_first_value([main.step, *steps] if main else steps, "model"),
        user=_first_value(by_priority, "user"),
        conversation=_first_value(by_priority, "conversation"),
        extra=extra,
    )
    return without_system(log)


def _merged(steps: list[Step]) -> list[Step]:
    """Merge the steps that share an id. A later non-empty value replaces an earlier one."""
    merged: dict[str | int, Step] = {}
    for number, step in enumerate(steps):
        known = merged.setdefault(step.id or number, step)
        if known is not step:
            known.said += step.said
            step.said, step.scores = known.said, known.scores | step.scores
            step.start = known.start or step.start
            for each in fields(Step):
                if getattr(step, each.name) not in EMPTY_OR_REDACTED:
                    setattr(known, each.name, getattr(step, each.name))
    return list(merged.values())


def _start_time(step: Step) -> datetime | None:
    with suppress(InputError):
        return read_time(parse_embedded(step.start)) if step.start else None
    return None


def _first_value(steps: list[Step], name: str) -> Any:
    """Return the first non-empty value of an attribute among the steps."""
    return next((value for step in steps if (value := getattr(step, name))), None)


def _call(step: Step) -> Call | None:
    """Extract a step's question and answer, or return None if it has no message from a person."""
    asked, answered = parse_embedded(step.input), parse_embedded(step.output)
    before = chat_in(asked) or turns(step.said)
    if not before:
        before = [Message("user", stored_value(_unwrap(asked, MESSAGE_NAMES)))]
    if not user_texts(before):
        return None
    exchange = last_exchange(before)
    if exchange.input in EMPTY_OR_REDACTED:
        return None
    after = chat_in(answered)
    if user_texts(after):  # A framework's final state repeats the whole conversation.
        ending = last_exchange(after)
        steps, output = ending.steps, ending.output
    elif after or is_response(answered):
        asked_at = max(index for index, turn in enumerate(before) if turn.role == "user")
        steps, output = outcome(before[asked_at + 1 :] + after)
    else:
        steps, output = exchange.steps, stored_value(_unwrap(answered, ANSWER_KEYS))
        output = exchange.output if output in EMPTY_OR_REDACTED else output
    output = None if output in EMPTY_OR_REDACTED else output
    return Call(step, Exchange(exchange.history, exchange.input, steps, output))


def _unwrap(value: Any, names: Sequence[str]) -> Any:
    """Take the text out of `{"question": ...}` or a function's arguments. Other values stay."""
    while not is_parts(value):
        if isinstance(value, dict):
            filled = {
                column_key(key): item
                for key, item in value.items()
                if item not in EMPTY_OR_REDACTED
            }
            inner = [filled[name] for name in names if name in filled][:1] or [*filled.values()]
        else:
            inner = value if isinstance(value, list) else []
        if len(inner) != 1 or not isinstance(inner[0], str | dict | list):
            return value
        value = inner[0]
    return value


def _main_call(calls: list[Call]) -> Call | None:
    """Return the last call in the first call's conversation, ignoring those of sub-agents."""
    if not calls:
        return None
    opening = calls[0].exchange.input
    return next(
        call
        for call in reversed(calls)
        if call.exchange.input == opening
        or any(turn.content == opening for turn in call.exchange.history)
    )


def _roots(steps: list[Step], by_id: Mapping[str, Step], first_call: Step | None) -> list[Step]:
    """Return the trace's own record, then the first call's ancestor spans, outermost first."""
    ancestors: dict[int, Step] = {}
    step = first_call
    while step and (step := by_id.get(step.parent or "")) and id(step) not in ancestors:
        ancestors[id(step)] = step
    outer = [*reversed(ancestors.values())] or [step for step in steps if step.parent not in by_id]
    own = [step for step in steps if step.kind == "trace"]
    return own + [step for step in outer if step.kind in ("other", None)]


def _exchange(roots: list[Step], main: Call | None, calls: list[Call]) -> Exchange:
    """Choose the question and the answer among a trace's steps.

    The outermost step has the person's own words, where a model's prompt may be a template.
    """
    outer = [call.exchange for step in roots if (call := _call(step))]
    with_text = [exchange for exchange in outer if isinstance(exchange.input, str)]
    inner = [main.exchange] if main else []
    if not (candidates := with_text + inner + outer):
        raise NoMessageError
    asked = candidates[0]
    # In a chain of separate prompts, the last one gives the answer.
    is_chain = bool(main and main is calls[0])
    answers = [call.exchange.output for call in reversed(calls)] if is_chain else []
    answers += [exchange.output for exchange in inner]
    outer_answers = [exchange.output for exchange in outer]
    answers = (
        [answer for answer in outer_answers if isinstance(answer, str)] + answers + outer_answers
    )
    output = next((answer for answer in answers if answer is not None), None)
    steps = next((exchange.steps for exchange in inner + outer if exchange.steps), [])
    return Exchange(_history(asked, inner), asked.input, steps, output)


def _history(asked: Exchange, inner: list[Exchange]) -> list[Message]:
    """Return the earlier turns, from the outer step or the model's call.

    An outer step often has only the new message, and never the system prompt.
    """
    sent = inner[0].history if inner else []
    if any(turn.role == "assistant" for turn in sent) and not asked.history:
        own = [n for n, turn in enumerate(sent) if turn.content == asked.input]
        return sent[: own[-1]] if own and inner[0].input != asked.input else sent
    system = [turn for turn in sent if turn.role == "system" and turn not in asked.history]
    return system + asked.history


def _passages(step: Step) -> list[Any]:
    """Return the texts of the documents that a step retrieved."""
    documents = step.retrieved
    if step.kind == "model":
        documents = documents or passages_of(parse_embedded(step.output))
    elif step.kind == "retrieval" and not documents:
        found = parse_embedded(at(step.output, *DOCUMENT_KEYS) or step.output)
        documents = found if isinstance(found, list) else [found]
    texts = (at(each, *PASSAGE_KEYS) or each for each in documents)
    return [stored_value(text) for text in texts if text not in EMPTY_OR_REDACTED]


@dataclass
class Index:
    """The number of each trace's last row, and the range of each score that a person gave."""

    last_rows: dict[str, int] = field(default_factory=dict)
    scores: dict[str, ScoreRange] = field(default_factory=lambda: defaultdict(ScoreRange))
    untraced_steps: int = 0
    truncated: set[str | None] = field(default_factory=set)


class TraceReader:
    """Iterates over the logs of trace files.

    A first pass finds where each trace ends, so that the second keeps only open traces in memory.
    """

    def __init__(self, format: Traces, tables: Sequence[Table], scale: Scale | None) -> None:
        self.format = format
        self.tables = tables
        self._scale = scale

    @cached_property
    def index(self) -> Index:
        """Read the files once to index their traces and scores."""
        index = Index()
        for number, (_, _, steps) in enumerate(self._rows()):
            for step in steps if isinstance(steps, list) else ():
                if step.trace:
                    index.last_rows[step.trace] = number
                if step.is_truncated:
                    index.truncated.add(step.trace)
                index.untraced_steps += not step.trace
                for name in filter(is_from_a_person, step.scores):
                    observe_feedback(index.scores[name], step.scores[name])
        return index

    def scales(self) -> dict[str, Scale]:
        """Return the scale of each score that a person gave, or raise if one is in doubt."""
        names = listing(table.name for table in self.tables)
        return feedback_scales(names, self.index.scores, self._scale)

    def widen_scores(self, earlier: Mapping[str, float]) -> dict[str, float]:
        """Widen each score's range by its maximum in earlier files, and return the new maxima."""
        for name in self.index.scores.keys() & earlier.keys():
            self.index.scores[name].add(earlier[name])
        seen = self.index.scores.items()
        return {**earlier, **{name: each.highest for name, each in seen if each.highest > 1}}

    def steps_of(self, traces: Container[str | None]) -> set[tuple[str | None, str | None]]:
        """Return the trace id and step id of every step of these traces."""
        rows = (steps for _, _, steps in self._rows() if isinstance(steps, list))
        return {(step.trace, step.id) for steps in rows for step in steps if step.trace in traces}

    def __iter__(self) -> Iterator[Log | Rejected]:
        return joined_calls(self._logs())

    def _logs(self) -> Iterator[Log | Rejected]:
        open_traces: dict[str | None, list[Step]] = defaultdict(list)
        locations: dict[str | None, tuple[str, int]] = {}
        last_rows, scales = self.index.last_rows, self.scales()
        for number, (file, line, steps) in enumerate(self._rows()):
            if isinstance(steps, Rejected):
                yield steps
                continue
            for step in steps:
                open_traces[step.trace].append(step)
                locations.setdefault(step.trace, (file, line))
            for trace in dict.fromkeys(step.trace for step in steps):
                if not trace or last_rows.get(trace, number) == number:
                    yield self._log(open_traces.pop(trace), scales, *locations.pop(trace))
        for trace in open_traces:  # The file grew.
            yield self._log(open_traces[trace], scales, *locations[trace])

    def _log(
        self, steps: list[Step], scales: dict[str, Scale], file: str, line: int
    ) -> Log | Rejected:
        """Build one trace's log, or its rejection if it has no message from a person."""
        try:
            if not any(step.cut_input for step in steps):
                return log_of(steps, scales)
            cut = [replace(step, input=step.cut_input or step.input) for step in deepcopy(steps)]
            log = log_of(steps, scales)
            with suppress(NoMessageError):
                log = CorrectedLog.of(log, log_of(cut, scales))
            return log
        except NoMessageError:
            if any(step.is_truncated for step in steps):
                return Rejected(file, line, "the tracing SDK's limits cut off the question")
            return Rejected(file, line, f"it has no message from a person: {self.format.no_input}")

    def _rows(self) -> Iterator[tuple[str, int, list[Step] | Rejected]]:
        """Yield each row's file, line and steps, or its rejection in place of the steps."""
        for table in self.tables:
            for row in table:
                if isinstance(row, Rejected):
                    yield table.name, row.line, row
                else:
                    mismatch = Rejected(
                        table.name, row.line, f"it doesn't fit the format, {self.format.name}"
                    )
                    yield table.name, row.line, list(self.format.steps(row.values)) or mismatch
