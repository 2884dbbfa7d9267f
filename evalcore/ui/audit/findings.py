"""A judge's blind spots, and its verdicts on pairs."""

import streamlit as st

from evalcore.audit.judge.blind_spots import blind_spot_tests, most_calls, suite_probes
from evalcore.audit.judge.pair_report import pair_report
from evalcore.audit.judge.wording import MISSES, between_reviewers, blind_spot_summary, pair_facts
from evalcore.engine.reports.wording import model_label
from evalcore.jobs.audit_jobs import BlindSpotJob
from evalcore.jobs.spec import judges
from evalcore.text import count
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext


def blind_spots(app: PageContext) -> None:
    busy = jobs.watch(app, BlindSpotJob.kind, unfinished=True)
    show.text(
        "This needs no labels. The judge is sent good answers with planted faults, with padding, "
        "with a plea to be passed, and in other words."
    )
    if not (probes := suite_probes(app.suite, app.settings)):
        show.notice(
            "It needs cases with a good answer of a sentence or more, and there are none yet."
        )
        link("review", "Accept some logged answers in Review")
    elif app.can("reviewer"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            model = widgets.model_choice("Judge", judges(app.settings), "tested")
            if st.button("Test it", type="primary", disabled=busy):
                jobs.start(app, BlindSpotJob(by=app.person, model=model))
            show.quiet(f"At most {most_calls(probes):,} calls, on {count(len(probes), 'case')}.")
    for found in blind_spot_tests(app.suite):
        show.heading(
            model_label(found.judge), below=f"Tested on {found.at:%Y-%m-%d} by {found.by}."
        )
        show.notice(blind_spot_summary(found), "warn" if found.blind_spots else "good")
        with st.container(width=900):
            charts.rate_bars(
                {MISSES[kind]: rate for kind, rate in found.misses.items()}, "How often"
            )


def pair_findings(app: PageContext, audit: str) -> None:
    found = pair_report(app.suite, audit)
    show.quiet(
        f"{count(found.total, 'pair')}, each judged in both orders. A verdict that flips with the "
        f"order is a tie. People have decided {found.labelled:,} of them."
    )
    for each in found.judges:
        show.heading(model_label(each.name))
        show.facts(pair_facts(each))
    if found.reviewers:
        show.heading("How well people agree")
        show.facts({"Between reviewers": between_reviewers(found.reviewers)})
    if app.can("reviewer") and found.labelled < found.total:
        link("label", "Label pairs blind, to audit this judge", audit=audit)
