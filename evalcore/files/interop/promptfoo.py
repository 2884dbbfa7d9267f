"""promptfoo's tests, from a configuration, a list of tests or a CSV. Nothing in them is run."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalcore.errors import InputError
from evalcore.files.interop.foreign_case import ForeignCase, first_row
from evalcore.files.interop.promptfoo_checks import add_check, from_cell
from evalcore.files.tables.rows import Rejected, Row
from evalcore.files.tables.table import YAML_SUFFIXES, Table
from evalcore.text import as_text, lookup

SPECIAL_COLUMNS = ("__expected", "__description", "__metadata")
UNAPPLIED = (
    "threshold",
    "assertScoringFunction",
    "options.transform",
    "options.prefix",
    "options.suffix",
)


def read_cases(table: Table) -> Iterator[ForeignCase | Rejected] | None:
    """Return the table's tests as cases, or None if it is not in a promptfoo format."""
    if table.suffix in YAML_SUFFIXES:
        from evalcore.files.tables.yaml_documents import read_yaml

        document = read_yaml(table)
        config = document if isinstance(document, dict) else {"tests": document}
        if not config.get("tests"):
            raise InputError(f"{table.name} has no promptfoo tests, the only cases read from YAML.")
        return _from_config(config, table.name)
    first = first_row(table)
    if any(column.lower().startswith(SPECIAL_COLUMNS) for column in first):
        return _from_rows(table, as_cells=True)
    if "input" in first:
        return None
    if "tests" in first:
        return _from_config(first, table.name)
    return _from_rows(table, as_cells=False) if first.keys() & {"vars", "assert"} else None


def _from_config(config: dict[str, Any], file: str) -> Iterator[ForeignCase | Rejected]:
    for test in _as_list(config["tests"]):
        yield _draft(test, getattr(test, "line", 1), config, file)
    if config.get("scenarios"):
        yield Rejected(file, 1, "its scenarios are not read; write them out under tests")


def _from_rows(table: Table, *, as_cells: bool) -> Iterator[ForeignCase | Rejected]:
    for row in table:
        if isinstance(row, Row):
            yield _draft(
                _from_cells(row.values) if as_cells else row.values, row.line, {}, table.name
            )
        else:
            yield row


def _from_cells(cells: dict[str, Any]) -> dict[str, Any]:
    """Convert a CSV row to a test as a promptfoo configuration would have it."""
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
    for column, value in cells.items():
        text, name = as_text(value), column.removeprefix("__").lower()
        if not column.startswith("__"):
            test["vars"][column] = value
        elif not text.strip():
            continue
        elif name.startswith("expected"):
            test["assert"].append(from_cell(text.strip()))
        elif name.startswith("metadata:"):
            items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", text)]
            key = column.partition(":")[2]
            test["metadata"][key.removesuffix("[]")] = items if key.endswith("[]") else text
        elif name in ("description", "threshold"):
            test[name] = text
        else:
            test["options" if name in ("prefix", "suffix") else "metadata"][name] = text
    return test


def _draft(test: Any, line: int, config: dict[str, Any], file: str) -> ForeignCase | Rejected:
    test = _resolve_ref(test, config)
    if not isinstance(test, dict):
        return Rejected(file, line, f"it points to {as_text(test)!r}; import that file itself")
    default = _resolve_ref(config.get("defaultTest"), config)
    variables = _as_dict(_as_dict(default).get("vars")) | _as_dict(test.get("vars"))
    if not variables or isinstance(test.get("vars"), str | list):
        return Rejected(file, line, "it has no vars of its own to use as the input")
    title = as_text(test.get("description"))
    metadata = _as_dict(test.get("metadata")) | ({"description": title} if title else {})
    metadata.pop("checks_left_out", None)
    # No variable's name is reserved for the input, so several stay together as a structured one.
    case_input = next(iter(variables.values())) if len(variables) == 1 else variables
    draft = ForeignCase(line, title, {"input": case_input, "metadata": metadata})
    if isinstance(default, str):
        draft.leave_out("A defaultTest in another file", default)
    for source in (_as_dict(default), test):
        for check in _as_list(source.get("assert")):
            add_check(draft, _resolve_ref(check, config), variables)
        for setting in UNAPPLIED:
            if value := _setting(source, setting):
                draft.leave_out(f"promptfoo's setting {setting!r}", {setting: value})
    draft.warnings += _variable_warnings(variables.values())
    return draft


def _variable_warnings(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str) and value.startswith("file://"):
            yield "A variable names a file, which is not read."
        if isinstance(value, list):
            yield "A variable that is a list stays one input, where promptfoo makes a test of each."


def _setting(test: dict[str, Any], path: str) -> Any:
    try:
        return lookup(test, path)
    except LookupError:
        return None


def _resolve_ref(value: Any, config: dict[str, Any]) -> Any:
    """Follow a reference within the file, such as `#/assertionTemplates/name`."""
    target = _as_dict(value).get("$ref")
    if not isinstance(target, str) or not target.startswith("#/"):
        return value
    found: Any = config
    for step in target[2:].split("/"):
        found = _as_dict(found).get(step)
    return found or value


def _as_dict(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []
