"""Finding a fact throughout the set, changing it everywhere, and reporting a changed source."""

from uuid import uuid4

import pandas as pd
import streamlit as st

from evalcore.core.text import count, digest
from evalcore.ui import show, widgets
from evalcore.ui.forms import Form
from evalcore.ui.navigation import link
from evalcore.ui.shell import PageContext, errors_shown, notify_and_rerun
from evalcore.workspace.cases.api import JUDGED, Mention, Mentions
from evalcore.workspace.cases.display import label_of

FOUND, HELD_OUT_SHOWN = "found-mentions", "held-out-mentions"
SET_ASIDE = "(its verdict is set aside)"
MAX_ROWS = 500


def change_fact(app: PageContext) -> None:
    left, right = st.columns(2)
    hint = "Such as 30 days, which also finds thirty days and about a month"
    query = left.text_input("Find", key="find", placeholder=hint, bind="query-params").strip()
    new = right.text_input("Replace with", key="with", placeholder="14 days", bind="query-params")
    if query:
        with errors_shown():
            _results(app, query, new.strip())
    if app.can("reviewer"):
        with errors_shown():
            _undo_button(app)
        if not query:
            _source_form(app)


def _search(app: PageContext, query: str) -> Mentions:
    """Search again only when the query or a case changes, so that ticking a row is quick."""
    cases = app.suite.cases
    version = app.suite.cached("cases' version", lambda: (cases.counts(), uuid4()))
    with_held_out = st.session_state.get(HELD_OUT_SHOWN) == query
    key = app.suite.key, query, with_held_out, cases.latest_fact_change(), version
    if st.session_state.get(FOUND, [None])[0] != key:
        with st.spinner("Searching"):
            search = app.suite.holdout.find if with_held_out else app.suite.cases.find
            st.session_state[FOUND] = key, search(query)
    found: Mentions = st.session_state[FOUND][1]
    return found


def _results(app: PageContext, query: str, new: str) -> None:
    found = _search(app, query)
    if found.hidden_cases:
        with st.container(horizontal=True, vertical_alignment="center"):
            hidden = count(found.hidden_cases, "held-out case")
            show.notice(f"Also found in {hidden}, which would keep the old wording.", "warn")
            if app.can("reviewer") and st.button("Show them too, and log that"):
                st.session_state[HELD_OUT_SHOWN] = query
                st.rerun()
    if not found.listed:
        show.notice("No case or shared criterion that is not held out says anything like that.")
        return
    mentions = found.listed[:MAX_ROWS]
    places = (
        f"{count(len(found.listed), 'place')} in {count(len({m.id for m in mentions}), 'case')}"
    )
    more = f" The first {MAX_ROWS} are listed." if found.listed[MAX_ROWS:] else ""
    if not (new and app.can("reviewer")):
        show.quiet(f"{places}.{more} Type what replaces it, to see the changes.")
        rows = [{"Case": m.id, "Field": label_of(m.field), "Text": m.text} for m in mentions]
        widgets.table(rows, Case=180, Field=150, Text=880)
        return
    bar = st.container(horizontal=True, vertical_alignment="center")
    editable = [each for each in mentions if each.is_editable]
    similar = count(sum(each.is_similar for each in editable), "similar amount")
    help_ = "Such as “a month” for “30 days”. Some may be about something else, so read them."
    tick_similar = st.toggle(f"Also tick {similar}", key="similar", help=help_, bind="query-params")
    edits = _edits_table(app, editable, query, new, tick_similar=tick_similar)
    label = f"Change {count(len(edits), 'place')}"
    is_saved = bar.button(label, "change", type="primary", disabled=not edits)
    with bar:
        show.quiet(f"{places}.{more} Tick the right ones. Double-click a new text to reword it.")
    if is_saved:
        try:
            done = app.suite.cases.change_fact(edits, f"Changed “{query}” to “{new}”.")
        finally:
            del st.session_state[FOUND]
        Form(app, "fact", query, new).clear()
        notify_and_rerun(f"Changed {done}. What is listed now still mentions “{query}”.")


def _edits_table(
    app: PageContext, mentions: list[Mention], query: str, new: str, *, tick_similar: bool
) -> dict[Mention, str]:
    """Draw the replacements for ticking and rewording, and return the ticked ones."""
    form = Form(app, "fact", query, new)
    key = f"edits-{digest(new, tick_similar, [m.key for m in mentions])}"
    rows = [
        {
            "Change": each.is_certain or (tick_similar and each.is_similar),
            "Case": f"{each.id} (held out)" if each.held_out else each.id,
            "Field": f"Criterion: {label_of(each.field)}"
            if each.is_criterion
            else label_of(each.field),
            "Now": each.text,
            "New": SET_ASIDE if each.field == JUDGED else each.replaced(new),
        }
        for each in mentions
    ]

    def save() -> None:
        for index, cells in st.session_state[key]["edited_rows"].items():
            ticked = {"Change": True} if "New" in cells else {}
            typed = form.typed.setdefault(mentions[index].key, {})
            typed.update(ticked | typed | cells)

    table = pd.DataFrame(
        [row | form.typed.get(m.key, {}) for m, row in zip(mentions, rows, strict=True)]
    )
    widths = {"Change": 65, "Case": 150, "Field": 130, "Now": 420, "New": 420}
    edited = st.data_editor(
        table,
        key=key,
        on_change=save,
        hide_index=True,
        row_height=68,
        height=min(480, 40 + 68 * len(rows)),
        disabled=["Case", "Field", "Now"],
        column_config={name: st.column_config.Column(width=w) for name, w in widths.items()},
    )
    chosen = zip(mentions, edited.to_dict("records"), strict=True)
    return {m: row["New"] or "" for m, row in chosen if row["Change"] and row["New"] != m.text}


def _undo_button(app: PageContext) -> None:
    if change := app.suite.cases.latest_fact_change():
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Undo the last change", f"undo-{change.key}"):
                notify_and_rerun(f"Undone in {app.suite.cases.undo_fact_change(change.key)}.")
            show.quiet(f"{change.by} changed {change} on {change.at:%d %b %Y at %H:%M} UTC.")


def _source_form(app: PageContext) -> None:
    if not (sources := app.suite.cases.cited_sources()):
        return
    st.subheader("Or check every case of a source")
    names = {name: f"{name} ({count(cases, 'case')})" for name, cases in sources.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"), errors_shown():
        source = st.selectbox("Source", list(names), None, names.__getitem__, width=520)
        if st.button("This source has changed", disabled=not source) and source:
            show.notice(
                f"{count(app.suite.cases.review_source(source), 'case')} went to review.", "good"
            )
            link("review")
