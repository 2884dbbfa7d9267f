"""Importing log files atomically. Importing a file a second time adds nothing.

Each file's rows are read as logs, redacted and hashed by `LogEncoder`, and inserted in batches by
`LogWriter`. The logs stay hidden until a last transaction marks the import as finished.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote

from sqlalchemy import ColumnElement, delete, exists, func, select, union_all, update
from sqlalchemy.orm import Session

from evalcore.core.progress import Progress, silent
from evalcore.core.text import count, listing, storable
from evalcore.formats.tables.rows import ImportReport, Rejected
from evalcore.formats.vendors.parts import count_attachments
from evalcore.workspace.logs import bulk_insert
from evalcore.workspace.logs.bulk_insert import IncomingLog, LogWriter
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.readers.mapping import (
    FIELDS,
    Survey,
    guess_mapping,
    reuse_mapping,
    shape_of,
)
from evalcore.workspace.logs.readers.reader import LogReader
from evalcore.workspace.logs.readers.rows import first_reading
from evalcore.workspace.logs.storage import IDENTITY_COLUMNS, Columns, LogEncoder, write_changes
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import DEFAULT, Redactor, unchanged
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.locks import suite_lock
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import ImportRow, LogRow, RepeatRow

MAX_REMEMBERED_IMPORTS = 200


@dataclass(frozen=True)
class Import:
    """A finished import of one file, with its number of logs."""

    key: int
    file: str
    format: str | None
    logs: int
    by: str
    at: datetime


def import_logs(
    suite: SuiteStore,
    readers: Sequence[LogReader],
    by: str,
    progress: Progress = silent,
    *,
    redactor: Redactor | None = DEFAULT,
    on_commit: Callable[[Session, ImportReport], None] = lambda session, report: None,
    trace_url: str | None = None,
) -> ImportReport:
    """Redact and store the files' logs, all or none, with one import record for each file.

    `on_commit` runs in the transaction that makes the logs visible, and can raise to cancel the
    import. `trace_url` is a platform's URL for a trace, without the id. It marks the import as a
    pull, whose logs replace the stored logs of the same traces.
    """
    report, writers, pending = ImportReport(), [], dict[int, Columns]()
    with import_lock(suite, progress):
        try:
            for reader in readers:
                key = _create_import(suite, reader, by, redactor, trace_url)
                mapped, pulls = set(reader.mapping.values()), _pulls_from(suite, trace_url)
                writers.append(LogWriter(suite, key, mapped, pending, pulls))
                report += _write_file(writers[-1], reader, redactor, progress)
            with suite.writing() as session:
                report.updated = _finish(session, writers, pending)
                on_commit(session, report)
        finally:
            discard_unfinished(suite)
    return report


@contextmanager
def import_lock(suite: SuiteStore, progress: Progress = silent) -> Iterator[None]:
    """Hold the suite's import lock, and delete any unfinished import, which must have crashed."""
    with suite_lock(suite, "import", progress, "Waiting for another import"):
        discard_unfinished(suite)
        yield


def discard_unfinished(suite: SuiteStore) -> None:
    """Delete unfinished imports and their logs, except erased logs. Hold `import_lock` first."""
    unfinished = select(ImportRow.key).where(ImportRow.suite_key == suite.key, ~ImportRow.finished)
    with suite.reading() as session:
        if session.scalar(unfinished.limit(1)) is None:
            return
    logs = select(LogRow.key).where(LogRow.import_key.in_(unfinished), ~LogRow.erased)
    with suite.writing() as session:
        session.execute(delete(RepeatRow).where(RepeatRow.import_key.in_(unfinished)))
    while True:
        with suite.writing() as session:
            in_batch = LogRow.key.in_(logs.limit(bulk_insert.ROWS_AT_ONCE))
            if not session.connection().execute(delete(LogRow).where(in_batch)).rowcount:
                is_empty = ~exists().where(LogRow.import_key == ImportRow.key)
                session.execute(delete(ImportRow).where(ImportRow.key.in_(unfinished), is_empty))
                return


def list_imports(suite: SuiteStore) -> list[Import]:
    """List the finished imports, newest first."""
    logs = select(func.count()).where(LogRow.import_key == ImportRow.key).scalar_subquery()
    found = select(
        ImportRow.key, ImportRow.file, ImportRow.format, logs, ImportRow.by, ImportRow.at
    ).where(_is_finished(suite))
    with suite.reading() as session:
        return [Import(*row) for row in session.execute(found.order_by(ImportRow.key.desc()))]


def trace_urls(suite: SuiteStore, log_keys: Collection[int]) -> dict[int, str]:
    """Return the URL of each pulled log's trace on its platform, by log key."""
    pulled = select(LogRow.key, ImportRow.trace_url, LogRow.id).join(ImportRow)
    pulled = pulled.where(suite.live_logs, ImportRow.trace_url.is_not(None))
    with suite.reading() as session:
        return {
            key: f"{start}{quote(trace, safe='')}"
            for keys in key_batches(log_keys)
            for key, start, trace in session.execute(pulled.where(LogRow.key.in_(keys)))
        }


def remembered_mapping(suite: SuiteStore, found: Survey) -> dict[str, str] | None:
    """Return the column mapping last used for a file of this shape. An unmapped field has ""."""
    earlier = select(ImportRow.shape, ImportRow.mapping).where(
        _is_finished(suite), ImportRow.mapping.is_not(None)
    )
    with suite.reading() as session:
        rows = session.execute(
            earlier.order_by(ImportRow.key.desc()).limit(MAX_REMEMBERED_IMPORTS)
        ).all()
    return next(
        filter(None, (reuse_mapping(found, shape, mapping) for shape, mapping in rows)), None
    )


