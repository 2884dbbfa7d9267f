"""One case in full: what it asks and expects, its editor, and its history."""

import streamlit as st

from evalcore.cases import Case
from evalcore.golden.conflicts import ConflictError
from evalcore.golden.differences import changes
from evalcore.golden.queries import StoredCase, categories, history, relatives
from evalcore.golden.review import curation, queue
from evalcore.golden.similarity import similar_cases
from evalcore.golden.wording import state_label
from evalcore.logs.search import get_log
from evalcore.messages import Response
from evalcore.store.tables import LIVE
from evalcore.text import shorten
from evalcore.ui import show
from evalcore.ui.editor import Editor, current, expectations, try_checks
from evalcore.ui.navigation import go
from evalcore.ui.shell import PageContext, done, errors_shown

EDITING = "editing"


def headline(entry: StoredCase, *, status: bool = True) -> None:
    case = entry.case
    labels = [
        state_label(entry) if status else None,
        case.kind,
        case.category,
        *(f"#{tag}" for tag in case.tags),
    ]
    labels += ["held out" if entry.held_out else None, "must pass" if case.is_critical else None]
    traffic = (
        f" It is the nearest case to {entry.traffic:.1%} of the logs, from any topic."
        if entry.traffic
        else ""
    )
    show.heading(case.id, *labels, below=entry.why + traffic)


def logged_response(app: PageContext, entry: StoredCase) -> tuple[str, Response]:
    """Return the response that the case's log had, with a label that says how it went."""
    source = get_log(app.suite, entry.log_key) if entry.log_key else None
    outcome = {"negative": ", thumbs down", "positive": ", thumbs up", "error": ", with an error"}
    if source is None:
        return "Logged answer", Response(None)
    return f"Logged answer{outcome.get(source.log.outcome, '')}", source.log.response


def neighbours(app: PageContext, case: Case, *, pending_too: bool = False) -> float:
    """List the most similar cases, and return the highest cosine."""
    found = similar_cases(app.suite, case, pending_too=pending_too)
    if found:
        show.heading("Similar cases")
        show.cards(
            (f"{cosine:.0%} alike", shorten(e.case.input, 200), [state_label(e), e.case.id])
            for cosine, e in found
        )
    return found[0][0] if found else 0.0


def case_detail(app: PageContext, entry: StoredCase) -> None:
    with st.container(border=True):
        headline(entry)
        editable = app.can("reviewer") and entry.state in LIVE
        names = ["Case", "Edit", "History"] if editable else ["Case", "History"]
        tabs = dict(
            zip(names, st.tabs(names, key=f"tabs-{entry.case.id}", on_change="rerun"), strict=True)
        )
        for name, draw in (("Case", _case), ("Edit", _edit), ("History", _history)):
            if name in tabs and tabs[name].open:
                with tabs[name], errors_shown():
                    draw(app, entry)


def _case(app: PageContext, entry: StoredCase) -> None:
    case, (label, logged) = entry.case, logged_response(app, entry)
    left, right = st.columns(2, gap="medium")
    with left:
        show.conversation(case.messages, case.input, case.context, {label: logged.output})
    with right:
        expectations(case)
        if family := relatives(app.suite, case.id):
            show.facts({"Family": "\n".join(f"{name}: {why}" for name, why in family.items())})
        try_checks(case, logged, "The logged answer against these checks")
    if not app.can("reviewer"):
        return
    app.ask_name()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if entry.approved:
            reason = st.text_input("Reason for retiring", key=f"retire-{case.id}", width=420)
            if st.button("Retire"):
                curation.retire(app.suite, case.id, app.person, reason)
                done(f"{case.id} is retired.")
        if entry.status == "retired" and st.button("Restore"):
            curation.restore(app.suite, case.id, app.person)
            done(f"{case.id} is in the set again.")
        if entry.status in ("pending", "rejected") and st.button("Review it now"):
            queue.reopen(app.suite, case.id, app.person)
            go("review")


def _edit(app: PageContext, entry: StoredCase) -> None:
    """Draw a case's editor.

    The form stays on the revision that it opened with, so that a conflict is noticed.
    """
    app.ask_name()
    opened: StoredCase = st.session_state.get(EDITING) or entry
    opened = st.session_state[EDITING] = (
        opened if opened.case.id == entry.case.id and _is_open(opened) else entry
    )
    editor = Editor(opened.case, _key(opened))
    left, right = st.columns(2, gap="medium")
    with right:
        editor.draw_checks()
    with left:
        editor.draw_question(categories(app.suite))
        try_checks(
            current(editor),
            logged_response(app, entry)[1],
            "The logged answer against these checks",
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        why = st.text_input("Why", key=f"{editor.key}-why", width=420)
        save = st.button(
            "Save and approve" if entry.status == "approved" else "Save", type="primary"
        )
    if save:
        try:
            curation.edit_case(app.suite, editor.read(), opened.revision, app.person, why)
        except ConflictError as conflict:
            del st.session_state[EDITING]
            show.notice(str(conflict), "bad")
            show.heading("Their change")
            show.changes(changes(opened.case, entry.case))
            show.heading("Yours")
            show.changes(changes(opened.case, editor.read()))
        else:
            del st.session_state[EDITING]
            done(f"{entry.case.id} is saved as a new revision.")


def _key(entry: StoredCase) -> str:
    return f"edit-{entry.case.id}-{entry.revision}"


def _is_open(entry: StoredCase) -> bool:
    return f"{_key(entry)}-why" in st.session_state


def _history(app: PageContext, entry: StoredCase) -> None:
    for event in reversed(history(app.suite, entry.case.id)):
        is_current = event.case is not None and event.revision == entry.revision
        below = f"{event.at:%Y-%m-%d %H:%M} UTC. {event.why}"
        show.heading(f"{event.by} {event.what}", "current" if is_current else None, below=below)
        if event.case and event.earlier:
            show.changes(changes(event.earlier, event.case))
        usable = app.can("reviewer") and app.name and entry.state in LIVE
        if (
            event.case
            and usable
            and not is_current
            and st.button("Use this revision", key=f"use-{event.revision}", size="small")
        ):
            why = f"Back to revision {event.revision}."
            curation.edit_case(app.suite, event.case, entry.revision, app.person, why)
            done(f"{entry.case.id} now has the content of revision {event.revision}.")
