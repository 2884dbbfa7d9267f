"""Check a sample of the set, and sign the record."""

from functools import partial

import streamlit as st

from evalcore.audit.quarterly import verification
from evalcore.audit.quarterly.sign_off import html_report, sign_off
from evalcore.audit.quarterly.verification import (
    LARGEST,
    QUESTIONS,
    SMALLEST,
    USUAL,
    Audit,
    CaseToVerify,
)
from evalcore.golden.queries import categories
from evalcore.status import status
from evalcore.status.wording import due_phrase
from evalcore.text import count
from evalcore.ui import keyboard, show
from evalcore.ui.editor import Editor, expectations
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, done, empty, errors_shown, page

CORRECTING = "correcting"


def answers(check: CaseToVerify, view: ItemView) -> tuple[list[str], str]:
    """Return the questions that were answered no, and the note."""
    faults = [name for name in QUESTIONS if st.session_state.get(f"{name}-{view.key}") == "No"]
    return faults, view.noted(check.note)


def confirm(app: PageContext, check: CaseToVerify, view: ItemView) -> str:
    verification.confirm(app.suite, check, app.person, *answers(check, view))
    return "Confirmed."


def correct(app: PageContext, check: CaseToVerify, view: ItemView) -> str:
    corrected = Editor(check.case, view.key).read()
    verification.correct(app.suite, check, corrected, app.person, *answers(check, view))
    return "Corrected."


def retire(app: PageContext, check: CaseToVerify, view: ItemView) -> str:
    verification.retire(app.suite, check, app.person, *answers(check, view))
    return "Retired."


def undo(app: PageContext) -> str:
    verification.undo(app.suite, app.person)
    return "Took back your last confirmation."


def work_on(app: PageContext, audit: Audit, check: CaseToVerify) -> None:
    case, view = check.case, ItemView.of(check.case.id, check.revision)
    correcting = st.session_state.get(CORRECTING) == view.key
    bar = keyboard.bar()
    show.heading(
        case.id,
        case.kind,
        case.category,
        "held out: this look is logged" if check.held_out else None,
        below=check.why,
    )
    left, right = st.columns(2, gap="medium")
    with left:
        show.conversation(case.messages, case.input, case.context)
        for name, question in QUESTIONS.items():
            # Radio buttons would keep the focus, and with it the keys.
            key = f"{name}-{view.key}"
            st.segmented_control(question, ["Yes", "No"], default="Yes", required=True, key=key)
        view.note(check.note, partial(verification.save_note, app.suite, check, app.person))
    with right:
        if correcting:
            Editor(case, view.key).draw_in_one_column(partial(categories, app.suite))
        else:
            show.heading("A good answer")
            expectations(case)
    with bar:
        if correcting:
            view.button(
                "Save the correction", "A", partial(correct, app, check, view), primary=True
            )
        else:
            view.button("Confirm", "A", partial(confirm, app, check, view), primary=True)
        flip = partial(keyboard.toggle, CORRECTING, view.key)
        st.button("Back" if correcting else "Correct", key="correct", shortcut="E", on_click=flip)
        view.button("Retire", "X", partial(retire, app, check, view))
        view.button("Undo", "U", partial(undo, app))
        keyboard.progress_line(
            f"{audit.size - audit.left} of {audit.size} checked. You can stop, and go on later."
        )


def finish(app: PageContext, audit: Audit) -> None:
    ItemView.of().button("Undo", "U", partial(undo, app))
    if audit.left:
        empty(f"Other auditors hold the last {count(audit.left, 'case')}.")
    outcomes = ", ".join(f"{number} {name}" for name, number in audit.outcomes.items())
    show.notice(f"Every case is checked: {outcomes}. Signing freezes the record.", "good")
    with st.form("sign"):
        statement = st.text_area(
            "Statement", placeholder="Optional: what you found, and what should follow"
        )
        if st.form_submit_button("Sign off", type="primary"):
            done(f"Audit {sign_off(app.suite, app.person, statement)} is signed.")


def start(app: PageContext) -> None:
    with st.form("start", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "Spread over the categories. Overdue and long-unverified cases come first."
        size = st.number_input("Cases to check", SMALLEST, LARGEST, USUAL, help=help_, width=180)
        if st.form_submit_button("Start an audit", type="primary"):
            verification.start_audit(app.suite, app.person, size)
            st.rerun()


def records(app: PageContext, signed: list[Audit]) -> None:
    st.subheader("Signed audits")
    for audit in signed:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container():
                outcomes = (f"{number} {name}" for name, number in audit.outcomes.items())
                show.heading(
                    f"Audit {audit.number}",
                    *outcomes,
                    below=(
                        f"{count(audit.size, 'case')}, started on "
                        f"{audit.at:%Y-%m-%d} by {audit.by}."
                    ),
                )
            report = partial(html_report, app.suite, audit.number)
            st.download_button(
                "Download the report",
                report,
                f"audit-{audit.number}.html",
                "text/html",
                key=f"report-{audit.number}",
                icon=":material/download:",
            )


with page(
    "quarterly",
    "Policies change, and cases go stale. Check a sample each quarter, and leave a signed record.",
) as app:
    audits = verification.audits(app.suite)
    under_way = next((audit for audit in audits if not audit.signed), None)
    if under_way is None:
        due = status(app.suite).quarterly_audit
        if due is None and not audits:
            empty("An audit checks approved cases, and there are none yet.", "review")
        if due:
            show.notice(f"The next audit is {due_phrase(due)}.", "warn" if due.is_due else "plain")
    if app.can("reviewer"):
        app.ask_name()
        with errors_shown():
            if under_way is None:
                start(app)
            elif check := verification.next_check(app.suite, app.person):
                work_on(app, under_way, check)
            else:
                finish(app, verification.audits(app.suite)[0])
    elif under_way:
        show.notice(f"An audit is under way, with {count(under_way.left, 'case')} left.")
    if signed := [audit for audit in audits if audit.signed]:
        records(app, signed)
