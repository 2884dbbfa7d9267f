"""A case's record: its checks, its strength and its latest results."""

from collections import Counter
from collections.abc import Sequence

from evalcore.core.text import shorten
from evalcore.evals.strength.measurement import known_strength
from evalcore.evals.strength.report import case_score
from evalcore.ui import show
from evalcore.ui.shell import PageContext
from evalcore.workspace.cases.api import LIVE, StoredCase, with_criteria
from evalcore.workspace.proposals.display import check_names
from evalcore.workspace.runs.api import LatestResult, every_target_fails


def check_columns(app: PageContext, entries: Sequence[StoredCase]) -> list[dict[str, str]]:
    """Return the Checks, Catches and Latest cells of each case's table row."""
    loaded = {entry.case.id: entry for entry in entries}
    probes = app.suite.cases.probe_maker(entries)
    checked = [probes.of(e, e.case) for e in entries if e.state in LIVE and e.case.has_checks]
    scores = {c.case.id: case_score(c) for c in known_strength(checked, app.suite.folder).cases}
    names = {probe.case.id: check_names(probe.case) for probe in checked}
    results = latest_results(app, entries)
    return [
        {
            "Checks": names.get(name) or ("suggested" if entry.suggestions else ""),
            "Catches": scores.get(name, ""),
            "Latest": results_summary(results.get(name, [])),
        }
        for name, entry in loaded.items()
    ]


def _draw_latest_results(results: list[LatestResult]) -> None:
    """Draw a case's result in each target's latest run."""
    if not results:
        return
    show.heading("Latest results")
    if every_target_fails(results):
        show.notice("Every target fails it, so what it expects may be wrong.", "warn")
    show.cards(
        (
            f"{each.target}, run {each.run}",
            shorten(each.reason, 240),
            [each.status, *([] if each.is_current else ["before its last change"])],
        )
        for each in results
    )


def latest_results(
    app: PageContext, entries: Sequence[StoredCase]
) -> dict[str, list[LatestResult]]:
    """Return each case's result in each target's latest run, by case id."""
    criteria = app.suite.criteria.list()
    cases = (with_criteria(entry.approved or entry.case, criteria) for entry in entries)
    return app.suite.runs.latest_results({case.id: case.content_hash for case in cases})


def results_summary(results: list[LatestResult]) -> str:
    if every_target_fails(results):
        return "⚠ all fail"
    tally = Counter(each.status for each in results)
    return ", ".join(f"{number} {status}" for status, number in tally.most_common())
