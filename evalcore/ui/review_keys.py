"""Review's keyboard help, and the shortcuts that Streamlit's buttons can't handle."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from evalcore.ui import show
from evalcore.ui.cases.checks import CaseEdit
from evalcore.ui.keyboard import ItemView
from evalcore.workspace.cases.api import Suggestion
from evalcore.workspace.review.api import with_fact, with_phrase

SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
LISTENER, HELP = "review-keys", "review-help"
FACTS = "expected_facts"
SELECTION_KEYS = {"M": FACTS, "W": "expected_contains", "F": "must_not_contain"}
KEYS = {
    "A": "Approve, with the suggested checks. This says that the logged answer is good",
    "D": "Approve, and drop the suggested checks",
    "Ctrl+Enter": "Approve, also from inside a text box",
    "G, B": "The logged answer was good, or bad",
    "1 to 9": "Accept or drop a suggested check",
    "M": "Select words in the answer: they are a key fact. Click a fact to drop it",
    "W, F": "Select words in the answer: it must say them word for word, or they are forbidden",
    "N, K, P": "Replace names and addresses, keep them, or put them back",
    "E": "Open the editor and type in it, or close it",
    "Esc": "Leave a text box",
    "X, then 1 to 5": "Reject, with a reason",
    "S": "Skip",
    "U": "Undo your last decision",
    "←, →": "Look back through the cases that you have reviewed",
    "T": "Short cases with labels: twenty at a time, or one again",
    "?": "Show or hide this list",
}


def help_popover() -> None:
    with st.popover("Keys", icon=":material/keyboard:", key=HELP):
        show.facts(KEYS)


def listen(
    view: ItemView,
    approve_key: str,
    suggestions: Sequence[Suggestion],
    apply_edit: Callable[[CaseEdit], None],
) -> None:
    """Mount the shortcut listener. `approve_key` is the Approve button's widget key."""

    def add_phrase() -> None:
        chosen = st.session_state[LISTENER].get("phrase")
        if not chosen or chosen["view"] != view.key:  # Ignore late events from an earlier case.
            return
        if chosen["field"] == FACTS:
            apply_edit(partial(with_fact, suggestions=suggestions, text=chosen["text"]))
        else:
            apply_edit(partial(with_phrase, field=chosen["field"], phrase=chosen["text"]))

    data = {"view": view.key, "approve": approve_key, "help": HELP, "fields": SELECTION_KEYS}
    mount = st.components.v2.component("review_keys", js=SCRIPT)
    mount(key=LISTENER, data=data, on_phrase_change=view.callback(add_phrase))
