"""Error analysis: a queue for annotating failures, and the failure modes that group the notes."""

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import charts, show, widgets
from evalcore.ui.cases.criteria import judge_warning
from evalcore.ui.forms import Form
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, notify, notify_and_rerun
from evalcore.workspace.cases import display
from evalcore.workspace.review.api import FailureMode, usual_rubric

QUEUE_TAB = "Note failures"
MAX_NOTES = 12


def failure_modes(app: PageContext) -> None:
    """Draw the failure modes with their frequencies, and the forms for the selected mode."""
    waiting = app.suite.failures.counts().ungrouped
    if (
        waiting
        and app.can("reviewer")
        and st.button(f"Group {count(waiting, 'new note')}", type="primary")
    ):
        notify_and_rerun(f"{count(app.suite.failures.group_notes(), 'note')} grouped.")
    if not (modes := app.suite.failures.modes()):
        show.notice(
            "Read some logs and note what went wrong. Notes that are alike become a failure mode."
        )
        link("logs", "Note failures", view=QUEUE_TAB)
        return
    left, right = st.columns([3, 2], gap="large")
    with left:
        rows = [
            {"Failure mode": mode.name, "Notes": len(mode.notes)}
            | {"Of random logs": display.mode_share(mode), "Has a criterion": bool(mode.criterion)}
            for mode in modes
        ]
        chosen = (widgets.select_rows(modes, rows, "mode", Notes=60) or modes)[0]
        if chosen.rate.total:
            charts.rate_bars({mode.name: mode.rate for mode in modes}, "Share of random logs")
        show.quiet(
            "Shares count only the logs that were drawn at random, so they speak for traffic."
        )
    with right:
        show.heading(chosen.name, count(len(chosen.notes), "note"))
        show.cards(
            (f"{note.by}, on {note.log_id or 'a run'}", note.text, [])
            for note in chosen.notes[:MAX_NOTES]
        )
        if app.can("reviewer"):
            with st.container(border=True), errors_shown():
                _conversion_form(app, chosen)
            with st.expander("Rename, merge or split"), errors_shown():
                _edit_form(app, chosen, [mode for mode in modes if mode is not chosen])


def _conversion_form(app: PageContext, mode: FailureMode) -> None:
    """Draw the form that turns a failure mode into a shared criterion and regression cases."""
    form, seen = Form(app, "guard", mode.key), app.suite.failures.categories_seen(mode.key)
    name, rubric, phrases, scope = mode.name, usual_rubric(mode.name), "", seen
    if mode.criterion:
        link("cases", "Its shared criterion", show="Shared criteria", criterion=mode.criterion)
    else:
        name = st.text_input("Name of the criterion", **form.value("name", name))
        rubric = st.text_area(
            "What the judge is to check", height=68, **form.value("rubric", rubric)
        )
        hint = "Optional. One phrase on each line. These need no judge."
        phrases = st.text_area(
            "What no answer may say", height=68, placeholder=hint, **form.value("phrases")
        )
        judge_warning(app, rubric)
        known = list(dict.fromkeys([*app.suite.cases.categories(), *seen]))
        scope = st.multiselect(
            "Applies to", placeholder="Every case", **form.choices("in", known, seen)
        )
    label = (
        "Make cases of new notes" if mode.criterion else "Make the criterion and regression cases"
    )
    if st.button(label, type="primary"):
        outcome = app.suite.failures.convert_mode(
            mode.key, name, rubric, scope, phrases.splitlines()
        )
        for skipped in outcome.skipped:
            notify(display.skipped_line(skipped), "warn")
        form.clear()
        notify_and_rerun(display.conversion_summary(outcome))
    if mode.criterion:
        link("review", "Review its cases", queue="regression")


def _edit_form(app: PageContext, mode: FailureMode, others: list[FailureMode]) -> None:
    form = Form(app, "failure mode", mode.key)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", **form.value("name", mode.name))
        if st.button("Rename"):
            app.suite.failures.rename_mode(mode.key, name)
            form.clear()
            notify_and_rerun(f"It is now called “{name.strip()}”.")
    names = {other.key: other.name for other in others}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        to_merge = st.multiselect(
            "Merge these into it",
            format_func=names.__getitem__,
            **form.choices("merge", list(names)),
        )
        if st.button("Merge", disabled=not to_merge):
            app.suite.failures.merge_modes(mode.key, to_merge)
            form.clear()
            notify_and_rerun(f"{count(len(to_merge), 'failure mode')} merged into it.")
    notes = {note.key: note.text for note in mode.notes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        to_split = st.multiselect(
            "Split off these notes",
            format_func=notes.__getitem__,
            **form.choices("split", list(notes)),
        )
        if st.button("Split", disabled=not to_split):
            app.suite.failures.split_mode(mode.key, to_split)
            form.clear()
            notify_and_rerun(f"{count(len(to_split), 'note')} moved to a new failure mode.")
