"""What the pages that audit the judge share."""

from dataclasses import replace

import streamlit as st

from evalcore.audit.judge.items import JudgeInput
from evalcore.audit.judge.verdicts import auditable, open_audit
from evalcore.ui import conversation, show, widgets
from evalcore.ui.conversation import Answer
from evalcore.ui.shell import PageContext, empty


def audit_choice(app: PageContext) -> str:
    """Draw the choice of an audit, which follows the visitor from page to page."""
    found = [each for each in auditable(app.suite) if each.opened or app.can("reviewer")]
    if not found:
        empty(
            "There are no verdicts to audit yet. Run the set with a judge, or import "
            "verdicts under Label verdicts.",
            "new_run",
            "label",
        )
    names, last = [each.name for each in found], st.session_state.get("last-audit")
    with st.container(width=460):
        options = {each.name: each.label for each in found}
        name = widgets.addressed(
            "Verdicts of", options, "audit", names.index(last) if last in names else 0
        )
    st.session_state["last-audit"] = name
    open_audit(app.suite, name, app.person)
    return name


def exchange(judge_input: JudgeInput) -> None:
    output = "" if judge_input.output is None else judge_input.output
    answer = Answer(replace(judge_input.response, output=output), "Output")
    conversation.draw(judge_input.history, judge_input.input, answer)


def standard(judge_input: JudgeInput) -> None:
    parts = {"Rubric": judge_input.rubric or "None was given.", "Reference": judge_input.reference}
    show.cards((label, part, []) for label, part in parts.items() if part is not None)
