"""The suite's settings, the models, new suites, and erasing a person's logs."""

from functools import partial

import streamlit as st

from evalcore.evals.reports.summaries import model_label
from evalcore.models.chat.base import is_local
from evalcore.ui import jobs, show, widgets
from evalcore.ui.cases.checks import changing_tools_form
from evalcore.ui.forms import Form
from evalcore.ui.log_view import erasure_form, erasure_key
from evalcore.ui.navigation import switch_page, switch_suite
from evalcore.ui.shell import PageContext, errors_shown, notify_and_rerun, page
from evalcore.workspace.api import VARIABLES, ModelRole, check_choice, hosted_providers, offered

NO_MODEL = "None"
ROLE_DESCRIPTIONS: dict[ModelRole, str] = {
    "judge": "Marks answers against rubrics.",
    "writer": "Drafts checks and writes variations.",
    "namer": "Names the topics.",
}
HOSTED_BENEFITS: dict[ModelRole, str] = {
    "judge": "A hosted model reads long answers and gives its reasons.",
    "writer": "A hosted model also suggests rubrics, and can translate.",
    "namer": "A hosted model writes names in place of quoted phrases, and can draft categories.",
}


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


def models_form(app: PageContext) -> None:
    """Draw the form that chooses and tests the judge, the writer and the namer."""
    show.quiet(api_keys_line())
    form, columns = Form(app, "models"), st.columns(len(ROLE_DESCRIPTIONS))
    busy = jobs.watch(app, "model test")
    chosen: dict[ModelRole, str | None] = {}
    for role, column in zip(ROLE_DESCRIPTIONS, columns, strict=True):
        with column:
            chosen[role] = model_choice(app, form, role, busy=busy)
    if st.button("Save the models", type="primary"):
        changed = app.suite.overview.choose_models(chosen)
        form.clear()
        notify_and_rerun(saved_line(app.settings.file.name, changed))


def model_choice(app: PageContext, form: Form, role: ModelRole, *, busy: bool) -> str | None:
    options = [model or NO_MODEL for model in offered(role, app.settings)]
    picked = st.selectbox(
        role.capitalize(),
        format_func=model_label,
        help=widgets.MODEL_HELP,
        accept_new_options=True,
        **form.choice(role, options, options[0]),
    )
    model: str | None = None if picked == NO_MODEL else picked
    is_hosted = model and not is_local(model)
    description = ROLE_DESCRIPTIONS[role]
    show.quiet(description if is_hosted else f"{description} {HOSTED_BENEFITS[role]}")
    is_tested = st.button(f"Test the {role}", disabled=busy or not model)
    if is_tested and model:
        check_choice(role, model, app.settings)
        jobs.start(app, partial(app.suite.overview.test_model, role=role, model=model))
    return model


def scoring_form(app: PageContext) -> None:
    """Draw the form that says how many logs a refresh scores, and whether a hosted judge may."""
    saved, form = app.settings.production, Form(app, "scoring")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sample = st.number_input(
            "New logs to score in each refresh",
            0,
            100_000,
            step=100,
            width=240,
            **form.value("sample", saved.sample),
        )
        limit = st.number_input(
            "Limit each time, in US dollars",
            0.01,
            step=1.0,
            width=240,
            **form.value("limit", saved.max_cost or 1.0),
        )
        is_hosted = st.checkbox(
            "Send them to a hosted judge", **form.value("on", saved.hosted_judge)
        )
        if st.button("Save the scoring", type="primary"):
            app.suite.production.configure(sample, limit if is_hosted else None)
            form.clear()
            notify_and_rerun(f"Saved in {app.settings.file.name}.")


def api_keys_line() -> str:
    ready = hosted_providers()
    missing = [f"{keys[0]} for {name}" for name, keys in VARIABLES.items() if name not in ready]
    sentences = ["These serve every suite. A hosted model is sent the text that it works on."]
    if ready:
        sentences.append(f"The server is set up for {' and '.join(ready)}.")
    if missing:
        sentences.append(f"Keys come from the server's environment: set {' or '.join(missing)}.")
    return " ".join(sentences)


def saved_line(file: str, changed: list[ModelRole]) -> str:
    if not changed:
        return "The models are as they were."
    saved = f"Saved in {file}: the {', the '.join(changed)}. Commit it, so that CI uses the same."
    return f"{saved} Rescore the baseline with the new judge." if "judge" in changed else saved


with page(
    "settings",
    "How this suite is built, and which models help. Targets and roles are set in evalcore.toml.",
    "admin",
) as app:
    left, right = st.columns(2, gap="large")
    with left, errors_shown():
        st.subheader("This suite")
        profile_form(app)
        changing_tools_form(app)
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
        targets, sources = (
            ", ".join(settings.targets) or "None",
            ", ".join(settings.sources) or "None",
        )
        show.facts({"Targets": targets, "Sources": sources, "Database": app.suite.database})
    st.subheader("Models")
    models_form(app)
    st.subheader("Scoring production logs")
    scoring_form(app)
