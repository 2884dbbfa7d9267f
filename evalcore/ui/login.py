"""Who is visiting. With login on, nothing is shown until the provider has vouched for them."""

import json
import os
from urllib.parse import quote, unquote

import streamlit as st

from evalcore.access import NO_LOGIN, Role, admit, is_loopback
from evalcore.errors import InputError
from evalcore.settings import LoginSettings, Settings
from evalcore.text import shorten

NAME, COOKIE = "name", "evalcore_name"
A_YEAR = 365 * 24 * 3600


def login_is_on() -> bool:
    return st.secrets.load_if_toml_exists() and "auth" in st.secrets


def identify(settings: Settings) -> tuple[str, Role]:
    """Return the visitor's name, which is empty until they give one, and their role.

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
        return _typed_name(), "admin"
    if not st.user.is_logged_in:
        st.title("evalcore")
        st.button("Log in", type="primary", on_click=st.login)
        st.stop()
    try:
        return admit(st.user.to_dict(), settings.login or LoginSettings())
    except InputError:
        st.button("Log out", on_click=st.logout)
        raise


def name_field(key: str) -> None:
    def keep() -> None:
        st.session_state[NAME] = shorten(st.session_state[key], 80)

    help_ = "It goes on the record with your decisions. This browser remembers it."
    st.text_input("Your name", st.session_state[NAME], key=key, on_change=keep, help=help_)


def _typed_name() -> str:
    remembered = shorten(unquote(str(st.context.cookies.get(COOKIE, ""))), 80)
    name: str = st.session_state.setdefault(NAME, remembered)
    if name != remembered:
        cookie = f"{COOKIE}={quote(name, safe='')}; path=/; max-age={A_YEAR}; samesite=strict"
        with st.container(key="unseen"):
            script = f"<script>document.cookie = {json.dumps(cookie)}</script>"
            st.html(script, unsafe_allow_javascript=True)
    return name
