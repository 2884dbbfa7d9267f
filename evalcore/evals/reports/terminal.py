"""Reports for a terminal. Users' text reaches it as text: never as markup or escape codes."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from evalcore.core.results import Results
from evalcore.core.text import listing, shorten
from evalcore.evals.comparison import Comparison
from evalcore.evals.reports import summaries

MOST_CASES = 20
COLOURS = {"PASS": "green", "WARN": "yellow", "FAIL": "red", "unmeasured": "dim"}
GATE_COLOURS = {"passed": "green", "failed": "red", "unmeasured": "yellow"}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("\ufffd", text), style)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    columns = (Column(plain(name), overflow="fold") for name in header)
    drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        drawn.add_row(*(plain(cell, COLOURS.get(cell, "")) for cell in row))
    return drawn


def report(results: Results, by: Sequence[str] = ()) -> list[RenderableType]:
    """Lay out a run's report, with the verdict last, where the eye lands."""
    parts: list[RenderableType] = []
    problems = summaries.problems(results)
    for result in problems[:MOST_CASES]:
        mark = plain(
            summaries.outcome(result).upper(), "red" if result.status == "fail" else "yellow"
        )
        parts.append(mark + plain(f" {result.id}: {shorten(result.reason, 300)}", "default"))
    if len(problems) > MOST_CASES:
        parts.append(f"and {len(problems) - MOST_CASES:,} more, which --out and --json hold.")
    if problems:
        parts.append("")
    for header, rows in summaries.breakdowns(results, by):
        parts += [table(header, rows), ""]
    parts += [f"{label}: {line}" for label, line in summaries.facts(results).items()]
    if gate := results.gate:
        parts += ["", plain(summaries.headline(results), f"bold {GATE_COLOURS[gate.outcome]}")]
        parts += [f"- {line}" for line in gate.reasons + gate.notes]
    return parts


def side_by_side(comparison: Comparison) -> list[RenderableType]:
    header = ("", f"A: {comparison.a.target.name}", f"B: {comparison.b.target.name}", "B − A")
    changes = comparison.pairing.changes
    return [
        table(header, summaries.comparison_rows(comparison)),
        "",
        table(("Category", "A", "B", "B − A"), summaries.compared_categories(comparison)),
        "",
        *(
            f"{words}: {listing(changes[key], 30)}"
            for key, words in summaries.CHANGES.items()
            if changes[key]
        ),
        plain(comparison.conclusion, "bold"),
    ]
