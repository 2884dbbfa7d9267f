"""What every page starts with: login, the workspace, the suite, and a place for errors."""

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
    place_heading,
    use_suite,
)
from evalcore.workspace.suite import (
    DEFAULT_SUITE,
    Suite,
    Workspace,
    open_for_visitor,
    open_suite,
    suite_names,
)

NEWS, VISITOR = "news", "visitor"
KEYBOARD_SCRIPT = Path(__file__).with_name("keyboard.js").read_text("utf-8")

# A key press reads thousands of short-lived rows, which are not worth a collection.
gc.set_threshold(50_000)


@dataclass(frozen=True)
class PageContext:
    """The suite, the settings and the person that a page works with.

    On a laptop, `person` is empty and `role` is viewer until the visitor gives a name, so that
    no change goes on the record without one.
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
        """End the page, with the reason, unless the person has this role."""
        if self.can(role):
            return
        if not self.person:
            empty("Type your name above and press Enter, and this opens.")
        holder = "an admin" if role == "admin" else f"a {role}"
        empty(f"This is for {holder}, and you are a {self.role} here.", "overview")


@contextmanager
def page(name: str, purpose: str, needs: Role = "viewer") -> Iterator[PageContext]:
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
    show_news()
    with errors_shown():
        ctx.require(needs)
        yield ctx


@st.fragment
def fragment(app: PageContext, draw: Callable[[PageContext], None]) -> None:
    """Draw a part whose widgets redraw it alone, which a browser does much faster than a page."""
    show_news()
    with errors_shown():
        draw(app)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        with worded_for_app():
            yield
    except AccessEndedError as error:
        tell(str(error), "bad")
        st.rerun()  # The page starts again from the login and the role as they are now.
    except (EvalcoreError, OSError) as error:
        show.notice(_message(error), "bad")


def tell(message: str, tone: Tone = "good", place: str = NEWS) -> None:
    """Show a message when a `place` is next drawn: by default, the top of the page."""
    if (message, tone) not in (waiting := st.session_state.setdefault(place, [])):
        waiting.append((message, tone))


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


def _open_page(name: str, purpose: str) -> PageContext:
    """Draw the page's header, and find its person and suite."""
    folder = workspace_folder()
    settings = load_settings(workspace=folder)
    visitor = st.session_state[VISITOR] = login.identify(settings, folder)
    workspace = _workspace(folder, os.environ.get("EVALCORE_DATABASE_URL"))
    usual = (os.environ.get("EVALCORE_SUITE") or DEFAULT_SUITE).strip()
    if usual not in (names := suite_names(workspace)):
        names.append(open_suite(workspace, usual).name)
    chosen = st.query_params.get(SUITE) or usual
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(horizontal=True, vertical_alignment="center", key="place"):
                place_heading(name)
            _suite_and_person(names, chosen, visitor)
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


def _suite_and_person(names: list[str], chosen: str, visitor: login.Visitor) -> None:
    """Draw a button that shows the suite and the person, and opens the controls to change them."""
    person, label = visitor.name, f":material/folder: {in_label(chosen, 24)}"
    if person:
        label += f" &nbsp; :material/account_circle: {in_label(person, 24)}"
    with st.popover(label, key="suite-and-person"):
        key, index = f"suite-{chosen}", names.index(chosen) if chosen in names else None
        st.selectbox(
            "Suite", names, index, key=key, on_change=lambda: use_suite(st.session_state[key])
        )
        if visitor.claims is not None:
            show.quiet(f"{person}, {visitor.role}")
            st.button("Log out", on_click=visitor.log_out)
        elif person:
            login.name_field(f"name-{person}")
