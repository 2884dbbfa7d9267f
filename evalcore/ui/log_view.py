"""One log in full, with what can be done about it."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from evalcore import erasure
from evalcore.erasure.wording import erasure_lines
from evalcore.golden.proposing import regressions
from evalcore.logs.search import StoredLog
from evalcore.ui import conversation, show
from evalcore.ui.conversation import Answer
from evalcore.ui.forms import Form
from evalcore.ui.navigation import go
from evalcore.ui.shell import PageContext, done, errors_shown


def log_detail(app: PageContext, stored: StoredLog) -> None:
    log = stored.log
    when = f"{log.timestamp:%Y-%m-%d %H:%M} UTC" if log.timestamp else ""
    show.heading(log.id or "", log.outcome, stored.topic_name, log.model, below=when)
    conversation.draw(log.history, log.input, Answer(log.response, error=log.error))
    if log.extra:
        with st.expander("Other fields"):
            show.facts(log.extra)
    if app.can("reviewer"):
        make_case = partial(regressions.from_log, app.suite, stored, app.person)
        failure_report(Form(app, "failed log", stored.key), make_case, expanded=log.failed)
    if app.can("admin"):
        box = st.expander("Erase personal data", key=f"erase-{stored.key}", on_change="rerun")
        with box:
            if box.open:
                subject = erasure.Subject([stored.key])
                if log.user and st.toggle("All of this user's logs"):
                    subject = erasure.Subject.of_user(app.suite, log.user)
                erase(app, subject)


def failure_report(
    form: Form, make_case: Callable[[str, str], str], *, expanded: bool = False
) -> None:
    """Ask what went wrong and for a ticket, make a case of them, and open it in Review."""
    with st.expander("Make it a regression case", expanded or bool(form.typed)), errors_shown():
        went_wrong = st.text_input("What went wrong", **form.value("went_wrong"))
        ticket = st.text_input("Ticket link", placeholder="Optional", **form.value("ticket"))
        if st.button("Make a regression case", key=f"regress-{form.key}"):
            case_id = make_case(went_wrong, ticket)
            form.clear()
            go("review", case=case_id)


def erase(app: PageContext, subject: erasure.Subject) -> None:
    planned = erasure.preview(app.suite, subject)
    show.notice("This can't be undone. It erases " + "\n".join(erasure_lines(planned)), "warn")
    reason = st.text_input("Reason, for the record", placeholder="Name nobody in it")
    if st.button("Erase for good"):
        with st.spinner("Erasing"):
            erased = erasure.erase(app.suite, subject, app.person, reason)
        done("Erased " + "\n".join(erasure_lines(erased)))
