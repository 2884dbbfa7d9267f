"""Names, addresses and placeholders: replacing or keeping a case's, and counting an export's."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from evalcore.cases import Case
from evalcore.golden.personal_data import replacing, wording
from evalcore.golden.personal_data.findings import CaseFindings
from evalcore.golden.personal_data.records import Scan
from evalcore.golden.personal_data.reopening import reopen_unreviewed
from evalcore.golden.personal_data.report import export_report
from evalcore.golden.suggestions.suggestion import Suggestion
from evalcore.jobs.scan_job import ScanJob
from evalcore.text import count, digest
from evalcore.ui import jobs, show
from evalcore.ui.cases.suggestions import Change
from evalcore.ui.keyboard import ItemView
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import go
from evalcore.ui.shell import PageContext


def finding_keys(
    app: PageContext,
    case: Case,
    scan: Scan,
    found: CaseFindings,
    suggestions: Sequence[Suggestion],
    view: ItemView,
    change: Callable[[Change], None],
) -> None:
    """Draw a draft's findings and replacements. `change` applies an edit to that draft."""

    def button(label: str, key: str, edit: Change, help_: str | None = None) -> None:
        act = view.callback(partial(change, edit))
        st.button(label, f"findings-{key}-{view.key}", help_, act, shortcut=key)

    made, patterns = replacing.replacements_in(case, scan), app.settings.redaction.patterns
    texts = [each.text for each in found.unreviewed]
    if not (texts or made or found.kept):
        return
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = "May be personal" if texts else "Personal data, reviewed"
            show.heading(title, below=wording.findings_line(found.unreviewed))
            if found.in_text:
                invent = partial(
                    replacing.replace_findings,
                    app.suite,
                    patterns=patterns,
                    suggestions=suggestions,
                )
                button("Replace", "N", invent)
            if texts:
                button("Keep", "K", partial(replacing.with_kept, texts=[*found.kept, *texts]))
            if made:
                button("Put back", "P", partial(replacing.put_back, scan=scan))
        if made:
            show.facts({"Replaced": "\n".join(map(wording.replacement_line, made))})
        if found.kept or len(texts) > 1:
            _kept_choice(sorted({*texts, *found.kept}), found.kept, view, change)
        if found.in_id:
            show.notice(wording.id_warning(found.in_id), "warn")


def offer_scan(app: PageContext, line: str) -> None:
    """Show the scan's progress or, if none is running, a line and a button that starts one."""
    if not jobs.watch(app, ScanJob.kind):
        with st.container(horizontal=True, vertical_alignment="center"):
            show.quiet(line)
            if app.can("reviewer") and st.button("Scan for names", key="scan"):
                jobs.start(app, ScanJob(by=app.person))


def export_findings(app: PageContext) -> None:
    """Say how many approved cases hold unreviewed findings, and offer to review them."""
    patterns = app.settings.redaction.patterns
    report = export_report(app.suite, patterns)
    if not (report.unreviewed or report.unscanned):
        show.quiet(wording.report_line(report))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container():
            show.notice(wording.report_line(report), "warn")
        label = f"Review {count(len(report.unreviewed), 'case')}"
        if report.unreviewed and app.can("reviewer") and st.button(label, key="reopen"):
            reopen_unreviewed(app.suite, patterns, app.person)
            go("review")
    if report.unscanned:
        offer_scan(app, "A local model reads the cases in the background.")


def _kept_choice(
    texts: Sequence[str], kept: Sequence[str], view: ItemView, change: Callable[[Change], None]
) -> None:
    """Draw the findings as pills, for those that are not personal to be ticked."""
    key = f"kept-{digest(texts, kept)[:8]}-{view.key}"
    st.pills(
        "Keep as not personal",
        texts,
        selection_mode="multi",
        default=kept,
        format_func=partial(in_label, width=40),
        key=key,
        on_change=view.callback(
            lambda: change(partial(replacing.with_kept, texts=st.session_state[key]))
        ),
    )
