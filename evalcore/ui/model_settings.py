"""The form in which an admin chooses and tests the judge, the writer and the namer."""

from functools import partial

import streamlit as st

from evalcore.evals.reports.summaries import model_label
from evalcore.models.chat.base import is_local
from evalcore.ui import jobs, show
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext, notify_and_rerun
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


def models_form(app: PageContext) -> None:
    """Draw the form that chooses and tests the judge, the writer and the namer."""
    show.quiet(_api_keys_line())
    form, columns = Form(app, "models"), st.columns(len(ROLE_DESCRIPTIONS))
    busy = jobs.watch(app, "model test")
    chosen: dict[ModelRole, str | None] = {}
    for role, column in zip(ROLE_DESCRIPTIONS, columns, strict=True):
        with column:
            chosen[role] = _model_choice(app, form, role, busy=busy)
    if st.button("Save the models", type="primary"):
        changed = app.suite.overview.choose_models(chosen)
        form.clear()
        notify_and_rerun(_saved_line(app.settings.file.name, changed))


def _model_choice(app: PageContext, form: Form, role: ModelRole, *, busy: bool) -> str | None:
    options = [model or NO_MODEL for model in offered(role, app.settings)]
    picked = st.selectbox(
        role.capitalize(),
        format_func=model_label,
        help="Choose one, or type a hosted model as anthropic:NAME or openai:NAME.",
        accept_new_options=True,
        **form.choice(role, options, options[0]),
    )
    model: str | None = None if picked == NO_MODEL else picked
    is_hosted = model and not is_local(model)
    show.quiet(
        ROLE_DESCRIPTIONS[role]
        if is_hosted
        else f"{ROLE_DESCRIPTIONS[role]} {HOSTED_BENEFITS[role]}"
    )
    is_tested = st.button(f"Test the {role}", disabled=busy or not model)
    if is_tested and model:
        check_choice(role, model, app.settings)
        jobs.start(app, partial(app.suite.overview.test_model, role=role, model=model))
    return model


def _api_keys_line() -> str:
    ready = hosted_providers()
    missing = [
        f"{variables[0]} for {name}" for name, variables in VARIABLES.items() if name not in ready
    ]
    sentences = ["These serve every suite. A hosted model is sent the text that it works on."]
    if ready:
        sentences.append(f"The server is set up for {' and '.join(ready)}.")
    if missing:
        sentences.append(f"Keys come from the server's environment: set {' or '.join(missing)}.")
    return " ".join(sentences)


def _saved_line(file: str, changed: list[ModelRole]) -> str:
    if not changed:
        return "The models are as they were."
    saved = f"Saved in {file}: the {', the '.join(changed)}. Commit it, so that CI uses the same."
    return f"{saved} Rescore the baseline with the new judge." if "judge" in changed else saved
