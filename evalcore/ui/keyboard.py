"""Keyboard-driven queues, in which the user decides on one item at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.core.errors import EvalcoreError
from evalcore.core.text import digest
from evalcore.ui import show
from evalcore.ui.shell import NOTIFICATIONS, callback

GENERATION, LAST_DECISION = "decided", "last-decision"


@dataclass(frozen=True)
class ItemView:
    """One display of a queue item. Its buttons act only once, even if a key press repeats.

    Draw the buttons after the item, so that a key can't act on an item that isn't yet visible.
    """

    key: str
    generation: int

    @classmethod
    def of(cls, *item: object) -> "ItemView":
        """Return the current view of the item that the arguments identify."""
        generation = st.session_state.get(GENERATION, 0)
        return cls(digest(item, generation)[:12], generation)

    def callback(self, work: Callable[[], object], slot: str = NOTIFICATIONS) -> Callable[[], None]:
        """Wrap `work` as a callback that does nothing once this view is closed.

        A lagging browser still sends change events for the fields of a decided item.
        """
        return callback(
            lambda: st.session_state.get(GENERATION, 0) == self.generation and work(), slot
        )

    def close(self) -> None:
        """Close this view, so that the next one gets new widgets."""
        st.session_state[GENERATION] = self.generation + 1

    def note_field(
        self,
        initial: str,
        save: Callable[[str], None],
        label: str = "Note",
        hint: str | None = None,
    ) -> None:
        """Draw a note field that calls `save` whenever the typing pauses."""
        autosave = self.callback(lambda: save(self.note_text(initial)))
        st.text_input(
            label, initial, key=f"note-{self.key}", on_change=autosave, placeholder=hint, live=True
        )

    def note_text(self, initial: str) -> str:
        return str(st.session_state.get(f"note-{self.key}", initial))

    def decision(self, decide: Callable[[], str]) -> Callable[[], None]:
        """Return a callback that closes the view and runs `decide`, which returns a message."""

        def act() -> None:
            self.close()
            try:
                st.session_state[LAST_DECISION] = decide()
            except EvalcoreError:
                st.session_state[GENERATION] = self.generation  # The form keeps what was typed.
                raise

        return self.callback(act)

    def button_key(self, label: str, shortcut: str) -> str:
        return f"{label}-{shortcut}-{self.key}"

    def button(
        self, label: str, shortcut: str, decide: Callable[[], str], *, primary: bool = False
    ) -> None:
        """Draw a button that decides the item."""
        st.button(
            label,
            key=self.button_key(label, shortcut),
            shortcut=shortcut,
            type="primary" if primary else "secondary",
            on_click=self.decision(decide),
        )


def button_bar() -> DeltaGenerator:
    """Reserve a row for an item's buttons, to be filled after the item is drawn."""
    return st.container(horizontal=True, vertical_alignment="center")


def toggle(key: str, value: object) -> None:
    """Set a session state key to `value`, or clear the key if it already has that value."""
    st.session_state[key] = None if st.session_state.get(key) == value else value


def open_box_button(label: str, shortcut: str, box_key: str, mode: str, value: object) -> None:
    """Draw a button that opens a text box by setting the session state key `mode` to `value`.

    `box_key` is a unique substring of the box's key. keyboard.js buffers any text that is typed
    before the box appears.
    """
    open_box = partial(st.session_state.__setitem__, mode, value)
    key = f"opens-{shortcut}-{box_key}-{digest(value)[:12]}"
    st.button(label, key=key, shortcut=shortcut, on_click=open_box)


def editor_button(labels: tuple[str, str], box_key: str, mode: str, value: object) -> None:
    """Draw a button that opens the editor with the cursor in `box_key`, or closes the editor."""
    if st.session_state.get(mode) == value:
        close = partial(st.session_state.pop, mode, None)
        st.button(labels[1], key=f"close-{mode}", shortcut="E", on_click=close)
    else:
        open_box_button(labels[0], "E", box_key, mode, value)


def focus(box_key: str) -> None:
    """Focus the text box whose key contains `box_key`."""
    show.script(f"evalcoreKeyboard.typeInto('{box_key}')")


def progress_line(line: str, fraction: float | None = None) -> None:
    """Show the last decision's message and `line`, with a progress bar if `fraction` is given."""
    show.quiet(f"{st.session_state.pop(LAST_DECISION, '')} {line}".strip(), fraction)
