"""The held-out split: its monthly check and its access log."""

from functools import partial

import streamlit as st

from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.cases.detail import case_detail
from evalcore.ui.run_selectors import target_and_judge
from evalcore.ui.shell import PageContext, empty_state, errors_shown, page
from evalcore.workspace.api import due_phrase
from evalcore.workspace.cases.api import HoldoutCheck
from evalcore.workspace.cases.display import holdout_conclusion

OPENED, MAX_LOG_ROWS = "opened-held-out-case", 500


def check_results(checks: list[HoldoutCheck]) -> None:
    last = checks[-1]
    show.notice(
        f"{last.target}: {holdout_conclusion(last)}", "warn" if last.beyond_noise else "plain"
    )
    left, right = st.columns([1, 2], gap="large")
    with left:
        widgets.rate_metric("Dev, without regression cases and variations", last.dev.rate)
        if last.matched_dev:
            widgets.rate_metric("Dev, with the held-out mix of categories", last.matched_dev)
        widgets.rate_metric("Held-out", last.holdout.rate)
    with right:
        rows = [
            {"step": f"{n}. {check.at:%d %b}, {check.target}", "series": split}
            | {"value": tally.score, "low": tally.interval[0], "high": tally.interval[1]}
            for n, check in enumerate(checks, 1)
            for split, tally in (("Dev", check.dev), ("Held-out", check.holdout))
        ]
        charts.over_time(rows, "Pass rate", is_share=True, x_title="Check")


def open_case_form(app: PageContext) -> None:
    """Ask which held-out case to show and why, and then show it. The access is logged."""
    held_out = {
        each.number: f"#{each.number}: {each.category}, {each.kind}, {each.status}"
        for each in app.suite.holdout.list()
    }
    with st.form("open", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.selectbox("Case", list(held_out), format_func=held_out.__getitem__)
        reason = st.text_input("Why you need to see it")
        asked = st.form_submit_button("Open it, and log the look")
    if asked:
        st.session_state[OPENED] = (app.suite.key, app.suite.holdout.open(number, reason).case.id)
    suite_key, case_id = st.session_state.get(OPENED, (None, ""))
    if suite_key == app.suite.key:
        case_detail(app, app.suite.holdout.reread(case_id))


PURPOSE = (
    "Some cases are kept out of sight, to show whether the system only got good at the others."
)
with page("held_out", PURPOSE) as app:
    busy, status = jobs.watch(app, "holdout"), app.suite.overview.status()
    if not status.cases.holdout:
        empty_state("About one approved case in five is held out. There are none yet.", "review")
    check, opening, log = st.tabs(
        ["Monthly check", "Open a case", "Access log"], key="part", on_change="rerun"
    )
    if not opening.open:
        st.session_state.pop(OPENED, None)
    if check.open:
        with check, errors_shown():
            show.quiet(
                f"{status.cases.holdout:,} cases are held out. The check shows only totals, "
                f"and is {status.holdout_check and due_phrase(status.holdout_check)}."
            )
            if checks := app.suite.holdout.checks():
                check_results(checks)
            if app.can("reviewer"):
                target, judge = target_and_judge(app)
                if st.button("Run the check", type="primary", disabled=busy):
                    jobs.start(app, partial(app.suite.holdout.check, target=target, judge=judge))
    if opening.open:
        with opening, errors_shown():
            app.require("reviewer")
            open_case_form(app)
    if log.open:
        with log:
            rows = [
                {"UTC": f"{e.at:%Y-%m-%d %H:%M}", "Who": e.by, "What": e.subject, "Why": e.reason}
                for e in app.suite.holdout.access_log(MAX_LOG_ROWS)
            ]
            if not rows:
                empty_state("Nobody has looked at a held-out case.")
            widgets.table(rows)
