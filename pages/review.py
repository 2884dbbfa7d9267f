"""One case at a time: approve, edit, reject, skip or undo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.core.cases import CHECK_FIELDS, KINDS, Case
from evalcore.core.errors import InputError
from evalcore.core.text import shorten
from evalcore.evals.reports.summaries import model_label
from evalcore.ui import conversation, first_cases, keyboard, review_keys, show
from evalcore.ui.cases.batch import batch_button, show_batch
from evalcore.ui.cases.checks import (
    CaseEdit,
    case_strength,
    changing_tools_form,
    expectations,
    preview_checks,
    suggestion_panel,
)
from evalcore.ui.cases.detail import case_heading, logged_answer, similar_cases
from evalcore.ui.cases.editing import concurrent_changes, draft_editor
from evalcore.ui.cases.editor import Editor, edited_case
from evalcore.ui.cases.personal_data import findings_panel, offer_scan
from evalcore.ui.classification import start_classification
from evalcore.ui.conversation import Answer
from evalcore.ui.keyboard import ItemView, toggle
from evalcore.ui.log_view import trace_link, turn_choice
from evalcore.ui.shell import PageContext, callback, empty_state, fragment, page, show_notifications
from evalcore.workspace.cases.api import (
    JUNK,
    REPEAT,
    REVIEW_DRAFTS,
    VARIATION,
    ConflictError,
    OpenDraft,
    StoredCase,
    Suggestion,
    accept,
    changed_fields,
    changes,
    has_pending_repair,
    is_undecided,
    lineage_of,
    logged_columns,
    needs_verdict,
    turn_of,
    with_criteria,
    without_suggestions,
)
from evalcore.workspace.cases.display import REJECTIONS
from evalcore.workspace.privacy.api import CaseFindings, findings_in
from evalcore.workspace.production.api import FAILING
from evalcore.workspace.review.api import fits_a_row, lint_label

REASONS = (JUNK, REPEAT, "Out of scope", "Changes the meaning")
EDITOR_OPEN, REJECTING, OPENED = "editor-open", "rejecting", "opened-held-out"
UNPINNED = "last-unpinned"
APPROVE = "Approve", "A"
PINNED = "case"
"""The URL parameter for a case that is shown regardless of the filter, until it is decided."""
BACK = "back"
"""The URL parameter for how many reviewed cases back the reviewer is browsing."""


@dataclass(frozen=True)
class ReviewItem:
    """The case being reviewed, with the actions of its buttons."""

    app: PageContext
    entry: StoredCase
    opened: OpenDraft
    view: ItemView

    @property
    def editor(self) -> Editor:
        autosave = self.view.callback(self.save_draft)
        return draft_editor(self.app, REVIEW_DRAFTS, self.opened.draft, self.view, autosave)

    @property
    def note(self) -> str:
        return self.view.note_text(self.opened.draft.note)

    def save_draft(self) -> None:
        pin(self.entry.case.id)
        typed = replace(self.opened.draft, case=self.editor.read_draft(), note=self.note)
        self.app.suite.review.save_draft(typed)

    def apply_edit(self, edit: CaseEdit) -> None:
        """Apply an edit to the draft, and reset the form's widgets."""
        pin(self.entry.case.id)
        typed = replace(self.opened.draft, case=edit(self.editor.read()), note=self.note)
        self.app.suite.review.save_draft(typed)
        self.view.close()

    def change_turn(self, turn: int) -> None:
        """Move the draft to another turn of its log, dropping the current turn's suggestions."""
        pin(self.entry.case.id)
        case = self.editor.read_draft()
        suggestions = self.app.suite.cases.suggestions_for_draft(self.entry, case)
        case = without_suggestions(case, suggestions)
        typed = replace(self.opened.draft, case=case, note=self.note)
        self.app.suite.review.change_turn(typed, turn)
        self.view.close()

    def implied_suggestions(self, case: Case) -> list[Suggestion]:
        """Return the suggestions that approving accepts: all, unless the reviewer has edited."""
        suggestions = self.app.suite.cases.suggestions_for_draft(self.entry, case)
        is_edited = not set(CHECK_FIELDS).isdisjoint(changed_fields(self.entry.case, case))
        return suggestions if is_undecided(case, suggestions) and not is_edited else []

    def approve(self, *, with_suggestions: bool = True) -> str:
        case, revision = self.editor.read(), self.opened.draft.revision
        if with_suggestions:
            case = accept(case, self.implied_suggestions(case), "good")
        try:
            case_id = self.app.suite.review.approve(case, revision, self.note)
        except ConflictError:
            pin(case.id)
            raise
        unpin()
        approved = "Approved." if case_id == case.id else "Approved, under a new id."
        if case.category != self.entry.case.category and start_classification(self.app):
            return f"{approved} Logs like it are being refiled."
        return approved

    def reject(self, reason: str) -> str:
        why = ". ".join(filter(None, [reason, self.note.strip()]))
        if not why:
            raise InputError("Write your reason in the note, or choose one.")
        case_id = self.entry.case.id
        state = self.app.suite.review.reject(case_id, self.entry.revision, why)
        unpin()
        return REJECTIONS[state].format(id=case_id)

    def skip(self) -> str:
        self.app.suite.review.skip(self.entry.case.id, self.entry.revision)
        unpin()
        return "Skipped."


def pin(case_id: str) -> None:
    st.query_params[PINNED] = case_id


def unpin() -> None:
    st.session_state[UNPINNED] = st.query_params.pop(PINNED, None)


def undo_button(app: PageContext, view: ItemView) -> None:
    def undo() -> str:
        pin(case_id := app.suite.review.undo())
        return f"Took back your decision on {case_id}."

    view.button("Undo", "U", undo)


def take_case(app: PageContext, kind: str | None) -> StoredCase | None:
    """Lease the pinned case, or else the next case in the queue."""
    if PINNED not in st.query_params:
        return app.suite.review.take_next(kind)
    try:
        return app.suite.review.take_case(st.query_params[PINNED])
    except InputError as error:
        # A lagging browser can still send the URL of the case that was just decided.
        if st.query_params[PINNED] == st.session_state.get(UNPINNED):
            unpin()
            return take_case(app, kind)
        show.notice(str(error), "warn")
        st.button("Next case", type="primary", on_click=unpin)
        st.stop()


def decision_buttons(item: ReviewItem, implied: Sequence[Suggestion]) -> None:
    view = item.view
    if st.session_state.get(REJECTING) == view.key:
        for number, reason in enumerate(REASONS, 1):
            view.button(reason, str(number), partial(item.reject, reason))
        view.button("My note says why", "5", partial(item.reject, ""))
        st.button("Back", shortcut="Esc", on_click=toggle, args=(REJECTING, view.key))
        return
    label = "Good answer: approve" if needs_verdict(implied) else APPROVE[0]
    key = view.button_key(*APPROVE)
    st.button(label, key, on_click=view.decision(item.approve), shortcut="A", type="primary")
    keyboard.editor_button(("Edit", "Close editor"), item.editor.first_field, EDITOR_OPEN, True)
    start_rejecting = partial(toggle, REJECTING, view.key)
    st.button("Reject", key=f"reject-{view.key}", shortcut="X", on_click=start_rejecting)
    view.button("Skip", "S", item.skip)
    undo_button(item.app, view)
    back_button()


def draw_question(
    app: PageContext, entry: StoredCase, case: Case, logged: Answer, findings: CaseFindings
) -> None:
    """Draw the case's question and logged answer, highlighting personal data findings."""
    parent = app.suite.cases.original_of(case) if lineage_of(case) else None
    if parent:
        show.side_by_side(parent.input, case.input, ("Original", "Variation"))
        show.quiet(f"Generator: {model_label(lineage_of(case).get('generator', 'unknown'))}")
        show.warnings(app.suite.cases.variation_warnings(parent, case))
    if not parent or case.history:
        conversation.draw_case(case, logged, findings.matcher.spans if findings.in_text else None)
    trace_link(app, entry.log_key)
    if entry.why.startswith(FAILING) and (failed := app.suite.production.failing_answers(case.id)):
        show.heading("What production answers")
        show.cards((each.reason, each.exchange[1], ["fail"]) for each in failed)
    if entry.approved and (changed := changes(entry.approved, case)):
        show.heading("Changed since it was approved")
        show.changes(changed)


def draw_case(item: ReviewItem, bar: DeltaGenerator, listener: DeltaGenerator) -> None:
    app, entry, editor = item.app, item.entry, item.editor
    # The draft was just loaded, so don't query for it again.
    case = edited_case(replace(editor, load_draft=lambda: item.opened.draft.case))
    case_heading(replace(entry, case=case), status=False)
    concurrent_changes(app, REVIEW_DRAFTS, item.opened, item.view.key)
    left, right = st.columns(2, gap="medium")
    source = app.suite.cases.source_log(entry)
    suggestions = app.suite.cases.suggestions_for_draft(entry, case)
    implied = item.implied_suggestions(case)
    as_approved = accept(case, implied, "good")
    facts = [each.fact for each in as_approved.expected_facts]
    logged = replace(logged_answer(entry, source, case), facts=facts)
    findings = findings_in(case, entry.scan, app.settings.redaction.patterns, suggestions)
    with left:
        privacy_panel = st.container()
        if source and app.suite.cases.can_change_turn(entry, source):
            turn_key = f"turn-{item.view.key}"
            cut = item.view.callback(lambda: item.change_turn(st.session_state.pop(turn_key)))
            turn_choice(source.log, turn_of(case, source.log).number, turn_key, cut)
        draw_question(app, entry, case, logged, findings)
        if columns := logged_columns(case):
            show.quiet(
                " · ".join(f"{name}: {shorten(value, 40)}" for name, value in columns.items())
            )
        with show.single_element():
            preview_checks(case, logged.response, "The logged answer against these checks")
        if not findings.is_scanned:
            offer_scan(app, "Some of its text is not yet scanned for names.")
    with right:
        if suggestions and case.tool_results:
            changing_tools_form(app, case)
        offers = st.container()
        if entry.drafted_by and not has_pending_repair(entry):
            show.notice(
                f"A draft by {model_label(entry.drafted_by)}. Check it before you approve.", "warn"
            )
        if st.session_state.get(EDITOR_OPEN):
            editor.draw_in_one_column(
                partial(app.suite.cases.categories), expanded=bool(lineage_of(case))
            )
        else:
            with show.single_element():
                show.heading("A good answer")
                shared = with_criteria(case, app.suite.criteria.list())
                if shared.has_checks or not implied:
                    expectations(shared, app.suite.profile().default_rubric)
                else:
                    show.quiet("It has no check of its own yet. Approving adds the suggested ones.")
                if case.expected_label:
                    show.warnings(lint_label(case.expected_label, editor.known_labels()))
            editor.draw_required_actions()
        item.view.note_field(item.note, lambda _: item.save_draft())
    with bar:
        decision_buttons(item, implied)
        if fits_a_row(entry, case, app.settings.redaction.patterns):
            batch_button(app, unpin)
    with privacy_panel:
        findings_panel(app, case, entry.scan, findings, suggestions, item.view, item.apply_edit)
    if suggestions:
        with offers:
            is_rejecting = st.session_state.get(REJECTING) == item.view.key
            suggestion_panel(
                case,
                suggestions,
                item.view,
                item.apply_edit,
                numbered=not is_rejecting,
                on_approval=bool(implied),
            )
            if implied:
                without = item.view.decision(partial(item.approve, with_suggestions=False))
                key = f"without-{item.view.key}"
                st.button(
                    "Approve without them", key, on_click=without, shortcut="D", type="tertiary"
                )
    with listener:
        review_keys.listen(item.view, item.view.button_key(*APPROVE), suggestions, item.apply_edit)
    # Strength and similar cases read every case, so compute them while the browser renders.
    with right:
        if suggestions and is_undecided(case, suggestions):
            suggested = accept(case, suggestions, "good")
            case_strength(app, entry, suggested, logged.response, ", as suggested")
        elif case.has_checks:
            case_strength(app, entry, case, logged.response)
    if not lineage_of(case):
        with left:
            similar_cases(app, case)
    with bar:
        waiting, approved = app.suite.review.counts()
        line = f"{waiting:,} waiting, {approved:,} approved."
        keyboard.progress_line(line, approved / max(1, waiting + approved))


