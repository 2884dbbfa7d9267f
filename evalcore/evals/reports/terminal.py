"""Reports for a terminal. Users' text is never interpreted as markup or escape codes."""

from collections.abc import Sequence

from rich.console import RenderableType

from evalcore.core.console import plain, table
from evalcore.core.results import Results
from evalcore.core.text import listing, shorten
from evalcore.evals.comparison import Comparison
from evalcore.evals.reports import summaries

MAX_CASES = 20
GATE_COLOURS = {"passed": "green", "failed": "red", "unmeasured": "yellow"}


def report(results: Results, by: Sequence[str] = ()) -> list[RenderableType]:
    """Lay out a run's report for a terminal, with an extra table for each field in `by`."""
    parts: list[RenderableType] = []
    problems = summaries.problems(results)
    broken = {result.id for result in summaries.broken(results)}
    for result in problems[:MAX_CASES]:
        status = plain(
            summaries.outcome(result).upper(), "red" if result.status == "fail" else "yellow"
        )
        parts.append(status + plain(f" {result.id}: {shorten(result.reason, 300)}", "default"))
        if result.id in broken:
            parts.append(f"  Before: {shorten(summaries.old_answer(result), 300)}")
            parts.append(f"  Now:    {shorten(result.answer, 300)}")
    if len(problems) > MAX_CASES:
        parts.append(f"and {len(problems) - MAX_CASES:,} more, which --out and --json hold.")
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
    """Lay out the comparison of two runs for a terminal."""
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
