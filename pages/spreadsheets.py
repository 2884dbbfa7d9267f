"""Edit the cases in a spreadsheet, or bring in cases that a team already has."""

from collections.abc import Sized
from functools import partial

import streamlit as st

from evalcore.files.sheets import SheetFormat
from evalcore.files.tables.rows import ImportReport
from evalcore.files.tables.table import SUFFIXES, YAML_SUFFIXES, Table
from evalcore.golden.exchange.importer import Preview, import_cases, preview_cases
from evalcore.golden.exchange.restore import is_export, restore_export
from evalcore.golden.exchange.spreadsheet import case_sheet, sheet_warnings
from evalcore.golden.queries import case_counts
from evalcore.text import shorten
from evalcore.ui import show, widgets
from evalcore.ui.shell import PageContext, done, errors_shown, page

MOST_SHOWN = 25
FORMATS: dict[SheetFormat, str] = {"xlsx": "For Excel", "csv": "As CSV"}


def download(app: PageContext) -> None:
    def sheet(form: SheetFormat) -> bytes:
        return case_sheet(app.suite).to_bytes(form)

    if case_counts(app.suite).is_empty:
        return
    st.subheader("Download")
    st.caption(
        "Put one phrase or tag on each line of a cell. For a new case, add a row and "
        "leave its id empty."
    )
    with st.container(horizontal=True):
        for form, label in FORMATS.items():
            st.download_button(
                label, partial(sheet, form), f"cases.{form}", icon=":material/download:"
            )
    for warning in sheet_warnings(app.suite)[:MOST_SHOWN]:
        show.notice(warning, "warn")


def details(found: Preview) -> None:
    widgets.rejected_rows(ImportReport(rejected=found.rejected, warnings=found.warnings))
    for conflict in found.conflicts[:MOST_SHOWN]:
        with st.container(border=True):
            show.notice(str(conflict.refusal), "warn")
            for title, changes in (("Their change", conflict.theirs), ("Yours", conflict.changes)):
                show.heading(title)
                show.changes(changes)
    if found.new:
        show.heading("New")
        widgets.table(
            [
                {"Id": case.id, "Message": shorten(case.input, 160), "Category": case.category}
                for case in found.new
            ]
        )
    for edit in found.changed[:MOST_SHOWN]:
        show.heading(edit.name, "changed")
        show.changes(edit.changes)
    if more := found.changed[MOST_SHOWN:]:
        widgets.table(
            [
                {"Also changed": e.name, "Fields": ", ".join(c.field for c in e.changes)}
                for e in more
            ]
        )


def upload(app: PageContext, source: Table) -> None:
    if is_export(source):
        if st.button("Restore this export, with its approvals", type="primary"):
            report = restore_export(app.suite, source, app.person)
            widgets.clear_uploads()
            done(str(report))
        return
    found = preview_cases(app.suite, source)
    groups: dict[str, Sized] = {
        "New": found.new,
        "Changed": found.changed,
        "Unchanged": found.unchanged,
        "Conflicts": found.conflicts,
        "Unreadable": found.rejected,
    }
    with st.container(horizontal=True):
        for label, group in groups.items():
            widgets.metric(label, f"{len(group):,}")
    if st.button(
        "Send the changes to review",
        type="primary",
        disabled=not (found.new or found.changed or found.conflicts),
    ):
        report = import_cases(app.suite, source, app.person)
        widgets.clear_uploads()
        done(f"{report} The changes wait for review.")
    details(found)


with page(
    "spreadsheets", "Edit many cases at once. Nothing changes in the set until it is reviewed."
) as app:
    download(app)
    if app.can("reviewer"):
        st.subheader("Upload")
        label = (
            "An edited spreadsheet, golden JSON, promptfoo tests, DeepEval goldens or "
            "an exported zip"
        )
        if source := widgets.upload(label, "cases", [*SUFFIXES, *YAML_SUFFIXES, ".zip"]):
            with errors_shown():
                upload(app, source)
