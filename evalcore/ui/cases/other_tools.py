"""Downloading the dev split for promptfoo or DeepEval."""

import streamlit as st

from evalcore.core.text import count
from evalcore.formats.other_tools.conversion import OtherTool
from evalcore.ui import show, widgets
from evalcore.ui.shell import PageContext, errors_shown
from evalcore.workspace.cases.display import gap_warning

FORMATS: dict[OtherTool, str] = {"promptfoo": "promptfoo tests", "deepeval": "DeepEval goldens"}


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
