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

MAX_CHARACTERS = 20_000
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
TOTALS = ("Target", "Judge", "Pass rate", "Outcomes", "Failed in", "Causes", "Latency", "Cost")
"""The summary lines that quote no case, and so can be shown for a run with held-out cases."""
MAX_LINKS = 100


def escaped(value: Any) -> str:
    """Escape a value for HTML. Truncate a very long one, saying how much is left out."""
    whole = as_text(value, indent=2)
    rest = len(whole) - MAX_CHARACTERS
    shown = whole if rest <= 0 else f"{whole[:MAX_CHARACTERS]}… and {rest:,} more characters"
    return escape(_UNPRINTABLE.sub("\ufffd", shown))


def _fact_list(facts: Mapping[str, Any]) -> str:
    """Render labelled values as a definition list, skipping empty values."""
    return _definition_list(
        (label, value) for label, value in facts.items() if value not in (None, "")
    )


def _case_details(result: CaseResult, anchor: str) -> str:
    """Render a case as a collapsible element, with each trial's answer and scores."""
    case = result.case
    line = f"{_badge(trial_outcome(result), result.status)}<b>{escaped(case.id)}</b> "
    line += f'<span class="quiet">{escaped(shorten(case.input, 120))}</span>'
    if result.reason:
        line += f'<div class="why">{escaped(shorten(result.reason, 200))}</div>'
    if result.baseline and result.baseline.status == "pass" and result.status == "fail":
        answers = {"Old answer": summaries.old_answer(result), "New answer": result.answer}
        line += _definition_list((name, shorten(text, 300)) for name, text in answers.items())
    body = []
    if history := case.messages:
        turns = _definition_list((message.role, _message_text(message)) for message in history)
        body.append(_collapsible(count(len(history), "earlier message"), turns))
    body.append(
        _fact_list(
            {"Category": case.category, "Message": case.input, "Reference": case.expected_output}
            | {"Key facts": "\n".join(each.line for each in case.expected_facts)}
            | {"Expected calls": _calls_text(map(ToolCall.parse, case.expected_tools))}
            | {"Rubric": case.judged_rubric}
        )
    )
    for number, trial in enumerate(result.trials, 1):
        if len(result.trials) > 1:
            body.append(f"<h3>Trial {number} {_badge(trial.status, trial.status)}</h3>")
        body.append(_trial_details(case, trial))
    return _collapsible_case(line, "".join(body), anchor)


def _collapsible_case(line: str, body: str, anchor: str) -> str:
    """Render a case's collapsible element. The anchor is on the body, so that a link opens it."""
    return (
        f'<details class="case"><summary>{line}</summary><div id="{anchor}">{body}</div></details>'
    )


def _trial_details(case: Case, trial: Trial) -> str:
    """Render a trial's tool calls, output, passages and scores."""
    output = "(empty)" if trial.output == "" else trial.output
    parts = [
        _fact_list(
            {"Tool calls": _calls_text(trial.tool_calls), "Output": output, "Error": trial.error}
        )
    ]
    if passages := passages_in(context_of(case, trial.response)):
        texts = _definition_list(
            (each.id or str(rank), each.text) for rank, each in enumerate(passages, 1)
        )
        parts.append(_collapsible(count(len(passages), "passage"), texts))
    parts += [
        f"<p>{_badge(score.status, score.status)}<b>{escaped(name)}</b> {escaped(score.reason)}</p>"
        for name, score in trial.scores.items()
    ]
    return "".join(parts)


def _message_text(message: Message) -> str:
    """Format a message's text and tool calls as plain text."""
    return "\n".join(filter(None, [message.text, _calls_text(message.tool_calls)]))


def _calls_text(calls: Iterable[ToolCall]) -> str:
    """Format tool calls as plain text, one on each line."""
    return "\n".join(
        f"{call.name}({call.argument_text})" + (f" failed: {call.error}" if call.error else "")
        for call in calls
    )


def _definition_list(pairs: Iterable[tuple[str, Any]]) -> str:
    """Render names and values as a definition list."""
    rows = (
        f'<dt>{escaped(name)}</dt><dd dir="auto">{escaped(value)}</dd>' for name, value in pairs
    )
    return f"<dl>{''.join(rows)}</dl>"


def _collapsible(label: str, body: str) -> str:
    """Render a collapsible element. Both arguments are HTML."""
    return f'<details><summary class="quiet">{label}</summary>{body}</details>'


def _badge(label: str, status: str) -> str:
    return f'<span class="badge {status}">{escaped(label)}</span>'


