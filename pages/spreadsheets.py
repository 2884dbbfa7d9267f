"""Edit the cases in a spreadsheet, or bring in cases that a team already has."""

from collections.abc import Sized
from functools import partial

import streamlit as st

from evalcore.core.text import shorten
from evalcore.formats.other_tools.reader import mappable_columns
from evalcore.formats.sheets import SheetFormat
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import SUFFIXES, YAML_SUFFIXES, Table
from evalcore.ui import show, widgets
from evalcore.ui.cases.editing import choose_values
from evalcore.ui.shell import PageContext, errors_shown, page
from evalcore.workspace.sync.api import Preview, is_export

MOST_SHOWN = 25
FORMATS: dict[SheetFormat, str] = {"xlsx": "For Excel", "csv": "As CSV"}
MAPPED_FIELDS = (
    *("input", "expected_output", "history", "context", "category", "id"),
    *("expected_contains", "must_not_contain", "rubric", "expected_label", "kind", "tags"),
    *("expected_tools", "forbidden_tools"),
)
"""The fields that always have a control. Any other has one when a column is guessed for it."""


def download(app: PageContext) -> None:
    def sheet(form: SheetFormat) -> bytes:
        return app.suite.files.case_sheet().to_bytes(form)

    if app.suite.cases.counts().is_empty:
        return
    st.subheader("Download")
    st.caption(
        "Put one phrase or tag on each line of a cell. For a new case, add a row and "
        "leave its id empty."
    )
    with st.container(horizontal=True):
        for form, label in FORMATS.items():
            widgets.download(label, partial(sheet, form), f"cases.{form}")
    for warning in app.suite.files.sheet_warnings()[:MOST_SHOWN]:
        show.notice(warning, "warn")


def conflicts(found: Preview) -> dict[str, list[str]]:
    """Show each conflict, and return by case the fields in which the sheet's value is chosen."""
    chosen = {}
    for conflict in found.conflicts[:MOST_SHOWN]:
        with st.container(border=True):
            if conflict.merge and not conflict.held_out:
                below = "Someone else changed it too. The value not kept stays in its history."
                show.heading(conflict.name, "conflict", below=below)
                key, sides = f"sheet-{conflict.name}", ("Theirs", "Yours")
                fields = conflict.merge.conflicts
                chosen[conflict.case.id] = choose_values(fields, key, sides, mine=False)
                asked = {each.field for each in fields}
                show.changes([each for each in conflict.changes if each.field not in asked])
            else:
                show.notice(str(conflict.notice), "warn")
                show.changes(conflict.changes)
    if more := found.conflicts[MOST_SHOWN:]:
        widgets.table([{"Also in conflict": str(each.notice)} for each in more])
    return chosen


def details(found: Preview) -> None:
    widgets.rejected_rows(ImportReport(rejected=found.rejected, warnings=found.warnings))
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


def mapping_form(source: Table) -> dict[str, str]:
    """Let a person choose each field's column. The mapping is empty while the guess stands."""
    columns, guess = mappable_columns(source)
    if not columns:
        return {}
    mapping = widgets.column_mapping([*MAPPED_FIELDS, *guess], columns, guess, source.name)
    is_guess = all(column == guess.get(field, "") for field, column in mapping.items())
    return {} if is_guess else {f: column for f, column in mapping.items() if column or f in guess}


def upload(app: PageContext, source: Table) -> None:
    if is_export(source):
        if st.button("Restore this export, with its approvals", type="primary"):
            widgets.end_import(app.suite.files.restore_export(source))
        return
    mapping = mapping_form(source)
    found = app.suite.files.preview_import(source, mapping=mapping)
    groups: dict[str, Sized] = {
        "New": found.new,
        "Changed": found.changed,
        "Unchanged": found.unchanged,
        "Conflicts": found.conflicts,
        "Unreadable": found.rejected,
    }
    if not any(groups.values()):
        raise source.no_rows()
    with st.container(horizontal=True):
        for label, group in groups.items():
            widgets.metric(label, f"{len(group):,}")
    bar, keep_mine = st.container(), conflicts(found)
    if bar.button(
        "Send the changes to review",
        type="primary",
        disabled=not (found.new or found.changed or found.conflicts),
    ):
        report = app.suite.files.import_cases(source, mapping, keep_mine)
        widgets.end_import(report, "The changes wait for review.")
    details(found)


with page(
    "spreadsheets", "Edit many cases at once. Nothing changes in the set until it is reviewed."
) as app:
    download(app)
    if app.can("reviewer"):
        st.subheader("Upload")
        label = (
            "An edited spreadsheet, any table of cases, promptfoo tests, DeepEval goldens or "
            "an exported zip"
        )
        if source := widgets.upload(label, "cases", [*SUFFIXES, *YAML_SUFFIXES, ".zip"]):
            with errors_shown():
                upload(app, source)
