"""One case of the HTML report. Users' text enters the report only through `escaped`."""

import re
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from evalcore.cases import Case
from evalcore.engine.reports.wording import trial_outcome
from evalcore.messages import Message, ToolCall, passages_in
from evalcore.results import CaseResult, Trial
from evalcore.scoring.scorer import context_of
from evalcore.text import as_text, count, shorten

MOST_CHARACTERS = 20_000
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def escaped(value: Any) -> str:
    """Escape a value for HTML, and say how much of a very long one is left out."""
    whole = as_text(value, indent=2)
    rest = len(whole) - MOST_CHARACTERS
    shown = whole if rest <= 0 else f"{whole[:MOST_CHARACTERS]}… and {rest:,} more characters"
    return escape(_UNPRINTABLE.sub("\ufffd", shown))


def fact_list(facts: Mapping[str, Any]) -> str:
    """Write labelled values. Those with nothing to say are left out."""
    return _pairs((label, value) for label, value in facts.items() if value not in (None, ""))


def case_details(result: CaseResult, anchor: str) -> str:
    """Write a line that opens to show the case, and each trial's answer and scores."""
    case = result.case
    line = f"{_badge(trial_outcome(result), result.status)}<b>{escaped(case.id)}</b> "
    line += f'<span class="quiet">{escaped(shorten(case.input, 120))}</span>'
    if result.reason:
        line += f'<div class="why">{escaped(shorten(result.reason, 200))}</div>'
    body = []
    if history := case.messages:
        turns = _pairs((message.role, _turn(message)) for message in history)
        body.append(folded(count(len(history), "earlier message"), turns))
    body.append(
        fact_list(
            {"Category": case.category, "Message": case.input, "Reference": case.expected_output}
            | {"Expected calls": _calls(map(ToolCall.parse, case.expected_tools))}
            | {"Rubric": case.judged_rubric}
        )
    )
    for number, trial in enumerate(result.trials, 1):
        if len(result.trials) > 1:
            body.append(f"<h3>Trial {number} {_badge(trial.status, trial.status)}</h3>")
        body.append(_trial(case, trial))
    return _folded_case(line, "".join(body), anchor)


def _folded_case(line: str, body: str, anchor: str) -> str:
    """Put the anchor on the body, so that a link to it opens the case."""
    return (
        f'<details class="case"><summary>{line}</summary><div id="{anchor}">{body}</div></details>'
    )


def _trial(case: Case, trial: Trial) -> str:
    output = "(empty)" if trial.output == "" else trial.output
    parts = [
        fact_list({"Tool calls": _calls(trial.tool_calls), "Output": output, "Error": trial.error})
    ]
    if passages := passages_in(context_of(case, trial.response)):
        texts = _pairs((each.id or str(rank), each.text) for rank, each in enumerate(passages, 1))
        parts.append(folded(count(len(passages), "passage"), texts))
    parts += [
        f"<p>{_badge(score.status, score.status)}<b>{escaped(name)}</b> {escaped(score.reason)}</p>"
        for name, score in trial.scores.items()
    ]
    return "".join(parts)


def _turn(message: Message) -> str:
    return "\n".join(filter(None, [message.text, _calls(message.tool_calls)]))


def _calls(calls: Iterable[ToolCall]) -> str:
    return "\n".join(
        f"{call.name}({call.argument_text})" + (f" failed: {call.error}" if call.error else "")
        for call in calls
    )


def _pairs(pairs: Iterable[tuple[str, Any]]) -> str:
    rows = (
        f'<dt>{escaped(name)}</dt><dd dir="auto">{escaped(value)}</dd>' for name, value in pairs
    )
    return f"<dl>{''.join(rows)}</dl>"


def folded(label: str, body: str) -> str:
    """Make a line that opens for more. Both arguments are HTML."""
    return f'<details><summary class="quiet">{label}</summary>{body}</details>'


def _badge(label: str, status: str) -> str:
    return f'<span class="badge {status}">{escaped(label)}</span>'