def html(results: Results, by: Sequence[str] = ()) -> str:
    """Render a run's HTML report. Held-out cases count in the totals, but are not shown."""
    shown = [result for result in results.cases if result.case.split != "holdout"]
    held_out = len(results.cases) - len(shown)
    anchors = {result.id: f"case-{number}" for number, result in enumerate(shown, 1)}
    findings = _findings(results, masked=bool(held_out))
    by_id = {result.id: result for result in shown}
    cited = [by_id[name] for name in findings[0].ids if name in by_id] if findings else []
    cited_ids = {result.id for result in cited}
    others = [r for r in summaries.problems(results) if r.id in by_id and r.id not in cited_ids]
    passed = [result for result in shown if result.passed and result.id not in cited_ids]
    title = f"{results.target.name}, {results.run_at:%Y-%m-%d %H:%M} UTC"
    outcome = results.gate.outcome if results.gate else ""
    lead = summaries.lead(results, findings[0] if findings else None)
    parts = [f"<h1>{escaped(title)}</h1>", f'<p class="lead {outcome}">{escaped(lead)}</p>']
    if held_out:
        note = f"The totals count {count(held_out, 'held-out case')}, which this report hides."
        parts.append(f'<p class="quiet">{note}</p>')
    elif findings and (missing := [name for name in findings[0].ids if name not in by_id]):
        parts.append(f"<p>Not in this run: {escaped(listing(missing, MAX_LINKS))}.</p>")
    parts += _case_section("The cases behind it", cited, anchors)
    if findings[1:]:
        items = (_finding_item(each, anchors, masked=bool(held_out)) for each in findings[1:])
        parts += ["<h2>The gate's other reasons</h2>", f"<ul>{''.join(items)}</ul>"]
    parts += ["<h2>About this run</h2>", _run_summary(results, masked=bool(held_out))]
    for header, rows in summaries.breakdowns(results, () if held_out else by):
        parts += [f"<h2>By {escaped(header[0].lower())}</h2>", _table(header, rows)]
    parts += _case_section(
        f"{'Other cases' if cited else 'Cases'} that did not pass", others, anchors
    )
    parts += _case_section("Cases that passed", passed, anchors)
    return _document(f"{summaries.headline(results)}: {title}", parts)


def _findings(results: Results, *, masked: bool) -> list[Finding]:
    """Return the gate's findings. If `masked`, omit those of release 0.1.0, which name cases."""
    if masked:
        return results.gate.findings if results.gate else []
    return summaries.findings(results)


def _finding_item(finding: Finding, anchors: Mapping[str, str], *, masked: bool) -> str:
    """Render a finding as a list item that links to its cases. If `masked`, omit hidden ones."""
    names = [
        f'<a href="#{anchors[name]}">{escaped(name)}</a>' if name in anchors else escaped(name)
        for name in finding.ids
        if name in anchors or not masked
    ]
    cases = _collapsible(count(len(names), "case"), listing(names, MAX_LINKS)) if names else ""
    return f"<li>{escaped(finding.summary)}{cases}</li>"


def _case_section(
    title: str, listed: Sequence[CaseResult], anchors: Mapping[str, str]
) -> Iterator[str]:
    """Yield the HTML of a titled section of cases, or nothing if there are no cases."""
    if listed:
        yield f"<h2>{title} ({len(listed):,})</h2>"
        yield from (_case_details(result, anchors[result.id]) for result in listed)


def _run_summary(results: Results, *, masked: bool) -> str:
    """Render the run's summary. If `masked`, omit the lines that could quote a held-out case."""
    facts = summaries.facts(results)
    if masked:
        facts = {label: line for label, line in facts.items() if label in TOTALS}
    elif results.gate:
        facts["The gate's notes"] = "\n".join(results.gate.notes)
    return _fact_list(
        {"By": results.owner, "Description": results.description, "Commit": results.git_commit}
        | facts
        | {"System prompt": results.target.system, "Template": results.target.template}
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Render a breakdown table, whose second column is each group's grade."""
    lines = ["".join(f"<th>{escaped(name)}</th>" for name in header)]
    for name, grade, *figures in rows:
        badge = f'<span class="badge {escaped(grade.lower())}">{escaped(grade)}</span>'
        cells = (escaped(name), badge, *map(escaped, figures))
        lines.append("".join(f"<td>{cell}</td>" for cell in cells))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _document(title: str, parts: Iterable[str]) -> str:
    """Wrap HTML fragments in a complete page, with inline styles and a content security policy."""
    style = (resources.files(__package__) / "report.css").read_text("utf-8")
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escaped(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>",
        *parts,
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)
