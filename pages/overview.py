"""Where the suite stands, and what is waiting."""

import streamlit as st

from evalcore.core.text import count
from evalcore.evals.reports.summaries import headline
from evalcore.ui import charts, first_cases, jobs, show, widgets
from evalcore.ui.navigation import link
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


def first_steps(found: Status) -> None:
    reached = [found.logs, found.topics, not found.cases.is_empty, found.cases.approved, False]
    now = next(place for place, done in enumerate(reached) if not any(reached[place:]))
    for place, (column, (name, (title, words))) in enumerate(
        zip(st.columns(5), STEPS.items(), strict=True)
    ):
        with column.container(border=True, height="stretch"):
            link(name, title)
            show.heading(
                "",
                "next" if place == now else None,
                "done" if reached[place] else None,
                below=words,
            )


def waiting(app: PageContext, found: Status) -> None:
    check, audit = found.holdout_check, found.quarterly_audit
    tasks = [
        (found.cases.pending, "review", f"{count(found.cases.pending, 'case')} to review"),
        (found.unplaced, "topics", f"{count(found.unplaced, 'log')} with no topic"),
        (
            found.unguarded,
            "logs",
            f"{count(found.unguarded, 'production failure')} with no case yet",
        ),
        (
            shifts := len(app.suite.topics.drift()),
            "coverage",
            f"{count(shifts, 'topic')} new or growing",
        ),
        (found.unlabelled, "label", f"{count(found.unlabelled, 'verdict')} of the judge to label"),
        (
            disputes := found.disagreements,
            "disagreements",
            f"{count(disputes, 'disagreement')} to settle",
        ),
        (
            found.past_review_date,
            "quarterly",
            f"{count(found.past_review_date, 'case')} past the review date",
        ),
        (check, "held_out", f"The monthly held-out check is {check and due_phrase(check)}"),
        (
            audit,
            "quarterly",
            "A quarterly audit is under way"
            if found.open_audit
            else f"The quarterly audit is {audit and due_phrase(audit)}",
        ),
    ]
    with st.container(border=True, gap="xsmall"):
        for _, name, words in (task for task in tasks if task[0]):
            link(name, words, **({"outcome": "Failed, with no case yet"} if name == "logs" else {}))
    if found.last_check and found.last_check.beyond_noise:
        show.notice(holdout_conclusion(found.last_check), "warn")


with page("overview", "From production logs to a golden set that your team can trust.") as app:
    found, profile = app.suite.overview.status(), app.suite.profile()
    show.heading(f"Suite: {app.suite.name}", below=profile.description)
    jobs.watch(app, unfinished=True)
    if not found.cases.approved:
        first_steps(found)
        first_cases.offer(app)
    if found.logs or not found.cases.is_empty:
        cases, runs = found.cases, app.suite.runs.list(limit=1)
        with st.container(horizontal=True):
            widgets.metric("Logs", f"{found.logs:,}", f"in {count(found.topics, 'topic')}")
            widgets.metric(
                "Approved cases",
                f"{cases.approved:,}",
                f"{cases.dev:,} dev and {cases.holdout:,} held out",
            )
            widgets.metric(
                "Waiting for review",
                f"{cases.pending:,}",
                f"{cases.statuses['rejected']:,} rejected so far",
            )
            if runs:
                widgets.pass_rate_metric(
                    f"Last run: {headline(runs[0].summary).lower()}", runs[0].summary
                )
    if not found.cases.is_empty:
        left, right = st.columns(2, gap="large")
        with left:
            st.subheader("Waiting")
            waiting(app, found)
        with right:
            st.subheader("The set against its target mix")
            charts.mix(found.cases, profile.mix)
    last_refresh(app)
