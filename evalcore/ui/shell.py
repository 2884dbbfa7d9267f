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
from evalcore.errors import EvalcoreError, InputError, disk_error, worded_for_app
from evalcore.settings import Settings, current_user, load_settings, workspace_folder
from evalcore.store.suites import DEFAULT_SUITE, Suite, open_suite, suite_names
from evalcore.store.workspace import Workspace
from evalcore.ui import login, show
from evalcore.ui.markup import Tone
from evalcore.ui.navigation import ICON, PAGES, ROUTED, SUITE, link, navigate, use_suite

NEWS = "news"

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
    try:
        ctx = _open_page(PAGES[name][0], purpose)
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")
        st.stop()
    show_news()
    with errors_shown():
        if not ctx.can(needs):
            empty(f"This page is for a {needs}, and you are a {ctx.role} here.", "overview")
        yield ctx


@st.fragment
def fragment(app: PageContext, draw: Callable[[PageContext], None]) -> None:
    """Draw a part whose widgets redraw it alone, which a browser does much faster than a page."""
    show_news()
    with errors_shown():
        if login.login_is_on():
            _, role = login.identify(load_settings(workspace=app.suite.folder))
            if role != app.role:
                st.rerun()
        draw(app)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        with worded_for_app():
            yield
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")


def tell(message: str, tone: Tone = "good", place: str = NEWS) -> None:
    """Show a message when a `place` is next drawn: by default, the top of the page."""
    st.session_state.setdefault(place, []).append((message, tone))


def done(message: str) -> NoReturn:
    tell(message)
    st.rerun()


def callback(work: Callable[[], object], place: str = NEWS) -> Callable[[], None]:
    """Wrap a widget's callback, which runs before the page, so that its errors are shown."""

    def run() -> None:
        try:
            with worded_for_app():
                work()
        except (EvalcoreError, OSError) as error:
            tell(_message(error), "bad", place)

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


def show_news(place: str = NEWS) -> None:
    with st.container():
        for message, tone in st.session_state.pop(place, []):
            show.notice(message, tone)


@st.cache_resource(show_spinner=False)
def _workspace(folder: Path, url: str | None) -> Workspace:
    return Workspace(folder, url)


def _open_page(title: str, purpose: str) -> PageContext:
    """Draw the page's header, and find its person and suite."""
    folder = workspace_folder()
    settings = load_settings(workspace=folder)
    name, role = login.identify(settings)
    workspace = _workspace(folder, os.environ.get("EVALCORE_DATABASE_URL"))
    usual = open_suite(workspace, os.environ.get("EVALCORE_SUITE") or DEFAULT_SUITE)
    names = suite_names(workspace)
    chosen = st.query_params.get(SUITE) or usual.name
    with st.container(horizontal=True, vertical_alignment="top"):
        with st.container(gap="xxsmall"):
            st.title(title, anchor=False)
            st.caption(purpose)
        with st.popover("Suite and name", icon=":material/account_circle:"):
            key, index = f"suite-{chosen}", names.index(chosen) if chosen in names else None
            st.selectbox(
                "Suite", names, index, key=key, on_change=lambda: use_suite(st.session_state[key])
            )
            if login.login_is_on():
                show.quiet(f"{name}, {role}")
                st.button("Log out", on_click=st.logout)
            else:
                login.name_field(f"name-{name}")
    if chosen not in names:
        raise InputError(f"There is no suite named “{chosen}”. Choose one under Suite and name.")
    suite = usual if chosen == usual.name else open_suite(workspace, chosen)
    return PageContext(replace(suite, read_only=role == "viewer"), settings, name, role)
