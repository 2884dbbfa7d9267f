"""A run as a classifier's: its figures, and a confusion matrix whose cells open their cases."""

from collections import Counter

import altair as alt
import pandas as pd
import streamlit as st

from evalcore.classification import Classification
from evalcore.results import NO_VALUE, CaseResult
from evalcore.stats import interval_text
from evalcore.text import shorten
from evalcore.ui import charts, show, widgets

CELL = "cell"
"""The address's parameter for the chosen cell, which holds the id of its first case."""
MOST_LABELS = 25


def classifier_report(found: Classification, cases: list[CaseResult]) -> None:
    st.subheader("Labels")
    label, baseline = found.commonest
    with st.container(horizontal=True):
        widgets.rate_metric("Accuracy", found.accuracy)
        widgets.metric(
            "Macro-F1", f"{found.macro_f1:.3f}", "Each label counts alike, rare or common"
        )
        widgets.metric("With no classifier", f"{baseline.value:.1%}", f"By always giving {label}")
    left, right = st.columns([3, 2], gap="large")
    with left:
        _matrix(found)
    with right:
        if cell := chosen_cell(found):
            show.notice(f"{cell[0]}. They are listed in full below.")
            widgets.table([{"Message": shorten(c.case.input)} for c in cases if c.id in cell[1]])
        recall = sorted(found.recall.items(), key=lambda entry: entry[1].value)
        widgets.table(
            [
                {"Label": name, "Right": f"{r.hits} of {r.total}", "Recall": f"{r.value:.0%}"}
                | {"95% interval": interval_text(r.value, r.low, r.high)}
                for name, r in recall
            ]
        )


def chosen_cell(found: Classification) -> tuple[str, list[str]] | None:
    """Return the words for the cell that the address holds, and the ids of its cases."""
    for expected, row in found.confusion.items():
        for given, ids in row.items():
            if ids[0] == st.query_params.get(CELL):
                return f"Cases that expect {expected} and were given {_short(given)}", ids
    return None


def clear_cell() -> None:
    st.query_params.pop(CELL, None)


def _matrix(found: Classification) -> None:
    """Draw the labels in the most mistakes, if there are too many to draw them all."""
    mistakes = Counter(dict.fromkeys(found.recall, 0))
    for each in found.predictions:
        mistakes.update({each.expected, each.given} if each.expected != each.given else ())
    drawn = {label for label, _ in mistakes.most_common(MOST_LABELS)}
    rows = [
        {"Expected": expected, "Given": _short(given), "Cases": len(ids), "first": ids[0]}
        | {"Outcome": "PASS" if expected == given else "FAIL"}
        for expected, row in found.confusion.items()
        for given, ids in row.items()
        if {expected, given} <= drawn
    ]
    order = sorted(map(_short, drawn))
    click = alt.selection_point(CELL, fields=["first"], toggle=False)
    base = alt.Chart(pd.DataFrame(rows)).encode(
        x=alt.X(
            "Given:N", sort=order, axis=alt.Axis(labelAngle=-45, labelLimit=150, labelOverlap=False)
        ),
        y=alt.Y("Expected:N", sort=order, axis=alt.Axis(labelLimit=190, labelOverlap=False)),
        tooltip=["Expected", "Given", "Cases"],
    )
    colours = alt.Scale(domain=list(charts.MARKS), range=list(charts.MARKS.values()))
    cells = base.mark_rect(cursor="pointer").encode(
        color=alt.Color("Outcome:N", scale=colours, legend=None),
        opacity=alt.Opacity("Cases:Q", scale=alt.Scale(type="log", range=[0.3, 0.85]), legend=None),
    )
    counts = base.mark_text(color="currentColor", cursor="pointer", fontSize=11).encode(
        text="Cases:Q"
    )

    def keep() -> None:
        for point in st.session_state["confusion"]["selection"][CELL]:
            st.query_params[CELL] = point["first"]

    chart = (cells.add_params(click) + counts).properties(height=alt.Step(24))
    some = (
        f" These are the {MOST_LABELS} labels with the most mistakes."
        if len(mistakes) > MOST_LABELS
        else ""
    )
    show.quiet(f"Click a cell to list its cases.{some}")
    st.altair_chart(chart, key="confusion", on_select=keep, alt="The confusion matrix")


def _short(label: str) -> str:
    return shorten(label, 60) or NO_VALUE
