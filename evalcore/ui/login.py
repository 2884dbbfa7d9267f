"""Who is visiting. With login on, nothing is shown until the provider has vouched for them."""

import json
import os
from urllib.parse import quote, unquote

import streamlit as st

from evalcore.access import NO_LOGIN, Role, admit, is_loopback
from evalcore.errors import InputError
from evalcore.settings import LoginSettings, Settings
from evalcore.text import shorten
from evalcore.ui import show

NAME, COOKIE = "name", "evalcore_name"
A_YEAR = 365 * 24 * 3600
WHY_A_NAME = "It goes on the record with each change, and this browser remembers it."


def login_is_on() -> bool:
    return st.secrets.load_if_toml_exists() and "auth" in st.secrets


def identify(settings: Settings) -> tuple[str, Role]:
    """Return the visitor's name and role. Without login, they are a viewer until they give a name.

    Half a set-up lets nobody in: login needs both a provider and roles.
    """
    if not login_is_on():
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
        return name, "admin" if name else "viewer"
    if not st.user.is_logged_in:
        st.title("evalcore")
        st.button("Log in", type="primary", on_click=st.login)
        st.stop()
    try:
        return admit(st.user.to_dict(), settings.login or LoginSettings())
    except InputError:
        st.button("Log out", on_click=st.logout)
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
        with st.container(key="unseen"):
            script = f"<script>document.cookie = {json.dumps(cookie)}</script>"
            st.html(script, unsafe_allow_javascript=True)
    return name
