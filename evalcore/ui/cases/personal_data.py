"""Personal data: replacing or keeping the findings of a case, and those that stop an export."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from evalcore.core.cases import Case
from evalcore.core.text import count, digest, shorten
from evalcore.ui import jobs, show
from evalcore.ui.cases.checks import Change
from evalcore.ui.keyboard import ItemView
from evalcore.ui.markup import in_label
from evalcore.ui.navigation import go
from evalcore.ui.shell import PageContext, done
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

    made, patterns = replacements_in(case, scan), app.settings.redaction.patterns
    replaced = {each.finding.text for each in made}
    replaceable = [*found.in_text, *(each for each in found.in_id if each.text not in replaced)]
    undecided = list(dict.fromkeys([*replaceable, *found.in_label]))
    texts = [each.text for each in undecided]
    if not (texts or made or found.kept):
        return
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = "May be personal" if texts else "Personal data, reviewed"
            show.heading(title, below=findings_line(undecided))
            if replaceable:
                invent = partial(
                    app.suite.privacy.replace_findings, patterns=patterns, suggestions=suggestions
                )
                button("Replace", "N", invent)
            if texts:
                button("Keep", "K", partial(with_kept, texts=[*found.kept, *texts]))
            if made:
                button("Put back", "P", partial(restore_originals, scan=scan))
        if made:
            show.facts({"Replaced": "\n".join(map(replacement_line, made))})
        if found.kept or len(texts) > 1:
            _kept_choice(sorted({*texts, *found.kept}), found.kept, view, change)
        if needs_new_id(case, scan):
            show.quiet("Its id has the name too, so approving it gives it a new id.")
        if found.in_label:
            show.notice(label_warning(found.in_label), "warn")


def offer_scan(app: PageContext, line: str) -> None:
    """Show the scan's progress or, if none is running, a line and a button that starts one."""
    if not jobs.watch(app, "scan"):
        with st.container(horizontal=True, vertical_alignment="center"):
            show.quiet(line)
            if app.can("reviewer") and st.button("Scan for names", key="scan"):
                jobs.start(app, partial(app.suite.privacy.scan))


def inspected(app: PageContext, export: Export) -> Report:
    """Report on an export. For a person who may export, first scan what is unscanned."""
    bar = st.empty()

    def progress(step: str, scanned: int, total: int) -> None:
        bar.progress(scanned / total, f"{step}: {scanned:,} of {count(total, 'case')}")

    report = app.suite.using(progress=progress).privacy.inspect_export(
        export.cases, export.manifest
    )
    bar.empty()
    return report


def export_findings(app: PageContext, report: Report) -> None:
    """List the findings of the set as it is now, and offer to review them."""
    stopping = report.without_exempt
    if not stopping.has_findings:
        show.quiet(export_line(report, allowed=False))
    else:
        lines = finding_lines(Report(stopping.cases))[:MOST_LISTED]
        title = f"{report_line(stopping)} Replace or keep each finding to export the set."
        show.notice(title, "warn", lines)
    label = f"Review {count(len(report.unreviewed), 'case')}"
    if report.unreviewed and app.can("reviewer") and st.button(label, key="reopen"):
        app.suite.privacy.reopen_cases(report.unreviewed)
        go("review")
    for each in report.unreviewed_shared[:MOST_LISTED]:
        key, own = digest(each.source.place, each.source.text)[:12], Report(shared=[each])
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container():
                text = "" if each.source.is_id else shorten(each.source.text, 300)
                show.heading(shared_line(each), below=text)
            if app.can("reviewer") and st.button("Replace", key=f"replace-{key}"):
                app.suite.privacy.decide(own, set(), replace=True)
                done("Replaced.")
            if app.can("reviewer") and st.button("Keep", key=f"keep-{key}"):
                app.suite.privacy.decide(own, own.texts, replace=False)
                done("Kept as not personal.")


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
        on_change=view.callback(lambda: change(partial(with_kept, texts=st.session_state[key]))),
    )
