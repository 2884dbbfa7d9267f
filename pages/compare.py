"""Two runs side by side."""

import streamlit as st

from evalcore.audit.judge.pairs import pairs_name
from evalcore.audit.judge.verdicts import is_pair_audit
from evalcore.engine.comparison import Comparison, compare
from evalcore.engine.reports import wording
from evalcore.jobs.audit_jobs import PairsJob
from evalcore.jobs.spec import judges
from evalcore.runs.history import load_run
from evalcore.ui import jobs, show, widgets
from evalcore.ui.audit.findings import pair_findings
from evalcore.ui.runs.answers import answers
from evalcore.ui.runs.choices import run_choice, stored_runs
from evalcore.ui.shell import PageContext, page


def pairs(app: PageContext, comparison: Comparison, first: int, second: int) -> None:
    """Offer a judge's opinion of which answers are better, and show it once it is there."""
    st.subheader("Which answers are better")
    busy = jobs.watch(app, PairsJob.kind)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = widgets.model_choice("Judge", judges(app.settings), "pair-judge")
        name = pairs_name(comparison.a, comparison.b, model)
        is_judged = is_pair_audit(app.suite, name)
        help_ = "It reads each case that the runs answered differently, in both orders."
        words = "Ask about any that got no verdict" if is_judged else "Ask it"
        if app.can("reviewer") and st.button(words, help=help_, disabled=busy):
            jobs.start(app, PairsJob(by=app.person, model=model, a=first, b=second))
    if is_judged:
        pair_findings(app, name)


with page("compare", "Two models or two prompts, on the cases that both runs scored.") as app:
    runs = stored_runs(app, at_least=2)
    left, right = st.columns(2)
    with left:
        first = run_choice("A", runs, "a", default=1)
    with right:
        second = run_choice("B", runs, "b")
    comparison = compare(load_run(app.suite, first), load_run(app.suite, second))
    show.notice(comparison.conclusion, "good" if comparison.winner else "plain")
    answers(comparison)
    st.subheader("Totals")
    widgets.table(
        [
            dict(zip(("Measure", "A", "B", "B − A"), row, strict=True))
            for row in wording.comparison_rows(comparison)
        ]
    )
    targets = comparison.a.target, comparison.b.target
    for label, (ours, theirs) in {
        "system prompt": [t.system for t in targets],
        "template": [t.template for t in targets],
    }.items():
        if ours != theirs:
            show.side_by_side(ours, theirs, (f"A's {label}", f"B's {label}"))
    pairs(app, comparison, first, second)
    st.subheader("By category, the largest drop first")
    widgets.table(
        [
            dict(zip(("Category", "A", "B", "B − A"), row, strict=True))
            for row in wording.compared_categories(comparison)
        ]
    )
