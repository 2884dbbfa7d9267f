"""Review's batch mode, which shows twenty short labelled cases at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.core.text import count
from evalcore.ui import keyboard, review_keys, show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, notify
from evalcore.workspace.cases.api import JUNK, REPEAT, CaseDraft
from evalcore.workspace.review.api import APPROVE, SIZE, SKIP, lint_label

BATCH = "batch"
"""The URL parameter that turns batch mode on."""
CONFIRM = "Confirm", "A"
LAST_BATCH = "last batch"
"""The name of the form that keeps the last batch's decisions, for undo."""
REASONS = JUNK, REPEAT, "Out of scope"
DECISIONS = {APPROVE: "Approve", SKIP: "Skip"} | {r: f"Reject: {r}" for r in REASONS}


def batch_button(app: PageContext, unpin: Callable[[], None]) -> None:
    def switch() -> None:
        unpin()
        Form(app, LAST_BATCH).clear()
        st.query_params[BATCH] = "1"

    st.button(f"{SIZE} at a time", "to-batch", on_click=switch, shortcut="T")


def show_batch(
    app: PageContext, kind: str | None, bar: DeltaGenerator, listener: DeltaGenerator
) -> bool:
    """Draw a batch if the URL asks for batch mode, and return whether it does."""
    if BATCH not in st.query_params:
        return False
    drafts = app.suite.review.take_batch(app.settings.redaction.patterns, kind)
    view = ItemView.of(app.suite.key, *((each.case.id, each.revision) for each in drafts))
    form, last, labels = Form(app, BATCH), Form(app, LAST_BATCH), app.suite.cases.labels()
    if drafts:
        show.quiet(f"{count(len(drafts), 'case')}. Read each, and correct what is wrong.")
    else:
        show.notice("No short case with a label is waiting. Any others come one at a time.")
    with st.container(gap=None, key="batch-rows"):
        for number, draft in enumerate(drafts, 1):
            _row(app, number, draft, labels, form, view)

    def decide() -> str:
        chosen = [(_edited_draft(d, view), form.typed.get(d.case.id, APPROVE)) for d in drafts]
        result = app.suite.review.decide_batch(chosen)
        form.clear()
        last.typed.clear()
        last.typed.update((draft.case.id, decision) for draft, decision in chosen)
        for each in result.refused:
            del last.typed[each.id]
            notify(each.reason, "warn")
        return (
            f"Approved {result.approved}, rejected {result.rejected} and skipped {result.skipped}."
        )

    def undo() -> str:
        if not last.typed:
            return f"Took back your decision on {app.suite.review.undo()}."
        refused = app.suite.review.undo_batch(list(last.typed))
        for each in refused:
            notify(f"{each.id}: {each.reason}", "warn")
        form.typed.update(last.typed)
        last.clear()
        return f"Took back {len(last.typed) - len(refused)} of your decisions."

    with bar:
        leave = partial(widgets.clear_param, BATCH)
        st.button("One at a time", "to-single", on_click=leave, shortcut="T")
        view.button("Undo", "U", undo)
    with listener:
        review_keys.listen(view, view.button_key(*CONFIRM), (), lambda change: None)
    # The button is under the last row, so that Tab reaches it after every case.
    with keyboard.button_bar():
        if drafts:
            view.button(*CONFIRM, decide, primary=True)
        keyboard.progress_line("{:,} waiting, {:,} approved.".format(*app.suite.review.counts()))
    return True


def _row(
    app: PageContext, number: int, draft: CaseDraft, labels: list[str], form: Form, view: ItemView
) -> None:
    case = draft.case
    autosave = view.callback(lambda: app.suite.review.save_draft(_edited_draft(draft, view)))
    options = list(dict.fromkeys([case.expected_label, *labels]))
    message, label, decision = st.columns([5, 3, 2], vertical_alignment="center")
    with message:
        show.text(case.input)
        show.warnings(lint_label(case.expected_label, labels))
    label.selectbox(
        f"Label of row {number}",
        options,
        key=_label_key(draft, view),
        on_change=autosave,
        accept_new_options=True,
        label_visibility="collapsed",
    )
    decision.selectbox(
        f"Decision on row {number}",
        label_visibility="collapsed",
        **form.choice(case.id, DECISIONS, APPROVE),
    )


def _edited_draft(draft: CaseDraft, view: ItemView) -> CaseDraft:
    label = st.session_state.get(_label_key(draft, view)) or draft.case.expected_label
    return replace(draft, case=draft.case.edit(expected_label=label))


def _label_key(draft: CaseDraft, view: ItemView) -> str:
    return f"label-{view.key}-{draft.case.id}"
