"""The stored runs, and one of them: its verdict, its pass rate by category, and every case."""

from collections.abc import Mapping, Sequence

import streamlit as st

from evalcore.core.disk import json_bytes
from evalcore.core.results import NO_VALUE, CaseResult, Results, cause_rates, classification_of
from evalcore.evals.plan import slice_fields
from evalcore.evals.reports import summaries
from evalcore.evals.reports.html import html
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.failures.modes import QUEUE
from evalcore.ui.navigation import go, link
from evalcore.ui.runs import summary as labels
from evalcore.ui.runs.choices import resuming, run_table
from evalcore.ui.runs.result import cases_behind, pick_result, result_detail, verdict
from evalcore.ui.runs.summary import summary
from evalcore.ui.shell import PageContext, empty, errors_shown, page
from evalcore.workspace.runs.api import StoredRun
from evalcore.workspace.runs.display import run_name

FLAKY = "flaky"


def import_results(app: PageContext) -> None:
    if not app.can("reviewer"):
        return
    with st.popover("Import results from CI", icon=":material/upload:"), errors_shown():
        key = widgets.upload_key("results")
        if file := st.file_uploader("The results file of a run made elsewhere", ["json"], key=key):
            number = app.suite.runs.import_file(file.getvalue(), file.name)
            widgets.clear_uploads()
            go("runs", run=number)


def filtered(results: Results) -> list[CaseResult]:
    """Draw the filters, and return the cases that they admit, with the problems first."""
    problems = summaries.problems(results)
    fields = slice_fields(result.case for result in results.cases)[1:]
    kinds = {stage: f"Failed in {summaries.STAGE_NAMES[stage]}" for stage in results.failed_in}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = {"category": slice_choice("Category", list(results.by_category), "of_category")}
        if field := slice_choice("Field", fields, "field", "None"):
            wanted[field] = slice_choice("Value", list(results.by(field)), "value")
        only = slice_choice("Only", kinds | ({FLAKY: "Flaky"} if results.flaky else {}), "only")
        causes: dict[str, str] = {
            c: f"{summaries.CAUSE_NAMES[c]} ({len(ids):,})" for c, ids in results.causes.items()
        }
        cause = slice_choice("Cause", causes, "cause")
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


def slice_choice(
    label: str, options: Mapping[str, str] | Sequence[str], key: str, placeholder: str = "All"
) -> str | None:
    if not options:
        return None
    with st.container(width=230):
        return widgets.choice(label, options, key, placeholder)


def failure_causes(app: PageContext, results: Results, number: int) -> None:
    st.subheader("Why cases failed")
    rates = {summaries.CAUSE_NAMES[cause]: rate for cause, rate in cause_rates(results).items()}
    with st.container(width=760):
        charts.rate_bars(rates, "Share of the failures")
    if app.can("reviewer"):
        link("logs", "Read the failures, and note what went wrong", view=QUEUE, run=number)


def cases(
    app: PageContext,
    results: Results,
    cell: tuple[str, list[str]] | None,
    open_above: CaseResult | None,
) -> None:
    st.subheader("Cases")
    if cell:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.notice(f"{cell[0]}.")
            st.button("Show all cases", on_click=labels.clear_cell)
    listed = (
        [result for result in results.cases if result.id in cell[1]] if cell else filtered(results)
    )
    if not listed:
        return
    chosen = pick_result(listed, "result") or listed[0]
    if chosen is open_above:
        show.quiet(f"{chosen.id} is open above, under the gate's verdict.")
        return
    with st.container(border=True):
        result_detail(app, chosen)


def title_and_files(app: PageContext, run: StoredRun, results: Results) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container():
            show.heading(run_name(run), below=results.description)
        widgets.download("Report", lambda: html(results), f"report-{run.number}.html")
        widgets.download(
            "Results file", lambda: json_bytes(results.to_json()), f"results-{run.number}.json"
        )
        import_results(app)


with page("runs", "See how a system did on the set, and why each case failed.") as app:
    jobs.watch(app, "run", unfinished=True)
    is_resuming = jobs.watch(app, "resumed run")
    runs = app.suite.runs.list()
    if not runs:
        import_results(app)
        empty("There are no runs yet.", "new_run")
    run = run_table(runs)
    results = app.suite.runs.get(run.number)
    title_and_files(app, run, results)
    finding = verdict(results)
    if results.stopped:
        resuming(app, run, runs, busy=is_resuming)
    opened = cases_behind(app, results, finding) if finding else None
    summary(app, results)
    if results.causes:
        failure_causes(app, results, run.number)
    if classification := classification_of(results.cases):
        labels.classifier_report(classification, results.cases)
    cases(app, results, labels.chosen_cell(classification) if classification else None, opened)
