"""The suite's status and pending tasks."""

import streamlit as st

from evalcore.core.text import count
from evalcore.evals.reports.summaries import headline
from evalcore.ui import charts, first_cases, jobs, show, widgets
from evalcore.ui.navigation import link
from evalcore.ui.production import drop_notices, failures_link
from evalcore.ui.shell import PageContext, page
from evalcore.ui.sources import last_refresh
from evalcore.workspace.api import Status, due_phrase
from evalcore.workspace.cases.display import holdout_conclusion

STEPS = {
    "import_logs": ("1. Import logs", "Drop in an export of your assistant's conversations."),
    "topics": ("2. Find topics", "See what people ask about, and how often."),
    "propose": ("3. Propose cases", "Get a balanced choice of typical, odd and hostile messages."),
    "review": ("4. Review them", "Approve each case, and say what a good answer is."),
    "export": ("5. Export", "Hand engineers a file that tests every change."),
}


def first_steps(status: Status) -> None:
    reached = [status.logs, status.topics, not status.cases.is_empty, status.cases.approved, False]
    current = next(index for index, done in enumerate(reached) if not any(reached[index:]))
    columns = st.columns(len(STEPS))
    for index, (name, (title, text)) in enumerate(STEPS.items()):
        with columns[index].container(border=True, height="stretch"):
            link(name, title)
            badges = "next" if index == current else None, "done" if reached[index] else None
            show.heading("", *badges, below=text)


def pending_tasks(app: PageContext, status: Status) -> None:
    check, audit = status.holdout_check, status.quarterly_audit
    counted = [
        (status.cases.pending, "review", "case", "to review"),
        (status.unplaced, "topics", "log", "with no topic"),
        (status.unguarded, "logs", "production failure", "with no case yet"),
        (len(app.suite.topics.drift()), "coverage", "topic", "new or growing"),
        (status.unlabelled, "label", "verdict", "of the judge to label"),
        (status.disagreements, "disagreements", "disagreement", "to settle"),
        (status.past_review_date, "quarterly", "case", "past the review date"),
    ]
    tasks = [(name, f"{count(n, noun)} {rest}") for n, name, noun, rest in counted if n]
    if check:
        tasks.append(("held_out", f"The monthly held-out check is {due_phrase(check)}"))
    if audit:
        due = f"The quarterly audit is {due_phrase(audit)}"
        tasks.append(("quarterly", "A quarterly audit is under way" if status.open_audit else due))
    with st.container(border=True, gap="xsmall"):
        failures_link(app)
        for name, text in tasks:
            link(name, text, **({"outcome": "Failed, with no case yet"} if name == "logs" else {}))
    if status.last_check and status.last_check.beyond_noise:
        show.notice(holdout_conclusion(status.last_check), "warn")


with page("overview", "From production logs to a golden set that your team can trust.") as app:
    status, profile = app.suite.overview.status(), app.suite.profile()
    show.heading(f"Suite: {app.suite.name}", below=profile.description)
    jobs.watch(app, hide_done=True)
    drop_notices(app)
    if not status.cases.approved:
        first_steps(status)
        first_cases.offer(app)
    if status.logs or not status.cases.is_empty:
        cases, runs = status.cases, app.suite.runs.list(limit=1)
        with st.container(horizontal=True):
            widgets.metric("Logs", f"{status.logs:,}", f"in {count(status.topics, 'topic')}")
            splits = f"{cases.dev:,} dev and {cases.holdout:,} held out"
            widgets.metric("Approved cases", f"{cases.approved:,}", splits)
            rejected = f"{cases.statuses['rejected']:,} rejected so far"
            widgets.metric("Waiting for review", f"{cases.pending:,}", rejected)
            if runs:
                last = runs[0].summary
                widgets.pass_rate_metric(f"Last run: {headline(last).lower()}", last)
    if not status.cases.is_empty:
        left, right = st.columns(2, gap="large")
        with left:
            st.subheader("Waiting")
            pending_tasks(app, status)
        with right:
            st.subheader("The set against its target mix")
            charts.kind_mix(status.cases, profile.mix)
    last_refresh(app)
