"""Whether the judge can be trusted, and what the true pass rate is."""

from functools import partial

import streamlit as st

from evalcore.core.stats import Estimate
from evalcore.core.text import count
from evalcore.evals.reports.summaries import model_label
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.audits import audit_choice, browse_outputs, criterion_choice, pair_report
from evalcore.ui.markup import TONES
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty_state, page
from evalcore.workspace.api import offered_judges
from evalcore.workspace.audits.api import Report, ScoreFindings, max_judge_calls
from evalcore.workspace.audits.display import (
    MEASURE_LABELS,
    MISSES,
    SHORT_LABELS,
    blind_spot_summary,
    criteria_rows,
    findings_rows,
    report_facts,
    reviewer_rows,
    score_facts,
)

MAX_DISPUTED = 200


def confusion_table(report: Report) -> None:
    shares = report.sample.confusion(*report.sample.shares)
    cells = {
        "pass": (shares.true_pass, shares.false_pass),
        "fail": (shares.false_fail, shares.true_fail),
    }
    widgets.table(
        [
            {"The judge says": verdict}
            | {
                f"People {name}": f"{counts[name]} ({share:.0%} of all)"
                for name, share in zip(cells, cells[verdict], strict=True)
            }
            | {"Unsure": counts["unsure"], "Tied": counts["tie"]}
            for verdict, counts in report.counts.items()
        ]
    )
    st.caption(
        "The counts are the sample's, and the shares are weighted to all verdicts. Unsure "
        "and tied labels widen every interval."
    )


def estimate_of(report: Report, name: str) -> Estimate | None:
    if name in SHORT_LABELS:
        return report.overall.measures[name]
    return report.reviewers.agreement if report.reviewers else None


def over_time(app: PageContext) -> None:
    reports = app.suite.audits.reports_over_time()
    if len(reports) < 2:
        return
    st.subheader("Over time")
    measures = SHORT_LABELS | {"reviewers": "Between reviewers"}
    name = st.segmented_control(
        "Measure",
        list(measures),
        format_func=measures.__getitem__,
        default="agreement",
        required=True,
        label_visibility="collapsed",
    )
    rows = [
        {"step": f"{each.name}, {each.at:%d %b}", "series": each.judge} | vars(estimate)
        for each in reports
        if (estimate := estimate_of(each, name))
    ]
    if rows:
        charts.over_time(rows, measures[name], is_share=name != "kappa", x_title="Verdicts of")


def headline_metrics(report: Report, corrected: Estimate) -> None:
    overall = report.overall
    show.notice(report.trust.advice, TONES[report.trust.finding])
    with st.container(horizontal=True):
        widgets.rate_metric("The judge's pass rate", overall.judge_rate)
        help_ = "What people would say, if they labelled every one of these outputs."
        widgets.rate_metric("Corrected pass rate", corrected, help_)
        if agreement := overall.measures["agreement"]:
            widgets.rate_metric("Agreement with people", agreement)
        if kappa := overall.measures["kappa"]:
            interval = f"95% interval {kappa.low:.2f} to {kappa.high:.2f}"
            help_ = "0 is chance, 1 is perfect, and 0.6 is good."
            widgets.metric("Cohen's kappa", f"{kappa.value:.2f}", interval, help_)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Where it goes wrong")
        confusion_table(report)
    with right:
        st.subheader("In detail")
        error_rates = MEASURE_LABELS["false_pass_rate"], MEASURE_LABELS["false_fail_rate"]
        facts, shown = report_facts(report), ("Labelled", *error_rates, "Weakest criterion")
        show.facts({"Judge": model_label(report.judge)} | {name: facts.get(name) for name in shown})


def score_analysis(findings: ScoreFindings) -> None:
    st.subheader("Its scores")
    left, right = st.columns(2, gap="large")
    with left:
        if findings.curve:
            charts.errors_by_threshold(
                findings.curve, findings.best.mark if findings.best else None
            )
    with right:
        show.facts(score_facts(findings))


def reviewer_agreement(app: PageContext, report: Report) -> None:
    st.subheader("How well people agree")
    show.facts({"Between reviewers": report_facts(report)["Between reviewers"]})
    widgets.table(reviewer_rows(report))
    if report.split:
        label = (
            f"The {count(len(report.split), 'output')} that one person passed and another failed"
        )
        box = st.expander(label, report.trust.finding == "unclear", key="split", on_change="rerun")
        with box:
            if box.open:
                ids = report.split[:MAX_DISPUTED]
                browse_outputs(
                    app.suite.audits.outputs_by_id(report.name, ids, report.criterion), "split"
                )


def agreement_report(app: PageContext) -> None:
    top = st.container(horizontal=True, vertical_alignment="bottom")
    with top:
        audit = audit_choice(app, pairs=True, labelled_first=True)
    if app.suite.audits.is_pair_audit(audit):
        pair_report(app, audit)
        return
    report = app.suite.audits.report(audit)
    with top:
        if criterion := criterion_choice(list(report.by_criterion), "All together"):
            report = app.suite.audits.report(audit, criterion)
    if rows := criteria_rows(report):
        widgets.table(rows)
    if report.overall.corrected is None:
        empty_state(
            "No sampled verdict has a label yet. About 50 labels make a useful report.", "label"
        )
    headline_metrics(report, report.overall.corrected)
    if report.scores:
        score_analysis(report.scores)
    if report.reviewers:
        reviewer_agreement(app, report)
    if len(report.by_category) > 1:
        st.subheader("By category, with 95% intervals")
        widgets.table(findings_rows("Category", report.by_category))
    over_time(app)


def blind_spots(app: PageContext) -> None:
    busy = jobs.watch(app, "blind spots", hide_done=True)
    show.text(
        "This needs no labels. The judge is sent good answers with planted faults, with padding, "
        "with a plea to be passed, and in other words."
    )
    if not (probes := app.suite.audits.blind_spot_probes()):
        show.notice(
            "It needs cases with a good answer of a sentence or more, and there are none yet."
        )
        link("review", "Accept some logged answers in Review")
    elif app.can("reviewer"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            model = widgets.model_choice("Judge", offered_judges(app.settings), "tested")
            if st.button("Test it", type="primary", disabled=busy):
                jobs.start(app, partial(app.suite.audits.test_judge, model=model))
            show.quiet(
                f"At most {max_judge_calls(probes):,} calls, on {count(len(probes), 'case')}."
            )
    for test in app.suite.audits.blind_spot_tests():
        show.heading(model_label(test.judge), below=f"Tested on {test.at:%Y-%m-%d} by {test.by}.")
        show.notice(blind_spot_summary(test), "warn" if test.blind_spots else "good")
        with st.container(width=900):
            rates = {MISSES[kind]: rate for kind, rate in test.misses.items()}
            charts.rate_bars(rates, "How often")


VIEWS = {"Against people": agreement_report, "Blind spots": blind_spots}
with page(
    "judge_report", "Whether the judge can be trusted, and what the true pass rate is."
) as app:
    view, tab = widgets.view_tabs(list(VIEWS))
    with tab:
        VIEWS[view](app)
