"""Deciding on one item at a time, by keyboard."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.core.errors import EvalcoreError
from evalcore.core.text import digest
from evalcore.ui import show
from evalcore.ui.shell import NEWS, callback

DECIDED, LAST = "decided", "last-decision"


@dataclass(frozen=True)
class ItemView:
    """One appearance of one item. Its buttons act once, however often their key is pressed.

    Draw them after the item, so that no key can reach an item that is not yet on the screen.
    """

    key: str
    turn: int

    @classmethod
    def of(cls, *item: object) -> "ItemView":
        turn = st.session_state.get(DECIDED, 0)
        return cls(digest(item, turn)[:12], turn)

    def callback(self, work: Callable[[], object], place: str = NEWS) -> Callable[[], None]:
        """Wrap work so that it does nothing once the item is decided.

        A browser that lags still reports the fields of a decided item, as if they changed.
        """
        return callback(lambda: st.session_state.get(DECIDED, 0) == self.turn and work(), place)

    def close(self) -> None:
        """End this appearance, so that the next one gets new widgets."""
        st.session_state[DECIDED] = self.turn + 1

    def note(
        self, begun: str, save: Callable[[str], None], label: str = "Note", hint: str | None = None
    ) -> None:
        """Draw a note that is saved at each pause in the typing."""
        keep = self.callback(lambda: save(self.noted(begun)))
        st.text_input(
            label, begun, key=f"note-{self.key}", on_change=keep, placeholder=hint, live=True
        )

    def noted(self, begun: str) -> str:
        return str(st.session_state.get(f"note-{self.key}", begun))

    def decision(self, decide: Callable[[], str]) -> Callable[[], None]:
        """Wrap what decides the item as a callback. `decide` says what it did, briefly."""

        def act() -> None:
            self.close()
            try:
                st.session_state[LAST] = decide()
            except EvalcoreError:
                st.session_state[DECIDED] = self.turn  # The form keeps what was typed.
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


def bar() -> DeltaGenerator:
    """Keep a place above the item for its buttons."""
    return st.container(horizontal=True, vertical_alignment="center")


def toggle(key: str, value: object) -> None:
    """Switch a mode on or off, as a button's callback."""
    st.session_state[key] = None if st.session_state.get(key) == value else value


def opener(label: str, shortcut: str, box: str, mode: str, value: object) -> None:
    """Draw a button that opens a text box by setting `mode` in the session's state to `value`.

    `box` is a word that only that box's key holds. Whatever is typed after the shortcut goes into
    the box, even before it is drawn: see keyboard.js.
    """
    open_box = partial(st.session_state.__setitem__, mode, value)
    key = f"opens-{shortcut}-{box}-{digest(value)[:12]}"
    st.button(label, key=key, shortcut=shortcut, on_click=open_box)


def editor_button(labels: tuple[str, str], box: str, mode: str, value: object) -> None:
    """Draw the button that opens an editor with the cursor in `box`, or the one that closes it."""
    if st.session_state.get(mode) == value:
        close = partial(st.session_state.pop, mode, None)
        st.button(labels[1], key=f"close-{mode}", shortcut="E", on_click=close)
    else:
        opener(labels[0], "E", box, mode, value)


def focus(box: str) -> None:
    """Put the cursor in the text box whose key holds this word."""
    show.script(f"evalcoreKeyboard.typeInto('{box}')")


def progress_line(line: str, done: float | None = None) -> None:
    """Say how much is left, after what the last key did. `done` is a share, drawn as a bar."""
    show.quiet(f"{st.session_state.pop(LAST, '')} {line}".strip(), done)
