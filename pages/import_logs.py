"""Upload logs, check how they are read, and import them."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from evalcore.core.errors import InputError
from evalcore.core.text import count, shorten
from evalcore.formats.tables.rows import ImportReport, Rejected
from evalcore.formats.tables.table import SUFFIXES, Table
from evalcore.formats.tables.times import DateOrder
from evalcore.ui import first_cases, jobs, show, widgets
from evalcore.ui.shell import PageContext, errors_shown, notify_and_rerun, page
from evalcore.ui.sources import pull_form
from evalcore.workspace.logs.api import (
    FIELDS,
    NEVER_GUESSED,
    STARS,
    THUMBS,
    AmbiguousDatesError,
    AmbiguousScaleError,
    Log,
    LogReader,
    Scale,
    Survey,
    Upload,
    guess_mapping,
    possible_labels,
    stage_uploads,
    survey,
)
from evalcore.workspace.logs.display import undo_details
from evalcore.workspace.privacy.api import Redactor

ROWS_READ, ROWS_SHOWN = 200, 8
LABELS = {
    "input": "The person's message",
    "output": "The answer",
    "history": "Earlier turns",
    "timestamp": "Time",
    "label": "The right label",
    "category": "Your category",
    "expected_output": "Reference answer",
}
DATE_ORDERS: dict[DateOrder, str] = {"day-first": "Day first", "month-first": "Month first"}
SCALES: dict[Scale, str] = {THUMBS: "The best, as a thumbs-up", STARS: "The worst, as one star"}
DATES_QUESTION = "Dates such as 01/02/2026 could be read either way. Which is it?"
SCALE_QUESTION = "Every feedback score in this file is 1. Is that the best or the worst?"

Choice = TypeVar("Choice")


def cached_survey(file: UploadedFile, encoding: str) -> Survey:
    """Survey an upload's format and columns once per session."""
    key = f"survey-{file.file_id}-{encoding}"
    if key not in st.session_state:
        with st.spinner("Reading the file"):
            st.session_state[key] = survey(widgets.uploaded_table(file, encoding))
    result: Survey = st.session_state[key]
    return result


def mapping_form(app: PageContext, surveyed: Survey, key: str) -> dict[str, str]:
    guess = app.suite.logs.remembered_mapping(surveyed) or guess_mapping(surveyed)
    mapping = widgets.column_mapping(FIELDS, surveyed.columns, guess, key, LABELS)
    if column := possible_labels(surveyed, mapping):
        show.notice(
            f"If the column “{column}” holds each message's right class, choose it under “The "
            "right label”. Each case then comes with a check, and each label gets a case."
        )
    return mapping


def ask(question: str, choices: dict[Choice, str], key: str) -> Choice:
    """Ask a question, and stop the page until the user answers."""
    chosen = st.radio(question, list(choices), None, choices.__getitem__, key, horizontal=True)
    if chosen is None:
        st.stop()
    return chosen


def open_reader(table: Table, surveyed: Survey, upload: Upload, key: str) -> LogReader:
    """Open a file, asking about ambiguous dates or scales. The answers are stored in `upload`."""
    while True:
        try:
            reader = LogReader(table, upload.mapping, upload.dates, surveyed, upload.scale)
            reader.check_scales()
            return reader
        except AmbiguousDatesError:
            upload.dates = ask(DATES_QUESTION, DATE_ORDERS, f"{key}-dates")
        except AmbiguousScaleError:
            upload.scale = ask(SCALE_QUESTION, SCALES, f"{key}-scale")


def configure_reader(
    app: PageContext, file: UploadedFile, encoding: str
) -> tuple[LogReader, Upload]:
    """Draw a file's import options. Return its reader, and the options for the import job."""
    table, upload = widgets.uploaded_table(file, encoding), Upload(name=file.name)
    surveyed = cached_survey(file, encoding)
    heading = st.container()  # Reserved above any question.
    if surveyed.format and (reader := open_reader(table, surveyed, upload, file.file_id)).format:
        with heading:
            show.heading(file.name, reader.format, f"about {count(reader.total, 'log')}")
        return reader, upload
    with heading:
        show.heading(file.name, "a table", count(surveyed.rows, "row"))
    upload.mapping = mapping_form(app, surveyed, file.file_id)
    if not upload.mapping["input"]:
        raise InputError("Choose the column that holds the person's message.")
    return open_reader(table, surveyed, upload, file.file_id), upload


