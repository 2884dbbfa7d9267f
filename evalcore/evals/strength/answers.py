"""A case's known good response."""

from dataclasses import replace

from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.messages import Response, ToolCall, passages_in
from evalcore.core.text import as_structure
from evalcore.evals.scorers.factual.words import content_words
from evalcore.evals.scorers.retrieval import rank_of
from evalcore.evals.scorers.tools import Tools, is_named_as_lookup

MIN_SENTENCE_WORDS = 6


def good_response(case: Case, logged: Response | None = None) -> Response:
    """Return a response that a case's checks ought to pass. Its output is None if none is known.

    `logged` is a response that a reviewer has approved.
    """
    known = case.expected_output, logged.output if logged else None, case.expected_label
    output = next((each for each in known if each is not None), None)
    calls = tuple(map(ToolCall.parse, case.expected_tools))
    if logged and not calls:
        calls = tuple(c for c in logged.tool_calls if not (c.error or is_lookup(c.name, case)))
    return Response(output, _fill_in_from_log(calls, case), _ideal_retrieval(case))


def is_sentence(value: JsonValue) -> bool:
    """Whether an answer is prose of at least six words, as opposed to JSON or a short value."""
    if not isinstance(value, str) or as_structure(value) is not None:
        return False
    return max(len(value.split()), len(content_words(value))) >= MIN_SENTENCE_WORDS


def is_lookup(tool: str, case: Case) -> bool:
    """Whether a tool is read-only: by the tools that a case says count, or else by its name."""
    check = next((each for each in case.scorers if each.get("type") == Tools.name), {})
    if not check.get("only"):
        return is_named_as_lookup(tool)
    return not Tools(only=check["only"], lookups=check.get("lookups")).counts(ToolCall(tool))


def _fill_in_from_log(calls: tuple[ToolCall, ...], case: Case) -> tuple[ToolCall, ...]:
    """Fill in the calls' arguments and results from the log, and prepend the logged lookups."""
    logged, made = [call for call in case.logged_calls if not call.error], []
    for call in calls:
        same = next((each for each in logged if each.name == call.name), None)
        if same:
            logged.remove(same)
            both = [
                arguments
                for arguments in (same.arguments, call.arguments)
                if isinstance(arguments, dict)
            ]
            call = replace(
                same, arguments={k: v for arguments in both for k, v in arguments.items()}
            )
        made.append(call)
    return (*(call for call in logged if calls and is_lookup(call.name, case)), *made)


def _ideal_retrieval(case: Case) -> JsonValue:
    """Return a retrieval result that has every expected passage, or None if none is expected."""
    if not case.expected_passages:
        return None
    case_passages = passages_in(case.context)
    missing = [name for name in case.expected_passages if not rank_of(name, case_passages)]
    passages = sorted(
        case_passages, key=lambda p: not any(rank_of(n, [p]) for n in case.expected_passages)
    )
    listed: list[JsonValue] = [{"id": each.id, "text": each.text} for each in passages]
    return [*missing, *listed]
