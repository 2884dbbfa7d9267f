"""Setting a sample up: its size, its scales, and who labels it."""

import streamlit as st

from evalcore.core.text import count, listing
from evalcore.ui import show
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext, notify_and_rerun
from evalcore.workspace.audits.api import PassThreshold
from evalcore.workspace.cases.api import AUTOMATIC
from evalcore.workspace.logs.api import Scale

DEFAULT_SAMPLE_SIZE = 50
MAX_RATING = 9


def sample_form(app: PageContext, audit: str, sampled: int) -> None:
    with (
        st.form(f"sample-{sampled}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        size = st.number_input(
            "Size of the whole sample", 1, None, max(DEFAULT_SAMPLE_SIZE, sampled + 25), width=200
        )
        seed = st.number_input("Seed", 0, 1_000_000, 0, width=140)
        if st.form_submit_button(
            "Extend the sample" if sampled else "Draw a sample",
            type="secondary" if sampled else "primary",
        ):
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
        low, high, lowest = (
            st.number_input(
                label,
                0,
                MAX_RATING,
                width=150,
                **form.value(label, min(MAX_RATING, max(0, int(value)))),
            )
            for label, value in zip(("From", "To", "Passing from"), stored, strict=True)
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
            notify_and_rerun(f"Shared out: {shares or 'nothing was left'}.")


def outstanding_labels(app: PageContext, audit: str) -> None:
    """Show how many labels each reviewer has left."""
    if owed := app.suite.audits.owed_labels(audit):
        names = listing(f"{name} ({number:,})" for name, number in owed.most_common())
        show.quiet(f"Still to label: {names}. Those outputs stay out of Disagreements until then.")
