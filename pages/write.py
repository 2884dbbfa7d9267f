"""Write a case by hand."""

from functools import partial

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.messages import Response
from evalcore.ui import show
from evalcore.ui.cases.checks import preview_checks
from evalcore.ui.cases.detail import similar_cases
from evalcore.ui.cases.editor import Editor, edited_case
from evalcore.ui.forms import Form
from evalcore.ui.shell import callback, errors_shown, notify_and_rerun, page

with page(
    "write", "Add a case that the logs don't have, with what a good answer to it is.", "reviewer"
) as app:
    form = Form(app, "write")
    editor: Editor = Editor(
        form.typed.get("case", Case(id="new", input="")),
        form.key,
        callback(lambda: form.typed.update(case=editor.read_draft())),
        known_labels=partial(app.suite.cases.labels),
    )
    left, right = st.columns(2, gap="large")
    with right:
        editor.draw_checks()
    with left:
        editor.draw_question(app.suite.cases.categories())
        answer = st.text_area(
            "Try the checks on a sample answer", height=68, **form.value("sample")
        )
        case = edited_case(editor)
        preview_checks(case, Response(answer or None), "The sample answer against these checks")
        help_ = "Otherwise it may be held out on approval, and then no list or search shows it."
        keep_in_dev = st.checkbox("Keep it in the dev split", help=help_, **form.value("dev", True))
        refusal, bar, warning = st.container(), st.container(horizontal=True), st.container()
        threshold = app.suite.profile().link_threshold
        if case.input and similar_cases(app, case, pending_too=True) >= threshold:
            with warning:
                show.notice("This is nearly the same as a case that the set has.", "warn")
    approve = bar.button("Save and approve", type="primary")
    if bar.button("Save for review") or approve:
        with refusal, errors_shown():
            entry = app.suite.cases.write(editor.read(), approve=approve, keep_in_dev=keep_in_dev)
            form.clear()
            if not approve:
                outcome = "It waits for review."
            elif entry.held_out:
                outcome = "It went to the held-out split, so no list shows it."
            else:
                outcome = "It is in the dev split."
            notify_and_rerun(f"Saved {entry.case.id}. {outcome}")
