"""The whole set: filter it, open a case, or refile many."""

import streamlit as st

from evalcore.cases import KINDS
from evalcore.golden.queries import (
    CaseQuery,
    StoredCase,
    case_counts,
    categories,
    count_cases,
    get_case,
    list_cases,
)
from evalcore.golden.review import curation
from evalcore.golden.review.lint import weak_cases
from evalcore.golden.wording import state_label
from evalcore.text import count, shorten
from evalcore.ui import charts, show, widgets
from evalcore.ui.case_view import case_detail
from evalcore.ui.navigation import go
from evalcore.ui.shell import PageContext, done, empty, errors_shown, page

PAGE = 100
STATUSES = ("approved", "pending", "rejected", "retired")


def filters(app: PageContext) -> CaseQuery:
    words, *columns = st.columns([2, 1, 1, 1])
    text = words.text_input(
        "Search", key="search", placeholder="Words, an id or a #tag", bind="query-params"
    )
    chosen = []
    options = {"Status": STATUSES, "Kind": KINDS, "Category": categories(app.suite)}
    for column, (label, names) in zip(columns, options.items(), strict=True):
        with column:
            chosen.append(widgets.choice(label, names, label.lower()))
    return CaseQuery(text, *chosen)


def listing(app: PageContext, query: CaseQuery, held_out: int) -> list[StoredCase]:
    total, table = count_cases(app.suite, query), st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        show.quiet(
            f"{count(total, 'case')}, and {held_out:,} held out. Click one to open it, "
            "or tick several."
        )
        offset = widgets.page_offset(total, PAGE, "case_page")
    entries = list_cases(app.suite, query, PAGE, offset)
    rows = [
        {
            "Id": e.case.id,
            "Message": shorten(e.case.input, 140) or "(empty message)",
            "Status": f"{state_label(e)}, draft" if e.drafted_by else state_label(e),
        }
        | {"Kind": e.case.kind, "Category": e.case.category, "Tags": ", ".join(e.case.tags)}
        for e in entries
    ]
    with table:
        chosen = (
            widgets.pick(entries, rows, "cases", many=True, Id=230, Message=420) if rows else []
        )
    return entries if total == 1 else chosen


def bulk(app: PageContext, entries: list[StoredCase]) -> None:
    app.ask_name()
    ids, tags = [e.case.id for e in entries], sorted({tag for e in entries for tag in e.case.tags})
    with st.form("bulk"):
        first, second, third = st.columns(3)
        category = first.selectbox(
            "New category",
            categories(app.suite),
            None,
            placeholder="Leave as it is",
            accept_new_options=True,
        )
        add = second.multiselect(
            "Add tags", tags, accept_new_options=True, placeholder="Type a tag"
        )
        remove = third.multiselect("Remove tags", tags)
        with st.container(horizontal=True):
            if st.form_submit_button(f"Change {count(len(ids), 'case')}", type="primary"):
                changed = curation.refile(
                    app.suite, ids, app.person, category=category, add=add, remove=remove
                )
                done(f"{count(changed, 'case')} changed.")
            if st.form_submit_button("Make variations of them"):
                st.session_state["to-vary"] = ids
                go("variations")


def weak(app: PageContext) -> list[StoredCase]:
    found = weak_cases(app.suite)
    if not found:
        show.notice(
            "No case has checks that an empty answer passes, that its reference fails, or "
            "that its near-duplicate contradicts.",
            "good",
        )
        return []
    rows = [{"Id": name, "Why it is weak": " ".join(problems)} for name, problems in found.items()]
    return [get_case(app.suite, name) for name in widgets.pick(list(found), rows, "weak", Id=260)]


with page("cases", "Every case that is not held out, with each revision and who decided.") as app:
    cases, chosen = case_counts(app.suite), []
    if cases.is_empty:
        empty("The set has no cases yet.", "propose", "write", "spreadsheets")
    every, mix, flagged = st.tabs(
        ["All cases", "Mix", "Weak cases"], key="show", on_change="rerun", bind="query-params"
    )
    if every.open:
        with every:
            chosen = listing(app, filters(app), cases.holdout)
    if mix.open:
        left, right = mix.columns(2, gap="large")
        with left:
            charts.mix(cases, app.suite.profile().mix)
        with right:
            widgets.table(
                [
                    {"Category": name, "Approved cases": n}
                    for name, n in cases.categories.most_common()
                ]
            )
    if flagged.open:
        with flagged:
            chosen = weak(app)
    with errors_shown():
        if len(chosen) == 1:
            case_detail(app, chosen[0])
        elif chosen and app.can("reviewer"):
            bulk(app, chosen)
