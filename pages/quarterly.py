"""Check a sample of the set, and sign the record."""

from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import conversation, keyboard, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.cases.editing import colleagues_change, draft_editor
from evalcore.ui.cases.editor import Editor
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, done, empty, errors_shown, page
from evalcore.workspace.audits import quarterly
from evalcore.workspace.audits.display import verdicts_name, why_chosen
from evalcore.workspace.audits.quarterly import (
    LARGEST,
    QUESTIONS,
    SMALLEST,
    USUAL,
    Audit,
    CaseToVerify,
)
from evalcore.workspace.audits.quarterly_record import html_report, preview_record, sign_off
from evalcore.workspace.audits.report import reports_over_time
from evalcore.workspace.cases.drafts import CaseDraft, OpenDraft, open_draft
from evalcore.workspace.cases.queries import categories
from evalcore.workspace.status import due_phrase, status

CORRECTING = "correcting"


@dataclass(frozen=True)
class AuditItem:
    """The case in hand, with what each key does to it."""

    app: PageContext
    check: CaseToVerify
    opened: OpenDraft
    view: ItemView

    @property
    def editor(self) -> Editor:
        keep = self.view.callback(self.save_draft)
        return draft_editor(self.app, quarterly.DRAFTS, self.opened.draft, self.view, keep)

    @property
    def typed(self) -> CaseDraft:
        draft = self.opened.draft
        faults = tuple(name for name in QUESTIONS if self.answer(name) == "No")
        note = self.view.noted(draft.note)
        return replace(draft, case=self.editor.typed(), faults=faults, note=note)

    def answer(self, question: str) -> str:
        stored = "No" if question in self.opened.draft.faults else "Yes"
        return str(st.session_state.get(f"answer-{question}-{self.view.key}", stored))

    def save_draft(self) -> None:
        quarterly.save_draft(self.app.suite, self.typed, self.app.person)

    def discard(self) -> None:
        quarterly.discard_correction(self.app.suite, self.check.case.id, self.app.person)
        self.view.close()

    def confirm(self) -> str:
        typed = self.typed
        quarterly.confirm(self.app.suite, self.check, self.app.person, typed.faults, typed.note)
        return "Confirmed."

    def correct(self) -> str:
        correction = replace(self.typed, case=self.editor.read())
        quarterly.correct(self.app.suite, correction, self.app.person)
        return "Corrected."

    def retire(self) -> str:
        typed = self.typed
        quarterly.retire(self.app.suite, self.check, self.app.person, typed.faults, typed.note)
        return "Retired."


def undo(app: PageContext) -> str:
    quarterly.undo(app.suite, app.person)
    return "Took back your last confirmation."


def work_on(app: PageContext, audit: Audit, check: CaseToVerify) -> None:
    case = check.case
    opened = open_draft(app.suite, quarterly.DRAFTS, case.id, app.person)
    view = ItemView.of(app.suite.key, case.id, opened.draft.revision)
    item, mode = AuditItem(app, check, opened, view), (audit.number, case.id)
    correcting = st.session_state.get(CORRECTING) == mode
    bar = keyboard.bar()
    show.heading(
        case.id,
        case.kind,
        case.category,
        "held out: this look is logged" if check.held_out else None,
        below=why_chosen(check),
    )
    colleagues_change(app, quarterly.DRAFTS, opened, view.key)
    left, right = st.columns(2, gap="medium")
    with left:
        conversation.of_case(case)
        for name, question in QUESTIONS.items():
            # Radio buttons would keep the focus, and with it the keys.
            st.segmented_control(
                question,
                ["Yes", "No"],
                default=item.answer(name),
                required=True,
                key=f"answer-{name}-{view.key}",
                on_change=view.callback(item.save_draft),
            )
        view.note(opened.draft.note, lambda _: item.save_draft())
    with right:
        if correcting:
            item.editor.draw_in_one_column(partial(categories, app.suite))
        else:
            if opened.is_edited:
                show.notice("A correction is begun, but not saved. Correct opens it.", "warn")
                st.button("Discard the correction", on_click=view.callback(item.discard))
            show.heading("A good answer")
            expectations(case)
    # These two decide on the revision that is shown, which may be newer than the draft's.
    shown = ItemView.of(app.suite.key, case.id, check.revision)
    with bar:
        if correcting:
            view.button("Save the correction", "A", item.correct, primary=True)
        else:
            shown.button("Confirm", "A", item.confirm, primary=True)
        keyboard.editor_button(("Correct", "Back"), item.editor.first_field, CORRECTING, mode)
        shown.button("Retire", "X", item.retire)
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
    form = Form(app, "sign", audit.number)
    hint = "Optional: what you found, and what should follow"
    statement = st.text_area("Statement", placeholder=hint, **form.value("statement"))
    audited = {each.name: verdicts_name(each) for each in reports_over_time(app.suite)[::-1]}
    verdicts = st.selectbox(
        "The verdicts that it reports on",
        format_func=audited.__getitem__,
        placeholder="The latest audit of the suite's own judge",
        **form.choice("verdicts", list(audited)),
    )
    show.quiet("This is the record that you sign. Scroll within it to read it all.")
    with st.container(border=True):
        record = preview_record(app.suite, app.person, statement, verdicts, app.settings)
        st.iframe(record, height=620)
    if st.button("Sign off", type="primary"):
        number = sign_off(app.suite, app.person, statement, verdicts, app.settings)
        form.clear()
        done(f"Audit {number} is signed.")


def start(app: PageContext) -> None:
    with st.form("start", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "Spread over the categories. Overdue and long-unverified cases come first."
        size = st.number_input("Cases to check", SMALLEST, LARGEST, USUAL, help=help_, width=180)
        if st.form_submit_button("Start an audit", type="primary"):
            quarterly.start_audit(app.suite, app.person, size)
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
            widgets.download("Download the report", report, f"audit-{audit.number}.html")


with page(
    "quarterly",
    "Policies change, and cases go stale. Check a sample each quarter, and leave a signed record.",
) as app:
    audits = quarterly.audits(app.suite)
    under_way = next((audit for audit in audits if not audit.signed), None)
    if under_way is None:
        due = status(app.suite).quarterly_audit
        if due is None and not audits:
            empty("An audit checks approved cases, and there are none yet.", "review")
        if due:
            show.notice(f"The next audit is {due_phrase(due)}.", "warn" if due.is_due else "plain")
    if app.can("reviewer"):
        with errors_shown():
            if under_way is None:
                start(app)
            elif check := quarterly.next_check(app.suite, app.person):
                work_on(app, under_way, check)
            else:
                finish(app, quarterly.audits(app.suite)[0])
    elif under_way:
        show.notice(f"An audit is under way, with {count(under_way.left, 'case')} left.")
    if signed := [audit for audit in audits if audit.signed]:
        records(app, signed)
