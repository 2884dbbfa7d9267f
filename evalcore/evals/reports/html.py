"""The report as one HTML file, which runs no script and fetches nothing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.messages import Message, ToolCall, passages_in
from evalcore.core.results import CaseResult, Finding, Results, Trial
from evalcore.core.text import as_text, count, listing, shorten
from evalcore.evals.reports import summaries
from evalcore.evals.reports.summaries import trial_outcome
from evalcore.evals.scorers.scorer import context_of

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


POLICY = "default-src 'none'; style-src 'unsafe-inline'"
TOTALS = ("Target", "Judge", "Pass rate", "Outcomes", "Failed in", "Causes", "Latency", "Cost")
"""The facts that quote no case, and so can be shown of a run that has held-out ones."""
MOST_LINKS = 100


def html(results: Results, by: Sequence[str] = ()) -> str:
    """Write a run's report. Held-out cases count in its totals, and are not named or shown."""
    shown = [result for result in results.cases if result.case.split != "holdout"]
    held_out = len(results.cases) - len(shown)
    anchors = {result.id: f"case-{number}" for number, result in enumerate(shown, 1)}
    findings = _findings(results, masked=bool(held_out))
    by_id = {result.id: result for result in shown}
    behind = [by_id[name] for name in findings[0].ids if name in by_id] if findings else []
    behind_ids = {result.id for result in behind}
    others = [r for r in summaries.problems(results) if r.id in by_id and r.id not in behind_ids]
    passed = [result for result in shown if result.passed and result.id not in behind_ids]
    title = f"{results.target.name}, {results.run_at:%Y-%m-%d %H:%M} UTC"
    outcome = results.gate.outcome if results.gate else ""
    lead = summaries.lead(results, findings[0] if findings else None)
    parts = [f"<h1>{escaped(title)}</h1>", f'<p class="lead {outcome}">{escaped(lead)}</p>']
    if held_out:
        note = f"The totals count {count(held_out, 'held-out case')}, which this report hides."
        parts.append(f'<p class="quiet">{note}</p>')
    elif findings and (missing := [name for name in findings[0].ids if name not in by_id]):
        parts.append(f"<p>Not in this run: {escaped(listing(missing, MOST_LINKS))}.</p>")
    parts += _cases("The cases behind it", behind, anchors)
    if findings[1:]:
        items = (_reason(each, anchors, masked=bool(held_out)) for each in findings[1:])
        parts += ["<h2>The gate's other reasons</h2>", f"<ul>{''.join(items)}</ul>"]
    parts += ["<h2>About this run</h2>", _facts(results, masked=bool(held_out))]
    for header, rows in summaries.breakdowns(results, () if held_out else by):
        parts += [f"<h2>By {escaped(header[0].lower())}</h2>", _table(header, rows)]
    parts += _cases(f"{'Other cases' if behind else 'Cases'} that did not pass", others, anchors)
    parts += _cases("Cases that passed", passed, anchors)
    return _document(f"{summaries.headline(results)}: {title}", parts)


def _findings(results: Results, *, masked: bool) -> list[Finding]:
    """Return the findings that can be shown. The reasons of release 0.1.0 name cases."""
    if masked:
        return results.gate.findings if results.gate else []
    return summaries.findings(results)


def _reason(finding: Finding, anchors: Mapping[str, str], *, masked: bool) -> str:
    names = [
        f'<a href="#{anchors[name]}">{escaped(name)}</a>' if name in anchors else escaped(name)
        for name in finding.ids
        if name in anchors or not masked
    ]
    cases = folded(count(len(names), "case"), listing(names, MOST_LINKS)) if names else ""
    return f"<li>{escaped(finding.summary)}{cases}</li>"


def _cases(title: str, listed: Sequence[CaseResult], anchors: Mapping[str, str]) -> Iterator[str]:
    if listed:
        yield f"<h2>{title} ({len(listed):,})</h2>"
        yield from (case_details(result, anchors[result.id]) for result in listed)


def _facts(results: Results, *, masked: bool) -> str:
    facts = summaries.facts(results)
    if masked:
        facts = {label: line for label, line in facts.items() if label in TOTALS}
    elif results.gate:
        facts["The gate's notes"] = "\n".join(results.gate.notes)
    return fact_list(
        {"By": results.owner, "Description": results.description, "Commit": results.git_commit}
        | facts
        | {"System prompt": results.target.system, "Template": results.target.template}
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(f"<th>{escaped(name)}</th>" for name in header)]
    for name, mark, *figures in rows:
        badge = f'<span class="badge {escaped(mark.lower())}">{escaped(mark)}</span>'
        cells = (escaped(name), badge, *map(escaped, figures))
        lines.append("".join(f"<td>{cell}</td>" for cell in cells))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _document(title: str, parts: Iterable[str]) -> str:
    style = (resources.files(__package__) / "report.css").read_text("utf-8")
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escaped(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>",
        *parts,
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)
