"""The one reader for tables of logs, cases, verdicts, labels and recorded outputs."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from evalcore.core.errors import InputError, remedy
from evalcore.formats.tables import limits
from evalcore.formats.tables.json_records import decode, read_json_records
from evalcore.formats.tables.rows import Rejected, Row
from evalcore.formats.tables.spreadsheets import read_delimited, read_workbook

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson", ".gz")
"""For a file picker. The content decides how a file is read."""
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")
BINARY_FORMATS = {".xlsx": "an Excel workbook", ".parquet": "a Parquet file"}
HEAD_CHARACTERS = limits.MEGABYTE

GZIP, ZIP, PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15"
UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as XLSX or CSV",
    b"%PDF-": "a PDF. Export the data as CSV, XLSX or JSON",
    b"SQLite format 3": "a database. Export its table as CSV or JSON",
    GZIP: "compressed twice. Unpack it first",
    **dict.fromkeys(
        (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"),
        "compressed, but not with gzip. Unpack it first",
    ),
}


class NoRowsError(InputError):
    """A file holds no rows."""


@dataclass(frozen=True)
class Table:
    """A CSV, TSV, XLSX, Parquet, JSON or JSON Lines file, gzipped or not.

    It can be read any number of times. An upload has its bytes in `content`, and `path` is then
    only its name.
    """

    path: Path
    content: bytes | None = None
    encoding: str = "utf-8"

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, ignoring a final `.gz`."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    def __iter__(self) -> Iterator[Row | Rejected]:
        with self._unpacked() as source:
            magic = source.read(16)
            source.seek(0)
            if what := next(
                (UNSUPPORTED[start] for start in UNSUPPORTED if magic.startswith(start)), None
            ):
                raise InputError(f"{self.name} is {what}.")
            if magic.startswith(ZIP):
                yield from read_workbook(self._seekable(source), self.name)
            elif magic.startswith(PARQUET):
                from evalcore.formats.tables.parquet import read_parquet

                yield from read_parquet(self._seekable(source), self.name)
            else:
                yield from self._text_rows(source)

    def all_rows(self) -> list[Row | Rejected]:
        """Read the whole file, and raise InputError if it has no rows."""
        if rows := list(self):
            return rows
        raise self.no_rows()

    def no_rows(self) -> NoRowsError:
        """Return the error for a file with no rows. It points out a misleading extension."""
        with self._unpacked() as source:
            is_text = not source.read(16).startswith((ZIP, PARQUET))
        if is_text and self.suffix in BINARY_FORMATS:
            return NoRowsError(
                f"{self.name} is text, not {BINARY_FORMATS[self.suffix]}, and has no rows."
            )
        return NoRowsError(f"{self.name} has no rows.")

    def text(self, limit: int) -> str:
        """Return up to `limit` characters from the start."""
        with self._unpacked() as source:
            return self._decoded(source, None).read(limit)

    def _text_rows(self, source: IO[bytes]) -> Iterator[Row | Rejected]:
        """Read a text file as JSON or as CSV, whichever its content looks like."""
        head = self.text(HEAD_CHARACTERS)
        if head[:1000].count("\0") > len(head[:1000]) / 4:
            raise UnicodeError
        looks_like_json = re.match(r'\s*+(\[\s*+)*+\{\s*["}]|\s*\[\s*(\[|\]\s*$)', head)
        if looks_like_json or self.suffix in JSON_SUFFIXES:
            return read_json_records(self._decoded(source, None), head, self.name)
        if self.suffix in YAML_SUFFIXES:
            raise InputError(
                f"{self.name} is YAML, not a table, and holds no conversations. If it holds "
                "promptfoo tests, import it as cases "
                + remedy(terminal="(evalcore cases import).", app="under Cases → Spreadsheets.")
            )
        return read_delimited(self._decoded(source, ""), head, self.name)

    def _decoded(self, source: IO[bytes], newline: str | None) -> IO[str]:
        """Wrap the bytes in a text stream with the table's encoding, skipping a byte-order mark."""
        try:
            codecs.encode("", self.encoding).decode(self.encoding)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise InputError(f"{self.encoding!r} is not a known encoding.") from None
        stream = io.TextIOWrapper(source, self.encoding, newline=newline)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        """Open the file, unpacking gzip, and turn read errors into InputError."""
        try:
            with self._open() as source:
                is_packed = self._unpacked_size is not None
                yield cast(IO[bytes], gzip.GzipFile(fileobj=source)) if is_packed else source
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self.name} is cut off or damaged. Download it again.") from None
        except OSError as error:
            raise InputError(f"Can't read {self.name}: {error.strerror}.") from None
        except UnicodeError:
            raise InputError(
                f"{self.name} is not in the {self.encoding.upper()} encoding. Save it as UTF-8, "
                + remedy(
                    terminal="or state its encoding (--encoding)",
                    app="or choose its own under Encoding",
                )
                + ", such as cp1252 or utf-16."
            ) from None

    def _open(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        return self.path.open("rb") if self.path.is_file() else io.BytesIO(self._piped)

    @cached_property
    def _piped(self) -> bytes:
        """The whole content of a pipe, which is cached because a pipe can be read only once."""
        with self.path.open("rb") as pipe:
            content = io.BytesIO()
            while chunk := pipe.read(limits.MEGABYTE):
                content.write(chunk)
                if content.tell() > limits.UPLOAD_BYTES:
                    raise InputError(f"{self.name} is past the limit for a pipe. Save it first.")
        return content.getvalue()

    @cached_property
    def _unpacked_size(self) -> int | None:
        """Return a gzip file's unpacked size, checked against the limits, or None if not gzip.

        Unpacking is far quicker than parsing, so this trial run refuses a zip bomb at once.
        """
        with self._open() as source:
            if source.read(len(GZIP)) != GZIP:
                return None
            source.seek(0)
            size, stream = 0, gzip.GzipFile(fileobj=source)
            while chunk := stream.read(limits.MEGABYTE):
                size += len(chunk)
                limits.check_expansion(self.name, source.tell(), size)
            return size

    def _seekable(self, source: IO[bytes]) -> IO[bytes]:
        """Return the source, unpacked into memory if it is gzipped.

        Workbooks and Parquet are read from the end, which gzip can't do.
        """
        if (size := self._unpacked_size) is None:
            return source
        limits.check_expansion(self.name, size, size, limits.UPLOAD_BYTES)
        return io.BytesIO(source.read())


def parse_json_cell(cell: Any) -> Any:
    """Return the array or object that a cell holds as JSON text. Anything else stays as it is."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{") and cell.rstrip()[-1] != ",":
        with suppress(ValueError, RecursionError):
            return decode(cell)
    return cell
