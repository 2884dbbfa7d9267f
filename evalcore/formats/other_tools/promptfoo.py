"""promptfoo's tests, from a configuration, a list of tests or a CSV. Nothing in them is run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalcore.core.errors import InputError
from evalcore.core.text import as_text
from evalcore.formats.other_tools.conversion import ForeignCase, first_row
from evalcore.formats.other_tools.promptfoo_checks import (
    SPECIAL_COLUMNS,
    add_checks,
    cell_warnings,
    from_row,
)
from evalcore.formats.other_tools.promptfoo_vars import (
    as_input,
    choose_input,
    combinations,
    names_in,
    resolve_variables,
    unescape_template,
)
from evalcore.formats.other_tools.promptfoo_writer import WITHOUT_THINKING
from evalcore.formats.tables.rows import Rejected
from evalcore.formats.tables.table import YAML_SUFFIXES, Table

SUPPORTED_SETTINGS = {
    *("description", "vars", "assert", "metadata", "options"),
    *("options.disableVarExpansion", "options.disableDefaultAsserts", "options.runSerially"),
    "options.showThinking",
}
"""A test's settings that are applied, or that change no outcome. Any other gets a warning."""
HOOKS = ("extensions", "nunjucksFilters", "redteam")
"""A configuration's settings that can add tests or change them."""
MAX_EXPANDED = 50_000
"""How many cases the expansion of variable lists may add to one file."""

_PROMPT_ELSEWHERE = re.compile(r"(?:\w+://|exec:).*|[^\s{]+\.\w{1,5}(?::\w+)?|[^\s{]*\*[^\s{]*")
_BARE_VARIABLE = re.compile(r"\s*\{\{\s*\w+\s*\}\}\s*")


def read_cases(table: Table) -> Iterator[ForeignCase | Rejected] | None:
    """Return the table's tests as cases, or None if it is not in a promptfoo format."""
    if table.suffix in YAML_SUFFIXES:
        from evalcore.formats.tables.yaml_documents import read_yaml

        document = read_yaml(table)
        config = document if isinstance(document, dict) else {"tests": document}
        if not config.get("tests"):
            raise InputError(f"{table.name} has no promptfoo tests, the only cases read from YAML.")
        return _from_config(_Config(config, table.name))
    first = first_row(table)
    if any(column.lower().startswith(SPECIAL_COLUMNS) for column in first):
        return _from_rows(table, as_cells=True)
    if "input" in first:
        return None
    if "tests" in first:
        return _from_config(_Config(first, table.name))
    return _from_rows(table, as_cells=False) if first.keys() & {"vars", "assert"} else None


