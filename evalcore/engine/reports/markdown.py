"""The report as Markdown, for a job summary or a pull request."""

import re
from collections.abc import Iterable, Sequence

from evalcore.engine.reports import wording
from evalcore.results import Results
from evalcore.text import shorten

MOST_CASES = 100
ICONS = {"passed": "✅", "failed": "❌", "unmeasured": "⚠️"}


def markdown(results: Results, by: Sequence[str] = ()) -> str:
    blocks = []
    if gate := results.gate:
        blocks.append(f"## {ICONS[gate.outcome]} evalcore: {wording.HEADLINES[gate.outcome]}")
        blocks.append("\n".join(f"- {literal(line)}" for line in gate.reasons + gate.notes))
    facts = wording.facts(results).items()
    blocks.append("  \n".join(f"**{label}:** {literal(line)}" for label, line in facts))
    for header, rows in wording.breakdowns(results, by):
        blocks.append(_table([literal(name) for name in header], rows))
    if problems := wording.problems(results):
        listed = [
            (each.id, wording.outcome(each), shorten(each.case.input), shorten(each.reason, 200))
            for each in problems[:MOST_CASES]
        ]
        blocks += [
            "### Cases that did not pass",
            _table(("Case", "Outcome", "Input", "Why"), listed),
        ]
        if len(problems) > MOST_CASES:
            blocks.append(f"The results file has the other {len(problems) - MOST_CASES:,}.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def literal(text: str) -> str:
    """Escape whatever Markdown could read as markup, a link, a mention or the end of a cell."""
    marks = r"[\\`*_\[\]<>|&~$@#!]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
    return re.sub(marks, r"\\\g<0>", " ".join(text.split()), flags=re.IGNORECASE)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([literal(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
