"""Whether the judge can be trusted, and what the true pass rate is."""

import streamlit as st

from evalcore.audit.judge.report import Report, report, reports_over_time
from evalcore.audit.judge.wording import MEASURE_LABELS, report_facts
from evalcore.engine.reports.wording import model_label
from evalcore.stats import Estimate
from evalcore.ui import charts, show, widgets
from evalcore.ui.audit_view import audit_choice
from evalcore.ui.markup import TONES
from evalcore.ui.shell import PageContext, empty, page

SHORT = {
    "agreement": "Agreement",
    "kappa": "Kappa",
    "false_pass_rate": "False passes",
    "false_fail_rate": "False fails",
}


def brief(estimate: Estimate | None, form: str = ".0%") -> str:
    return (
        f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
        if estimate
        else "not known"
    )


def confusion(found: Report) -> None:
    shares = found.sample.confusion(*found.sample.shares)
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
            for verdict, counts in found.counts.items()
        ]
    )
    st.caption(
        "The counts are the sample's, and the shares are weighted to all verdicts. Unsure "
        "and tied labels widen every interval."
    )


def measured(found: Report, name: str) -> Estimate | None:
    if name in SHORT:
        return found.overall.measures[name]
    return found.reviewers.agreement if found.reviewers else None


def over_time(app: PageContext) -> None:
    reports = reports_over_time(app.suite)
    if len(reports) < 2:
        return
    st.subheader("Over time")
    measures = SHORT | {"reviewers": "Between reviewers"}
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
        if (estimate := measured(each, name))
    ]
    if rows:
        charts.over_time(rows, measures[name], is_share=name != "kappa", steps="Verdicts of")


with page(
    "judge_report", "What people's labels say about the judge, and about the true pass rate."
) as app:
    audit = audit_choice(app)
    found = report(app.suite, audit)
    overall = found.overall
    if overall.corrected is None:
        empty("No sampled verdict has a label yet. About 50 labels make a useful report.", "label")
    show.notice(found.trust.advice, TONES[found.trust.finding])
    with st.container(horizontal=True):
        widgets.rate_metric("The judge's pass rate", overall.judge_rate)
        widgets.rate_metric(
            "Corrected pass rate",
            overall.corrected,
            "What people would say, if they labelled every one of these outputs.",
        )
        if agreement := overall.measures["agreement"]:
            widgets.rate_metric("Agreement with people", agreement)
        if kappa := overall.measures["kappa"]:
            widgets.metric(
                "Cohen's kappa",
                f"{kappa.value:.2f}",
                f"95% interval {kappa.low:.2f} to {kappa.high:.2f}",
                "0 is chance, 1 is perfect, and 0.6 is good.",
            )
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Where it goes wrong")
        confusion(found)
    with right:
        st.subheader("In detail")
        shown = (
            "Labelled",
            MEASURE_LABELS["false_pass_rate"],
            MEASURE_LABELS["false_fail_rate"],
            "Between reviewers",
        )
        show.facts(
            {"Judge": model_label(found.judge)}
            | {name: report_facts(found).get(name) for name in shown}
        )
    if len(found.by_category) > 1:
        st.subheader("By category, with 95% intervals")
        widgets.table(
            [
                {
                    "Category": name,
                    "Labels": f"{each.labelled} of {each.judge_rate.total}",
                    "Corrected rate": brief(each.corrected),
                }
                | {
                    words: brief(each.measures[key], ".2f" if key == "kappa" else ".0%")
                    for key, words in SHORT.items()
                }
                for name, each in found.by_category.items()
            ]
        )
    over_time(app)
