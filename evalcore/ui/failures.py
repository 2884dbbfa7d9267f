"""Error analysis: a queue for annotating failures, and the failure modes that group the notes."""

from functools import partial

import streamlit as st

from evalcore.core.results import CaseResult
from evalcore.core.text import count
from evalcore.ui import charts, conversation, keyboard, show, widgets
from evalcore.ui.cases.criteria import judge_warning
from evalcore.ui.conversation import Answer, turn_line
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.log_view import draw_log
from evalcore.ui.navigation import link
from evalcore.ui.production import PRODUCTION, QUEUE_TAB, failure_queue
from evalcore.ui.shell import PageContext, errors_shown, notify, notify_and_rerun
from evalcore.workspace.cases import display
from evalcore.workspace.logs.api import StoredLog, turns_of
from evalcore.workspace.review.api import FailureMode, Item, Verdict, usual_rubric
from evalcore.workspace.runs.display import run_name

MAX_NOTES = 12
NOTING, MODES_TAB = "noting-failure", "Failure modes"
NOTE_BOX = "failure_note"


def annotation_queue(app: PageContext) -> None:
    """Show one log or failed result at a time, for the user to note what went wrong."""
    app.require("reviewer")
    runs = {str(run.number): f"The failures of {run_name(run)}" for run in app.suite.runs.list(20)}
    sources = {"logs": "A sample of the logs", PRODUCTION: "Logs that failed a check"} | runs
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bar = keyboard.button_bar()
        with st.container(width=300):
            source = widgets.url_select("Read", sources, "run")
    if source == PRODUCTION:
        failure_queue(app, bar)
        return
    item = app.suite.failures.take_next(int(source) if source in runs else None)
    view = ItemView.of(app.suite.key, item and item.key)
    if item:
        left, right = st.columns([3, 2], gap="large")
        with left:
            _draw_item(item.source)
        with right:
            turn = _turn_choice(item, view)
            if st.session_state.get(NOTING) == view.key or item.unsent_note:
                _note_form(app, item, view, turn)
            elif isinstance(item.source, CaseResult):
                show.scores(item.source.scores)
    else:
        show.notice("There is nothing left to read here.", "good")
    with bar:
        _buttons(app, item, view)
    if app.suite.failures.counts().bad:
        link("logs", "Group the notes into failure modes", view=MODES_TAB)


def _draw_item(source: StoredLog | CaseResult) -> None:
    if isinstance(source, CaseResult):
        show.heading(source.id, source.category)
        conversation.draw_case(source.case, Answer(source.shown.response, "Output"))
        return
    log = source.log
    show.heading(log.id or "", log.outcome, source.default_category)
    draw_log(log, 520)


def _turn_choice(item: Item, view: ItemView) -> int | None:
    """Select the turn that went wrong with the arrow keys. Return None for a single turn."""
    turns = turns_of(item.source.log) if isinstance(item.source, StoredLog) else []
    if len(turns) < 2:
        return None
    key = f"turn-{view.key}"
    number: int = st.session_state.setdefault(key, item.turn or 1)
    show.heading("The turn that went wrong", below=turn_line(turns[number - 1]))
    with st.container(horizontal=True):
        for label, arrow, step in (("Earlier", "Left", -1), ("Later", "Right", 1)):
            target = min(len(turns), max(1, number + step))
            move = partial(st.session_state.__setitem__, key, target)
            st.button(label, key=f"{label}-{view.key}", shortcut=arrow, on_click=move)
    return number


def _note_form(app: PageContext, item: Item, view: ItemView, turn: int | None) -> None:
    initial = item.unsent_note or item.note

    def save() -> str:
        app.suite.failures.annotate(item.key, "bad", view.note_text(initial), turn)
        return "Noted."

    with st.container(border=True, key=f"enter-submits-{NOTE_BOX}"):
        autosave = partial(app.suite.failures.save_note, item.key)
        hint = "A few words, such as: promised a refund date"
        view.note_field(initial, autosave, "What went wrong", hint)
        st.button("Save the note", f"save-{view.key}", type="primary", on_click=view.decision(save))
    if st.session_state.get(NOTING) != view.key:  # The note was started before a reload.
        st.session_state[NOTING] = view.key
        keyboard.focus(NOTE_BOX)


def _buttons(app: PageContext, item: Item | None, view: ItemView) -> None:
    def decide(key: int, verdict: Verdict) -> str:
        app.suite.failures.annotate(key, verdict)
        return "Skipped." if verdict == "skipped" else "Marked as good."

    def undo() -> str:
        app.suite.failures.undo()
        return "Took back your last verdict."

    if item:
        view.button("Good", "G", partial(decide, item.key, "good"))
        keyboard.open_box_button("Bad", "B", NOTE_BOX, NOTING, view.key)
        view.button("Skip", "S", partial(decide, item.key, "skipped"))
    view.button("Undo", "U", undo)
    counts = app.suite.failures.counts()
    keyboard.progress_line(f"{counts.read:,} read, with {count(counts.bad, 'note')}.")


def failure_modes(app: PageContext) -> None:
    """Draw the failure modes with their frequencies, and the forms for the selected mode."""
    waiting = app.suite.failures.counts().ungrouped
    label = f"Group {count(waiting, 'new note')}"
    if waiting and app.can("reviewer") and st.button(label, type="primary"):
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
        to_merge = st.multiselect("Merge these into it", **form.choices("merge", names))
        if st.button("Merge", disabled=not to_merge):
            app.suite.failures.merge_modes(mode.key, to_merge)
            form.clear()
            notify_and_rerun(f"{count(len(to_merge), 'failure mode')} merged into it.")
    notes = {note.key: note.text for note in mode.notes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        to_split = st.multiselect("Split off these notes", **form.choices("split", notes))
        if st.button("Split", disabled=not to_split):
            app.suite.failures.split_mode(mode.key, to_split)
            form.clear()
            notify_and_rerun(f"{count(len(to_split), 'note')} moved to a new failure mode.")
