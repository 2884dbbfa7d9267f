"""Reports for CI: JUnit XML, and Markdown for a job summary or a pull request."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalcore.core.results import Results
from evalcore.core.text import as_text, shorten
from evalcore.evals.reports import summaries

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TAGS = {"fail": "failure", "failed": "failure", "error": "error", "unmeasured": "error"}

MAX_CASES = 100
ICONS = {"passed": "✅", "failed": "❌", "unmeasured": "⚠️"}


def junit(results: Results) -> str:
    """Render a run as JUnit XML, with a test suite for each category and one for the gate."""
    root = Element("testsuites", name="evalcore")
    suites = {name: SubElement(root, "testsuite", name=name) for name in results.by_category}
    for result in results.cases:
        test = _add_test_case(suites[result.category], result.id, result.status, result.reason)
        test.set("time", f"{(result.latency_ms or 0) / 1000:.3f}")
        SubElement(test, "system-out").text = as_text(result.output)
    if gate := results.gate:
        suite = SubElement(root, "testsuite", name="evalcore gate")
        _add_test_case(suite, "gate", gate.outcome, " ".join(gate.reasons))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    document = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def _add_test_case(suite: Element, name: str, outcome: str, reason: str) -> Element:
    """Add a test case to a suite, with a failure or error element unless it passed."""
    test = SubElement(suite, "testcase", name=name, classname=suite.get("name", ""))
    if outcome in _TAGS:
        SubElement(test, _TAGS[outcome], message=reason).text = reason
    return test


def markdown(results: Results, by: Sequence[str] = ()) -> str:
    """Render a run's report as Markdown, with an extra table for each field in `by`."""
    blocks = []
    if gate := results.gate:
        blocks.append(f"## {ICONS[gate.outcome]} evalcore: {summaries.HEADLINES[gate.outcome]}")
        if broken := summaries.broken(results)[:MAX_CASES]:
            texts = (
                (c.id, c.case.input, summaries.old_answer(c), c.answer, c.reason) for c in broken
            )
            changes = ([shorten(text, 300) for text in row] for row in texts)
            header = "Case that broke", "Input", "Old answer", "New answer", "Why"
            blocks.append(_markdown_table(header, changes))
        blocks.append("\n".join(f"- {literal(line)}" for line in gate.reasons + gate.notes))
    facts = summaries.facts(results).items()
    blocks.append("  \n".join(f"**{label}:** {literal(line)}" for label, line in facts))
    for names, rows in summaries.breakdowns(results, by):
        blocks.append(_markdown_table([literal(name) for name in names], rows))
    if problems := summaries.problems(results):
        listed = [
            (each.id, summaries.outcome(each), shorten(each.case.input), shorten(each.reason, 200))
            for each in problems[:MAX_CASES]
        ]
        blocks += [
            "### Cases that did not pass",
            _markdown_table(("Case", "Outcome", "Input", "Why"), listed),
        ]
        if len(problems) > MAX_CASES:
            blocks.append(f"The results file has the other {len(problems) - MAX_CASES:,}.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def literal(text: str) -> str:
    """Escape whatever Markdown could read as markup, a link, a mention or the end of a cell."""
    special = r"[\\`*_\[\]<>|&~$@#!]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()), flags=re.IGNORECASE)


def _markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([literal(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
