"""Drafts of forms other than the case editor, kept in server memory to survive a reload."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import streamlit as st

from evalcore.core.text import digest
from evalcore.ui.shell import PageContext

Options = Sequence[Any] | Mapping[Any, str]
"""A widget's options, or a mapping from each option to its label."""


@dataclass
class _Draft:
    """The values entered in a form, and the prefix of its widget keys."""

    values: dict[str, Any] = field(default_factory=dict)
    key: str = field(default_factory=lambda: uuid4().hex)


class Form:
    """One user's draft of the form for one item.

    `value`, `choice` and `choices` return keyword arguments for a widget. `typed` holds the edited
    fields. The others follow their stored values, so saving doesn't revert a colleague's change.
    """

    def __init__(self, app: PageContext, *item: Hashable) -> None:
        self._owner = app.suite.folder.resolve(), app.suite.key, app.person, *item
        typed = _drafts().setdefault(self._owner, _Draft())
        self.typed, self.key = typed.values, typed.key

    def value(self, name: str, stored: Any = "") -> dict[str, Any]:
        return {"value": self.typed.get(name, stored), **self._bind(name, stored)}

    def choice(self, name: str, options: Options, stored: Any = None) -> dict[str, Any]:
        chosen = self.typed.get(name, stored)
        listed = list(options) if chosen is None or chosen in options else [*options, chosen]
        index = None if chosen is None else listed.index(chosen)
        return {"options": listed, "index": index, **self._bind(name, stored, options)}

    def choices(
        self, name: str, options: Options, stored: Sequence[Any] = (), *, allow_new: bool = False
    ) -> dict[str, Any]:
        """Return a multiselect's arguments."""
        chosen = [each for each in self.typed.get(name, stored) if allow_new or each in options]
        listed = list(dict.fromkeys([*options, *chosen]))
        args = self._bind(name, list(stored), options)
        return {"options": listed, "default": chosen, "accept_new_options": allow_new, **args}

    def clear(self) -> None:
        """Discard the draft."""
        _drafts().pop(self._owner, None)

    def _bind(self, name: str, stored: Any, options: Options = ()) -> dict[str, Any]:
        key = f"{self.key}-{name}-{digest(stored)[:8]}"

        def save() -> None:
            self.typed[name] = st.session_state[key]

        labels = {"format_func": options.__getitem__} if isinstance(options, Mapping) else {}
        return {"key": key, "on_change": save, **labels}


@st.cache_resource(show_spinner=False)
def _drafts() -> dict[Hashable, _Draft]:
    return {}
