"""Which wrong answers the set's checks would pass."""

import streamlit as st

from evalcore.ui.cases.detail import case_detail
from evalcore.ui.cases.strength import set_strength
from evalcore.ui.shell import empty_state, page

CHOSEN = "case"

with page("strength", "See which wrong answers the checks would pass, and fix them.") as app:
    if app.suite.cases.counts().is_empty:
        empty_state("Strength is measured on approved cases, and there are none yet.", "propose")
    set_strength(app, CHOSEN)
    if CHOSEN in st.query_params:
        case_detail(app, app.suite.cases.get(st.query_params[CHOSEN]))