def _is_finished(suite: SuiteStore) -> ColumnElement[bool]:
    return (ImportRow.suite_key == suite.key) & ImportRow.finished


def _pulls_from(suite: SuiteStore, trace_url: str | None) -> set[int]:
    """Return the keys of the imports that were pulled from one project."""
    if trace_url is None:
        return set()
    with suite.reading() as session:
        pulls = select(ImportRow.key).filter_by(suite_key=suite.key, trace_url=trace_url)
        return set(session.scalars(pulls))


def _create_import(
    suite: SuiteStore, reader: LogReader, by: str, redactor: Redactor | None, trace_url: str | None
) -> int:
    """Store an unfinished import record for a file, and return its key."""
    redact = redactor or unchanged
    record = ImportRow(suite_key=suite.key, format=reader.format, by=by, finished=False)
    record.trace_url = trace_url
    names = [table.path.name for table in (reader.table, *reader.sequels)]
    record.file = redact(storable(", ".join(names)))
    if reader.mapping:
        guess = guess_mapping(reader.survey)
        chosen = [name for name in FIELDS if name in guess or name in reader.mapping]
        record.mapping = {name: redact(reader.mapping.get(name, "")) for name in chosen}
        record.shape = shape_of(map(redact, reader.survey.columns))
    with suite.writing() as session:
        session.add(record)
        session.flush()
        return record.key


def _write_file(
    writer: LogWriter, reader: LogReader, redactor: Redactor | None, progress: Progress
) -> ImportReport:
    """Encode and write one file's logs, skipping erased ones, and return the file's report."""
    suite, redact, rejected = writer.suite, redactor or unchanged, list[Rejected]()
    keyed = KeyedHash.of_workspace(suite.workspace)
    encode = LogEncoder(keyed, redactor, is_pull=bool(writer.pulls))
    with suite.reading() as session:
        tombstones = Tombstones(session, suite)

    def usable() -> Iterator[IncomingLog]:
        for log in reader:
            if isinstance(log, Rejected):
                rejected.append(log)
            elif tombstones.has_log(log, redactor):
                writer.erased += 1
            else:
                typed = keyed.of_user_as_typed(log.user) if log.user and "@" in log.user else None
                values, attachments = encode(log), _count_log_attachments(log)
                first = first_reading(log, has_attachments=attachments > 0)
                if uncorrected := encode(first) if first else None:
                    values = uncorrected[:IDENTITY_COLUMNS] + values[IDENTITY_COLUMNS:]
                has_id, has_conversation = log.id is not None, log.conversation is not None
                yield IncomingLog(values, has_id, has_conversation, typed, attachments, uncorrected)

    for _ in writer.write(usable()):
        done = writer.added + writer.present + writer.erased + len(rejected)
        progress("Importing", done, max(done, reader.total))
    names = {file: redact(storable(file)) for file in {row.file for row in rejected}}
    return ImportReport(
        writer.added,
        writer.present,
        [replace(row, file=names[row.file], reason=redact(row.reason)) for row in rejected],
        [*redact(reader.warnings), *_warnings(writer)],
        erased=writer.erased,
        attachments=writer.attachments,
    )


def _count_log_attachments(log: Log) -> int:
    found = count_attachments(log.input) + count_attachments(log.output)
    if log.history or log.steps:
        found += sum(count_attachments(turn.content) for turn in (*log.history, *log.steps))
    return found


def _warnings(writer: LogWriter) -> Iterator[str]:
    if writer.attachments:
        files = count(writer.attachments, "image or file", "images or files")
        yield (
            f"The new logs came with {files}. Only text is read, so no case is proposed from a "
            "question that depends on one."
        )
    if writer.shared_ids:
        yield (
            "Logs with another message, answer, history or user have the same id, so both are "
            f"kept: {listing(writer.shared_ids)}."
        )
    if writer.erased:
        yield f"Left out, because they were erased: {count(writer.erased, 'row')}."


def _finish(session: Session, writers: Sequence[LogWriter], pending: dict[int, Columns]) -> int:
    """Make the new logs visible and apply the updates. Return how many stored logs changed."""
    originals: dict[int, Columns] = {}
    for writer in writers:
        before = write_changes(session, writer.changed)
        own = {
            key: was
            for key, was in before.items()
            if key in writer.repeated and was != writer.changed[key]
        }
        originals |= {key: was | originals.get(key, {}) for key, was in own.items()}
        if own:
            rows = [
                {"log_key": key, "import_key": writer.import_key, "before": was}
                for key, was in own.items()
            ]
            session.execute(update(RepeatRow), rows)
        if writer.added or own or (writer.repeated and not _repeats_one_import(session, writer)):
            session.get_one(ImportRow, writer.import_key).finished = True
    return sum(pending[key] | was != pending[key] for key, was in originals.items())


def _repeats_one_import(session: Session, writer: LogWriter) -> bool:
    """Whether an earlier import had exactly the same logs, so that this one needs no record."""
    held = union_all(
        select(LogRow.key, LogRow.import_key).where(writer.suite.live_logs),
        select(RepeatRow.log_key, RepeatRow.import_key).join(LogRow).where(writer.suite.live_logs),
    ).subquery()
    own = select(RepeatRow.log_key).filter_by(import_key=writer.import_key)
    sizes = select(func.count(), func.count().filter(held.c.key.in_(own)))
    others = sizes.where(held.c.import_key != writer.import_key).group_by(held.c.import_key)
    return any(size == shared == len(writer.repeated) for size, shared in session.execute(others))
