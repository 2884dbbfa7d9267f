"""Reviewing personal data findings, in one case or in an export."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.text import count, digest, shorten
from evalcore.ui import jobs, show
from evalcore.ui.cases.checks import CaseEdit
from evalcore.ui.keyboard import ItemView
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import switch_page
from evalcore.ui.shell import PageContext, notify_and_rerun
from evalcore.workspace.cases.api import Suggestion
from evalcore.workspace.privacy.api import (
    MOST_LISTED,
    CaseFindings,
    Report,
    Scan,
    export_line,
    finding_lines,
    findings_line,
    label_warning,
    needs_new_id,
    replacement_line,
    replacements_in,
    report_line,
    restore_originals,
    shared_line,
    with_kept,
)
from evalcore.workspace.sync.api import Export


def findings_panel(
    app: PageContext,
    case: Case,
    scan: Scan,
    findings: CaseFindings,
    suggestions: Sequence[Suggestion],
    view: ItemView,
    apply_edit: Callable[[CaseEdit], None],
) -> None:
    """Draw a draft's personal data findings, with shortcuts to replace or keep them."""

    def button(label: str, key: str, edit: CaseEdit, help_: str | None = None) -> None:
        act = view.callback(partial(apply_edit, edit))
        st.button(label, f"findings-{key}-{view.key}", help_, act, shortcut=key)

    replacements, patterns = replacements_in(case, scan), app.settings.redaction.patterns
    replaced = {each.finding.text for each in replacements}
    in_id = (each for each in findings.in_id if each.text not in replaced)
    replaceable = [*findings.in_text, *in_id]
    undecided = list(dict.fromkeys([*replaceable, *findings.in_label]))
    texts = [each.text for each in undecided]
    if not (texts or replacements or findings.kept):
        return
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = "May be personal" if texts else "Personal data, reviewed"
            show.heading(title, below=findings_line(undecided))
            if replaceable:
                pseudonymize = partial(
                    app.suite.privacy.replace_findings, patterns=patterns, suggestions=suggestions
                )
                button("Replace", "N", pseudonymize)
            if texts:
                button("Keep", "K", partial(with_kept, texts=[*findings.kept, *texts]))
            if replacements:
                button("Put back", "P", partial(restore_originals, scan=scan))
        if replacements:
            show.facts({"Replaced": "\n".join(map(replacement_line, replacements))})
        if findings.kept or len(texts) > 1:
            _kept_choice(sorted({*texts, *findings.kept}), findings.kept, view, apply_edit)
        if needs_new_id(case, scan):
            show.quiet("Its id has the name too, so approving it gives it a new id.")
        if findings.in_label:
            show.notice(label_warning(findings.in_label), "warn")


def offer_scan(app: PageContext, line: str) -> None:
    """Show the running scan's progress, or else `line` and a button that starts a scan."""
    if not jobs.watch(app, "scan"):
        with st.container(horizontal=True, vertical_alignment="center"):
            show.quiet(line)
            if app.can("reviewer") and st.button("Scan for names", key="scan"):
                jobs.start(app, partial(app.suite.privacy.scan))


def inspect_export(app: PageContext, export: Export) -> Report:
    """Return an export's personal data report. Scan new text first, if the user may export."""
    bar = st.empty()

    def progress(step: str, scanned: int, total: int) -> None:
        bar.progress(scanned / total, f"{step}: {scanned:,} of {count(total, 'case')}")

    suite = app.suite.using(progress=progress)
    report = suite.privacy.inspect_export(export.cases, export.manifest)
    bar.empty()
    return report


def export_findings(app: PageContext, report: Report) -> None:
    """List the findings that block an export, and offer to review them."""
    blocking = report.without_exempt
    if not blocking.has_findings:
        show.quiet(export_line(report, allowed=False))
    else:
        lines = finding_lines(Report(blocking.cases))[:MOST_LISTED]
        title = f"{report_line(blocking)} Replace or keep each finding to export the set."
        show.notice(title, "warn", lines)
    label = f"Review {count(len(report.unreviewed), 'case')}"
    if report.unreviewed and app.can("reviewer") and st.button(label, key="reopen"):
        app.suite.privacy.reopen_cases(report.unreviewed)
        switch_page("review")
    for each in report.unreviewed_shared[:MOST_LISTED]:
        key, single = digest(each.source.place, each.source.text)[:12], Report(shared=[each])
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container():
                text = "" if each.source.is_id else shorten(each.source.text, 300)
                show.heading(shared_line(each), below=text)
            if app.can("reviewer") and st.button("Replace", key=f"replace-{key}"):
                app.suite.privacy.decide(single, set(), replace=True)
                notify_and_rerun("Replaced.")
            if app.can("reviewer") and st.button("Keep", key=f"keep-{key}"):
                app.suite.privacy.decide(single, single.texts, replace=False)
                notify_and_rerun("Kept as not personal.")


def _kept_choice(
    texts: Sequence[str],
    kept: Sequence[str],
    view: ItemView,
    apply_edit: Callable[[CaseEdit], None],
) -> None:
    """Draw the findings as pills, for the user to select those that are not personal."""
    key = f"kept-{digest(texts, kept)[:8]}-{view.key}"
    st.pills(
        "Keep as not personal",
        texts,
        selection_mode="multi",
        default=kept,
        format_func=partial(in_label, width=40),
        key=key,
        on_change=view.callback(
            lambda: apply_edit(partial(with_kept, texts=st.session_state[key]))
        ),
    )
