"""The suite's settings, new suites, and erasing a person's logs."""

import streamlit as st

from evalcore.ui import show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.log_view import erasure_form, erasure_key
from evalcore.ui.model_settings import models_form
from evalcore.ui.navigation import switch_page, switch_suite
from evalcore.ui.shell import PageContext, errors_shown, notify_and_rerun, page


def profile_form(app: PageContext) -> None:
    profile, form = app.suite.profile(), Form(app, "profile")
    with st.container(border=True):
        description = st.text_input(
            "What this suite tests", **form.value("description", profile.description)
        )
        help_ = "A case with no check of its own gets a copy on approval. Clear it to forbid that."
        rubric = st.text_area(
            "Default rubric", help=help_, **form.value("rubric", profile.default_rubric)
        )
        mix = widgets.mix_fields(form, profile.mix)
        percent = round(100 * profile.holdout_share)
        share = st.number_input(
            "Held out, %", 0, 50, step=5, width=160, **form.value("share", percent)
        )
        if st.button("Save", type="primary"):
            app.suite.configure(
                description=description, default_rubric=rubric, mix=mix, holdout_share=share / 100
            )
            form.clear()
            notify_and_rerun("The settings are saved.")


def new_suite(app: PageContext) -> None:
    form = Form(app, "new suite")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "One for each product or assistant"
        name = st.text_input("Name", placeholder=hint, **form.value("name"))
        if st.button("Create the suite"):
            switch_suite(app.suite.create_sibling(name))
            form.clear()
            switch_page("overview")


def unfinished_erasure(app: PageContext) -> None:
    show.notice(
        "An erasure was interrupted, so files on the server may still hold its text.", "warn"
    )
    if st.button("Finish the erasure"):
        with errors_shown(), st.spinner("Erasing"):
            app.suite.privacy.finish_erasure()
            notify_and_rerun(
                "The files are cleared. If the logs are still listed, erase them again."
            )


with page(
    "settings",
    "How this suite is built, and which models help. Targets and roles are set in evalcore.toml.",
    "admin",
) as app:
    left, right = st.columns(2, gap="large")
    with left, errors_shown():
        st.subheader("This suite")
        profile_form(app)
    with right:
        st.subheader("A new suite")
        with errors_shown():
            new_suite(app)
        st.subheader("Erase a person's logs")
        if app.suite.privacy.has_unfinished_erasure():
            unfinished_erasure(app)
        label = "Their user id, as your log files have it"
        if user := st.text_input(label, key=erasure_key("user")):
            with errors_shown():
                erasure_form(app, app.suite.privacy.subject_of_user(user))
        st.subheader("From evalcore.toml")
        settings = app.settings
        show.facts(
            {
                "Targets": ", ".join(settings.targets) or "None",
                "Sources": ", ".join(settings.sources) or "None",
                "Database": app.suite.database,
            }
        )
    st.subheader("Models")
    models_form(app)
