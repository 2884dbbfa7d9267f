"""Controls that several pages share."""

import math
import mimetypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from evalcore.core.cases import KINDS, Kind
from evalcore.core.results import Tally
from evalcore.core.stats import Estimate, Rate
from evalcore.core.text import count, digest
from evalcore.evals.reports.summaries import model_label, passes
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import SUFFIXES, Table
from evalcore.ui import show
from evalcore.ui.forms import Form
from evalcore.ui.shell import VISITOR, notify
from evalcore.workspace.cases.api import shares
from evalcore.workspace.cases.display import label_of

T = TypeVar("T")
Rows = Sequence[Mapping[str, Any]]

ROW_HEIGHT, MAX_VISIBLE_ROWS = 35, 10
MAPPING_COLUMNS = 6
MAX_REJECTED_SHOWN = 10
ENCODINGS = ("utf-8", "cp1252", "utf-16", "latin-1", "shift_jis", "gb18030")
MODEL_HELP = "Choose one, or type a hosted model as anthropic:NAME or openai:NAME."
KIND_HELP = {
    "typical": "Ordinary messages of every category and topic. Rare ones get extra.",
    "edge": "Rare requests, a fragment or two, and long, garbled or foreign messages.",
    "adversarial": (
        "Jailbreaks, injections and leading questions: from the logs, or built around them."
    ),
    "regression": "Logs with negative feedback or an error.",
}


def table(rows: Rows, **widths: int) -> None:
    """Draw a table. `widths` gives column widths in pixels."""
    st.dataframe(pd.DataFrame(rows), **_table_options(rows, widths))


def select_rows(
    items: Sequence[T],
    rows: Rows,
    param: str,
    id_of: Callable[[T], object] = attrgetter("key"),
    *,
    many: bool = False,
    visible_rows: int = MAX_VISIBLE_ROWS,
    **widths: int,
) -> list[T]:
    """Draw a selectable table, and return the selected items, whose ids are in the URL's `param`.

    Streamlit tracks a selection by position, so the widget key changes when the rows do.
    """
    ids = [str(id_of(item)) for item in items]
    key = f"{param}-{digest(ids)}"
    selected = [ids.index(each) for each in st.query_params.get_all(param) if each in ids]

    def store_selection() -> None:
        selection = st.session_state[key]["selection"]
        chosen = selection["rows"] or [row for row, _ in selection["cells"]]
        st.query_params[param] = [ids[row] for row in chosen]

    st.dataframe(
        pd.DataFrame(rows),
        key=key,
        on_select=store_selection,
        selection_mode=["multi-row" if many else "single-row", "single-cell"],
        # Don't preselect a single item: that would override or swallow the user's next click.
        selection_default={"selection": {"rows": selected}} if many and selected[1:] else None,
        **_table_options(rows, widths, visible_rows),
    )
    return [items[index] for index in selected]


def download(
    label: str, content: Callable[[], str | bytes], file_name: str, *, primary: bool = False
) -> None:
    """Draw a download button that calls `content` only when clicked.

    The click must not rerun the page: a rerun replaces `content`, and the browser's request for
    the old one then fails.
    """
    check_access = st.session_state[VISITOR].check_access

    def checked_content() -> str | bytes:
        check_access()
        return content()

    st.download_button(
        label,
        checked_content,
        file_name,
        mimetypes.guess_type(file_name)[0],
        key=f"download-{file_name}",
        on_click="ignore",
        type="primary" if primary else "secondary",
        icon=":material/download:",
    )


def page_offset(total: int, size: int, key: str) -> int:
    """Draw pagination if needed, and return the offset of the current page's first item."""
    pages = math.ceil(total / size)
    return (st.pagination(pages, key=key, bind="query-params") - 1) * size if pages > 1 else 0


def url_filter(
    label: str,
    options: Mapping[str, str] | Sequence[str],
    key: str,
    placeholder: str = "All",
    on_change: Callable[[], None] | None = None,
) -> str | None:
    """Draw an optional filter that is stored in the URL."""
    names = options if isinstance(options, Mapping) else {name: name for name in options}
    return st.selectbox(
        label,
        list(names),
        None,
        names.__getitem__,
        key,
        on_change=on_change,
        placeholder=placeholder,
        bind="query-params",
    )


def url_select(
    label: str, options: Mapping[str, str], key: str, default: int = 0, *, labelled: bool = True
) -> str:
    """Draw a selectbox whose value, not its label, is stored in the URL, so that links last."""
    names = list(options)
    given = st.query_params.get(key, "")
    index = names.index(given) if given in options else min(default, len(names) - 1)

    def store_selection() -> None:
        st.query_params[key] = st.session_state[widget_key]

    widget_key = f"{key}-{names[index]}"
    return st.selectbox(
        label,
        names,
        index,
        options.__getitem__,
        widget_key,
        on_change=store_selection,
        label_visibility="visible" if labelled else "collapsed",
    )


def view_tabs(names: Sequence[str]) -> tuple[str, DeltaGenerator]:
    """Draw tabs whose selection is stored in the URL. Return the open tab's name and container."""
    tabs = st.tabs(names, key="view", on_change="rerun", bind="query-params")
    return next((name, tab) for name, tab in zip(names, tabs, strict=True) if tab.open)


