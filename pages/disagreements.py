"""Settle the cases where the judge, the rules and people don't agree."""

from functools import partial

import streamlit as st

from evalcore.ui import jobs, keyboard, show, widgets
from evalcore.ui.audits import audit_choice, browse_outputs, draw_opinions
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, page
from evalcore.workspace.api import offered_judges
from evalcore.workspace.audits.api import LABELS, RULINGS, Disagreement

SKIPPED = "skipped-disagreements"


def settle(app: PageContext, audit: str, item: Disagreement, view: ItemView, ruling: str) -> str:
    note, label = view.note_text(item.note), st.session_state[f"label-{view.key}"]
    reopened = app.suite.audits.settle(
        audit, item.id, ruling, note, label, item.rulings, item.criterion
    )
    return "Settled, and the case waits for revision." if reopened else "Settled."


def skip(item: Disagreement) -> str:
    st.session_state[SKIPPED] = [*st.session_state.get(SKIPPED, []), item.id]
    return "Skipped."


def undo(app: PageContext, audit: str) -> str:
    st.session_state[SKIPPED] = []
    return f"Took back your ruling on {app.suite.audits.undo_ruling(audit)}."


def draw_queue(app: PageContext, audit: str) -> None:
    skipped = st.session_state.get(SKIPPED, [])
    item, remaining = app.suite.audits.take_next_disagreement(audit, skipped)
    bar, view = keyboard.button_bar(), ItemView.of(audit, item and (item.id, item.criterion))
    if item:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            view.note_field(item.note, partial(app.suite.audits.save_ruling_note, audit, item.id))
            label = "The right label, for rulings 3 and 4"
            st.segmented_control(
                label, LABELS, default=item.reviewers_label, required=True, key=f"label-{view.key}"
            )
        draw_opinions(item)
    else:
        show.notice(
            "No disagreement is open for you. Sampled outputs show here once they are labelled."
        )
        with st.container(horizontal=True):
            link("label", audit=audit)
            link("judge_report", audit=audit)
    with bar:
        if item:
            for number, (ruling, text) in enumerate(RULINGS.items(), 1):
                view.button(text, str(number), partial(settle, app, audit, item, view, ruling))
            view.button("Skip", "S", partial(skip, item))
        view.button("Undo", "U", partial(undo, app, audit))
        keyboard.progress_line(f"{remaining:,} open.")


def second_judge(app: PageContext, audit: str, busy: bool) -> None:
    with (
        st.expander("Ask a second judge"),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        offered = ["anthropic:claude-haiku-5-5", *offered_judges(app.settings)]
        model = widgets.model_choice("Model", offered, "second")
        if st.button("Have it judge every output", disabled=busy):
            jobs.start(app, partial(app.suite.audits.ask_second_judge, audit=audit, model=model))


PURPOSE = (
    "Say who was right. Your ruling is stored beside the judge's verdict, and never replaces it."
)
with page("disagreements", PURPOSE) as app:
    busy = jobs.watch(app, "second judge")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        audit = audit_choice(app)
        settled = st.toggle("Show those that are settled", key="settled", bind="query-params")
    if settled or not app.can("reviewer"):
        if items := app.suite.audits.disagreements(audit, settled=settled):
            browse_outputs(items, "item")
        else:
            show.notice("There are none.")
    else:
        draw_queue(app, audit)
    if app.can("reviewer"):
        with errors_shown():
            second_judge(app, audit, busy)
