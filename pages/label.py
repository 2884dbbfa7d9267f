"""Label a random sample of outputs, without seeing what the judge said."""

from functools import partial

import streamlit as st

from evalcore.core.messages import Response
from evalcore.ui import conversation, keyboard, show
from evalcore.ui.audit.files import label_sheet_form, verdicts_form
from evalcore.ui.audit.findings import audit_choice, draw_exchange, draw_rubric
from evalcore.ui.audit.sample import (
    MAX_RATING,
    assignment_form,
    outstanding_labels,
    sample_form,
    scales_form,
)
from evalcore.ui.conversation import Answer
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, page
from evalcore.workspace.audits.api import Part, Task

Button = tuple[str, str, str | float]
"""A button's label, its shortcut, and the verdict or rating that it records."""
UNSURE: Button = "Unsure", "N", "unsure"
PASS_OR_FAIL: list[Button] = [("Pass", "P", "pass"), ("Fail", "F", "fail"), UNSURE]
PAIR: list[Button] = [
    ("The first", "1", "1"),
    ("The second", "2", "2"),
    ("A tie", "T", "tie"),
    UNSURE,
]


def buttons_for(task: Task) -> list[Button]:
    threshold = task.next_part.threshold
    if task.is_pair:
        return PAIR
    if not (threshold and (scale := threshold.scale)) or scale.low < 0 or scale.high > MAX_RATING:
        return PASS_OR_FAIL
    ends = {scale.low: "Worst", scale.high: "Best"}
    ratings = range(int(scale.low), int(scale.high) + 1)
    return [*((ends.get(n, threshold.label(n).title()), str(n), float(n)) for n in ratings), UNSURE]


def badges(task: Task, part: Part) -> list[str]:
    if part.vote is None:
        return ["to label now"] if part is task.next_part else []
    return [part.vote.label, *([] if part.vote.rating is None else [f"{part.vote.rating:g}"])]


def draw_task(app: PageContext, audit: str, task: Task, view: ItemView) -> None:
    shown = task.judge_input
    left, right = st.columns([2, 1] if task.is_pair else 2, gap="medium")
    with left:
        if task.is_pair:
            conversation.draw(
                shown.history, shown.input, Answer(Response(None, context=shown.context))
            )
            show.side_by_side(
                shown.output, shown.other_output, ("The first", "The second"), diff=False
            )
        else:
            draw_exchange(shown)
    with right:
        if task.parts[0].criterion:
            show.cards((p.criterion or "", p.rubric, badges(task, p)) for p in task.parts)
            show.cards([("Reference", shown.reference, [])] if shown.reference else [])
        else:
            draw_rubric(shown)
        view.note_field(task.note, partial(app.suite.audits.save_label_note, audit, task.id))


def save_label(app: PageContext, audit: str, task: Task, view: ItemView, given: str | float) -> str:
    note, criterion = view.note_text(task.note), task.next_part.criterion
    app.suite.audits.label(audit, task.id, given, note, criterion)
    return "Saved."


def undo(app: PageContext, audit: str) -> str:
    app.suite.audits.undo_label(audit)
    return "Took back your last label."


PURPOSE = (
    "Does the output meet the rubric? The judge's verdict is hidden, so that it can't sway you."
)
with page("label", PURPOSE, "reviewer") as app:
    main, tools = st.container(), st.container()
    with st.expander("Import verdicts from another tool"), errors_shown():
        verdicts_form(app)
    with main:
        audit = audit_choice(app, pairs=True)
        state = app.suite.audits.take_next_label(audit)
        task, is_pairs = state.task, app.suite.audits.is_pair_audit(audit)
        if not state.sampled:
            sample_form(app, audit, 0)
        else:
            bar, view = (
                keyboard.button_bar(),
                ItemView.of(audit, task and (task.id, task.next_part.criterion)),
            )
            if task:
                draw_task(app, audit, task, view)
            else:
                show.notice("Nothing of the sample is left for you.", "good")
                with st.container(horizontal=True):
                    if not is_pairs:
                        link("disagreements", audit=audit)
                    link("judge_report", audit=audit)
            with bar:
                if task:
                    if question := "Which is better?" if is_pairs else task.next_part.criterion:
                        st.container(width="content").text(question)
                    for words, key, given in buttons_for(task):
                        view.button(words, key, partial(save_label, app, audit, task, view, given))
                view.button("Undo", "U", partial(undo, app, audit))
                keyboard.progress_line(
                    f"{state.labelled:,} of {state.sampled:,} labelled in all, "
                    f"{state.left:,} left for you."
                )
            outstanding_labels(app, audit)
    with (
        tools,
        st.expander("Extend the sample, share it out, rate on a scale, or use a spreadsheet"),
        errors_shown(),
    ):
        if state.sampled:
            sample_form(app, audit, state.sampled)
            assignment_form(app, audit)
        if not is_pairs:
            scales_form(app, audit)
        label_sheet_form(app, audit)
