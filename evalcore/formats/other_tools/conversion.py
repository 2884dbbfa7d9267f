"""The types and helpers for converting cases from and to other tools' files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, count, digest, listing, shorten
from evalcore.formats.tables.rows import Row
from evalcore.formats.tables.table import Table, parse_json_cell
from evalcore.formats.vendors.chats import API_ROLES
from evalcore.formats.vendors.parts import is_thinking, part_text
from evalcore.formats.vendors.records import parse_python_literal

_CASE_ROLES = API_ROLES | {"developer": "developer", "function": "function"}
"""Unlike a log, a case keeps these two roles as the file gives them."""
OtherTool = Literal["promptfoo", "deepeval"]


@dataclass
class ForeignCase:
    """Another tool's test, converted but not yet validated."""

    line: int
    title: str
    columns: dict[str, Any]
    """The test's values by their names in the file, for a mapping to choose from."""
    fields: dict[str, Any] = field(default_factory=dict)
    identity: tuple[Any, Any] | None = None
    """The input and history as the file gives them, regardless of any mapping.

    Ids are made from these values, so a reader must never change what it puts here.
    """
    warnings: list[str] = field(default_factory=list)
    input_warnings: list[str] = field(default_factory=list)
    """Warnings about how the input was guessed. They are dropped if a mapping names the input."""

    def add(self, name: str, *items: Any) -> None:
        """Append items to a list field."""
        self.fields.setdefault(name, []).extend(items)

    def add_rubric(self, rubric: str) -> None:
        """Set the rubric. If the case already has one, add this one as a separate judge check."""
        if self.fields.get("rubric"):
            self.add("scorers", {"type": "judge", "rubric": rubric})
        else:
            self.fields["rubric"] = rubric

    def keep(self, name: str, value: Any) -> None:
        """Store a value in the case's metadata."""
        self.fields.setdefault("metadata", {})[name] = value

    def leave_out(self, what: str, check: Any) -> None:
        """Warn of an unsupported check, and keep it in the metadata for a reviewer to read."""
        self.fields.setdefault("metadata", {}).setdefault("checks_left_out", []).append(check)
        self.warnings.append(f"{what} has no equivalent here, and is left out.")


@dataclass(frozen=True)
class FileCase:
    """A case that was read from a file, with its location and any warnings."""

    case: Case
    file: str
    line: int
    warnings: tuple[str, ...] = ()
    released_id: str | None = None
    """Set for a row with no id: the id that release 0.2.0 gave it, which erasure remembers."""

    @property
    def id(self) -> str:
        return self.case.id


def generate_id(stem: str, *content: Any) -> str:
    """Generate an id from a hash of the content. The text itself could hold personal data."""
    return f"{stem}-{digest(*content)[:12]}"


def grouped_warnings(cases: Iterable[FileCase]) -> list[str]:
    """Return each distinct warning once, followed by the ids of the cases that have it."""
    ids: dict[str, dict[str, None]] = defaultdict(dict)
    for each in cases:
        for warning in each.warnings:
            ids[warning][each.id] = None
    return [
        f"{warning} This concerns {count(len(names), 'case')}: {listing(names, 3)}."
        for warning, names in ids.items()
    ]


def first_row(table: Table) -> dict[str, Any]:
    """Return the values of the table's first row, or an empty dict if it can't be read."""
    with suppress(InputError):
        rows: Iterator[Row] = (row for row in table if isinstance(row, Row))
        return next(rows, Row(0, {})).values
    return {}


def list_in(cell: Any) -> list[Any] | None:
    """Parse a cell as a list, written as JSON or Python. Return None for any other value."""
    value = parse_json_cell(cell)
    if isinstance(value, str) and value.startswith("["):
        value = parse_python_literal(value)
    return value if isinstance(value, list) else None


