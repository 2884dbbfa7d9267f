"""Identifies the visitor. With login enabled, nothing is shown before authentication."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import streamlit as st

from evalcore.core.access import (
    NO_LOGIN,
    ROLES,
    AccessEndedError,
    Claims,
    Role,
    admit,
    end_login,
    is_loopback,
    login_has_ended,
)
from evalcore.core.errors import InputError
from evalcore.core.settings import LoginSettings, Settings, load_settings
from evalcore.core.text import shorten
from evalcore.ui import show

NAME, COOKIE = "name", "evalcore_name"
YEAR_SECONDS = 365 * 24 * 3600
NAME_HELP = "It goes on the record with each change, and this browser remembers it."
TAB_CHANNEL = "(window.evalcoreTabs ??= new BroadcastChannel('evalcore'))"
"""On logout, this channel tells the browser's other tabs to reload, which clears their content."""


@dataclass(frozen=True)
class Visitor:
    """The current user. `claims` is None if login is disabled."""

    name: str
    role: Role
    claims: Claims | None
    workspace: Path

    def check_access(self) -> None:
        """Raise AccessEndedError if the user has since lost the login or the role.

        Callbacks, fragments, dialogs and downloads run long after their page was drawn. Downloads
        also run outside the session, so this method uses no session state.
        """
        if self.claims is None:
            return
        if login_has_ended(self.workspace, self.claims):
            raise AccessEndedError("Your login had ended, so nothing was done.")
        login = load_settings(workspace=self.workspace).login or LoginSettings()
        try:
            _, role = admit(self.claims, login)
        except InputError as error:
            raise AccessEndedError(str(error)) from None
        if ROLES.index(role) < ROLES.index(self.role):
            raise AccessEndedError(f"Your role has changed to {role}, so nothing was done.")

    def log_out(self) -> None:
        end_login(self.workspace, self.claims or {})
        st.logout()


def identify(settings: Settings, workspace: Path) -> Visitor:
    """Return the visitor. With login disabled, a visitor is a viewer until they enter a name.

    Login needs both a provider and roles. If only one is configured, nobody is admitted.
    """
    if not (st.secrets.load_if_toml_exists() and "auth" in st.secrets):
        if settings.login:
            raise InputError(
                "evalcore.toml has [login], but .streamlit/secrets.toml has no [auth]."
            )
        if not is_loopback(st.get_option("server.address")) and os.environ.get(NO_LOGIN) != "1":
            raise InputError(
                "This server listens beyond its own machine, and has no login. Set up login, or "
                "start it with `evalcore app --without-login`."
            )
        name = _current_name()
        return Visitor(name, "admin" if name else "viewer", None, workspace)
    claims = st.user.to_dict()
    if not claims.get("is_logged_in") or login_has_ended(workspace, claims):
        st.title("evalcore")
        st.button("Log in", type="primary", on_click=st.login)
        show.script(f"{TAB_CHANNEL}.onmessage = null; {TAB_CHANNEL}.postMessage('logged out')")
        st.stop()
    show.script(f"{TAB_CHANNEL}.onmessage = () => location.reload()")
    try:
        return Visitor(*admit(claims, settings.login or LoginSettings()), claims, workspace)
    except InputError:
        st.button("Log out", on_click=Visitor("", "viewer", claims, workspace).log_out)
        raise


def ask_name() -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="ask-name"):
        name_field("asked-name", labelled=False)
        show.text(f"Type your name before you change anything. {NAME_HELP}")


def name_field(key: str, *, labelled: bool = True) -> None:
    def save() -> None:
        st.session_state[NAME] = shorten(st.session_state[key], 80)

    st.text_input(
        "Your name",
        st.session_state[NAME],
        key=key,
        on_change=save,
        help=NAME_HELP,
        placeholder="Your name",
        label_visibility="visible" if labelled else "collapsed",
        width=260,
    )


def _current_name() -> str:
    """Return the name from the session or the cookie, and keep the cookie up to date."""
    remembered = shorten(unquote(str(st.context.cookies.get(COOKIE, ""))), 80)
    name: str = st.session_state.setdefault(NAME, remembered)
    if name != remembered:
        cookie = f"{COOKIE}={quote(name, safe='')}; path=/; max-age={YEAR_SECONDS}; samesite=strict"
        show.script(f"document.cookie = {json.dumps(cookie)}")
    return name
