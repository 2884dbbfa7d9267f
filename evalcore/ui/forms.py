"""Drafts of the forms that edit no stored case.

They are kept in the server's memory, by person and item, so they survive a reload.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import streamlit as st

from evalcore.core.text import digest
from evalcore.ui.shell import PageContext


@dataclass
class _Typed:
    """What a person has typed into a form, and the prefix of its widgets' keys."""

    values: dict[str, Any] = field(default_factory=dict)
    key: str = field(default_factory=lambda: uuid4().hex)


class Form:
    """One person's draft of the form for one item.

    `value`, `choice` and `choices` return a widget's arguments. A field that was not touched
    follows its stored value, so saving the form reverts nobody's change.
    """

    def __init__(self, app: PageContext, *item: Hashable) -> None:
        self._owner = app.suite.folder.resolve(), app.suite.key, app.person, *item
        typed = _drafts().setdefault(self._owner, _Typed())
        self.typed, self.key = typed.values, typed.key

    def value(self, name: str, stored: Any = "") -> dict[str, Any]:
        return {"value": self.typed.get(name, stored), **self._wired(name, stored)}

    def choice(self, name: str, options: Sequence[Any], stored: Any = None) -> dict[str, Any]:
        chosen = self.typed.get(name, stored)
        listed = list(options) if chosen is None or chosen in options else [*options, chosen]
        index = None if chosen is None else listed.index(chosen)
        return {"options": listed, "index": index, **self._wired(name, stored)}

    def choices(
        self, name: str, options: Sequence[Any], stored: Sequence[Any] = (), *, open_: bool = False
    ) -> dict[str, Any]:
        """Return a multiselect's arguments. An `open_` one takes options that are not listed."""
        chosen = [each for each in self.typed.get(name, stored) if open_ or each in options]
        listed = list(dict.fromkeys([*options, *chosen]))
        wired = self._wired(name, list(stored))
        return {"options": listed, "default": chosen, "accept_new_options": open_, **wired}

    def clear(self) -> None:
        """Forget the draft, once the form is saved."""
        _drafts().pop(self._owner, None)

    def _wired(self, name: str, stored: Any) -> dict[str, str | Callable[[], None]]:
        key = f"{self.key}-{name}-{digest(stored)[:8]}"

        def keep() -> None:
            self.typed[name] = st.session_state[key]

        return {"key": key, "on_change": keep}


@st.cache_resource(show_spinner=False)
def _drafts() -> dict[Hashable, _Typed]:
    return {}
