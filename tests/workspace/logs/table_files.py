"""The same rows, saved in each kind of file."""

import csv
import gzip
import io
import json
from pathlib import Path

from evalcore.core.text import as_text
from evalcore.formats.tables.table import Table
from evalcore.workspace.logs.readers.reader import LogReader


def cells(rows):
    header = list(dict.fromkeys(key for row in rows for key in row))
    return [header, *([as_text(row.get(key)) for key in header] for row in rows)]


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(cells(rows))
    return text.getvalue().encode()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_workbook(*sheets):
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    for grid in sheets:
        sheet = book.create_sheet()
        for row in grid:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def as_parquet(rows):
    import pyarrow.parquet

    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


WRITERS = {
    "a.csv": as_csv,
    "a.tsv": lambda rows: as_csv(rows, "\t"),
    "a.jsonl": as_lines,
    "a.json": lambda rows: json.dumps(rows, indent=2).encode(),
    "minified.json": lambda rows: json.dumps(rows).encode(),
    "wrapped.json": lambda rows: json.dumps({"page": 1, "data": rows}, indent=1).encode(),
    "a.xlsx": lambda rows: as_workbook(cells(rows)),
    "a.parquet": as_parquet,
    "a.jsonl.gz": lambda rows: gzip.compress(as_lines(rows), mtime=0),
    "a.csv.gz": lambda rows: gzip.compress(as_csv(rows), mtime=0),
    "a.parquet.gz": lambda rows: gzip.compress(as_parquet(rows), mtime=0),
}


def table(content, name="a.jsonl", **options):
    if isinstance(content, list):
        content = WRITERS[name](content)
    return Table(Path(name), content.encode() if isinstance(content, str) else content, **options)


def reader(content, name="a.jsonl", **options):
    return LogReader(table(content, name), **options)


def saved(rows, name="a.jsonl"):
    path = Path(name)
    path.write_bytes(WRITERS.get(name, as_lines)(rows))
    return path
