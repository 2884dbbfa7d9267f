"""Set up a sample of outputs, and label it without seeing the judge's verdicts."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from evalcore.core.messages import Response
from evalcore.core.text import count, listing
from evalcore.ui import conversation, keyboard, show, widgets
from evalcore.ui.audits import audit_choice, draw_exchange, draw_rubric
from evalcore.ui.conversation import Answer
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, notify_and_rerun, page
from evalcore.workspace.audits.api import (
    LABEL_SCHEMA,
    VERDICT_SCHEMA,
    LabelColumn,
    LabelColumns,
    Part,
    PassThreshold,
    Task,
    Thresholds,
    criterion_suffix,
    map_verdicts,
    verdict_columns,
)
from evalcore.workspace.cases.api import AUTOMATIC
from evalcore.workspace.logs.api import Scale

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
VERDICT_LABELS = {
    "output": "Answer",
    "output_1": "A pair's first answer",
    "output_2": "A pair's second answer",
    "judge_verdict_swapped": "A pair's swapped verdict",
}
DEFAULT_SAMPLE_SIZE = 50
MAX_RATING = 9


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
            context_only = Answer(Response(None, context=shown.context))
            conversation.draw(shown.history, shown.input, context_only)
            labels = "The first", "The second"
            show.side_by_side(shown.output, shown.other_output, labels, diff=False)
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


def label_sheet_form(app: PageContext, audit: str) -> None:
    """Offer the sample as a spreadsheet, and import the labels from an uploaded one."""
    if not (is_pairs := app.suite.audits.is_pair_audit(audit)):
        sheet = partial(app.suite.audits.blind_sheet, audit, "xlsx")
        widgets.download("Download your part as Excel", sheet, "labels.xlsx")
    source = widgets.upload(
        "The sheet, with pass, fail, unsure or a rating in its label column", "labels"
    )
    if not source:
        return
    guess = app.suite.audits.map_labels(audit, source)
    if not guess.rows:
        raise source.no_rows()
    mapping = widgets.column_mapping(LABEL_SCHEMA.fields, guess.columns, guess.mapping, "labels")
    thresholds: Thresholds | None = {}
    if not is_pairs:
        mapped = app.suite.audits.map_labels(audit, source, mapping)
        thresholds = ask_thresholds(app.suite.audits.label_columns(audit, mapped), rating_fields)
    if st.button("Import the labels", disabled=thresholds is None):
        report = app.suite.audits.import_labels(
            audit, source, thresholds=thresholds, mapping=mapping
        )
        widgets.finish_import(report)


def ask_thresholds(
    columns: LabelColumns, fields: Callable[[str | None, LabelColumn], PassThreshold | None]
) -> Thresholds | None:
    """Ask for each missing pass threshold. Return None until all are entered."""
    asked = {
        criterion: fields(criterion, column)
        for criterion, column in columns.by_criterion.items()
        if (column.is_rated or column.is_ambiguous) and not column.threshold
    }
    given = {criterion: threshold for criterion, threshold in asked.items() if threshold}
    return given if len(given) == len(asked) else None


def rating_fields(criterion: str | None, column: LabelColumn) -> PassThreshold | None:
    """Ask for a criterion's rating scale and threshold. Return None until all are entered."""
    show.text(
        f"The {column.name} column holds ratings{criterion_suffix(criterion)}. Say their scale, "
        "and which ones pass."
    )
    if column.is_ambiguous:
        show.quiet("Each is 1. If that means a pass, the scale is 0 to 1, and 1 passes.")
    with st.container(horizontal=True):
        labels = "Worst rating", "Best rating", "Lowest that passes"
        low, high, lowest = (number_field(label, criterion) for label in labels)
    if low is None or high is None or lowest is None:
        return None
    return PassThreshold(lowest, Scale(low, high))


def score_field(criterion: str | None, column: LabelColumn) -> PassThreshold | None:
    """Ask for the pass threshold of a criterion's scores."""
    subject = f"The {column.name} column holds scores{criterion_suffix(criterion)}"
    show.text(f"{subject}. Say which ones pass.")
    lowest = number_field("Lowest score that passes", criterion)
    return None if lowest is None else PassThreshold(lowest)


def number_field(label: str, criterion: str | None) -> float | None:
    key = widgets.upload_key(f"{label}-{criterion}")
    return st.number_input(label, value=None, step=1.0, format="%g", width=200, key=key)


