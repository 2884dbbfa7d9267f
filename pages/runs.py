"""One run: its verdict, its pass rate by category, and every case."""

from collections.abc import Mapping, Sequence

import streamlit as st

from evalcore.disk import json_bytes
from evalcore.engine.reports import wording
from evalcore.engine.slices import slice_fields
from evalcore.results import NO_VALUE, CaseResult, Results, cause_rates, classification_of
from evalcore.runs.history import import_run, list_runs, load_run
from evalcore.text import shorten
from evalcore.ui import charts, jobs, show, widgets
from evalcore.ui.failures.modes import QUEUE
from evalcore.ui.navigation import go, link
from evalcore.ui.runs import labels
from evalcore.ui.runs.choices import run_choice
from evalcore.ui.runs.result import result_detail
from evalcore.ui.runs.summary import summary
from evalcore.ui.shell import PageContext, empty, errors_shown, page

FLAKY = "flaky"


def import_results(app: PageContext) -> None:
    with st.popover("Import results from CI", icon=":material/upload:"), errors_shown():
        key = widgets.upload_key("results")
        if file := st.file_uploader("The results file of a run made elsewhere", ["json"], key=key):
            number = import_run(app.suite, file.getvalue(), file.name, app.person)
            widgets.clear_uploads()
            go("runs", run=number)


def filtered(results: Results) -> list[CaseResult]:
    """Draw the filters, and return the cases that they admit, with the problems first."""
    problems = wording.problems(results)
    fields = slice_fields(result.case for result in results.cases)[1:]
    kinds = {stage: f"Failed in {wording.STAGE_NAMES[stage]}" for stage in results.failed_in}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = {"category": slice_choice("Category", list(results.by_category), "of_category")}
        if field := slice_choice("Field", fields, "field", "None"):
            wanted[field] = slice_choice("Value", list(results.by(field)), "value")
        only = slice_choice("Only", kinds | ({FLAKY: "Flaky"} if results.flaky else {}), "only")
        causes: dict[str, str] = {
            c: f"{wording.CAUSE_NAMES[c]} ({len(ids):,})" for c, ids in results.causes.items()
        }
        cause = slice_choice("Cause", causes, "cause")
        everything = st.toggle(
            "Also those that passed", not problems, key="passed_too", bind="query-params"
        )
    listed = problems + [r for r in results.cases if r.passed and (everything or only == FLAKY)]
    if only:
        listed = [r for r in listed if (r.is_flaky if only == FLAKY else r.failed_in == only)]
    if cause:
        listed = [r for r in listed if r.cause == cause]
    for name, value in wanted.items():
        listed = [r for r in listed if value in (None, *(r.case.values_of(name) or [NO_VALUE]))]
    return listed


def slice_choice(
    label: str, options: Mapping[str, str] | Sequence[str], key: str, placeholder: str = "All"
) -> str | None:
    if not options:
        return None
    with st.container(width=230):
        return widgets.choice(label, options, key, placeholder)


def failure_causes(app: PageContext, results: Results, number: int) -> None:
    st.subheader("Why cases failed")
    rates = {wording.CAUSE_NAMES[cause]: rate for cause, rate in cause_rates(results).items()}
    with st.container(width=760):
        charts.rate_bars(rates, "Share of the failures")
    if app.can("reviewer"):
        link("logs", "Read the failures, and note what went wrong", view=QUEUE, run=number)


def cases(app: PageContext, results: Results, cell: tuple[str, list[str]] | None) -> None:
    st.subheader("Cases")
    if cell:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.notice(f"{cell[0]}.")
            st.button("Show all cases", on_click=labels.clear_cell)
    listed = (
        [result for result in results.cases if result.id in cell[1]] if cell else filtered(results)
    )
    if not listed:
        show.notice("Every one of these passed.", "good")
        return
    rows = [
        {
            "Id": r.id,
            "Outcome": wording.outcome(r)
            + (f", {r.passes} of {len(r.trials)}" if r.is_flaky else ""),
            "Cause": wording.CAUSE_NAMES[r.cause] if r.cause else "",
            "Category": r.category,
            "Message": shorten(r.case.input, 100),
            "Why": shorten(r.reason, 160),
        }
        for r in listed
    ]
    chosen = (
        widgets.pick(listed, rows, "result", lambda r: r.id, Outcome=130, Message=300, Why=380)
        or listed
    )
    with st.container(border=True):
        result_detail(app, chosen[0])


with page("runs", "See how a system did on the set, and why each case failed.") as app:
    jobs.watch(app, "run", unfinished=True)
    runs = list_runs(app.suite)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if runs:
            number = run_choice("Run", runs, "run")
            results = load_run(app.suite, number)
            widgets.download(
                "Results file", lambda: json_bytes(results.to_json()), f"results-{number}.json"
            )
        if app.can("reviewer"):
            import_results(app)
    if not runs:
        empty("There are no runs yet.", "new_run")
    summary(app, results)
    if results.causes:
        failure_causes(app, results, number)
    if classification := classification_of(results.cases):
        labels.classifier_report(classification, results.cases)
    cases(app, results, labels.chosen_cell(classification) if classification else None)
