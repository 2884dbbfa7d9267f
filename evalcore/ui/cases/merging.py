"""Showing a colleague's change to a case that is being edited, and settling conflicts with it."""

from collections.abc import Sequence

import streamlit as st

from evalcore.golden.conflicts import settle
from evalcore.golden.differences import spelt
from evalcore.golden.drafts import DraftStore, OpenDraft
from evalcore.golden.merging import FieldConflict
from evalcore.golden.wording import label_of
from evalcore.text import digest
from evalcore.ui import show
from evalcore.ui.shell import PageContext, callback


def choose_values(
    conflicts: Sequence[FieldConflict], key: str, sides: tuple[str, str], *, mine: bool = True
) -> list[str]:
    """Draw both values of each field with a choice, and return the fields where mine is chosen.

    `sides` names theirs and mine. With `mine`, each choice starts there.
    """
    chosen = []
    for conflict in conflicts:
        name = label_of(conflict.field)
        values = spelt(conflict.theirs, conflict.field), spelt(conflict.mine, conflict.field)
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
                keep = callback(lambda: settle(app.suite, drafts, case_id, shown, mine, app.person))
                st.button("Keep these values", key=f"settle-{key}", on_click=keep)
