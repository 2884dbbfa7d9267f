"""The detail view of a case, with its Case, Edit and History tabs."""

from collections.abc import Sequence

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.messages import Response
from evalcore.core.text import shorten
from evalcore.ui import conversation, show
from evalcore.ui.cases.checks import (
    case_strength,
    expectations,
    offer_suggested_checks,
    preview_checks,
)
from evalcore.ui.cases.editing import CASE_NOTIFICATIONS, edit_form, open_draft, revision_history
from evalcore.ui.conversation import Answer
from evalcore.ui.forms import Form
from evalcore.ui.log_view import trace_link
from evalcore.ui.navigation import switch_page
from evalcore.ui.shell import (
    PageContext,
    errors_shown,
    notify,
    notify_and_rerun,
    show_notifications,
)
from evalcore.workspace.cases.api import LIVE, State, StoredCase, turn_of, with_criteria
from evalcore.workspace.cases.display import state_label
from evalcore.workspace.logs.api import StoredLog
from evalcore.workspace.privacy.api import replaced_response
from evalcore.workspace.runs.api import LatestResult, every_target_fails

FEEDBACK = {"negative": ", thumbs down", "positive": ", thumbs up", "error": ", with an error"}


def case_heading(entry: StoredCase, *, status: bool = True) -> None:
    case = entry.case
    tags = [f"#{tag}" for tag in case.tags]
    labels = [state_label(entry) if status else None, case.kind, case.category, *tags]
    labels += ["scenario" if case.scenario is not None else None]
    labels += ["held out" if entry.held_out else None, "must pass" if case.is_critical else None]
    why = entry.why
    if entry.traffic:
        why += f" It is the nearest case to {entry.traffic:.1%} of the logs, from any topic."
    show.heading(case.id, *labels, below=why)


def logged_answer(entry: StoredCase, source: StoredLog | None, draft: Case | None = None) -> Answer:
    """Return the logged answer at the case's turn, labelled with the log's feedback."""
    case = draft or entry.case
    if source is None:
        return Answer(Response(None, case.logged_calls))
    turn = turn_of(case, source.log)
    label = f"Logged answer{FEEDBACK.get(source.log.outcome, '')}"
    return Answer(replaced_response(turn.response, case, entry.scan), label, turn.error)


def similar_cases(app: PageContext, case: Case, *, pending_too: bool = False) -> float:
    """List the most similar cases, and return the highest cosine similarity."""
    similar = app.suite.cases.similar(case, pending_too=pending_too)
    if not similar:
        return 0.0
    with show.single_element():
        show.heading("Similar cases")
        show.cards(
            (f"{cosine:.0%} alike", shorten(e.case.input, 200), [state_label(e), e.case.id])
            for cosine, e in similar
        )
    return similar[0][0]


def case_detail(app: PageContext, entry: StoredCase) -> None:
    with st.container(border=True):
        case_heading(entry)
        show_notifications(CASE_NOTIFICATIONS)
        editable = app.can("reviewer") and entry.state in LIVE
        views = {"Case": _case_tab, "Edit": _edit_tab, "History": revision_history}
        names = [name for name in views if editable or name != "Edit"]
        tabs = st.tabs(names, key=f"tabs-{entry.case.id}", on_change="rerun")
        for name, tab in zip(names, tabs, strict=True):
            if tab.open:
                with tab, errors_shown():
                    views[name](app, entry)


def _edit_tab(app: PageContext, entry: StoredCase) -> None:
    edit_form(app, entry, logged_answer(entry, app.suite.cases.source_log(entry)).response)


def _case_tab(app: PageContext, entry: StoredCase) -> None:
    case, logged = entry.case, logged_answer(entry, app.suite.cases.source_log(entry))
    if open_draft(app, entry).is_edited:
        where = "under Edit" if entry.state in LIVE else f"though the case is {entry.status}"
        show.notice(f"Your unsaved edits are kept, {where}.", "warn")
    results = latest_results(app, [entry]).get(case.id, [])
    left, right = st.columns(2, gap="medium")
    with left:
        conversation.draw_case(case, logged)
        trace_link(app, entry.log_key)
    with right:
        expectations(with_criteria(case, app.suite.criteria.list()))
        if linked := app.suite.cases.relatives(case.id):
            reasons = (f"{name}: {why}" for name, why in linked.items())
            show.facts({"Closest relatives": "\n".join(reasons)})
        preview_checks(case, logged.response, "The logged answer against these checks")
        if entry.state in LIVE:
            if case.has_checks:
                case_strength(app, entry, case, logged.response)
            offer_suggested_checks(app, entry, results)
    with left:
        _draw_latest_results(results)
    if not app.can("reviewer"):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if entry.approved:
            form = Form(app, "retire", case.id)
            reason = st.text_input("Reason for retiring", width=420, **form.value("reason"))
            if st.button("Retire", key=f"retire-{case.id}"):
                app.suite.cases.retire(case.id, reason)
                form.clear()
                notify_and_rerun(f"{case.id} is retired.")
        if entry.status == "retired" and st.button("Restore"):
            app.suite.cases.restore(case.id)
            notify_and_rerun(f"{case.id} is in the set again.")
        if entry.status in ("pending", "rejected") and st.button("Review it now"):
            app.suite.review.reopen(case.id)
            switch_page("review", case=case.id)
        if entry.state != State.ERASED:
            _rename_form(app, entry)


def _rename_form(app: PageContext, entry: StoredCase) -> None:
    case_id = entry.case.id
    form = Form(app, "rename", case_id)
    with st.popover("Rename", key=f"rename-{case_id}"), errors_shown():
        show.quiet(
            "For an id that holds a person's name. The id changes in all history, approvals stay "
            "valid, and baselines follow. The old id can't be used again."
        )
        hint = "Leave it empty for a generated one"
        new_id = st.text_input("New id", placeholder=hint, **form.value("id"))
        if st.button("Rename the case", type="primary"):
            renamed = app.suite.cases.rename(case_id, new_id)
            form.clear()
            notify(f"The case is now {renamed[case_id]}.")
            if entry.held_out:
                st.rerun()
            switch_page("cases", case=renamed[case_id])


def _draw_latest_results(results: list[LatestResult]) -> None:
    """Draw a case's result in each target's latest run."""
    if not results:
        return
    show.heading("Latest results")
    if every_target_fails(results):
        show.notice("Every target fails it, so what it expects may be wrong.", "warn")
    show.cards(
        (
            f"{each.target}, run {each.run}",
            shorten(each.reason, 240),
            [each.status, *([] if each.is_current else ["before its last change"])],
        )
        for each in results
    )


def latest_results(
    app: PageContext, entries: Sequence[StoredCase]
) -> dict[str, list[LatestResult]]:
    """Return each case's result in each target's latest run, by case id."""
    criteria = app.suite.criteria.list()
    cases = (with_criteria(entry.approved or entry.case, criteria) for entry in entries)
    return app.suite.runs.latest_results({case.id: case.content_hash for case in cases})
