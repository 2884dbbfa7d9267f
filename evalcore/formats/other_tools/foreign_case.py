"""Another tool's test before it is validated as a case, and the forms that its values take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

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


@dataclass
class ForeignCase:
    """Another tool's test, converted but not yet validated."""

    line: int
    title: str
    columns: dict[str, Any]
    """The test's values by their names in the file, for a mapping to choose from."""
    fields: dict[str, Any] = field(default_factory=dict)
    identity: tuple[Any, Any] | None = None
    """The input and history that the file gives, whatever the mapping makes of them.

    Ids are made from these values, so a reader must never change what it puts here.
    """
    warnings: list[str] = field(default_factory=list)
    input_warnings: list[str] = field(default_factory=list)
    """Warnings on how the input was chosen, which lapse if a mapping chooses it."""

    def add(self, name: str, *items: Any) -> None:
        """Append items to a list field."""
        self.fields.setdefault(name, []).extend(items)

    def add_rubric(self, rubric: str) -> None:
        """Set the rubric or, if there is one, add a judge's check beside it."""
        if self.fields.get("rubric"):
            self.add("scorers", {"type": "judge", "rubric": rubric})
        else:
            self.fields["rubric"] = rubric

    def keep(self, name: str, value: Any) -> None:
        """Put a value in the metadata."""
        self.fields.setdefault("metadata", {})[name] = value

    def leave_out(self, what: str, check: Any) -> None:
        """Warn of an unsupported check, and keep it in the metadata for a reviewer to read."""
        self.fields.setdefault("metadata", {}).setdefault("checks_left_out", []).append(check)
        self.warnings.append(f"{what} has no equivalent here, and is left out.")


@dataclass(frozen=True)
class FileCase:
    """A case as a file gives it, with its place there and what there is to say about it."""

    case: Case
    file: str
    line: int
    warnings: tuple[str, ...] = ()
    released_id: str | None = None
    """Set for a row with no id: the id that release 0.2.0 gave it, which erasure remembers."""

    @property
    def id(self) -> str:
        return self.case.id


def made_id(stem: str, *content: Any) -> str:
    """Make an id that holds none of a case's words, since they could be a person's name."""
    return f"{stem}-{digest(*content)[:12]}"


def grouped_warnings(cases: Iterable[FileCase]) -> list[str]:
    """Give each of the cases' warnings once, with the cases that it concerns."""
    ids: dict[str, dict[str, None]] = defaultdict(dict)
    for each in cases:
        for warning in each.warnings:
            ids[warning][each.id] = None
    return [
        f"{warning} This concerns {count(len(names), 'case')}: {listing(names, 3)}."
        for warning, names in ids.items()
    ]


def first_row(table: Table) -> dict[str, Any]:
    """Return the values of the table's first row, or an empty dict.

    A file that can't be read has none, and its own reader will say why.
    """
    with suppress(InputError):
        rows: Iterator[Row] = (row for row in table if isinstance(row, Row))
        return next(rows, Row(0, {})).values
    return {}


def list_in(cell: Any) -> list[Any] | None:
    """Return the list that a cell is or spells, or None if it holds anything else."""
    value = parse_json_cell(cell)
    if isinstance(value, str) and value.startswith("["):
        value = parse_python_literal(value)
    return value if isinstance(value, list) else None


def set_input(draft: ForeignCase, value: Any) -> None:
    """Set the draft's input. Of a chat, it is the person's last message, after a history."""
    messages = list_in(value)
    if not messages or not all(map(_is_message, messages)):
        draft.fields["input"] = value
        return
    turns = [_turn(draft, message) for message in messages]
    user_turns = [place for place, turn in enumerate(turns) if turn["role"] == "user"]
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
    """Return a message's role, which Ragas calls its `type`, or raise InputError.

    An unknown role could be the person's, and then an earlier message would become the input.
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


def _turn(draft: ForeignCase, message: dict[str, Any]) -> dict[str, Any]:
    turn = {"role": role_of(message), "content": _text(draft, message.get("content"))}
    turn |= {key: message[key] for key in ("name", "tool_call_id") if message.get(key)}
    if calls := list_in(message.get("tool_calls")):
        turn["tool_calls"] = [_call(call) for call in calls]
    return turn


def _text(draft: ForeignCase, content: Any) -> Any:
    """Join the text parts of a message, and warn of any other part."""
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


def _call(call: Any) -> Any:
    """Return a call in a shape that `ToolCall` reads. Inspect puts the name under `function`."""
    if isinstance(call, dict) and isinstance(call.get("function"), str):
        return {("name" if key == "function" else key): value for key, value in call.items()}
    return call
