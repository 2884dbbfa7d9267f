"""Setting a sample up: its size, its scales, and who labels it."""

import streamlit as st

from evalcore.core.text import count, listing
from evalcore.ui import show
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext, done
from evalcore.workspace.audits.api import PassThreshold
from evalcore.workspace.cases.api import AUTOMATIC
from evalcore.workspace.logs.api import Scale

USUAL_SAMPLE = 50
HIGHEST_KEY = 9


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
            drawn = app.suite.audits.draw_sample(audit, size, seed)
            done(f"The sample has {count(len(drawn), 'output')}.")


def scales_form(app: PageContext, audit: str) -> None:
    """Let each criterion be rated on a scale, in place of pass or fail."""
    marks = app.suite.audits.scales(audit)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = list(marks)
        criterion = st.selectbox(
            "Rate", names, format_func=lambda name: name or "Each output", width=260
        )
        form, mark = Form(app, "scale", audit, criterion), marks[criterion]
        stored = [*mark.scale, mark.lowest] if mark and mark.scale else [1, 4, 3]
        low, high, lowest = (
            st.number_input(
                label,
                0,
                HIGHEST_KEY,
                width=150,
                **form.value(label, min(HIGHEST_KEY, max(0, int(value)))),
            )
            for label, value in zip(("From", "To", "Passing from"), stored, strict=True)
        )
        subject = criterion or "Each output"
        if st.button("Use this scale"):
            app.suite.audits.set_scale(audit, criterion, PassThreshold(lowest, Scale(low, high)))
            done(f"{subject} is rated from {low} to {high}, and passes from {lowest}.")
        if mark and st.button("Use pass or fail"):
            app.suite.audits.set_scale(audit, criterion, None)
            done(f"{subject} is labelled as pass or fail.")


def sharing(app: PageContext, audit: str) -> None:
    form = Form(app, "share", audit)
    known = {app.person, *app.suite.overview.people(), *app.suite.audits.active_reviewers()} - {
        AUTOMATIC
    }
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
            done(f"Shared out: {shares or 'nothing was left'}.")


def who_owes(app: PageContext, audit: str) -> None:
    if owed := app.suite.audits.owed_labels(audit):
        names = listing(f"{name} ({number:,})" for name, number in owed.most_common())
        show.quiet(f"Still to label: {names}. Those outputs stay out of Disagreements until then.")
