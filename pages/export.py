"""Download the set, freeze it under a name, and compare versions."""

from functools import partial

import streamlit as st

from evalcore.core.text import count, listing, shorten
from evalcore.formats.other_tools.conversion import OtherTool
from evalcore.ui import show, widgets
from evalcore.ui.cases.personal_data import export_findings, inspect_export
from evalcore.ui.forms import Form
from evalcore.ui.shell import PageContext, empty_state, errors_shown, notify_and_rerun, page
from evalcore.ui.sources import push_form, repository_form
from evalcore.workspace.cases.api import CaseCounts
from evalcore.workspace.cases.display import gap_warning, version_changes, version_label
from evalcore.workspace.sync.api import Version

NOW, PAGE_SIZE = "now", 50
FORMATS: dict[OtherTool, str] = {"promptfoo": "promptfoo tests", "deepeval": "DeepEval goldens"}


def contents_summary(cases: CaseCounts) -> str:
    new = cases.waiting.total()
    waiting = {"new case": new, "change": cases.pending - new}
    left_out = " and ".join(count(number, noun) for noun, number in waiting.items() if number)
    whole = f"The set has {count(cases.dev, 'dev case')} and {cases.holdout:,} held out."
    return f"{whole} Left out until reviewed: {left_out}." if left_out else whole


def download_set(app: PageContext) -> None:
    st.subheader("Download")
    st.caption(
        "A zip of golden.json, holdout.json and manifest.json. It holds the held-out cases, so it "
        "goes into the access log. Engineers unpack it into their repository, and run:"
    )
    st.code("evalcore init\nevalcore run evals/golden.json", "shell")
    widgets.download("Download the set", app.suite.files.export_zip, "golden-set.zip", primary=True)


def freeze_form(app: PageContext) -> None:
    st.subheader("Freeze a version")
    form = Form(app, "freeze")
    name = st.text_input("Name", placeholder="2026-Q4", **form.value("name"))
    note = st.text_input("Note", placeholder="What this version is for", **form.value("note"))
    if st.button("Freeze"):
        frozen = app.suite.versions.freeze(name, note)
        form.clear()
        notify_and_rerun(f"Frozen as {version_label(frozen)}.")


def download_version(app: PageContext, version: str) -> None:
    if inspect_export(app, app.suite.versions.preview(version)).without_exempt.has_findings:
        show.quiet(f"Version {version} holds unreviewed personal data, so it can't be downloaded.")
        return
    content = partial(app.suite.files.export_zip, version)
    widgets.download(f"Download version {version}", content, f"golden-set-{version}.zip")


def version_history(app: PageContext, versions: list[Version]) -> None:
    st.subheader("Versions")
    rows: list[dict[str, object]] = [
        {"Version": v.number, "Name": v.name, "Cases": v.cases, "By": v.by}
        | {"UTC": f"{v.at:%Y-%m-%d %H:%M}", "Note": v.note}
        for v in versions
    ]
    widgets.table(rows)
    names = {str(version.number): version_label(version) for version in versions}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        older = widgets.url_select("Version", names, "older")
        newer = widgets.url_select("Compared with", {NOW: "The set as it is now"} | names, "newer")
        if app.can("reviewer"):
            download_version(app, older)
    first, last = (older, NOW) if newer == NOW else sorted((older, newer), key=int)
    diff = app.suite.versions.compare(first, None if last == NOW else last)
    show.notice(f"From version {first} to {last}: {version_changes(diff)}")
    groups = {"added": diff.added, "removed": diff.removed}
    if rows := [
        {"Change": word, "Id": c.id, "Message": shorten(c.input, 160)}
        for word, cases in groups.items()
        for c in cases
    ]:
        widgets.table(rows, Change=90)
    changed, offset = list(diff.changed.items()), 0
    if len(changed) > PAGE_SIZE:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.quiet(f"{count(len(changed), 'case')} changed. Each page shows {PAGE_SIZE}.")
            offset = widgets.page_offset(len(changed), PAGE_SIZE, "change_page")
    for name, changes in changed[offset : offset + PAGE_SIZE]:
        show.heading(name, "changed")
        show.changes(changes)


def download_for_other_tool(app: PageContext) -> None:
    """Offer the dev split for promptfoo or DeepEval, and list what the format can't represent."""
    st.subheader("For another tool")
    st.caption("The dev split only. Held-out cases never leave this way.")
    row = st.container(horizontal=True, vertical_alignment="bottom")
    tool = row.segmented_control("Format", list(FORMATS), format_func=FORMATS.__getitem__)
    if tool is None:
        return
    with errors_shown():
        file, _ = app.suite.files.export_for(tool)
        with row:
            label = f"Download {count(file.cases, 'case')}"
            widgets.download(label, lambda: app.suite.files.export_for(tool)[0].content, file.name)
        for is_left_out, title in ((True, "Left out"), (False, "Works differently there")):
            gaps = (each for each in file.gaps.items() if each[0].is_left_out == is_left_out)
            if lines := [gap_warning(gap, ids) for gap, ids in gaps]:
                show.notice(title, "warn" if is_left_out else "plain", lines)


with page(
    "export", "Hand the approved cases to engineers. The same set always gives the same files."
) as app:
    cases, versions = app.suite.cases.counts(), app.suite.versions.list()
    if not cases.approved and not versions:
        repository_form(app, can_send=False)
        empty_state("Only approved cases are exported, and there are none yet.", "review")
    show.notice(contents_summary(cases))
    if untested := app.suite.cases.categories_without_dev_cases():
        show.notice(
            f"No dev case tests these categories: {listing(untested, len(untested))}.", "warn"
        )
    can_export = False
    if cases.approved:
        with errors_shown():
            key = "export findings", app.role, str(app.settings.redaction.patterns)
            report = app.suite.cached(
                key, lambda: inspect_export(app, app.suite.files.preview_export())
            )
            export_findings(app, report)
            can_export = not report.without_exempt.has_findings
    repository_form(app, can_send=can_export)
    if can_export and app.can("reviewer"):
        left, right = st.columns(2, gap="large")
        with left:
            download_set(app)
        with right, errors_shown():
            freeze_form(app)
        download_for_other_tool(app)
        push_form(app)
    if versions:
        version_history(app, versions)
