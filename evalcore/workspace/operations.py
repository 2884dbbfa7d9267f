"""Declaring the operations of a `Suite`, and restricting their roles and models."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy.orm import Session

from evalcore.core.access import Role, require_role
from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings, WritingSettings
from evalcore.formats.tables.rows import ImportReport
from evalcore.workspace.store.suites import SuiteStore

if TYPE_CHECKING:
    from evalcore.workspace.suite import Suite

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Group = TypeVar("Group", bound="Operations")

KEYLESS_JUDGE = "local:google/flan-t5-base"
_HOSTED_MODEL = re.compile(r"(anthropic|openai):\S+")


@dataclass(frozen=True)
class Context:
    """What every operation works with: a suite's store, the settings, and who is acting."""

    store: SuiteStore
    settings: Settings
    reviewer: str
    """The name under which changes are recorded."""
    role: Role = "admin"
    progress: Progress = silent
    from_browser: bool = False
    """Whether arguments may come from the app, and so can name only offered models."""
    on_import: Callable[[Session, ImportReport], None] = lambda session, report: None
    """Runs in the transaction that stores imported logs, and can raise to prevent that."""


class Operations:
    """A group of operations, such as `suite.cases`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store, self._settings = context.store, context.settings
        self._reviewer, self._progress = context.reviewer, context.progress

    @property
    def _suite(self) -> "Suite":
        """The whole suite, for an operation that calls those of another group."""
        from evalcore.workspace.suite import Suite

        return Suite(self._context)

    def _require_offered(self, name: str | None, offered: Sequence[str]) -> None:
        if self._context.from_browser:
            require_offered(name, offered)

    def _with_judge(self, model: str | None) -> Settings:
        """Return the settings with another judge, if one is named and allowed."""
        self._require_offered(model, offered_judges(self._settings))
        return self._settings.overriding(judge={"model": model})

    def _with_writer(self, model: str | None) -> Settings:
        """Return the settings with another writer model, if one is named and allowed."""
        self._require_offered(model, offered_writers(self._settings))
        return self._settings.overriding(writer={"model": model})


def operation(
    role: Role,
) -> Callable[
    [Callable[Concatenate[Group, Arguments], Result]],
    Callable[Concatenate[Group, Arguments], Result],
]:
    """Declare a method as an operation that only this role, or a higher one, may call."""

    def declare(
        method: Callable[Concatenate[Group, Arguments], Result],
    ) -> Callable[Concatenate[Group, Arguments], Result]:
        @wraps(method)
        def checked(group: Group, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            require_role(group._context.role, role)
            return method(group, *args, **kwargs)

        vars(checked)["role"] = role
        return checked

    return declare


def delegate(
    function: Callable[Concatenate[SuiteStore, Arguments], Result], role: Role
) -> Callable[Concatenate[Any, Arguments], Result]:
    """Declare a function of the store as an operation, with its signature and its docstring."""

    @wraps(function)
    def method(group: Operations, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return function(group._store, *args, **kwargs)

    return operation(role)(method)


def offered_judges(settings: Settings) -> list[str]:
    """Return the configured judge, and the local one that needs no key."""
    return list(dict.fromkeys(filter(None, [settings.judge.model, KEYLESS_JUDGE])))


def offered_writers(settings: Settings) -> list[str]:
    """Return the configured writer model, and the local one that needs no key."""
    return list(dict.fromkeys([settings.writer.model, WritingSettings().model]))


def require_offered(name: str | None, offered: Sequence[str]) -> None:
    """Raise InputError unless a model or target is one of those offered, or is a hosted model.

    A name typed in a browser must never reach code, an address or a file on the server.
    """
    if not (name is None or name in offered or _HOSTED_MODEL.fullmatch(name)):
        raise InputError(
            "Choose from the list, or name a hosted model as anthropic:NAME or openai:NAME."
        )
