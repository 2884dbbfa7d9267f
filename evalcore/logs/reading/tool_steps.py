"""A trace's tool spans as messages, and their failures."""

from evalcore.logs.formats.base import Step
from evalcore.logs.formats.parts import is_failure, without_attachments
from evalcore.logs.formats.values import at, decoded, stated
from evalcore.messages import Message, ToolCall, paired_calls


def tool_turns(spans: list[Step]) -> list[Message]:
    """Return a call and its result for each tool span."""
    turns = []
    for span in spans:
        call = ToolCall.parse({"name": span.name, "arguments": decoded(span.input)})
        result = without_attachments(decoded(span.output))
        if span.error and stated(result) is None:
            result = span.error
        turns.append(Message("assistant", tool_calls=(call,)))
        turns.append(Message.tool_result(result, failed=_has_failed(span)))
    return turns


def with_failures(turns: list[Message], spans: list[Step]) -> list[Message]:
    """Mark the results whose spans failed, which a model's own messages seldom show.

    A tool's calls and spans are paired in order if they are as many, and else by their arguments.
    """
    marked, pairs = list(turns), paired_calls(turns)
    for name in dict.fromkeys(span.name for span in spans if _has_failed(span)):
        calls = [(call, place) for call, place in pairs if call.name == name]
        runs = [span for span in spans if span.name == name]
        for number, (call, place) in enumerate(calls):
            alike = [span for span in runs if decoded(span.input) == call.arguments]
            own = runs[number : number + 1] if len(runs) == len(calls) else alike[-1:]
            if not any(map(_has_failed, own)):
                continue
            if place is None:  # The failure ended the trace, so no model saw a result.
                marked.append(Message.tool_result(own[0].error, call.id, failed=True))
            else:
                result = turns[place]
                marked[place] = Message.tool_result(
                    result.content, result.tool_call_id, failed=True
                )
    return marked


def _has_failed(span: Step) -> bool:
    """Whether a span has an error, or returned a LangChain or MCP result that reports one."""
    result = at(span.output, "output.kwargs", "output") or span.output
    is_marked = at(result, "tool_call_id", "isError") is not None and is_failure(result)
    return bool(span.error) or is_marked
