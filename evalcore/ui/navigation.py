"""The app's menu, its sections and pages, and links between pages."""

from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from evalcore.core.settings import APP_FOLDER

ROUTED, SUITE, NEXT_SUITE = "routed", "suite", "next-suite"
HOME = "overview"
STYLE = Path(__file__).with_name("style.css")
ICON = Path(__file__).with_name("icon.svg")

MENU = {
    "Overview": {"overview": ("Overview", "home"), "activity": ("Activity", "history")},
    "Import": {"import_logs": ("Import", "upload")},
    "Logs": {"logs": ("Logs", "forum")},
    "Topics": {"topics": ("Topics", "bubble_chart")},
    "Review": {"review": ("Review", "rule")},
    "Cases": {
        "cases": ("Cases", "table_rows"),
        "propose": ("Propose", "playlist_add"),
        "write": ("Write a case", "edit_note"),
        "variations": ("Variations", "shuffle"),
        "spreadsheets": ("Spreadsheets", "grid_on"),
    },
    "Health": {
        "coverage": ("Coverage and drift", "radar"),
        "strength": ("Strength", "shield"),
        "held_out": ("Held-out split", "lock"),
    },
    "Export": {"export": ("Export and versions", "download")},
    "Runs": {
        "runs": ("Runs", "list_alt"),
        "changes": ("Changed answers", "difference"),
        "new_run": ("New run", "play_arrow"),
        "compare": ("Compare", "compare_arrows"),
    },
    "Dashboard": {"dashboard": ("Dashboard", "monitoring")},
    "Judge audit": {
        "label": ("Label verdicts", "counter_1"),
        "disagreements": ("Disagreements", "counter_2"),
        "judge_report": ("Judge report", "counter_3"),
        "improve_judge": ("Improve the judge", "counter_4"),
    },
    "Quarterly audit": {"quarterly": ("Quarterly audit", "fact_check")},
    "Settings": {"settings": ("Settings", "settings")},
}
"""Each section's pages, with their titles and icons. A section's menu entry opens its first page.

A page's name is both its file name in `pages/` and its URL path.
"""
PAGES = {name: page for pages in MENU.values() for name, page in pages.items()}
SECTION_OF = {name: section for section, pages in MENU.items() for name in pages}
FIRST_PAGES = {section: next(iter(pages)) for section, pages in MENU.items()}


def navigate() -> StreamlitPage:
    """Register the pages with Streamlit, and return the current one."""
    st.set_page_config(page_icon=ICON.read_text(), layout="wide")
    st.session_state[ROUTED] = True
    chosen = st.navigation(list(map(_page, PAGES)), position="top")
    st.html(STYLE)
    return chosen


def section_heading(name: str) -> None:
    """Draw the title of a page's section, with links to the section's pages."""
    section = SECTION_OF[name]
    st.title(section, anchor=False, width="content")
    if len(MENU[section]) == 1:
        return
    with st.container(horizontal=True, gap="xsmall", key="place-links"):
        for each in MENU[section]:
            with st.container(width="content", key="current-page" if each == name else None):
                link(each)
    if name != FIRST_PAGES[section]:
        _highlight_menu_entry(FIRST_PAGES[section])


def _highlight_menu_entry(name: str) -> None:
    """Highlight a menu entry. Streamlit highlights none while a hidden page is open."""
    path = "/" if name == HOME else f"/{name}"
    entries = ":is([data-testid=stTopNavLink], [data-testid=stSidebarNavLink])"
    selector = f'{entries}:is([href$="{path}"], [href*="{path}?"])'
    st.html(f"<style>{selector} {{ background: #97a6c340; * {{ font-weight: 600; }} }}</style>")


def keep_suite_in_url() -> None:
    """Draw the hidden field that holds `?suite=`. Only `app.py` may call this.

    Streamlit keeps a query parameter across pages only if a widget of the main script is bound to
    it. A text field accepts any name, whereas a selectbox would silently drop an unknown one.
    """
    if NEXT_SUITE in st.session_state:
        st.session_state[SUITE] = st.session_state.pop(NEXT_SUITE)
    with st.container(key="unseen-suite"):
        st.text_input("Suite in the address", key=SUITE, bind="query-params")


def switch_suite(name: str) -> None:
    """Switch suites on the next rerun, and clear the other query parameters."""
    st.session_state[NEXT_SUITE] = name
    st.query_params.from_dict({})


def link(name: str, label: str | None = None, **query: object) -> None:
    suite = {key: st.query_params[key] for key in (SUITE,) if key in st.query_params}
    title, icon = PAGES[name]
    st.page_link(
        _page(name),
        label=label or title,
        icon=f":material/{icon}:",
        query_params=suite | _as_text(query),
    )


def switch_page(name: str, **query: object) -> None:
    st.switch_page(_page(name), query_params=_as_text(query))


def _as_text(query: dict[str, object]) -> dict[str, str]:
    return {key: str(value) for key, value in query.items()}


def _page(name: str) -> StreamlitPage:
    section = SECTION_OF[name]
    is_first = name == FIRST_PAGES[section]
    return st.Page(
        APP_FOLDER / "pages" / f"{name}.py",
        title=section if is_first else PAGES[name][0],
        default=name == HOME,
        visibility="visible" if is_first else "hidden",
    )