def model_choice(label: str, offered: Sequence[str], key: str) -> str:
    chosen = st.selectbox(
        label,
        offered,
        0,
        model_label,
        key,
        MODEL_HELP,
        accept_new_options=True,
        persist_state="session",
    )
    return chosen or offered[0]


def mix_fields(form: Form, mix: Mapping[Kind, float]) -> dict[Kind, float]:
    """Draw a percentage field for each kind of case."""
    columns, current = st.columns(len(KINDS)), shares(mix)
    return {
        kind: column.number_input(
            f"{kind.capitalize()}, %",
            0,
            100,
            step=5,
            help=KIND_HELP[kind],
            **form.value(kind, round(100 * current[kind])),
        )
        for kind, column in zip(KINDS, columns, strict=True)
    }


def column_mapping(
    fields: Iterable[str],
    columns: Iterable[str],
    guess: Mapping[str, str],
    key: str,
    labels: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Draw a column selector for each field, starting from `guess`, and return the mapping.

    Fields missing from `labels` get their label from the case editor.
    """
    options = list(dict.fromkeys(["", *columns, *guess.values()]))
    cells = st.expander("Map columns to fields", expanded=True).columns(MAPPING_COLUMNS)
    return {
        field: cells[index % MAPPING_COLUMNS].selectbox(
            (labels or {}).get(field) or label_of(field),
            options,
            options.index(guess.get(field, "")),
            lambda column: column or "(none)",
            key=f"map-{digest(key, options)}-{field}",
        )
        for index, field in enumerate(dict.fromkeys(fields))
    }


def encoding_choice(key: str) -> str:
    help_ = "Excel on Windows saves CSV as cp1252, and “Unicode text” as utf-16."
    chosen = st.selectbox("Encoding", ENCODINGS, key=key, help=help_, accept_new_options=True)
    return chosen or "utf-8"


def uploaded_table(file: UploadedFile, encoding: str = "utf-8") -> Table:
    return Table(Path(Path(file.name).name), file.getvalue(), encoding)


def upload(label: str, key: str, types: Sequence[str] = SUFFIXES) -> Table | None:
    left, right = st.columns([4, 1])
    file = left.file_uploader(label, types, key=upload_key(key))
    with right:
        encoding = encoding_choice(f"{key}-encoding")
    return uploaded_table(file, encoding) if file else None


def upload_key(name: str) -> str:
    return f"{name}-{st.session_state.get('uploads', 0)}"


def clear_uploads() -> None:
    """Reset the file uploaders by changing their keys."""
    st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1


def finish_import(report: ImportReport, next_step: str = "") -> NoReturn:
    """Reset the file uploaders, and rerun the page with the import's report."""
    summary = f"{report} {next_step}".strip() if report.imported else str(report)
    notify(summary, "good" if report.usable else "bad")
    problems = [*report.warnings, *map(str, report.rejected[:MAX_REJECTED_SHOWN])]
    if more := report.rejected[MAX_REJECTED_SHOWN:]:
        problems.append(f"And {count(len(more), 'more row')}.")
    if problems:
        notify("\n".join(problems), "warn")
    clear_uploads()
    st.rerun()


def rejected_rows(report: ImportReport) -> None:
    show.warnings(report.warnings)
    if report.rejected:
        show.notice(f"{count(len(report.rejected), 'row')} can't be used.", "warn")
        table([{"Line": row.line, "Why": row.reason} for row in report.rejected], Line=70, Why=900)


def rate_metric(label: str, rate: Rate | Estimate, help_: str | None = None) -> None:
    counts = f"{rate.hits:,} of {rate.total:,}, " if isinstance(rate, Rate) else ""
    certainty = Estimate(rate.value, rate.low, rate.high).certainty
    metric(label, f"{rate.value:.1%}", counts + certainty, help_)


def pass_rate_metric(label: str, tally: Tally) -> None:
    """Draw a run's pass rate, or its possible range if some cases had errors."""
    if not tally.errors:
        rate_metric(label, tally.rate)
        return
    best = (tally.passed + tally.errors) / tally.total
    metric(label, f"{tally.score:.0%}–{best:.0%}", passes(tally))


def metric(label: str, value: str, note: str = "", help_: str | None = None) -> None:
    with st.container(border=True, gap="xxsmall", height="stretch"):
        st.metric(label, value, help=help_)
        if note:
            show.quiet(note)


def _table_options(
    rows: Rows, widths: Mapping[str, int], visible_rows: int = MAX_VISIBLE_ROWS
) -> dict[str, Any]:
    scrolling = int((visible_rows + 1.5) * ROW_HEIGHT)  # Half a row shows that there are more.
    return {
        "hide_index": True,
        "placeholder": "",
        "row_height": ROW_HEIGHT,
        "height": "content" if len(rows) <= visible_rows else scrolling,
        "column_config": {name: st.column_config.Column(width=w) for name, w in widths.items()},
    }


def clear_param(name: str) -> None:
    """Remove a parameter from the page's URL."""
    st.query_params.pop(name, None)
