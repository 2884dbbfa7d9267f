"""Verdicts and labels that come in as files."""

from functools import partial

import streamlit as st

from evalcore.audit.judge import label_files
from evalcore.audit.judge.ratings import LabelColumn, PassMark
from evalcore.audit.judge.verdict_files import import_verdicts, verdicts_in
from evalcore.audit.judge.verdicts import is_pair_audit
from evalcore.logs.reading.scales import Scale
from evalcore.ui import show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext


def spreadsheet(app: PageContext, audit: str) -> None:
    if not (is_pairs := is_pair_audit(app.suite, audit)):
        sheet = partial(label_files.blind_sheet, app.suite, audit, app.person, "xlsx")
        widgets.download("Download your part as Excel", sheet, "labels.xlsx")
    source = widgets.upload(
        "The sheet, with pass, fail, unsure or a rating in its label column", "labels"
    )
    if not source:
        return
    column = None if is_pairs else label_files.labels_in(source.name, source.all_rows())
    needs_mark = bool(column and (column.is_rated or column.doubt))
    mark = rating_fields(column) if column and needs_mark else None
    if st.button("Import the labels", disabled=needs_mark and mark is None):
        widgets.end_import(label_files.import_labels(app.suite, audit, source, app.person, mark))


def rating_fields(column: LabelColumn) -> PassMark | None:
    """Ask for the scale of a column of ratings, and return it once every field is filled."""
    show.text(f"The {column.name} column holds ratings. Say their scale, and which ones pass.")
    if column.doubt:
        show.quiet("Each is 1. If that means a pass, the scale is 0 to 1, and 1 passes.")
    with st.container(horizontal=True):
        low, high, lowest = map(number, ("Worst rating", "Best rating", "Lowest that passes"))
    if low is None or high is None or lowest is None:
        return None
    return PassMark(lowest, Scale(low, high))


def score_field(column: LabelColumn) -> PassMark | None:
    """Ask for the pass mark of a column of scores."""
    show.text(f"The {column.name} column holds scores. Say which ones pass.")
    lowest = number("Lowest score that passes")
    return None if lowest is None else PassMark(lowest)


def number(name: str) -> float | None:
    return st.number_input(name, value=None, step=1.0, format="%g", width=200)


def verdicts_form(app: PageContext) -> None:
    source = widgets.upload(
        "A table with id, input, output, and judge_verdict or judge_score", "verdicts"
    )
    form = Form(app, "verdicts")
    suggested = source.path.stem if source else ""
    name = st.text_input("A name for these verdicts", **form.value("name", suggested))
    if not source:
        return
    column = verdicts_in(source.name, source.all_rows())
    needs_mark = bool(column.is_rated or column.doubt)
    mark = score_field(column) if needs_mark else None
    if st.button("Import the verdicts", disabled=needs_mark and mark is None):
        report = import_verdicts(app.suite, source, name, app.person, mark=mark)
        form.clear()
        st.query_params["audit"] = name
        widgets.end_import(report)
