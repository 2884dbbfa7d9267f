"""Going back through the cases that a reviewer has decided on. Looking changes nothing."""

from collections.abc import Callable
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.ui import conversation, show
from evalcore.ui.cases.checks import expectations
from evalcore.ui.cases.detail import case_heading, logged_answer
from evalcore.ui.shell import PageContext, callback
from evalcore.ui.sources import trace_link
from evalcore.workspace.cases.api import with_criteria

BACK = "back"
"""The URL parameter for how many reviewed cases back the reviewer is browsing."""


def back_button(steps: int = 1, *, disabled: bool = False) -> None:
    st.button(
        "Earlier", "earlier", on_click=go_back, args=(steps,), shortcut="Left", disabled=disabled
    )


def show_earlier(app: PageContext, bar: DeltaGenerator, pin: Callable[[str], None]) -> bool:
    """Draw, read-only, the reviewed case that the URL asks for. Return whether there is one."""
    steps = st.query_params.get(BACK, "")[:9]
    if not (steps.isdecimal() and int(steps)):
        return False
    if not (earlier := app.suite.review.earlier_case(int(steps))):
        go_back(0)
        show.notice("There is no earlier case to go back to.")
        return False
    entry = earlier.entry

    def reopen() -> None:
        app.suite.review.reopen(entry.case.id)
        pin(entry.case.id)
        go_back(0)

    case_heading(entry)
    left, right = st.columns(2, gap="medium")
    with left:
        conversation.draw_case(entry.case, logged_answer(entry, app.suite.cases.source_log(entry)))
        trace_link(app, entry.log_key)
    with right:
        show.heading("A good answer")
        expectations(with_criteria(entry.case, app.suite.criteria.list()))
    with bar:
        back_button(earlier.number + 1, disabled=earlier.number == earlier.total)
        st.button("Later", "later", on_click=partial(go_back, earlier.number - 1), shortcut="Right")
        st.button("To the queue", "to-queue", on_click=partial(go_back, 0), shortcut="Esc")
        st.button("Review it again", f"again-{entry.case.id}", None, callback(reopen), shortcut="E")
        show.quiet(f"{earlier.number:,} back, of the {earlier.total:,} that you have reviewed.")
    return True


def go_back(steps: int) -> None:
    if steps:
        st.query_params[BACK] = str(steps)
    else:
        st.query_params.pop(BACK, None)
