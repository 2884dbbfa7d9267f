"""The app's pages, and links between them."""

from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from evalcore.settings import APP_FOLDER

ROUTED, SUITE, NEXT_SUITE = "routed", "suite", "next-suite"
STYLE = Path(__file__).with_name("style.css")
ICON = Path(__file__).with_name("icon.svg")

SECTIONS = {
    "": {"overview": ("Overview", "home")},
    "Logs": {
        "import_logs": ("Import", "upload"),
        "logs": ("Browse", "forum"),
        "topics": ("Topics", "bubble_chart"),
    },
    "Golden set": {
        "propose": ("Propose", "playlist_add"),
        "review": ("Review", "rule"),
        "cases": ("Cases", "table_rows"),
        "write": ("Write a case", "edit_note"),
        "variations": ("Variations", "shuffle"),
        "spreadsheets": ("Spreadsheets", "grid_on"),
        "coverage": ("Coverage and drift", "radar"),
        "held_out": ("Held-out split", "lock"),
        "export": ("Export and versions", "download"),
    },
    "Evals": {
        "new_run": ("New run", "play_arrow"),
        "runs": ("Runs", "list_alt"),
        "compare": ("Compare", "compare_arrows"),
        "dashboard": ("Dashboard", "monitoring"),
    },
    "Audits": {
        "label": ("Label verdicts", "how_to_vote"),
        "disagreements": ("Disagreements", "balance"),
        "judge_report": ("Judge report", "verified"),
        "improve_judge": ("Improve the judge", "tune"),
        "quarterly": ("Quarterly audit", "fact_check"),
    },
    "Team": {"activity": ("Activity", "history"), "settings": ("Settings", "settings")},
}
"""Each page's file in `pages/`, which is also its address, with its title and icon."""
PAGES = {name: page for section in SECTIONS.values() for name, page in section.items()}


def navigate() -> StreamlitPage:
    st.set_page_config(page_icon=ICON.read_text(), layout="wide")
    st.session_state[ROUTED] = True
    menu = {section: list(map(_page, names)) for section, names in SECTIONS.items()}
    chosen = st.navigation(menu, position="top")
    st.html(STYLE)
    return chosen


def keep_suite_in_address() -> None:
    """Draw the hidden field that holds `?suite=`. Only `app.py` may call this.

    Streamlit keeps a parameter from page to page only if a widget of the main script is bound to
    it. A text field takes any name, where a selectbox would drop an unknown one in silence.
    """
    if NEXT_SUITE in st.session_state:
        st.session_state[SUITE] = st.session_state.pop(NEXT_SUITE)
    with st.container(key="unseen-suite"):
        st.text_input("Suite in the address", key=SUITE, bind="query-params")


def use_suite(name: str) -> None:
    """Switch to a suite from the next run on, and forget what was selected in this one."""
    st.session_state[NEXT_SUITE] = name
    st.query_params.from_dict({})


def link(name: str, label: str | None = None, **query: object) -> None:
    suite = {key: st.query_params[key] for key in (SUITE,) if key in st.query_params}
    st.page_link(_page(name), label=label, query_params=suite | _as_text(query))


def go(name: str, **query: object) -> None:
    st.switch_page(_page(name), query_params=_as_text(query))


def _as_text(query: dict[str, object]) -> dict[str, str]:
    return {key: str(value) for key, value in query.items()}


def _page(name: str) -> StreamlitPage:
    title, icon = PAGES[name]
    path = APP_FOLDER / "pages" / f"{name}.py"
    return st.Page(path, title=title, icon=f":material/{icon}:", default=name == "overview")
