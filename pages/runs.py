"""One run: its verdict, its pass rate by category, and every case."""

import streamlit as st

from evalcore.disk import json_bytes
from evalcore.engine.reports import wording
from evalcore.results import Results
from evalcore.runs.history import import_run, list_runs, load_run
from evalcore.text import shorten
from evalcore.ui import jobs, show, widgets
from evalcore.ui.navigation import go
from evalcore.ui.run_view import result_detail, run_choice, summary
from evalcore.ui.shell import PageContext, empty, errors_shown, page


def import_results(app: PageContext) -> None:
    with st.popover("Import results from CI", icon=":material/upload:"), errors_shown():
        key = widgets.upload_key("results")
        if file := st.file_uploader("A results file, from `evalcore run --out`", ["json"], key=key):
            number = import_run(app.suite, file.getvalue(), file.name)
            widgets.clear_uploads()
            go("runs", run=number)


def cases(app: PageContext, results: Results) -> None:
    st.subheader("Cases")
    problems = wording.problems(results)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=300):
            category = widgets.choice("Category", list(results.by_category), "of_category")
        everything = st.toggle(
            "Also those that passed", not problems, key="passed_too", bind="query-params"
        )
    listed = problems + [result for result in results.cases if result.passed and everything]
    listed = [result for result in listed if category in (None, result.category)]
    if not listed:
        show.notice("Every one of these passed.", "good")
        return
    rows = [
        {
            "Id": r.id,
            "Outcome": r.status,
            "Category": r.category,
            "Message": shorten(r.case.input, 100),
            "Why": shorten(r.reason, 160),
        }
        for r in listed
    ]
    chosen = (
        widgets.pick(listed, rows, "result", lambda r: r.id, Outcome=80, Message=300, Why=380)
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
    cases(app, results)
