"""Ask for a balanced batch of cases, and for drafts of what they should expect."""

from functools import partial

import streamlit as st

from evalcore.core.text import count
from evalcore.models.chat.base import is_local
from evalcore.ui import charts, jobs, widgets
from evalcore.ui.forms import Form
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, empty_state, errors_shown, page
from evalcore.workspace.api import offered_writers
from evalcore.workspace.suite import Profile


def offer_suggestions(app: PageContext, busy: bool) -> None:
    """Offer to suggest checks for pending cases that have no suggestions, such as imported ones."""
    if not (ids := app.suite.cases.lacking_suggestions()):
        return
    model = app.settings.writer.model
    label = f"Suggest checks for {count(len(ids), 'waiting case')}"
    if not is_local(model):
        label += f", with rubrics by {in_label(model)}"
    if st.button(label, disabled=busy):
        jobs.start(app, partial(app.suite.cases.suggest_checks, ids=ids))


def offer_drafts(app: PageContext, busy: bool) -> None:
    ids = [entry.case.id for entry in app.suite.cases.undrafted()]
    if not ids:
        return
    st.subheader("Draft the expectations")
    st.caption(
        f"For the {count(len(ids), 'waiting case')} with no check, a model can draft a reference "
        "answer, required phrases and a rubric. They are marked as drafts until someone approves."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = widgets.model_choice("Model", offered_writers(app.settings), "drafter")
        limit = st.number_input("Cases", 1, len(ids), min(20, len(ids)), width=140)
        if st.button("Draft", disabled=busy):
            jobs.start(app, partial(app.suite.cases.draft_checks, ids=ids[:limit], model=model))


PURPOSE = "Choose cases from the logs. Each proposal fills what the set lacks, and repeats nothing."
with page("propose", PURPOSE, "reviewer") as app:
    busy = jobs.watch(app, "proposal", "drafts", "suggested checks")
    offer_suggestions(app, busy)
    if not (app.suite.logs.search(limit=1) or app.suite.categories.exist()):
        empty_state("Cases are proposed from logs, and there are none yet.", "import_logs", "write")
    target, cases = app.suite.profile().mix, app.suite.cases.counts()
    left, right = st.columns(2, gap="large")
    with left, st.container(border=True), errors_shown():
        form = Form(app, "proposal")
        size = st.number_input(
            "How many cases", 1, 5000, step=10, width=200, **form.value("size", 50)
        )
        mix = widgets.mix_fields(form, target)
        balance = []
        if fields := app.suite.logs.grouping_fields():
            help_ = "Each value gets a typical case, as each category and label does anyway."
            balance = st.multiselect("Balance over", help=help_, **form.choices("by", fields))
        if st.button("Propose", type="primary", disabled=busy):
            mix = Profile().override(mix=mix).mix
            jobs.start(
                app, partial(app.suite.cases.propose, size=size, mix=mix, balance=tuple(balance))
            )
        if not app.suite.categories.exist():
            link("topics", "Add your own categories first, and each gets a case", view="Categories")
    if not cases.is_empty:
        with right:
            st.subheader("The set against its target mix")
            charts.kind_mix(cases, target)
    offer_drafts(app, busy)
