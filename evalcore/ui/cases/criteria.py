"""Lists and edits shared criteria."""

from operator import attrgetter

import streamlit as st

from evalcore.formats.manifest import CriterionEntry
from evalcore.models.chat.base import is_local
from evalcore.ui import show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext, errors_shown, notify_and_rerun
from evalcore.workspace.api import KEYLESS_JUDGE
from evalcore.workspace.cases import display

CHOSEN = "criterion"


def shared_criteria(app: PageContext) -> None:
    criteria = app.suite.criteria.list()
    left, right = st.columns([3, 2], gap="large")
    with left:
        show.quiet(
            "A shared criterion applies to every case, or to those of some categories. You "
            "approve it once, and the export includes it in each case."
        )
        rows = [
            {"Name": c.name, "Version": c.version, "Applies to": display.criterion_scope(c)}
            | {"Requires": display.criterion_line(c)}
            for c in criteria
        ]
        picked = []
        if criteria:
            picked = widgets.select_rows(criteria, rows, CHOSEN, attrgetter("name"), Version=70)
        if picked:
            versions = app.suite.criteria.history(picked[0].name)
            show.cards(("", display.criterion_version_line(each), []) for each in versions)
    if app.can("reviewer"):
        with right, st.container(border=True), errors_shown():
            _criterion_form(app, picked[0] if picked else None)


def judge_warning(app: PageContext, rubric: str) -> None:
    """Warn if there is a rubric and the configured judge is a small local model."""
    if rubric.strip() and is_local(app.settings.judge.model or KEYLESS_JUDGE):
        show.notice(
            "This wording needs a hosted judge: a small local one fails most good answers under "
            "it. With no key, clear it and forbid phrases instead.",
            "warn",
        )


def _criterion_form(app: PageContext, stored: CriterionEntry | None) -> None:
    form = Form(app, "criterion", stored and stored.name)
    # Edits are based on the version that was displayed when the user started typing.
    version = stored.version if stored else 0
    if not form.typed.keys() - {"version"}:
        form.typed["version"] = version
    show.heading(stored.name if stored else "A new criterion")
    hint = "Never promises a refund date"
    name = stored.name if stored else st.text_input("Name", placeholder=hint, **form.value("name"))
    rubric = st.text_area(
        "What the judge is to check",
        height=90,
        **form.value("rubric", stored.rubric if stored else ""),
    )
    phrases = st.text_area(
        "What no answer may say",
        height=68,
        placeholder="One phrase on each line. These need no judge.",
        **form.value("phrases", "\n".join(stored.must_not_contain if stored else ())),
    )
    judge_warning(app, rubric)
    stored_scope = stored.categories if stored else []
    known = list(dict.fromkeys([*app.suite.cases.categories(), *stored_scope]))
    scope = st.multiselect(
        "Applies to", placeholder="Every case", **form.choices("scope", known, stored_scope)
    )
    why = st.text_input("Why", placeholder="Optional", **form.value("why"))
    with st.container(horizontal=True):
        is_approved = st.button("Approve the criterion", type="primary")
        is_retired = stored and st.button("Retire it")
        if stored:
            st.button("Write a new one", on_click=widgets.clear_param, args=(CHOSEN,))
        if is_approved:
            based_on, form.typed["version"] = form.typed["version"], version
            saved = app.suite.criteria.save(
                name,
                rubric=rubric,
                must_not_contain=phrases.splitlines(),
                categories=scope,
                why=why,
                based_on=based_on,
            )
            form.clear()
            covered = app.suite.criteria.count_covered(saved)
            notify_and_rerun(display.criterion_saved(saved, covered))
        if stored and is_retired:
            app.suite.criteria.retire(stored.name, why)
            notify_and_rerun(f"“{stored.name}” is retired.")
