"""Deciding on one item at a time, by keyboard."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.errors import EvalcoreError
from evalcore.text import digest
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

    def note(self, begun: str, save: Callable[[str], None], label: str = "Note") -> None:
        """Draw a note that is saved as it is written."""
        keep = self.callback(lambda: save(self.noted(begun)))
        st.text_input(label, begun, key=f"note-{self.key}", on_change=keep)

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


def focus(key: str) -> None:
    """Put the cursor in the text box with this key, once the browser has drawn it."""
    script = f"""{{
        const box = () => document.querySelector(".st-key-{key} input");
        const wait = (frames) =>
            box() ? box().focus() : frames && requestAnimationFrame(() => wait(frames - 1));
        wait(300);
    }}"""
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def progress_line(line: str, done: float | None = None) -> None:
    """Say how much is left, after what the last key did. `done` is a share, drawn as a bar."""
    show.quiet(f"{st.session_state.pop(LAST, '')} {line}".strip(), done)