def preview(reader: LogReader, redactor: Redactor | None) -> None:
    rows = list(islice(reader, ROWS_READ))
    if reader.is_sequel and not any(isinstance(row, Log) for row in rows):
        show.notice(
            "This file completes another, such as a batch's requests, and is imported with it."
        )
        return
    logs = [row for row in rows if isinstance(row, Log)]
    stored: Callable[[Any], Any] = redactor or (lambda value: value)
    widgets.table(
        [
            {"Message": shorten(stored(log.input), 200), "Answer": shorten(stored(log.output), 200)}
            | {"Earlier turns": len(log.history), "Outcome": log.outcome}
            | {"Time, UTC": f"{log.timestamp:%Y-%m-%d %H:%M}" if log.timestamp else ""}
            | {name: shorten(stored(value)) for name, value in label_columns(reader, log).items()}
            for log in logs[:ROWS_SHOWN]
        ],
        Message=400,
        Answer=400,
    )
    widgets.rejected_rows(ImportReport(rejected=[row for row in rows if isinstance(row, Rejected)]))
    parts = [[log.question, log.output, log.error, log.extra] for log in logs]
    if redactor and (findings := dict.fromkeys(redactor.findings(parts))):
        values, read = count(len(findings), "value"), count(len(rows), "row")
        with st.expander(f"{values} will be replaced in the first {read}"):
            widgets.table([{"In the file": text, "Stored as": name} for name, text in findings])


def label_columns(reader: LogReader, log: Log) -> dict[str, Any]:
    """Return the log's label, category and reference answer, where a column is mapped to them."""
    values = log.label, log.stated_category, log.expected_output
    return {LABELS[n]: v for n, v in zip(NEVER_GUESSED, values, strict=True) if n in reader.mapping}


def import_buttons(
    app: PageContext,
    files: list[UploadedFile],
    readings: dict[int, Upload],
    encoding: str,
    *,
    redact: bool,
) -> None:
    """Draw the Import button and, if the suite has no cases, one that also proposes cases."""
    is_first = app.suite.cases.counts().is_empty
    then_propose = is_first and st.button(
        "Import and propose cases",
        help=first_cases.EXPLANATION,
        type="primary",
        disabled=not readings,
    )
    only_import = st.button(
        f"Import {count(len(readings), 'file')}",
        type="secondary" if is_first else "primary",
        disabled=not readings,
    )
    if not (then_propose or only_import):
        return
    uploads = list(readings.values())
    job = partial(
        app.suite.logs.import_uploads,
        uploads=stage_uploads([files[index] for index in readings], uploads),
        files=uploads,
        encoding=encoding,
        redact=redact,
    )
    widgets.clear_uploads()
    if then_propose:
        first_cases.start(app, job, ["first cases"])
    jobs.start(app, job)


def earlier_imports(app: PageContext) -> None:
    imports = app.suite.logs.imports()
    if not imports:
        return
    st.subheader("Earlier imports")
    rows = [
        {
            "Import": i.key,
            "File": i.file,
            "Format": i.format or "a table",
            "Logs": i.logs,
            "By": i.by,
            "UTC": f"{i.at:%Y-%m-%d %H:%M}",
        }
        for i in imports
    ]
    for chosen in widgets.select_rows(imports, rows, "imports"):
        if not app.can("admin"):
            show.quiet("Only an admin can undo an import.")
        elif st.button(f"Undo import {chosen.key}"):
            confirm_undo(app, chosen.key, chosen.file)


@st.dialog("Undo this import?")
def confirm_undo(app: PageContext, key: int, file: str) -> None:
    show.heading(f"Import {key}", below=file)
    with errors_shown():
        plan = app.suite.logs.preview_undo(key)
        lines = [f"This removes {count(plan.removed, 'log')}.", *undo_details(plan)]
        show.notice("\n".join(lines), "warn")
        if st.button("Undo the import", type="primary"):
            undo = app.suite.logs.undo_import(key)
            notify_and_rerun(
                " ".join([f"{count(undo.removed, 'log')} removed.", *undo_details(undo)])
            )


PURPOSE = (
    "Add exports from Langfuse, LangSmith, OpenAI, Anthropic, Gemini, Bedrock, OpenTelemetry, "
    "Phoenix, LiteLLM, ChatGPT or ShareGPT, or any table of messages. A file that is read as "
    "before adds only what is new."
)
with page("import_logs", PURPOSE, "reviewer") as app:
    jobs.watch(app, *first_cases.JOB_KINDS)
    left, right = st.columns([4, 1])
    key = widgets.upload_key("logs")
    files = left.file_uploader("Log files", SUFFIXES, accept_multiple_files=True, key=key)
    with right:
        encoding = widgets.encoding_choice("encoding")
    if files:
        bar = st.container(horizontal=True, vertical_alignment="center")
        label = "Replace emails, phone numbers, card numbers, IBANs and API keys"
        redact = st.toggle(label, True, help="Names and addresses are not found.")
        readings = {}
        for index, file in enumerate(files):
            with st.container(border=True), errors_shown():
                reader, upload = configure_reader(app, file, encoding)
                preview(reader, Redactor(app.settings.redaction.patterns) if redact else None)
                readings[index] = upload
        with bar:
            import_buttons(app, files, readings, encoding, redact=redact)
    else:
        first_cases.offer(app)
        pull_form(app)
    earlier_imports(app)