def set_input(draft: ForeignCase, value: Any) -> None:
    """Set the draft's input. For a chat, use the last user message, and the rest as history."""
    messages = list_in(value)
    if not messages or not all(map(_is_message, messages)):
        draft.fields["input"] = value
        return
    turns = [_convert_message(draft, message) for message in messages]
    user_turns = [index for index, turn in enumerate(turns) if turn["role"] == "user"]
    if not user_turns:
        raise InputError("its input is a chat with no message from a person")
    last = user_turns[-1]
    draft.fields["input"] = turns[last]["content"]
    if last:
        draft.fields["history"] = [*(list_in(draft.fields.get("history")) or []), *turns[:last]]
    if later := turns[last + 1 :]:
        draft.keep("later_turns", later)
        draft.warnings.append(
            "The turns after the person's last message are not sent, and are kept as metadata."
        )


def role_of(message: dict[str, Any]) -> str:
    """Return a message's normalized role, which Ragas calls its `type`.

    An unknown role raises InputError: if it were the user's, the wrong message would be the input.
    """
    name = as_text(message.get("role") or message.get("type"))
    if role := _CASE_ROLES.get(name.strip().lower()):
        return role
    raise InputError(
        f"a turn has the role {shorten(name)!r}; write user, assistant, system or tool"
    )


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys().isdisjoint(("content", "tool_calls")):
        return False
    return "role" in value or as_text(value.get("type")) in _CASE_ROLES


def _convert_message(draft: ForeignCase, message: dict[str, Any]) -> dict[str, Any]:
    """Convert a message to a turn of a case's history, with its content as text."""
    turn = {"role": role_of(message), "content": _content_text(draft, message.get("content"))}
    turn |= {key: message[key] for key in ("name", "tool_call_id") if message.get(key)}
    if calls := list_in(message.get("tool_calls")):
        turn["tool_calls"] = [_convert_call(call) for call in calls]
    return turn


def _content_text(draft: ForeignCase, content: Any) -> Any:
    """Join the text parts of a message's content, and warn about any other part."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for part in content:
        if not isinstance(part, dict):
            texts.append(as_text(part))
        elif not is_thinking(part) and (text := part_text(part)) is not None:
            texts.append(text)
        else:
            kind = as_text(part.get("type")) or "unknown"
            draft.warnings.append(f"A message's {kind!r} part is not text, and is left out.")
    return "\n".join(texts)


def _convert_call(call: Any) -> Any:
    """Return a call in a shape that `ToolCall` reads. Inspect puts the name under `function`."""
    if isinstance(call, dict) and isinstance(call.get("function"), str):
        return {("name" if key == "function" else key): value for key, value in call.items()}
    return call


@dataclass(frozen=True)
class Check:
    """A check that a run would make, listed or implied, with every setting filled in.

    A judge's built-in criteria are expanded to their full text, and set `needs_background`.
    """

    type: str
    settings: Mapping[str, Any]

    @property
    def rubrics(self) -> list[str]:
        """The statements that a judge must each find true. Empty if it grades on a scale."""
        rubric, criteria = self.settings["rubric"], self.settings["criteria"]
        is_pass_fail = self.settings["scale"] == "pass-fail" and self.settings["pass_mark"] == 1
        stated = [f"{rubric}\n{each}" for each in criteria] or [rubric]
        return [each.strip() for each in stated] if is_pass_fail else []


CheckedCases = Sequence[tuple[Case, Sequence[Check]]]


@dataclass(frozen=True, order=True)
class Gap:
    """A type of check, or a field, that another tool lacks or treats differently."""

    name: str
    reason: str
    is_left_out: bool = True


@dataclass(frozen=True)
class ForeignFile:
    """A file for another tool, with the ids of the cases that each gap concerns."""

    name: str
    content: bytes
    cases: int
    gaps: dict[Gap, list[str]]


def ids_by_gap(found: Iterable[tuple[str, Iterable[Gap]]]) -> dict[Gap, list[str]]:
    """Group case ids by gap, listing first the gaps that leave something out."""
    ids = defaultdict(list)
    for case_id, gaps in found:
        for gap in set(gaps):
            ids[gap].append(case_id)
    return {gap: ids[gap] for gap in sorted(ids, key=lambda gap: (not gap.is_left_out, gap))}
