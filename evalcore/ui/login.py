"""Who is visiting. With login on, nothing is shown until the provider has vouched for them."""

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
A_YEAR = 365 * 24 * 3600
WHY_A_NAME = "It goes on the record with each change, and this browser remembers it."
OTHER_TABS = "(window.evalcoreTabs ??= new BroadcastChannel('evalcore'))"
"""The login screen tells the browser's other tabs to reload, which clears what they show."""


@dataclass(frozen=True)
class Visitor:
    """The person whom a page is drawn for. `claims` is None without login."""

    name: str
    role: Role
    claims: Claims | None
    workspace: Path

    def check_access(self) -> None:
        """Raise if the person has since lost this login or this role.

        Callbacks, fragments, dialogs and downloads run long after their page was drawn, and a
        download runs outside its session, so this uses no session state.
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
    """Return the visitor. Without login, they are a viewer until they give a name.

    Half a set-up lets nobody in: login needs both a provider and roles.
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
        name = _typed_name()
        return Visitor(name, "admin" if name else "viewer", None, workspace)
    claims = st.user.to_dict()
    if not claims.get("is_logged_in") or login_has_ended(workspace, claims):
        st.title("evalcore")
        st.button("Log in", type="primary", on_click=st.login)
        show.script(f"{OTHER_TABS}.onmessage = null; {OTHER_TABS}.postMessage('logged out')")
        st.stop()
    show.script(f"{OTHER_TABS}.onmessage = () => location.reload()")
    try:
        return Visitor(*admit(claims, settings.login or LoginSettings()), claims, workspace)
    except InputError:
        st.button("Log out", on_click=Visitor("", "viewer", claims, workspace).log_out)
        raise


def ask_name() -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="ask-name"):
        name_field("asked-name", labelled=False)
        show.text(f"Type your name before you change anything. {WHY_A_NAME}")


def name_field(key: str, *, labelled: bool = True) -> None:
    def keep() -> None:
        st.session_state[NAME] = shorten(st.session_state[key], 80)

    st.text_input(
        "Your name",
        st.session_state[NAME],
        key=key,
        on_change=keep,
        help=WHY_A_NAME,
        placeholder="Your name",
        label_visibility="visible" if labelled else "collapsed",
        width=260,
    )


def _typed_name() -> str:
    remembered = shorten(unquote(str(st.context.cookies.get(COOKIE, ""))), 80)
    name: str = st.session_state.setdefault(NAME, remembered)
    if name != remembered:
        cookie = f"{COOKIE}={quote(name, safe='')}; path=/; max-age={A_YEAR}; samesite=strict"
        show.script(f"document.cookie = {json.dumps(cookie)}")
    return name
