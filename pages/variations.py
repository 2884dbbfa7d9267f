"""Generate paraphrases and mutations of approved cases."""

from functools import partial

import streamlit as st

from evalcore.core.errors import InputError
from evalcore.core.text import shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.models.chat.base import is_local
from evalcore.ui import jobs, show, widgets
from evalcore.ui.shell import PageContext, empty_state, errors_shown, page
from evalcore.workspace.api import offered_writers
from evalcore.workspace.cases.api import LANGUAGE, MUTATIONS, STYLES

CHOSEN = "to-vary"


def variations_form(app: PageContext, cases: dict[str, str], busy: bool) -> None:
    def choose_thin() -> None:
        st.session_state[CHOSEN] = app.suite.cases.coverage().case_ids_of_thin_topics()

    st.session_state[CHOSEN] = [name for name in st.session_state.get(CHOSEN, []) if name in cases]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ids = st.multiselect(
            "Cases",
            list(cases),
            format_func=lambda name: f"{shorten(cases[name], 100)} · {name}",
            key=CHOSEN,
            placeholder="Choose approved cases",
            persist_state="session",
        )
        help_ = "Topics with only one or two cases."
        st.button("Choose from thin topics", on_click=choose_thin, help=help_)
    left, right = st.columns(2, gap="large")
    with left:
        styles = st.pills(
            "Written by a model",
            list(STYLES),
            selection_mode="multi",
            default=["paraphrase"],
            format_func=str.capitalize,
        )
        languages = st.multiselect(
            "Translated into",
            ["Spanish", "French", "German"],
            accept_new_options=True,
            placeholder="No other language",
            key="languages",
            persist_state="session",
        )
        model = widgets.model_choice("Model", offered_writers(app.settings), "writer")
        if languages and is_local(model):
            show.notice("A small local model translates badly. Choose a hosted one.", "warn")
    with right:
        mutations = st.pills(
            "Made with no model",
            list(MUTATIONS),
            selection_mode="multi",
            format_func=lambda way: way.replace("-", " ").capitalize(),
        )
        seed = st.number_input(
            "Seed", 0, 1_000_000, 0, help="Another seed gives other variations.", width=160
        )
    if st.button("Generate", type="primary", disabled=busy):
        ways = [*styles, *(LANGUAGE + name for name in languages), *mutations]
        if not ids or not ways:
            raise InputError("Choose at least one case, and one way to vary it.")
        jobs.start(app, partial(app.suite.cases.vary, ids=ids, ways=ways, model=model, seed=seed))


PURPOSE = (
    "Test that rewording a message doesn't change the answer. Someone reads each one "
    "before it counts."
)
with page("variations", PURPOSE) as app:
    busy, cases = jobs.watch(app, "variations"), app.suite.cases.originals()
    if not cases:
        message = "Variations are made from approved dev cases, and there are none yet."
        empty_state(message, "review", "write")
    if app.can("reviewer"):
        with st.container(border=True), errors_shown():
            variations_form(app, cases, busy)
    counted, rates = app.suite.cases.counts(), app.suite.cases.variation_approval_rates()
    left, right = st.columns([1, 2])
    with left:
        widgets.metric(
            "Synthetic share of the set",
            f"{counted.synthetic / counted.approved:.1%}",
            f"{counted.synthetic:,} of all {counted.approved:,} approved cases",
        )
    if rates:
        with right:
            widgets.table(
                [
                    {"Generator": model_label(name), "Approved": str(rate)}
                    for name, rate in rates.items()
                ]
            )
