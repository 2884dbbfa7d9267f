"""Cut and mutated files end in an import or a clear error, and every row is accounted for."""

import copy
import json
import random

import pytest

from evalcore.core.errors import InputError
from evalcore.formats.tables.rows import Rejected
from evalcore.workspace.logs.importer import import_logs
from evalcore.workspace.logs.search import count_logs
from evalcore.workspace.logs.storage import COLUMNS, LogEncoder
from evalcore.workspace.privacy.hashes import KeyedHash
from evalcore.workspace.privacy.redaction import DEFAULT
from tests.workspace.logs.exports import EXPORTS, OPENING
from tests.workspace.logs.table_files import WRITERS, as_lines, reader

SEEDS = range(40)
ROWS = [
    {"id": str(n), "time": f"2026-01-1{n}", "input": f'Café "{n}",\nplease', "history": OPENING}
    for n in range(6)
]
JUNK = [*(bytes([byte]) for byte in b'"{}[],:\n\r\t\\\0\xff'), b"\\ud800", b"9" * 5000, b"[" * 2000]
ODD = [
    None,
    "",
    "x",
    "{",
    "[{}]",
    "[{'a'",
    0,
    -1,
    10**30,
    1.5,
    True,
    [],
    {},
    [[]],
    [None],
    {"a": {}},
]


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content) + 1)
        start, rest = content[:at], content[at:]
        content = chance.choice(
            [
                start,
                start + rest[chance.randint(1, 30) :],
                start + chance.choice(JUNK) + rest,
                start + chance.choice(JUNK) + rest[1:],
                start + rest[:50] + rest,
            ]
        )
    return content


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def reshaped(rows, chance):
    rows = json.loads(json.dumps(rows))
    for holder, key in chance.choices(list(places(rows)), k=chance.randint(1, 3)):
        holder[key] = copy.deepcopy(chance.choice(ODD))
    return rows


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_imported_or_refused(suite, name):
    clean, imported = WRITERS[name](ROWS), 0
    for seed in SEEDS:
        try:
            source = reader(damaged(clean, random.Random(seed)), name)
            report = import_logs(suite, [source], "kim")
        except InputError as error:
            assert name in str(error), seed  # noqa: PT017
            continue
        imported += report.imported
        assert report.usable + len(report.rejected) == len(list(source.table)), seed
        assert all(row.line > 0 and row.reason for row in report.rejected), seed
    assert count_logs(suite) == imported


def test_damage_to_one_line_costs_no_other():
    lines = as_lines(ROWS).splitlines(keepends=True)
    for seed in range(200):
        chance = random.Random(seed)
        place = chance.randrange(len(lines))
        bad = damaged(lines[place], chance).translate(None, b"\r\n").decode(errors="ignore")
        content = b"".join([*lines[:place], bad.encode() + b"\n", *lines[place + 1 :]])
        logs = list(reader(content))
        assert len(logs) == len(lines) - (not bad.strip()), seed
        assert {log.line for log in logs if isinstance(log, Rejected)} <= {place + 1}, seed


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_with_wrong_values_gives_logs_or_reasons(tmp_path, name):
    storing, outcomes = LogEncoder(KeyedHash(b"secret"), DEFAULT), 0
    for seed in SEEDS:
        try:
            logs = list(reader(reshaped(EXPORTS[name], random.Random(seed))))
        except InputError:
            continue
        assert logs, seed
        for log in logs:
            assert log.reason if isinstance(log, Rejected) else len(storing(log)) == len(COLUMNS)
        outcomes += 1
    assert outcomes > len(SEEDS) / 5