@dataclass
class _Config:
    """The settings that a file's tests share."""

    settings: dict[str, Any]
    file: str
    expanded: int = 0

    def expand(self, variables: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the combinations of a test's variables, within the file's limit."""
        found = combinations(variables, MAX_EXPANDED - self.expanded + 1)
        self.expanded += len(found) - 1
        return found

    def resolve_ref(self, value: Any) -> Any:
        """Follow a reference within the file, such as `#/assertionTemplates/name`."""
        target = _as_dict(value).get("$ref")
        if not isinstance(target, str) or not target.startswith("#/"):
            return value
        found: Any = self.settings
        for step in target[2:].split("/"):
            found = _as_dict(found).get(step)
        return found or value

    def assertions(self, owner: dict[str, Any]) -> list[Any]:
        """Return the assertions of a test or a set, with their references followed."""
        listed = _as_list(self.resolve_ref(owner.get("assert")))
        return [
            each | {"value": self.resolve_ref(each["value"])} if "value" in _as_dict(each) else each
            for entry in listed
            for each in _as_list(self.resolve_ref(entry))
        ]

    @cached_property
    def default_test(self) -> Any:
        return self.resolve_ref(self.settings.get("defaultTest"))

    @cached_property
    def prompts(self) -> list[str]:
        """Each prompt's template, or the name of the file that holds it."""
        listed = self.resolve_ref(self.settings.get("prompts"))
        prompts = list(listed) if isinstance(listed, dict) else _as_list(listed)
        return [
            as_text(_as_dict(each).get("raw") or _as_dict(each).get("id") or each)
            for each in map(self.resolve_ref, prompts)
        ]

    @cached_property
    def providers(self) -> list[Any]:
        return _as_list(self.settings.get("providers") or self.settings.get("targets"))

    @cached_property
    def prompt_variables(self) -> set[str]:
        """The variables that the prompts use. Empty if any prompt is in another file."""
        if not self.prompts or any(map(_PROMPT_ELSEWHERE.fullmatch, self.prompts)):
            return set()
        return names_in([self.prompts, self.providers])

    @cached_property
    def warnings(self) -> list[str]:
        """The warnings about settings that affect every test."""
        warnings = [
            f"promptfoo's setting {name!r} is not applied."
            for name in HOOKS
            if self.settings.get(name)
        ]
        if any(_as_dict(provider).get("transform") for provider in self.providers):
            warnings.append("A provider's transform is not applied to the output.")
        if not all(map(_BARE_VARIABLE.fullmatch, self.prompts)):
            warnings.append(
                "promptfoo's prompts are not part of a case. Give the target the same template."
            )
        return warnings


def _from_config(config: _Config) -> Iterator[ForeignCase | Rejected]:
    """Yield the draft cases of a promptfoo configuration's tests."""
    for test in _as_list(config.settings["tests"]):
        yield from _read_test(test, getattr(test, "line", 1), config)
    if config.settings.get("scenarios"):
        yield Rejected(config.file, 1, "its scenarios are not read; write them out under tests")


def _from_rows(table: Table, *, as_cells: bool) -> Iterator[ForeignCase | Rejected]:
    """Yield the draft cases of a table of tests. `as_cells` means promptfoo's CSV layout."""
    config = _Config({}, table.name)
    for row in table:
        if isinstance(row, Rejected):
            yield row
        elif as_cells:
            yield from _read_test(from_row(row.values), row.line, config, cell_warnings(row.values))
        else:
            yield from _read_test(row.values, row.line, config)


def _read_test(
    test: Any, line: int, config: _Config, warnings: Sequence[str] = ()
) -> Sequence[ForeignCase | Rejected]:
    """Return the draft cases of one test, or its rejection."""
    try:
        drafts = list(_drafts(config.resolve_ref(test), line, config))
    except InputError as error:
        return [Rejected(config.file, line, str(error))]
    for draft in drafts:
        draft.warnings += [*warnings, *config.warnings]
    return drafts


def _drafts(test: Any, line: int, config: _Config) -> Iterator[ForeignCase]:
    """Yield a case for each combination of a test's variables."""
    if not isinstance(test, dict):
        raise InputError(f"it points to {as_text(test)!r}; import that file itself")
    default = _as_dict(config.default_test)
    variables = _merged("vars", default, test, config)
    if not variables or "$ref" in variables or isinstance(test.get("vars"), str | list):
        raise InputError("it has no vars of its own to use as the input")
    options = _merged("options", default, test, config)
    settings = default | test | {f"options.{name}": value for name, value in options.items()}
    inherits = not _is_on(
        _as_dict(config.resolve_ref(test.get("options"))).get("disableDefaultAsserts")
    )
    assertions = [
        each | {"assert": config.assertions(each)} if "assert" in _as_dict(each) else each
        for each in config.assertions(default if inherits else {}) + config.assertions(test)
    ]
    title = as_text(test.get("description"))
    metadata = _merged("metadata", default, test, config)
    metadata.pop("checks_left_out", None)
    metadata |= {"description": title} if title else {}
    as_written = as_input(_as_dict(default.get("vars")) | _as_dict(test.get("vars")))
    expanded = (
        [variables] if _is_on(options.get("disableVarExpansion")) else config.expand(variables)
    )
    for index, combination in enumerate(expanded):
        values = resolve_variables(combination)
        columns = metadata | {name: unescape_template(value) for name, value in values.items()}
        draft = ForeignCase(line, title, columns, {"metadata": dict(metadata)})
        # The first combination has the test's id. The others can't take that of a later test.
        draft.identity = (as_input(combination), as_written) if index else (as_written, None)
        choose_input(draft, values, config.prompt_variables, names_in(assertions))
        if isinstance(config.default_test, str) or "$ref" in default:
            draft.leave_out("A defaultTest in another file", config.default_test)
        add_checks(draft, assertions, values)
        for name, value in settings.items():
            if (
                name not in SUPPORTED_SETTINGS
                and name != "$ref"
                and value not in (None, "", [], {}, WITHOUT_THINKING)
            ):
                draft.leave_out(f"promptfoo's setting {name!r}", {name: value})
        yield draft


def _merged(
    name: str, default: dict[str, Any], test: dict[str, Any], config: _Config
) -> dict[str, Any]:
    """Merge the default test's object under `name` with the test's own, which wins."""
    return _as_dict(config.resolve_ref(default.get(name))) | _as_dict(
        config.resolve_ref(test.get(name))
    )


def _is_on(value: Any) -> bool:
    """Whether a setting is true, as a boolean or as text."""
    return as_text(value).lower() == "true"


def _as_dict(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []
