"""Edits a stored case, restores its revisions, and resolves conflicting edits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from evalcore.core.messages import Response
from evalcore.core.text import digest
from evalcore.ui import show
from evalcore.ui.cases.checks import preview_checks
from evalcore.ui.cases.editor import Editor, edited_case
from evalcore.ui.classification import start_classification
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, callback, notify
from evalcore.workspace.cases.api import (
    EDITOR_DRAFTS,
    IN_FILE,
    LIVE,
    CaseDraft,
    CaseEvent,
    DraftStore,
    FieldConflict,
    OpenDraft,
    State,
    StoredCase,
    changes,
    format_value,
    same,
)
from evalcore.workspace.cases.display import label_of


def conflict_choices(
    conflicts: Sequence[FieldConflict],
    key: str,
    labels: tuple[str, str],
    *,
    default_to_mine: bool = True,
) -> list[str]:
    """Ask which value of each conflicting field to keep. Return the fields where mine is kept.

    `labels` names their value and mine, in that order.
    """
    chosen = []
    for conflict in conflicts:
        name = label_of(conflict.field)
        values = (
            format_value(conflict.theirs, conflict.field),
            format_value(conflict.mine, conflict.field),
        )
        show.side_by_side(*values, (f"{name}: {labels[0]}", f"{name}: {labels[1]}"))
        selected = st.segmented_control(
            f"{name}: keep",
            labels,
            default=labels[1] if default_to_mine else labels[0],
            required=True,
            key=f"{key}-{conflict.field}-{digest(values)[:8]}",
        )
        if selected == labels[1]:
            chosen.append(conflict.field)
    return chosen


def concurrent_changes(app: PageContext, drafts: DraftStore, opened: OpenDraft, key: str) -> None:
    """Show colleagues' changes since the draft was started, and ask how to resolve conflicts."""
    with st.container():  # Always drawn, so that the form below keeps its position and focus.
        if opened.is_edited and opened.typed_by not in (None, "", app.person, IN_FILE):
            show.notice(f"The form holds edits that {opened.typed_by} had not finished.", "warn")
        if not opened.incoming:
            return
        conflicts, labels = opened.merge.conflicts, ("Theirs", "Yours")
        if is_from_file := opened.typed_by == IN_FILE:
            outcome = "So did someone in the repository. Choose which value stays."
            labels = "The suite's", "The repository's"
        elif conflicts:
            outcome = "You changed the same field, so choose which value stays."
        elif opened.draft.revision == opened.latest:
            outcome = "Their change is merged with your edits below."
        else:
            outcome = "Their change will be merged with your edits."
        with st.container(border=True):
            show.notice(f"{opened.author} changed this case meanwhile. {outcome}", "warn")
            in_conflict = {conflict.field for conflict in conflicts}
            show.changes([each for each in opened.incoming if each.field not in in_conflict])
            if conflicts:
                mine = conflict_choices(
                    conflicts, f"conflict-{key}", labels, default_to_mine=not is_from_file
                )
                case_id, shown = opened.draft.case.id, opened.latest
                resolve = callback(
                    lambda: app.suite.drafts.resolve_conflict(drafts, case_id, shown, mine)
                )
                st.button("Keep these values", key=f"settle-{key}", on_click=resolve)


CASE_NOTIFICATIONS = "case-news"
"""The notification slot of the open case, which may be far below the top of the page."""


def open_draft(app: PageContext, entry: StoredCase) -> OpenDraft:
    return app.suite.drafts.open(EDITOR_DRAFTS, entry.case.id)


def draft_editor(
    app: PageContext,
    drafts: DraftStore,
    draft: CaseDraft,
    view: ItemView,
    on_change: Callable[[], None],
) -> Editor:
    """Return the editor for a stored draft."""
    stored = partial(app.suite.drafts.own_edits, drafts, draft)
    known = partial(app.suite.logs.tools), partial(app.suite.cases.labels, draft.case.id)
    return Editor(draft.case, view.key, on_change, stored, *known)


def edit_form(app: PageContext, entry: StoredCase, logged: Response) -> None:
    """Draw a case's editor, which saves a draft on every change."""
    opened = open_draft(app, entry)
    draft, view = opened.draft, ItemView.of(app.suite.key, entry.case.id, opened.draft.revision)

    def autosave() -> None:
        typed = replace(draft, case=editor.read_draft(), note=view.note_text(draft.note))
        app.suite.drafts.save(EDITOR_DRAFTS, typed)

    def save() -> None:
        why = view.note_text(draft.note)
        _notify_saved(app.suite.cases.save(editor.read(), draft.revision, why))
        view.close()
        start_classification(app)

    def discard() -> None:
        app.suite.drafts.discard(EDITOR_DRAFTS, entry.case.id)
        view.close()

    on_change = view.callback(autosave, CASE_NOTIFICATIONS)
    editor = draft_editor(app, EDITOR_DRAFTS, draft, view, on_change)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=420):
            view.note_field(draft.note, lambda _: autosave(), "Why")
        st.button(
            "Save and approve" if entry.state == State.APPROVED else "Save",
            key=f"save-{view.key}",
            type="primary",
            on_click=view.callback(save, CASE_NOTIFICATIONS),
        )
        if opened.is_edited:
            drop = view.callback(discard, CASE_NOTIFICATIONS)
            st.button("Discard my edits", key=f"discard-{view.key}", on_click=drop)
    concurrent_changes(app, EDITOR_DRAFTS, opened, view.key)
    left, right = st.columns(2, gap="medium")
    with right:
        editor.draw_checks()
    with left:
        editor.draw_question(app.suite.cases.categories())
        preview_checks(edited_case(editor), logged, "The logged answer against these checks")


def revision_history(app: PageContext, entry: StoredCase) -> None:
    """Draw a case's history, newest first."""
    may_edit = app.can("reviewer") and entry.state in LIVE
    for event in reversed(app.suite.cases.history(entry.case.id)):
        is_current = event.case is not None and event.revision == entry.revision
        badge = "current" if is_current else "not applied" if event.set_aside else None
        below = f"{event.at:%Y-%m-%d %H:%M} UTC. {event.why}"
        show.heading(f"{event.by} {event.what}", badge, below=below)
        if event.case and event.earlier:
            show.changes(changes(event.earlier, event.case))
        if event.case and may_edit:
            _restore_button(app, entry, event)


def _restore_button(app: PageContext, entry: StoredCase, event: CaseEvent) -> None:
    revision_args = entry.case.id, event.revision, entry.revision
    merged = app.suite.cases.preview_revision(*revision_args)
    if same(merged.resolved(), entry.case):
        return
    key = f"use-{entry.case.id}-{event.revision}"
    fields = conflict_choices(merged.conflicts, key, ("Current", f"Revision {event.revision}"))

    def use() -> None:
        _notify_saved(app.suite.cases.use_revision(*revision_args, fields))

    st.button(
        "Use this revision", key=key, size="small", on_click=callback(use, CASE_NOTIFICATIONS)
    )


def _notify_saved(saved: StoredCase) -> None:
    outcome = "and approved" if saved.state == State.APPROVED else "and waits for review"
    message = f"{saved.case.id} is saved as revision {saved.revision}, {outcome}."
    notify(message, slot=CASE_NOTIFICATIONS)
