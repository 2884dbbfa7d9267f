"""The gate's verdict in one sentence, and the cases behind it."""

import streamlit as st

from evalcore.engine.reports import wording
from evalcore.results import CaseResult, Finding, Results
from evalcore.text import count, listing
from evalcore.ui import show, widgets
from evalcore.ui.markup import TONES
from evalcore.ui.runs.result import pick_result, result_detail
from evalcore.ui.shell import PageContext

CASES_IN_VIEW, MOST_MISSING = 6, 100


def verdict(results: Results) -> Finding | None:
    """Draw the outcome with the first finding, and return the finding whose cases are wanted."""
    if not results.gate:
        return None
    findings = wording.findings(results)
    first = findings[0] if findings else None
    show.notice(wording.lead(results, first), TONES[results.gate.outcome])
    if len(findings) < 2:
        return first
    label = f"The gate has {len(findings)} reasons. Show the cases behind"
    options = {str(number): each.summary for number, each in enumerate(findings, 1)}
    return findings[int(widgets.addressed(label, options, "reason")) - 1]


def cases_behind(app: PageContext, results: Results, finding: Finding) -> CaseResult | None:
    """List a finding's cases, and return the one that a click has opened."""
    by_id = {result.id: result for result in results.cases}
    if missing := [name for name in finding.ids if name not in by_id]:
        show.quiet(f"Not in this run: {listing(missing, MOST_MISSING)}.")
    listed = [by_id[name] for name in finding.ids if name in by_id]
    if not listed:
        return None
    with st.container(gap="xsmall"):
        chosen = pick_result(listed, "behind", CASES_IN_VIEW)
        show.quiet(f"{count(len(listed), 'case')}. Click one to read it.")
    if chosen:
        with st.container(border=True):
            result_detail(app, chosen)
    return chosen
