"""Label a random sample of outputs, without seeing what the judge said."""

from functools import partial

import streamlit as st

from evalcore.audit.judge import labelling
from evalcore.audit.judge.items import LABELS
from evalcore.audit.judge.labelling import Task
from evalcore.audit.judge.ratings import LabelColumn, PassMark
from evalcore.audit.judge.sampling import assign_reviewers, draw_sample
from evalcore.audit.judge.verdicts import import_verdicts, verdicts_in
from evalcore.files.tables.rows import ImportReport
from evalcore.logs.reading.scales import Scale
from evalcore.text import count, listing
from evalcore.ui import keyboard, show, widgets
from evalcore.ui.audit_view import audit_choice, exchange, standard
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, done, errors_shown, page, tell

USUAL_SAMPLE = 50
KEYS = dict(zip(LABELS, "PFN", strict=True))


def work_on(app: PageContext, audit: str, task: Task, view: ItemView) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        exchange(task.judge_input)
    with right:
        standard(task.judge_input)
        view.note(task.note, partial(labelling.save_note, app.suite, audit, task.id, app.person))


def label(app: PageContext, audit: str, task: Task, view: ItemView, given: str) -> str:
    labelling.label(app.suite, audit, task.id, app.person, given, view.noted(task.note))
    return "Saved."


def undo(app: PageContext, audit: str) -> str:
    labelling.undo(app.suite, audit, app.person)
    return "Took back your last label."


def sample_form(app: PageContext, audit: str, sampled: int) -> None:
    with (
        st.form(f"sample-{sampled}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        size = st.number_input(
            "Size of the whole sample", 1, None, max(USUAL_SAMPLE, sampled + 25), width=200
        )
        seed = st.number_input("Seed", 0, 1_000_000, 0, width=140)
        if st.form_submit_button(
            "Extend the sample" if sampled else "Draw a sample",
            type="secondary" if sampled else "primary",
        ):
            drawn = draw_sample(app.suite, audit, size, app.person, seed)
            done(f"The sample has {count(len(drawn), 'output')}.")


def sharing(app: PageContext, audit: str) -> None:
    form = Form(app, "share", audit)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "As they appear on the record: their email addresses, where login is on."
        form.typed.setdefault("people", [app.person])
        people = st.multiselect("Reviewers", help=help_, **form.choices("people", [], open_=True))
        overlap = st.number_input(
            "Labelled twice, %", 0, 100, step=10, width=160, **form.value("overlap", 20)
        )
        if st.button("Share it out"):
            assigned = assign_reviewers(app.suite, audit, people, overlap / 100)
            shares = listing(f"{number} to {name}" for name, number in assigned.items())
            done(f"Shared out: {shares or 'nothing was left'}.")


def spreadsheet(app: PageContext, audit: str) -> None:
    sheet = partial(labelling.blind_sheet, app.suite, audit, app.person, "xlsx")
    widgets.download("Download your part as Excel", sheet, "labels.xlsx")
    source = widgets.upload(
        "The sheet, with pass, fail, unsure or a rating in its label column", "labels"
    )
    if not source:
        return
    column = labelling.labels_in(source.name, list(source))
    needs_mark = bool(column.is_rated or column.doubt)
    mark = rating_fields(column) if needs_mark else None
    if st.button("Import the labels", disabled=needs_mark and mark is None):
        imported(labelling.import_labels(app.suite, audit, source, app.person, mark))


def rating_fields(column: LabelColumn) -> PassMark | None:
    """Ask for the scale of a column of ratings, and return it once every field is filled."""
    show.text(f"The {column.name} column holds ratings. Say their scale, and which ones pass.")
    if column.doubt:
        show.quiet("Each is 1. If that means a pass, the scale is 0 to 1, and 1 passes.")
    with st.container(horizontal=True):
        low, high, lowest = map(number, ("Worst rating", "Best rating", "Lowest that passes"))
    if low is None or high is None or lowest is None:
        return None
    return PassMark(lowest, Scale(low, high))


def score_field(column: LabelColumn) -> PassMark | None:
    """Ask for the pass mark of a column of scores."""
    show.text(f"The {column.name} column holds scores. Say which ones pass.")
    lowest = number("Lowest score that passes")
    return None if lowest is None else PassMark(lowest)


def number(name: str) -> float | None:
    return st.number_input(name, value=None, step=1.0, format="%g", width=200)


def verdicts_form(app: PageContext) -> None:
    source = widgets.upload(
        "A table with id, input, output, and judge_verdict or judge_score", "verdicts"
    )
    form = Form(app, "verdicts")
    suggested = source.path.stem if source else ""
    name = st.text_input("A name for these verdicts", **form.value("name", suggested))
    if not source:
        return
    column = verdicts_in(source.name, list(source))
    needs_mark = bool(column.is_rated or column.doubt)
    mark = score_field(column) if needs_mark else None
    if st.button("Import the verdicts", disabled=needs_mark and mark is None):
        report = import_verdicts(app.suite, source, name, app.person, mark=mark)
        form.clear()
        st.query_params["audit"] = name
        imported(report)


def imported(report: ImportReport) -> None:
    if problems := [*report.warnings, *map(str, report.rejected[:10])]:
        tell("\n".join(problems), "warn")
    widgets.clear_uploads()
    done(str(report))


with page(
    "label",
    "Does the output meet the rubric? The judge's verdict is hidden, so that it can't sway you.",
    "reviewer",
) as app:
    app.ask_name()
    main, tools = st.container(), st.container()
    with st.expander("Import verdicts from another tool"), errors_shown():
        verdicts_form(app)
    with main:
        audit = audit_choice(app)
        state = labelling.take_next(app.suite, audit, app.person)
        if not state.sampled:
            sample_form(app, audit, 0)
            st.stop()
        bar, view = keyboard.bar(), ItemView.of(audit, state.task and state.task.id)
        if state.task:
            work_on(app, audit, state.task, view)
        else:
            show.notice("Your part of the sample is done.", "good")
            with st.container(horizontal=True):
                link("disagreements", audit=audit)
                link("judge_report", audit=audit)
        with bar:
            if task := state.task:
                for given, key in KEYS.items():
                    view.button(
                        given.capitalize(), key, partial(label, app, audit, task, view, given)
                    )
            view.button("Undo", "U", partial(undo, app, audit))
            keyboard.progress_line(
                f"{state.labelled:,} of {state.sampled:,} labelled, {state.left:,} left for you."
            )
    with (
        tools,
        st.expander("Extend the sample, share it out, or use a spreadsheet"),
        errors_shown(),
    ):
        sample_form(app, audit, state.sampled)
        sharing(app, audit)
        spreadsheet(app, audit)
