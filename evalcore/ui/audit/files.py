"""Verdicts and labels that come in as files."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from evalcore.ui import show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext
from evalcore.workspace.audits.api import (
    LABEL_SCHEMA,
    VERDICT_SCHEMA,
    LabelColumn,
    LabelColumns,
    PassThreshold,
    Thresholds,
    criterion_suffix,
    map_verdicts,
    verdict_columns,
)
from evalcore.workspace.logs.api import Scale

VERDICT_LABELS = {
    "output": "Answer",
    "output_1": "A pair's first answer",
    "output_2": "A pair's second answer",
    "judge_verdict_swapped": "A pair's swapped verdict",
}


def label_sheet_form(app: PageContext, audit: str) -> None:
    """Offer the sample as a spreadsheet, and import the labels from an uploaded one."""
    if not (is_pairs := app.suite.audits.is_pair_audit(audit)):
        sheet = partial(app.suite.audits.blind_sheet, audit, "xlsx")
        widgets.download("Download your part as Excel", sheet, "labels.xlsx")
    source = widgets.upload(
        "The sheet, with pass, fail, unsure or a rating in its label column", "labels"
    )
    if not source:
        return
    guess = app.suite.audits.map_labels(audit, source)
    if not guess.rows:
        raise source.no_rows()
    mapping = widgets.column_mapping(LABEL_SCHEMA.fields, guess.columns, guess.mapping, "labels")
    thresholds: Thresholds | None = {}
    if not is_pairs:
        mapped = app.suite.audits.map_labels(audit, source, mapping)
        thresholds = ask_thresholds(app.suite.audits.label_columns(audit, mapped), rating_fields)
    if st.button("Import the labels", disabled=thresholds is None):
        report = app.suite.audits.import_labels(
            audit, source, thresholds=thresholds, mapping=mapping
        )
        widgets.finish_import(report)


def ask_thresholds(
    columns: LabelColumns, fields: Callable[[str | None, LabelColumn], PassThreshold | None]
) -> Thresholds | None:
    """Ask for each missing pass threshold. Return None until all are entered."""
    asked = {
        criterion: fields(criterion, column)
        for criterion, column in columns.by_criterion.items()
        if (column.is_rated or column.is_ambiguous) and not column.threshold
    }
    given = {criterion: threshold for criterion, threshold in asked.items() if threshold}
    return given if len(given) == len(asked) else None


def rating_fields(criterion: str | None, column: LabelColumn) -> PassThreshold | None:
    """Ask for a criterion's rating scale and threshold. Return None until all are entered."""
    show.text(
        f"The {column.name} column holds ratings{criterion_suffix(criterion)}. Say their scale, "
        "and which ones pass."
    )
    if column.is_ambiguous:
        show.quiet("Each is 1. If that means a pass, the scale is 0 to 1, and 1 passes.")
    with st.container(horizontal=True):
        labels = "Worst rating", "Best rating", "Lowest that passes"
        low, high, lowest = (number_field(label, criterion) for label in labels)
    if low is None or high is None or lowest is None:
        return None
    return PassThreshold(lowest, Scale(low, high))


def score_field(criterion: str | None, column: LabelColumn) -> PassThreshold | None:
    """Ask for the pass threshold of a criterion's scores."""
    subject = f"The {column.name} column holds scores{criterion_suffix(criterion)}"
    show.text(f"{subject}. Say which ones pass.")
    lowest = number_field("Lowest score that passes", criterion)
    return None if lowest is None else PassThreshold(lowest)


def number_field(label: str, criterion: str | None) -> float | None:
    key = widgets.upload_key(f"{label}-{criterion}")
    return st.number_input(label, value=None, step=1.0, format="%g", width=200, key=key)


def verdicts_form(app: PageContext) -> None:
    """Import another tool's judge verdicts from a file."""
    source = widgets.upload(
        "A table with each input, its output, and the judge's verdict or score", "verdicts"
    )
    form = Form(app, "verdicts")
    suggested = source.path.stem if source else ""
    name = st.text_input("A name for these verdicts", **form.value("name", suggested))
    if not source:
        return
    guess = map_verdicts(source.name, rows := source.all_rows())
    mapping = widgets.column_mapping(
        VERDICT_SCHEMA.fields, guess.columns, guess.mapping, "verdicts", VERDICT_LABELS
    )
    thresholds = ask_thresholds(
        verdict_columns(map_verdicts(source.name, rows, mapping)), score_field
    )
    if st.button("Import the verdicts", disabled=thresholds is None):
        report = app.suite.audits.import_verdicts(
            source, name, thresholds=thresholds, mapping=mapping
        )
        form.clear()
        st.query_params["audit"] = name
        widgets.finish_import(report)
