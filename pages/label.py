"""Label a random sample of outputs, without seeing what the judge said."""

from functools import partial

import streamlit as st

from evalcore.core.messages import Response
from evalcore.ui import conversation, keyboard, show
from evalcore.ui.audit.files import spreadsheet, verdicts_form
from evalcore.ui.audit.findings import audit_choice, exchange, standard
from evalcore.ui.audit.sample import HIGHEST_KEY, sample_form, scales_form, sharing, who_owes
from evalcore.ui.conversation import Answer
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, page
from evalcore.workspace.audits.api import Part, Task

Key = tuple[str, str, str | float]
"""A button's label, its key, and what it gives."""
UNSURE: Key = "Unsure", "N", "unsure"
PASS_OR_FAIL: list[Key] = [("Pass", "P", "pass"), ("Fail", "F", "fail"), UNSURE]
PAIR: list[Key] = [("The first", "1", "1"), ("The second", "2", "2"), ("A tie", "T", "tie"), UNSURE]


def keys_for(task: Task) -> list[Key]:
    mark = task.next_part.threshold
    if task.is_pair:
        return PAIR
    if not (mark and (scale := mark.scale)) or scale.low < 0 or scale.high > HIGHEST_KEY:
        return PASS_OR_FAIL
    ends = {scale.low: "Worst", scale.high: "Best"}
    ratings = range(int(scale.low), int(scale.high) + 1)
    return [*((ends.get(n, mark.label(n).title()), str(n), float(n)) for n in ratings), UNSURE]


def badges(task: Task, part: Part) -> list[str]:
    if part.vote is None:
        return ["to label now"] if part is task.next_part else []
    return [part.vote.label, *([] if part.vote.rating is None else [f"{part.vote.rating:g}"])]


def work_on(app: PageContext, audit: str, task: Task, view: ItemView) -> None:
    seen = task.judge_input
    left, right = st.columns([2, 1] if task.is_pair else 2, gap="medium")
    with left:
        if task.is_pair:
            conversation.draw(
                seen.history, seen.input, Answer(Response(None, context=seen.context))
            )
            show.side_by_side(
                seen.output, seen.other_output, ("The first", "The second"), marked=False
            )
        else:
            exchange(seen)
    with right:
        if task.parts[0].criterion:
            show.cards((p.criterion or "", p.rubric, badges(task, p)) for p in task.parts)
            show.cards([("Reference", seen.reference, [])] if seen.reference else [])
        else:
            standard(seen)
        view.note(task.note, partial(app.suite.audits.save_label_note, audit, task.id))


def label(app: PageContext, audit: str, task: Task, view: ItemView, given: str | float) -> str:
    note, criterion = view.noted(task.note), task.next_part.criterion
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
                keyboard.bar(),
                ItemView.of(audit, task and (task.id, task.next_part.criterion)),
            )
            if task:
                work_on(app, audit, task, view)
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
                    for words, key, given in keys_for(task):
                        view.button(words, key, partial(label, app, audit, task, view, given))
                view.button("Undo", "U", partial(undo, app, audit))
                keyboard.progress_line(
                    f"{state.labelled:,} of {state.sampled:,} labelled in all, "
                    f"{state.left:,} left for you."
                )
            who_owes(app, audit)
    with (
        tools,
        st.expander("Extend the sample, share it out, rate on a scale, or use a spreadsheet"),
        errors_shown(),
    ):
        if state.sampled:
            sample_form(app, audit, state.sampled)
            sharing(app, audit)
        if not is_pairs:
            scales_form(app, audit)
        spreadsheet(app, audit)