def verdicts_form(app: PageContext) -> None:
    """Import another tool's judge verdicts from a file."""
    source = widgets.upload(
        "A table with each input, its output, and the judge's verdict or score", "verdicts"
    )
    form = Form(app, "verdicts")
    suggested = source.path.stem if source else ""
    name = st.text_input("A name for these verdicts", **form.value("name", suggested))
    if not source:
        return
    guess = map_verdicts(source.name, rows := source.all_rows())
    mapping = widgets.column_mapping(
        VERDICT_SCHEMA.fields, guess.columns, guess.mapping, "verdicts", VERDICT_LABELS
    )
    columns = verdict_columns(map_verdicts(source.name, rows, mapping))
    thresholds = ask_thresholds(columns, score_field)
    if st.button("Import the verdicts", disabled=thresholds is None):
        report = app.suite.audits.import_verdicts(
            source, name, thresholds=thresholds, mapping=mapping
        )
        form.clear()
        st.query_params["audit"] = name
        widgets.finish_import(report)


def sample_form(app: PageContext, audit: str, sampled: int) -> None:
    with (
        st.form(f"sample-{sampled}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        size = st.number_input(
            "Size of the whole sample", 1, None, max(DEFAULT_SAMPLE_SIZE, sampled + 25), width=200
        )
        seed = st.number_input("Seed", 0, 1_000_000, 0, width=140)
        label = "Extend the sample" if sampled else "Draw a sample"
        if st.form_submit_button(label, type="secondary" if sampled else "primary"):
            drawn = app.suite.audits.draw_sample(audit, size, seed)
            notify_and_rerun(f"The sample has {count(len(drawn), 'output')}.")


def scales_form(app: PageContext, audit: str) -> None:
    """Choose whether each criterion is rated on a scale or labelled as pass or fail."""
    thresholds = app.suite.audits.scales(audit)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = list(thresholds)
        criterion = st.selectbox(
            "Rate", names, format_func=lambda name: name or "Each output", width=260
        )
        form, threshold = Form(app, "scale", audit, criterion), thresholds[criterion]
        stored = (
            [*threshold.scale, threshold.lowest] if threshold and threshold.scale else [1, 4, 3]
        )
        defaults = [min(MAX_RATING, max(0, int(value))) for value in stored]
        low, high, lowest = (
            st.number_input(label, 0, MAX_RATING, width=150, **form.value(label, value))
            for label, value in zip(("From", "To", "Passing from"), defaults, strict=True)
        )
        subject = criterion or "Each output"
        if st.button("Use this scale"):
            app.suite.audits.set_scale(audit, criterion, PassThreshold(lowest, Scale(low, high)))
            notify_and_rerun(f"{subject} is rated from {low} to {high}, and passes from {lowest}.")
        if threshold and st.button("Use pass or fail"):
            app.suite.audits.set_scale(audit, criterion, None)
            notify_and_rerun(f"{subject} is labelled as pass or fail.")


def assignment_form(app: PageContext, audit: str) -> None:
    """Assign the sample to reviewers."""
    form = Form(app, "share", audit)
    known = {app.person, *app.suite.overview.people(), *app.suite.audits.active_reviewers()}
    known.discard(AUTOMATIC)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "A colleague is listed once they have opened this page, or changed anything."
        chosen = st.multiselect(
            "Reviewers", help=help_, **form.choices("people", sorted(known), [app.person])
        )
        overlap = st.number_input(
            "Labelled twice, %", 0, 100, step=10, width=160, **form.value("overlap", 20)
        )
        help_ = "Do it again to reassign what is left, or to add overlap. Labels are kept."
        if st.button("Share it out", help=help_):
            assigned = app.suite.audits.assign_reviewers(audit, chosen, overlap / 100)
            shares = listing(f"{number} to {name}" for name, number in assigned.items())
            notify_and_rerun(f"Shared out: {shares or 'nothing was left'}.")


def outstanding_labels(app: PageContext, audit: str) -> None:
    """Show how many labels each reviewer has left."""
    if owed := app.suite.audits.owed_labels(audit):
        names = listing(f"{name} ({number:,})" for name, number in owed.most_common())
        show.quiet(f"Still to label: {names}. Those outputs stay out of Disagreements until then.")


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
            bar = keyboard.button_bar()
            view = ItemView.of(audit, task and (task.id, task.next_part.criterion))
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
    title = "Extend the sample, share it out, rate on a scale, or use a spreadsheet"
    with tools, st.expander(title), errors_shown():
        if state.sampled:
            sample_form(app, audit, state.sampled)
            assignment_form(app, audit)
        if not is_pairs:
            scales_form(app, audit)
        label_sheet_form(app, audit)
