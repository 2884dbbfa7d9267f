"""The setup that every page shares: login, the suite, notifications and error handling."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import streamlit as st

from evalcore.core.access import ROLES, AccessEndedError, Role
from evalcore.core.errors import EvalcoreError, InputError, disk_error, worded_for_app
from evalcore.core.settings import Settings, load_settings, workspace_folder
from evalcore.jobs.manager import Jobs
from evalcore.ui import login, show
from evalcore.ui.markup import Tone, in_label
from evalcore.ui.navigation import (
    ICON,
    PAGES,
    ROUTED,
    SUITE,
    link,
    navigate,
    section_heading,
    switch_suite,
)
from evalcore.workspace.suite import (
    DEFAULT_SUITE,
    Suite,
    Workspace,
    open_for_visitor,
    open_suite,
    suite_names,
)

NOTIFICATIONS, VISITOR = "news", "visitor"
KEYBOARD_SCRIPT = Path(__file__).with_name("keyboard.js").read_text("utf-8")

# Collect garbage less often: each key press allocates thousands of short-lived rows.
gc.set_threshold(50_000)


@dataclass(frozen=True)
class PageContext:
    """The suite, settings and user that a page works with.

    With login disabled, `person` is empty and `role` is viewer until the visitor enters a name, so
    that no change is anonymous.
    """

    suite: Suite
    settings: Settings
    person: str
    role: Role

    @property
    def jobs(self) -> Jobs:
        return Jobs.of(self.suite)

    def can(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role) -> None:
        """Stop the page with an explanation unless the user has at least this role."""
        if self.can(role):
            return
        if not self.person:
            empty_state("Type your name above and press Enter, and this opens.")
        holder = "an admin" if role == "admin" else f"a {role}"
        empty_state(f"This is for {holder}, and you are a {self.role} here.", "overview")


@contextmanager
def page(name: str, purpose: str, needs: Role = "viewer") -> Iterator[PageContext]:
    """Draw a page's header, require the role `needs`, and show errors raised in the block."""
    if ROUTED not in st.session_state:
        # On a fresh server, Streamlit runs a deep link's page without app.py.
        navigate()
        st.rerun()
    st.set_page_config(page_title=f"{PAGES[name][0]} · evalcore")
    st.logo(ICON.read_text())
    try:
        ctx = _open_page(name, purpose)
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")
        st.stop()
    show.script(KEYBOARD_SCRIPT)
    show_notifications()
    with errors_shown():
        ctx.require(needs)
        yield ctx


@st.fragment
def fragment(app: PageContext, draw: Callable[[PageContext], None]) -> None:
    """Run `draw` as a Streamlit fragment, which reruns much faster than a whole page."""
    show_notifications()
    with errors_shown():
        draw(app)


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show expected errors from the block as notices instead of tracebacks."""
    try:
        with worded_for_app():
            yield
    except AccessEndedError as error:
        notify(str(error), "bad")
        st.rerun()  # Recheck the login and the role.
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")


def notify(message: str, tone: Tone = "good", slot: str = NOTIFICATIONS) -> None:
    """Queue a message for the next `show_notifications(slot)`, by default at the page's top."""
    if (message, tone) not in (waiting := st.session_state.setdefault(slot, [])):
        waiting.append((message, tone))


def notify_and_rerun(message: str) -> NoReturn:
    notify(message)
    st.rerun()


def callback(work: Callable[[], object], slot: str = NOTIFICATIONS) -> Callable[[], None]:
    """Wrap a widget callback, which runs before the page, to report errors as notifications."""

    def run() -> None:
        try:
            with worded_for_app():
                work()
        except (EvalcoreError, OSError) as error:
            notify(_message(error), "bad", slot)

    return run


def empty_state(message: str, *next_pages: str) -> NoReturn:
    """Stop the page with a message and links to the next steps."""
    with st.container(border=True):
        show.text(message)
        with st.container(horizontal=True):
            for name in next_pages:
                link(name)
    st.stop()


def _message(error: EvalcoreError | OSError) -> str:
    return str(disk_error(error) if isinstance(error, OSError) else error)


def show_notifications(slot: str = NOTIFICATIONS) -> None:
    with st.container():
        for message, tone in st.session_state.pop(slot, []):
            show.notice(message, tone)


@st.cache_resource(show_spinner=False)
def _workspace(folder: Path, url: str | None) -> Workspace:
    return Workspace(folder, url, cache_reads=True)


def _open_page(name: str, purpose: str) -> PageContext:
    """Draw the page's header, identify the user and open the suite."""
    folder = workspace_folder()
    settings = load_settings(workspace=folder)
    visitor = st.session_state[VISITOR] = login.identify(settings, folder)
    workspace = _workspace(folder, os.environ.get("EVALCORE_DATABASE_URL"))
    default = (os.environ.get("EVALCORE_SUITE") or DEFAULT_SUITE).strip()
    if default not in (names := suite_names(workspace)):
        names.append(open_suite(workspace, default).name)
    chosen = st.query_params.get(SUITE) or default
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(horizontal=True, vertical_alignment="center", key="place"):
                section_heading(name)
            _account_menu(names, chosen, visitor)
        st.caption(purpose)
        if not visitor.name:
            login.ask_name()
    if chosen not in names:
        raise InputError(f"There is no suite named “{chosen}”. Choose one at the top right.")
    suite = open_for_visitor(
        workspace,
        chosen,
        settings,
        reviewer=visitor.name,
        role=visitor.role,
        is_signed_in=visitor.claims is not None,
        check_access=visitor.check_access,
    )
    return PageContext(suite, settings, visitor.name, visitor.role)


def _account_menu(names: list[str], chosen: str, visitor: login.Visitor) -> None:
    """Draw the popover that shows and changes the suite and the user."""
    person, label = visitor.name, f":material/folder: {in_label(chosen, 24)}"
    if person:
        label += f" &nbsp; :material/account_circle: {in_label(person, 24)}"
    with st.popover(label, key="suite-and-person"):
        key, index = f"suite-{chosen}", names.index(chosen) if chosen in names else None
        st.selectbox(
            "Suite", names, index, key=key, on_change=lambda: switch_suite(st.session_state[key])
        )
        if visitor.claims is not None:
            show.quiet(f"{person}, {visitor.role}")
            st.button("Log out", on_click=visitor.log_out)
        elif person:
            login.name_field(f"name-{person}")
