"""Browse the set: filter it, open a case, or edit many cases at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import streamlit as st

from evalcore.core.cases import KINDS
from evalcore.core.text import count, shorten
from evalcore.evals.strength.measurement import known_strength
from evalcore.evals.strength.report import case_score
from evalcore.ui import charts, show, widgets
from evalcore.ui.cases.criteria import shared_criteria
from evalcore.ui.cases.detail import case_detail, latest_results
from evalcore.ui.cases.facts import change_fact
from evalcore.ui.forms import Form
from evalcore.ui.navigation import link, switch_page
from evalcore.ui.shell import PageContext, empty_state, errors_shown, notify_and_rerun, page
from evalcore.workspace.cases.api import LIVE, CaseQuery, StoredCase
from evalcore.workspace.cases.display import state_label
from evalcore.workspace.proposals.display import check_names
from evalcore.workspace.runs.api import LatestResult, every_target_fails

PAGE_SIZE, CHOSEN = 100, "case"
VIEWS = ["All cases", "Find and replace", "Mix", "Shared criteria"]
STRENGTH_VIEWS = ("Weak cases", "Strength")
"""Former tabs, whose URLs redirect to the Strength page."""
STATUSES = ("approved", "pending", "rejected", "retired")


def check_columns(app: PageContext, entries: Sequence[StoredCase]) -> list[dict[str, str]]:
    """Return the Checks, Catches and Latest cells of each case's table row."""
    loaded = {entry.case.id: entry for entry in entries}
    probes = app.suite.cases.probe_maker(entries)
    checked = [probes.of(e, e.case) for e in entries if e.state in LIVE and e.case.has_checks]
    scores = {c.case.id: case_score(c) for c in known_strength(checked, app.suite.folder).cases}
    names = {probe.case.id: check_names(probe.case) for probe in checked}
    results = latest_results(app, entries)
    return [
        {
            "Checks": names.get(name) or ("suggested" if entry.suggestions else ""),
            "Catches": scores.get(name, ""),
            "Latest": results_summary(results.get(name, [])),
        }
        for name, entry in loaded.items()
    ]


def results_summary(results: list[LatestResult]) -> str:
    if every_target_fails(results):
        return "⚠ all fail"
    tally = Counter(each.status for each in results)
    return ", ".join(f"{number} {status}" for status, number in tally.most_common())


def close_case() -> None:
    st.query_params.pop(CHOSEN, None)


def filters(app: PageContext) -> CaseQuery:
    search, *columns = st.columns([2, 1, 1, 1])
    text = search.text_input(
        "Search",
        key="search",
        on_change=close_case,
        placeholder="Words, an id or a #tag",
        bind="query-params",
    )
    chosen = []
    options = {"Status": STATUSES, "Kind": KINDS, "Category": app.suite.cases.categories()}
    for column, (label, names) in zip(columns, options.items(), strict=True):
        with column:
            chosen.append(widgets.url_filter(label, names, label.lower(), on_change=close_case))
    status, kind, category = chosen
    if status == "approved":
        return CaseQuery(text, None, kind, category, in_set=True)
    return CaseQuery(text, status, kind, category)


def case_table(app: PageContext, query: CaseQuery, held_out: int) -> None:
    total, table = app.suite.cases.count(query), st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        show.quiet(
            f"{count(total, 'case')}, and {held_out:,} held out. Click one to open it, "
            "or tick several."
        )
        if query.text:
            link("cases", "Search every field, also by meaning", show=VIEWS[1], find=query.text)
        offset = widgets.page_offset(total, PAGE_SIZE, "case_page")
    entries = app.suite.cases.search(query, PAGE_SIZE, offset)
    rows = [
        {
            "Id": e.case.id,
            "Message": shorten(e.case.input, 140) or "(empty message)",
            "Status": f"{state_label(e)}, draft" if e.drafted_by else state_label(e),
            "Kind": e.case.kind,
            "Category": e.case.category,
            **cells,
            "Tags": ", ".join(e.case.tags),
        }
        for e, cells in zip(entries, check_columns(app, entries), strict=True)
    ]
    if total == 1 and entries and not st.query_params.get_all(CHOSEN):
        st.query_params[CHOSEN] = entries[0].case.id
    if rows:
        with table:
            widths: dict[str, Any] = {"Id": 190, "Message": 280, "Status": 80, "Kind": 80}
            widths |= {"Category": 130, "Checks": 120, "Latest": 100, "Catches": 80}
            widgets.select_rows(entries, rows, CHOSEN, lambda e: e.case.id, many=True, **widths)


def bulk_edit_form(app: PageContext, entries: list[StoredCase]) -> None:
    ids, tags = [e.case.id for e in entries], sorted({tag for e in entries for tag in e.case.tags})
    form = Form(app, "refile")
    with st.container(border=True):
        first, second, third = st.columns(3)
        category = first.selectbox(
            "New category",
            placeholder="Leave as it is",
            accept_new_options=True,
            **form.choice("category", app.suite.cases.categories()),
        )
        add = second.multiselect(
            "Add tags", placeholder="Type a tag", **form.choices("add", tags, allow_new=True)
        )
        remove = third.multiselect("Remove tags", **form.choices("remove", tags))
        with st.container(horizontal=True):
            if st.button(f"Change {count(len(ids), 'case')}", type="primary"):
                changed = app.suite.cases.reclassify(ids, category=category, add=add, remove=remove)
                form.clear()
                notify_and_rerun(f"{count(changed, 'case')} changed.")
            if st.button("Make variations of them"):
                st.session_state["to-vary"] = ids
                switch_page("variations")


with page("cases", "Every case that is not held out, with each revision and who decided.") as app:
    if st.query_params.get("show") in STRENGTH_VIEWS:
        switch_page(
            "strength", **{CHOSEN: st.query_params[CHOSEN]} if CHOSEN in st.query_params else {}
        )
    cases = app.suite.cases.counts()
    if cases.is_empty:
        empty_state("The set has no cases yet.", "propose", "write", "spreadsheets")
    all_cases, facts, mix, shared = st.tabs(
        VIEWS, key="show", on_change="rerun", bind="query-params"
    )
    if facts.open:
        with facts:
            change_fact(app)
    if all_cases.open:
        with all_cases:
            case_table(app, filters(app), cases.holdout)
    if mix.open:
        left, right = mix.columns(2, gap="large")
        with left:
            charts.kind_mix(cases, app.suite.profile().mix)
        with right:
            sizes = cases.categories.most_common()
            widgets.table([{"Category": name, "Approved cases": n} for name, n in sizes])
    if shared.open:
        with shared:
            shared_criteria(app)
    with errors_shown():
        ids = st.query_params.get_all(CHOSEN) if all_cases.open else []
        chosen = [app.suite.cases.get(name) for name in ids]
        if len(chosen) == 1:
            case_detail(app, chosen[0])
        elif chosen and app.can("reviewer"):
            bulk_edit_form(app, chosen)
