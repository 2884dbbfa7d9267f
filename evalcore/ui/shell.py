"""What every page starts with: login, the workspace, the suite, and a place for errors."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import streamlit as st

from evalcore.access import ROLES, Role
from evalcore.errors import EvalcoreError, InputError, disk_error
from evalcore.settings import Settings, current_user, load_settings, workspace_folder
from evalcore.store.suites import DEFAULT_SUITE, Suite, open_suite, suite_names
from evalcore.store.workspace import Workspace
from evalcore.ui import login, show
from evalcore.ui.navigation import ICON, PAGES, ROUTED, link, navigate

STYLE = Path(__file__).with_name("style.css")
NEWS, NEXT_SUITE = "news", "next-suite"

# A key press reads thousands of short-lived rows, which are not worth a collection.
gc.set_threshold(50_000)


@dataclass(frozen=True)
class PageContext:
    """The suite, the settings and the person that a page works with.

    `name` is empty on a laptop until the visitor gives one.
    """

    suite: Suite
    settings: Settings
    name: str
    role: Role

    @property
    def person(self) -> str:
        """Who goes on the record."""
        return self.name or current_user()

    def can(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def ask_name(self) -> None:
        """Go no further with decisions until there is a name to put to them."""
        if not self.name:
            with st.container(border=True, width=460):
                st.markdown("**Who is deciding?** Type your name and press Enter.")
                login.name_field("asked-name")
            st.stop()


@contextmanager
def page(name: str, purpose: str, needs: Role = "viewer") -> Iterator[PageContext]:
    if ROUTED not in st.session_state:
        # On a fresh server, Streamlit runs a deep link's page without app.py.
        navigate()
        st.rerun()
    st.set_page_config(page_title=f"{PAGES[name][0]} · evalcore")
    st.logo(ICON.read_text())
    st.html(STYLE)
    try:
        ctx = _arrive(PAGES[name][0], purpose)
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")
        st.stop()
    _show_news()
    with errors_shown():
        if not ctx.can(needs):
            empty(f"This page is for a {needs}, and you are a {ctx.role} here.", "overview")
        yield ctx


@st.fragment
def fragment(app: PageContext, draw: Callable[[PageContext], None]) -> None:
    """Draw a part whose widgets redraw it alone, which a browser does much faster than a page."""
    _show_news()
    with errors_shown():
        if login.login_is_on():
            _, role = login.identify(load_settings(workspace=app.suite.folder))
            if role != app.role:
                st.rerun()
        draw(app)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")


def tell(message: str, tone: show.Tone = "good") -> None:
    """Show a message at the top of the next page that is drawn."""
    st.session_state.setdefault(NEWS, []).append((message, tone))


def done(message: str) -> NoReturn:
    tell(message)
    st.rerun()


def callback(work: Callable[[], object]) -> Callable[[], None]:
    """Wrap a widget's callback, which runs before the page, so that its errors are shown."""

    def run() -> None:
        try:
            work()
        except (EvalcoreError, OSError) as error:
            tell(_message(error), "bad")

    return run


def empty(message: str, *next_pages: str) -> NoReturn:
    """End a page that has nothing to show, naming the next step."""
    with st.container(border=True):
        show.text(message)
        with st.container(horizontal=True):
            for name in next_pages:
                link(name)
    st.stop()


def _message(error: EvalcoreError | OSError) -> str:
    return str(disk_error(error) if isinstance(error, OSError) else error)


def _show_news() -> None:
    with st.container():
        for message, tone in st.session_state.pop(NEWS, []):
            show.notice(message, tone)


@st.cache_resource(show_spinner=False)
def _workspace(folder: Path, url: str | None) -> Workspace:
    return Workspace(folder, url)


def _arrive(title: str, purpose: str) -> PageContext:
    folder = workspace_folder()
    settings = load_settings(workspace=folder)
    name, role = login.identify(settings)
    workspace = _workspace(folder, os.environ.get("EVALCORE_DATABASE_URL"))
    usual = open_suite(workspace, os.environ.get("EVALCORE_SUITE") or DEFAULT_SUITE)
    names = suite_names(workspace)
    if NEXT_SUITE in st.session_state:
        st.session_state["suite"] = st.session_state.pop(NEXT_SUITE)
    with st.container(horizontal=True, vertical_alignment="top"):
        with st.container(gap="xxsmall"):
            st.title(title, anchor=False)
            st.caption(purpose)
        with st.popover("Suite and name", icon=":material/account_circle:"):
            chosen = st.selectbox(
                "Suite", names, names.index(usual.name), key="suite", bind="query-params"
            )
            if login.login_is_on():
                show.quiet(f"{name}, {role}")
                st.button("Log out", on_click=st.logout)
            else:
                login.name_field(f"name-{name}")
    if chosen not in names:
        raise InputError("There is no such suite.")
    suite = usual if chosen == usual.name else open_suite(workspace, chosen)
    return PageContext(replace(suite, read_only=role == "viewer"), settings, name, role)
