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
from evalcore.ui.cases.editing import conflict_choices
from evalcore.ui.shell import PageContext, errors_shown, page
from evalcore.workspace.sync.api import Preview, is_export

MAX_SHOWN = 25
FORMATS: dict[SheetFormat, str] = {"xlsx": "For Excel", "csv": "As CSV"}
MAPPED_FIELDS = (
    *("input", "expected_output", "history", "context", "category", "id"),
    "expected_facts",
    *("expected_contains", "must_not_contain", "rubric", "expected_label", "kind", "tags"),
    *("expected_tools", "forbidden_tools"),
)
"""The fields that always get a selector. Others get one only if a column is guessed for them."""


def download_sheet(app: PageContext) -> None:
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
    show.warnings(app.suite.files.sheet_warnings()[:MAX_SHOWN])


def choose_conflicts(preview: Preview) -> dict[str, list[str]]:
    """Show each conflict. Return, by case id, the fields where the sheet's value is kept."""
    chosen = {}
    for conflict in preview.conflicts[:MAX_SHOWN]:
        with st.container(border=True):
            if conflict.merge and not conflict.held_out:
                below = "Someone else changed it too. The value not kept stays in its history."
                show.heading(conflict.name, "conflict", below=below)
                key, labels = f"sheet-{conflict.name}", ("Theirs", "Yours")
                fields = conflict.merge.conflicts
                chosen[conflict.case.id] = conflict_choices(
                    fields, key, labels, default_to_mine=False
                )
                asked = {each.field for each in fields}
                show.changes([each for each in conflict.changes if each.field not in asked])
            else:
                show.notice(str(conflict.notice), "warn")
                show.changes(conflict.changes)
    if more := preview.conflicts[MAX_SHOWN:]:
        widgets.table([{"Also in conflict": str(each.notice)} for each in more])
    return chosen


def preview_details(preview: Preview) -> None:
    widgets.rejected_rows(ImportReport(rejected=preview.rejected, warnings=preview.warnings))
    if preview.new:
        show.heading("New")
        widgets.table(
            [
                {"Id": case.id, "Message": shorten(case.input, 160), "Category": case.category}
                for case in preview.new
            ]
        )
    for edit in preview.changed[:MAX_SHOWN]:
        show.heading(edit.name, "changed")
        show.changes(edit.changes)
    if more := preview.changed[MAX_SHOWN:]:
        widgets.table(
            [
                {"Also changed": e.name, "Fields": ", ".join(c.field for c in e.changes)}
                for e in more
            ]
        )


def mapping_form(source: Table) -> dict[str, str]:
    """Draw the column mapping. Return an empty mapping if the user kept the guess."""
    columns, guess = mappable_columns(source)
    if not columns:
        return {}
    mapping = widgets.column_mapping([*MAPPED_FIELDS, *guess], columns, guess, source.name)
    is_guess = all(column == guess.get(field, "") for field, column in mapping.items())
    return {} if is_guess else {f: column for f, column in mapping.items() if column or f in guess}


def import_form(app: PageContext, source: Table) -> None:
    if is_export(source):
        if st.button("Restore this export, with its approvals", type="primary"):
            widgets.finish_import(app.suite.files.restore_export(source))
        return
    mapping = mapping_form(source)
    preview = app.suite.files.preview_import(source, mapping=mapping)
    groups: dict[str, Sized] = {
        "New": preview.new,
        "Changed": preview.changed,
        "Unchanged": preview.unchanged,
        "Conflicts": preview.conflicts,
        "Unreadable": preview.rejected,
    }
    if not any(groups.values()):
        raise source.no_rows()
    with st.container(horizontal=True):
        for label, group in groups.items():
            widgets.metric(label, f"{len(group):,}")
    bar, keep_mine = st.container(), choose_conflicts(preview)
    if bar.button(
        "Send the changes to review",
        type="primary",
        disabled=not (preview.new or preview.changed or preview.conflicts),
    ):
        report = app.suite.files.import_cases(source, mapping, keep_mine)
        widgets.finish_import(report, "The changes wait for review.")
    preview_details(preview)


with page(
    "spreadsheets", "Edit many cases at once. Nothing changes in the set until it is reviewed."
) as app:
    download_sheet(app)
    if app.can("reviewer"):
        st.subheader("Upload")
        label = (
            "An edited spreadsheet, any table of cases, promptfoo tests, DeepEval goldens or "
            "an exported zip"
        )
        if source := widgets.upload(label, "cases", [*SUFFIXES, *YAML_SUFFIXES, ".zip"]):
            with errors_shown():
                import_form(app, source)
