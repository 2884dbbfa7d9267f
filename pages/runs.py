"""The stored runs, and one of them: its verdict, its pass rate by category, and every case."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from evalcore.core.disk import json_bytes
from evalcore.core.errors import InputError
from evalcore.core.results import NO_VALUE, CaseResult, Results, cause_rates, classification_of
from evalcore.core.stats import interval_text
from evalcore.core.text import count
from evalcore.evals.plan import slice_fields
from evalcore.evals.reports import summaries
from evalcore.evals.reports.html import html
from evalcore.evals.reports.summaries import headline, passes, possible_rate
from evalcore.models.chat.prices import dollars
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.navigation import link, switch_page
from evalcore.ui.production import QUEUE_TAB
from evalcore.ui.run_results import (
    CELL,
    classifier_report,
    finding_cases,
    gate_verdict,
    result_detail,
    run_figures,
    run_summary,
    select_result,
    selected_cell,
)
from evalcore.ui.shell import PageContext, empty_state, errors_shown, page
from evalcore.ui.sources import fetch_runs_button
from evalcore.workspace.runs.api import StoredRun, queued, reviewed_result
from evalcore.workspace.runs.display import origin_of, reviewed_line, run_label

FLAKY = "flaky"
RESUME_HELP = (
    "Answers that it had are reused, unless the target or the judge has changed since. "
    "The whole is kept as a new run."
)


def run_row(run: StoredRun) -> dict[str, object]:
    summary, rate = run.summary, possible_rate(run.summary)
    return {
        "Run": run.number,
        "UTC": f"{summary.run_at:%Y-%m-%d %H:%M}",
        "Target": summary.target.name,
        "Verdict": "Stopped early" if summary.stopped else headline(summary),
        "Passed": passes(summary),
        "Pass rate": f"{rate.value:.0%}" if rate else "",
        "95% interval": interval_text(rate.value, rate.low, rate.high) if rate else "",
        "Cost": dollars(summary.cost.total),
        "By": summary.owner,
        "Description": summary.description or origin_of(run),
    }


def offer_resume(
    app: PageContext, run: StoredRun, runs: Sequence[StoredRun], *, busy: bool
) -> None:
    """Offer to resume a stopped run, or link to the run that resumed it."""
    for later in runs:
        if later.options and later.options.resumes == run.number:
            link("runs", f"It was resumed as run {later.number}", run=later.number)
            return
    if not app.can("reviewer"):
        return
    try:
        options = app.suite.runs.options_to_resume(run)
    except InputError as error:
        show.quiet(str(error))
        return
    ceiling = app.settings.run.max_cost
    with st.container(horizontal=True, vertical_alignment="bottom"):
        limit = st.number_input(
            "Spending limit for the rest, in US dollars",
            1e-4,
            value=None if options.run.max_cost is None else max(options.run.max_cost, 1e-4),
            step=1.0,
            format="%g",
            placeholder="None",
            key=f"resume-limit-{run.number}",
            width=300,
        )
        if st.button("Resume the run", type="primary", help=RESUME_HELP, disabled=busy):
            jobs.start(app, partial(app.suite.runs.resume, number=run.number, max_cost=limit))
    if ceiling:
        show.quiet(f"The server's settings allow at most {dollars(ceiling)} at a time.")


def import_results(app: PageContext) -> None:
    if not app.can("reviewer"):
        return
    with st.popover("Import results from CI", icon=":material/upload:"), errors_shown():
        key = widgets.upload_key("results")
        if file := st.file_uploader("The results file of a run made elsewhere", ["json"], key=key):
            number = app.suite.runs.import_file(file.getvalue(), file.name)
            widgets.clear_uploads()
            switch_page("runs", run=number)


def filter_results(results: Results) -> list[CaseResult]:
    """Draw the filters, and return the matching results, with failures and errors first."""
    problems = summaries.problems(results)
    fields = slice_fields(result.case for result in results.cases)[1:]
    kinds = {stage: f"Failed in {summaries.STAGE_NAMES[stage]}" for stage in results.failed_in}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = {"category": optional_filter("Category", list(results.by_category), "of_category")}
        if field := optional_filter("Field", fields, "field", "None"):
            wanted[field] = optional_filter("Value", list(results.by(field)), "value")
        only = optional_filter("Only", kinds | ({FLAKY: "Flaky"} if results.flaky else {}), "only")
        causes: dict[str, str] = {
            c: f"{summaries.CAUSE_NAMES[c]} ({len(ids):,})" for c, ids in results.causes.items()
        }
        cause = optional_filter("Cause", causes, "cause")
        everything = st.toggle(
            "Also those that passed", not problems, key="passed_too", bind="query-params"
        )
    listed = problems + [r for r in results.cases if r.passed]
    if only:
        listed = [r for r in listed if (r.is_flaky if only == FLAKY else r.failed_in == only)]
    if cause:
        listed = [r for r in listed if r.cause == cause]
    for name, value in wanted.items():
        listed = [r for r in listed if value in (None, *(r.case.values_of(name) or [NO_VALUE]))]
    shown = [r for r in listed if everything or only == FLAKY or not r.passed]
    if not listed:
        show.notice("No case matches these filters.")
    elif not shown:
        show.notice("Every one of these passed.", "good")
    return shown


def optional_filter(
    label: str, options: Mapping[str, str] | Sequence[str], key: str, placeholder: str = "All"
) -> str | None:
    if not options:
        return None
    with st.container(width=230):
        return widgets.url_filter(label, options, key, placeholder)


def failure_causes(app: PageContext, results: Results, number: int) -> None:
    st.subheader("Why cases failed")
    rates = {summaries.CAUSE_NAMES[cause]: rate for cause, rate in cause_rates(results).items()}
    with st.container(width=760):
        charts.rate_bars(rates, "Share of the failures")
    if app.can("reviewer"):
        link("logs", "Read the failures, and note what went wrong", view=QUEUE_TAB, run=number)


def case_results(
    app: PageContext,
    results: Results,
    cell: tuple[str, list[str]] | None,
    open_above: CaseResult | None,
) -> None:
    st.subheader("Cases")
    if cell:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.notice(f"{cell[0]}.")
            st.button("Show all cases", on_click=widgets.clear_param, args=(CELL,))
    listed = [r for r in results.cases if r.id in cell[1]] if cell else filter_results(results)
    if not listed:
        return
    chosen = select_result(listed, "result") or listed[0]
    if chosen is open_above:
        show.quiet(f"{chosen.id} is open above, under the gate's verdict.")
        return
    with st.container(border=True):
        result_detail(app, chosen)


def run_bar(app: PageContext, runs: Sequence[StoredRun]) -> tuple[StoredRun, Results]:
    """Draw the choice of a run, which defaults to the newest, and its downloads."""
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container():
            names = {str(each.number): run_label(each) for each in runs}
            number = int(widgets.url_select("Run", names, "run", labelled=False))
        run, results = next(r for r in runs if r.number == number), app.suite.runs.get(number)
        widgets.download("Report", lambda: html(results), f"report-{run.number}.html")
        widgets.download(
            "Results file", lambda: json_bytes(results.to_json()), f"results-{run.number}.json"
        )
        fetch_runs_button(app)
        import_results(app)
    if origin := origin_of(run):
        show.quiet(origin)
    return run, results


def review_summary(app: PageContext, run: StoredRun) -> None:
    """Show what people made of a run's changed answers, and link to those that wait."""
    answers = app.suite.runs.changed_answers(run.number)
    reviewed, waiting = reviewed_result(answers), queued(answers)
    if reviewed.read:
        show.notice(reviewed_line(reviewed))
    if waiting and app.can("reviewer"):
        link("changes", f"Review {count(len(waiting), 'changed answer')}", run=run.number)


with page("runs", "See how a system did on the set, and why each case failed.") as app:
    jobs.watch(app, "run", hide_done=True)
    is_resuming = jobs.watch(app, "resumed run")
    jobs.watch(app, "ci runs")
    runs = app.suite.runs.list()
    if not runs:
        fetch_runs_button(app)
        import_results(app)
        empty_state("There are no runs yet.", "new_run")
    run, results = run_bar(app, runs)
    finding = gate_verdict(results)
    run_figures(app, results, run.number)
    review_summary(app, run)
    if results.stopped:
        offer_resume(app, run, runs, busy=is_resuming)
    opened = finding_cases(app, results, finding) if finding else None
    run_summary(app, results, run.number)
    if results.causes:
        failure_causes(app, results, run.number)
    if classification := classification_of(results.cases):
        classifier_report(classification, results.cases)
    case_results(app, results, selected_cell(classification) if classification else None, opened)
    if runs[1:]:
        st.subheader("All runs")
        widgets.table(list(map(run_row, runs)), Run=55)