def open_held_out(item: ReviewItem) -> None:
    show.notice(
        "The next change is to a held-out case. Opening it goes into the access log.", "warn"
    )
    reason = st.text_input("Why you need to see it", key=f"reason-{item.view.key}")
    with st.container(horizontal=True):
        item.view.button("Skip", "S", item.skip)
        if st.button("Open it"):
            suite = item.app.suite.using(reviewer=item.app.person)
            st.session_state[OPENED] = suite.holdout.open(item.entry.case.id, reason).case.id
            st.rerun()


def review_next(app: PageContext) -> None:
    show_notifications(first_cases.NOTIFICATIONS)
    with st.container(horizontal=True, vertical_alignment="center"):
        bar = keyboard.button_bar()
        kind = st.selectbox(
            "Kind",
            [*KINDS, VARIATION],
            None,
            key="queue",
            on_change=unpin,
            placeholder="Every kind",
            bind="query-params",
            label_visibility="collapsed",
            width=150,
        )
        review_keys.help_popover()
    listener = st.container(key="unseen-listener")
    if show_earlier(app, bar) or show_batch(app, kind, bar, listener):
        return
    entry = take_case(app, kind)
    if entry is None:
        cases = app.suite.cases.counts()
        with bar:
            undo_button(app, ItemView.of())
            back_button()
            keyboard.progress_line(f"{cases.approved:,} approved.")
        others = " The rest are of another kind, or in others' hands." if cases.pending else ""
        empty_state(f"Nothing is waiting for you.{others}", "export", "propose", "variations")
    opened = app.suite.drafts.open(REVIEW_DRAFTS, entry.case.id)
    view = ItemView.of(app.suite.key, entry.case.id, opened.draft.revision)
    item = ReviewItem(app, entry, opened, view)
    if entry.held_out and st.session_state.get(OPENED) != entry.case.id:
        open_held_out(item)
        st.stop()
    draw_case(item, bar, listener)


def back_button(steps: int = 1, *, disabled: bool = False) -> None:
    st.button(
        "Earlier", "earlier", on_click=go_back, args=(steps,), shortcut="Left", disabled=disabled
    )


def show_earlier(app: PageContext, bar: DeltaGenerator) -> bool:
    """Draw, read-only, the reviewed case that the URL asks for. Return whether there is one."""
    steps = st.query_params.get(BACK, "")[:9]
    if not (steps.isdecimal() and int(steps)):
        return False
    if not (earlier := app.suite.review.earlier_case(int(steps))):
        go_back(0)
        show.notice("There is no earlier case to go back to.")
        return False
    entry = earlier.entry

    def reopen() -> None:
        app.suite.review.reopen(entry.case.id)
        pin(entry.case.id)
        go_back(0)

    case_heading(entry)
    left, right = st.columns(2, gap="medium")
    with left:
        conversation.draw_case(entry.case, logged_answer(entry, app.suite.cases.source_log(entry)))
        trace_link(app, entry.log_key)
    with right:
        show.heading("A good answer")
        expectations(with_criteria(entry.case, app.suite.criteria.list()))
    with bar:
        back_button(earlier.number + 1, disabled=earlier.number == earlier.total)
        st.button("Later", "later", on_click=partial(go_back, earlier.number - 1), shortcut="Right")
        st.button("To the queue", "to-queue", on_click=partial(go_back, 0), shortcut="Esc")
        st.button("Review it again", f"again-{entry.case.id}", None, callback(reopen), shortcut="E")
        show.quiet(f"{earlier.number:,} back, of the {earlier.total:,} that you have reviewed.")
    return True


def go_back(steps: int) -> None:
    if steps:
        st.query_params[BACK] = str(steps)
    else:
        st.query_params.pop(BACK, None)


with page(
    "review",
    "A person approves every case. A logged answer is a suggestion, not the truth.",
    "reviewer",
) as app:
    if app.suite.cases.counts().is_empty:
        empty_state("No case is waiting yet.", "propose", "write")
    if st.query_params.pop("edit", None):
        st.session_state[EDITOR_OPEN] = True
    fragment(app, review_next)
