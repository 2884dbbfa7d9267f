"""Check a sample of the set, and sign the record."""

from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from evalcore.core.text import count
from evalcore.ui import conversation, keyboard, show, widgets
from evalcore.ui.cases.checks import expectations
from evalcore.ui.cases.editing import concurrent_changes, draft_editor
from evalcore.ui.cases.editor import Editor
from evalcore.ui.forms import Form
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, empty_state, errors_shown, notify_and_rerun, page
from evalcore.workspace.api import due_phrase
from evalcore.workspace.audits.api import (
    DEFAULT_SIZE,
    DRAFTS,
    MAX_SIZE,
    MIN_SIZE,
    QUESTIONS,
    Audit,
    CaseToVerify,
)
from evalcore.workspace.audits.display import verdicts_name, why_chosen
from evalcore.workspace.cases.api import CaseDraft, OpenDraft

CORRECTING = "correcting"


@dataclass(frozen=True)
class AuditItem:
    """The case being audited, with the actions of its buttons."""

    app: PageContext
    check: CaseToVerify
    opened: OpenDraft
    view: ItemView

    @property
    def editor(self) -> Editor:
        autosave = self.view.callback(self.save_draft)
        return draft_editor(self.app, DRAFTS, self.opened.draft, self.view, autosave)

    @property
    def edited_draft(self) -> CaseDraft:
        draft = self.opened.draft
        faults = tuple(name for name in QUESTIONS if self.answer(name) == "No")
        note = self.view.note_text(draft.note)
        return replace(draft, case=self.editor.read_draft(), faults=faults, note=note)

    def answer(self, question: str) -> str:
        stored = "No" if question in self.opened.draft.faults else "Yes"
        return str(st.session_state.get(f"answer-{question}-{self.view.key}", stored))

    def save_draft(self) -> None:
        self.app.suite.quarterly.save_draft(self.edited_draft)

    def discard(self) -> None:
        self.app.suite.quarterly.discard_correction(self.check.case.id)
        self.view.close()

    def confirm(self) -> str:
        typed = self.edited_draft
        self.app.suite.quarterly.confirm(self.check, typed.faults, typed.note)
        return "Confirmed."

    def correct(self) -> str:
        correction = replace(self.edited_draft, case=self.editor.read())
        self.app.suite.quarterly.correct(correction)
        return "Corrected."

    def retire(self) -> str:
        typed = self.edited_draft
        self.app.suite.quarterly.retire(self.check, typed.faults, typed.note)
        return "Retired."


def undo(app: PageContext) -> str:
    app.suite.quarterly.undo()
    return "Took back your last confirmation."


def draw_case(app: PageContext, audit: Audit, check: CaseToVerify) -> None:
    case = check.case
    opened = app.suite.drafts.open(DRAFTS, case.id)
    view = ItemView.of(app.suite.key, case.id, opened.draft.revision)
    item, mode = AuditItem(app, check, opened, view), (audit.number, case.id)
    correcting = st.session_state.get(CORRECTING) == mode
    bar = keyboard.button_bar()
    warning = "held out: this look is logged" if check.held_out else None
    show.heading(case.id, case.kind, case.category, warning, below=why_chosen(check))
    concurrent_changes(app, DRAFTS, opened, view.key)
    left, right = st.columns(2, gap="medium")
    with left:
        conversation.draw_case(case)
        for name, question in QUESTIONS.items():
            # Radio buttons would keep the focus and swallow the shortcuts.
            st.segmented_control(
                question,
                ["Yes", "No"],
                default=item.answer(name),
                required=True,
                key=f"answer-{name}-{view.key}",
                on_change=view.callback(item.save_draft),
            )
        view.note_field(opened.draft.note, lambda _: item.save_draft())
    with right:
        if correcting:
            item.editor.draw_in_one_column(partial(app.suite.cases.categories))
        else:
            if opened.is_edited:
                show.notice("A correction is begun, but not saved. Correct opens it.", "warn")
                st.button("Discard the correction", on_click=view.callback(item.discard))
            show.heading("A good answer")
            expectations(case)
    # Confirm and Retire apply to the displayed revision, which may be newer than the draft.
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


def sign_off_form(app: PageContext, audit: Audit) -> None:
    ItemView.of().button("Undo", "U", partial(undo, app))
    if audit.left:
        empty_state(f"Other auditors hold the last {count(audit.left, 'case')}.")
    outcomes = ", ".join(f"{number} {name}" for name, number in audit.outcomes.items())
    show.notice(f"Every case is checked: {outcomes}. Signing freezes the record.", "good")
    form = Form(app, "sign", audit.number)
    hint = "Optional: what you found, and what should follow"
    statement = st.text_area("Statement", placeholder=hint, **form.value("statement"))
    audited = {
        each.name: verdicts_name(each) for each in app.suite.audits.reports_over_time()[::-1]
    }
    verdicts = st.selectbox(
        "The verdicts that it reports on",
        placeholder="The latest audit of the suite's own judge",
        **form.choice("verdicts", audited),
    )
    show.quiet("This is the record that you sign. Scroll within it to read it all.")
    with st.container(border=True):
        record = app.suite.quarterly.preview_record(statement, verdicts)
        st.iframe(record, height=620)
    if st.button("Sign off", type="primary"):
        number = app.suite.quarterly.sign_off(statement, verdicts)
        form.clear()
        notify_and_rerun(f"Audit {number} is signed.")


def start_form(app: PageContext) -> None:
    with st.form("start", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        help_ = "Spread over the categories. Overdue and long-unverified cases come first."
        size = st.number_input(
            "Cases to check", MIN_SIZE, MAX_SIZE, DEFAULT_SIZE, help=help_, width=180
        )
        if st.form_submit_button("Start an audit", type="primary"):
            app.suite.quarterly.start(size)
            st.rerun()


def signed_audits(app: PageContext, signed: list[Audit]) -> None:
    st.subheader("Signed audits")
    for audit in signed:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container():
                outcomes = (f"{number} {name}" for name, number in audit.outcomes.items())
                started = f"started on {audit.at:%Y-%m-%d} by {audit.by}"
                below = f"{count(audit.size, 'case')}, {started}."
                show.heading(f"Audit {audit.number}", *outcomes, below=below)
            report = partial(app.suite.quarterly.html_report, audit.number)
            widgets.download("Download the report", report, f"audit-{audit.number}.html")


with page(
    "quarterly",
    "Policies change, and cases go stale. Check a sample each quarter, and leave a signed record.",
) as app:
    audits = app.suite.quarterly.list()
    under_way = next((audit for audit in audits if not audit.signed), None)
    if under_way is None:
        due = app.suite.overview.status().quarterly_audit
        if due is None and not audits:
            empty_state("An audit checks approved cases, and there are none yet.", "review")
        if due:
            show.notice(f"The next audit is {due_phrase(due)}.", "warn" if due.is_due else "plain")
    if app.can("reviewer"):
        with errors_shown():
            if under_way is None:
                start_form(app)
            elif check := app.suite.quarterly.next_case():
                draw_case(app, under_way, check)
            else:
                sign_off_form(app, app.suite.quarterly.list()[0])
    elif under_way:
        show.notice(f"An audit is under way, with {count(under_way.left, 'case')} left.")
    if signed := [audit for audit in audits if audit.signed]:
        signed_audits(app, signed)
