"""Changing a stored case in its editor or from its history, and merging a colleague's change."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from evalcore.core.messages import Response
from evalcore.core.text import digest
from evalcore.ui import show
from evalcore.ui.cases.checks import try_checks
from evalcore.ui.cases.editor import Editor, current
from evalcore.ui.keyboard import ItemView
from evalcore.ui.shell import PageContext, callback, tell
from evalcore.ui.topics.classification import start_filing
from evalcore.workspace.cases.api import (
    EDITOR_DRAFTS,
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


def choose_values(
    conflicts: Sequence[FieldConflict], key: str, sides: tuple[str, str], *, mine: bool = True
) -> list[str]:
    """Draw both values of each field with a choice, and return the fields where mine is chosen.

    `sides` names theirs and mine. With `mine`, each choice starts there.
    """
    chosen = []
    for conflict in conflicts:
        name = label_of(conflict.field)
        values = (
            format_value(conflict.theirs, conflict.field),
            format_value(conflict.mine, conflict.field),
        )
        show.side_by_side(*values, (f"{name}: {sides[0]}", f"{name}: {sides[1]}"))
        side = st.segmented_control(
            f"{name}: keep",
            sides,
            default=sides[1] if mine else sides[0],
            required=True,
            key=f"{key}-{conflict.field}-{digest(values)[:8]}",
        )
        if side == sides[1]:
            chosen.append(conflict.field)
    return chosen


def colleagues_change(app: PageContext, drafts: DraftStore, opened: OpenDraft, key: str) -> None:
    """Say what changed in a case after its draft was begun, and ask about any conflict."""
    with st.container():  # Always drawn, so that the form below keeps its place and its focus.
        if opened.is_edited and opened.typed_by not in (None, "", app.person):
            show.notice(f"The form holds edits that {opened.typed_by} had not finished.", "warn")
        if not opened.incoming:
            return
        conflicts = opened.merge.conflicts
        if conflicts:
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
                mine = choose_values(conflicts, f"conflict-{key}", ("Theirs", "Yours"))
                case_id, shown = opened.draft.case.id, opened.latest
                keep = callback(
                    lambda: app.suite.drafts.resolve_conflict(drafts, case_id, shown, mine)
                )
                st.button("Keep these values", key=f"settle-{key}", on_click=keep)


CASE_NEWS = "case-news"
"""The place for messages about the open case, which may be far below the page's top."""


def own_draft(app: PageContext, entry: StoredCase) -> OpenDraft:
    return app.suite.drafts.open(EDITOR_DRAFTS, entry.case.id)


def draft_editor(
    app: PageContext, drafts: DraftStore, draft: CaseDraft, view: ItemView, keep: Callable[[], None]
) -> Editor:
    """Make the form of a stored draft. `keep` stores each change."""
    stored = partial(app.suite.drafts.own_edits, drafts, draft)
    known = partial(app.suite.logs.tools), partial(app.suite.cases.labels, draft.case.id)
    return Editor(draft.case, view.key, keep, stored, *known)


def edit_form(app: PageContext, entry: StoredCase, logged: Response) -> None:
    """Draw a case's editor, which stores its draft at each change."""
    opened = own_draft(app, entry)
    draft, view = opened.draft, ItemView.of(app.suite.key, entry.case.id, opened.draft.revision)

    def keep() -> None:
        typed = replace(draft, case=editor.typed(), note=view.noted(draft.note))
        app.suite.drafts.save(EDITOR_DRAFTS, typed)

    def save() -> None:
        why = view.noted(draft.note)
        _report(app.suite.cases.save(editor.read(), draft.revision, why))
        view.close()
        start_filing(app)

    def discard() -> None:
        app.suite.drafts.discard(EDITOR_DRAFTS, entry.case.id)
        view.close()

    editor = draft_editor(app, EDITOR_DRAFTS, draft, view, view.callback(keep, CASE_NEWS))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=420):
            view.note(draft.note, lambda _: keep(), "Why")
        st.button(
            "Save and approve" if entry.state == State.APPROVED else "Save",
            key=f"save-{view.key}",
            type="primary",
            on_click=view.callback(save, CASE_NEWS),
        )
        if opened.is_edited:
            drop = view.callback(discard, CASE_NEWS)
            st.button("Discard my edits", key=f"discard-{view.key}", on_click=drop)
    colleagues_change(app, EDITOR_DRAFTS, opened, view.key)
    left, right = st.columns(2, gap="medium")
    with right:
        editor.draw_checks()
    with left:
        editor.draw_question(app.suite.cases.categories())
        try_checks(current(editor), logged, "The logged answer against these checks")


def revisions(app: PageContext, entry: StoredCase) -> None:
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
            _use_button(app, entry, event)


def _use_button(app: PageContext, entry: StoredCase, event: CaseEvent) -> None:
    which = entry.case.id, event.revision, entry.revision
    merged = app.suite.cases.preview_revision(*which)
    if same(merged.resolved(), entry.case):
        return
    key = f"use-{entry.case.id}-{event.revision}"
    fields = choose_values(merged.conflicts, key, ("Current", f"Revision {event.revision}"))

    def use() -> None:
        _report(app.suite.cases.use_revision(*which, fields))

    st.button("Use this revision", key=key, size="small", on_click=callback(use, CASE_NEWS))


def _report(saved: StoredCase) -> None:
    outcome = "and approved" if saved.state == State.APPROVED else "and waits for review"
    tell(f"{saved.case.id} is saved as revision {saved.revision}, {outcome}.", place=CASE_NEWS)
