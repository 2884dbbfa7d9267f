"""The user's own Python functions: finding them, and scoring with one."""

import asyncio
import copy
import hashlib
import importlib
import inspect
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from pydantic import JsonValue

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.text import digest, shorten, storable
from evalcore.evals.scorers.scorer import (
    Function,
    Mark,
    Scorer,
    ScorerSetup,
    ScoringContext,
    ScoringError,
)
from evalcore.models.threads import run_sync


class PythonScorer(Scorer):
    """Calls `function(output, case)` for a boolean, a score, or either with a reason.

    A case only names the function. The code comes from `evalcore.toml` or from the API, so that
    importing a case can't make anything run. A function with a parameter `tool_calls` also gets
    the calls that were made.
    """

    name = "python"
    is_instant = False

    function: Function

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        if setup.functions is not None and label not in setup.functions:
            raise InputError(f"the Python scorer {label!r} is not under [scorers] in evalcore.toml")
        function = _not_loaded if setup.functions is None else setup.functions[label]
        return super().build(label, settings | {"function": function}, case, setup)

    @property
    def reads_tool_calls(self) -> bool:
        return "tool_calls" in parameters_of(self.function)[2:]

    async def score(self, ctx: ScoringContext) -> Mark:
        calls = [call.to_plain_json() for call in ctx.response.tool_calls]
        extras = {"tool_calls": calls} if self.reads_tool_calls else {}
        call = partial(self._call, ctx.output, ctx.case_as_answered, extras)
        return await ctx.models.in_thread(self.name, call)

    def _call(self, output: JsonValue, case: Case, extras: dict[str, Any]) -> Mark:
        try:
            returned = self.function(*copy.deepcopy((output, case)), **copy.deepcopy(extras))
            returned = run_sync(returned) if inspect.iscoroutine(returned) else returned
        except BaseException as error:
            if is_interruption(error):
                raise
            raise ScoringError(f"The scorer raised {describe(error)}") from None
        paired = isinstance(returned, tuple) and len(returned) == 2
        score, reason = returned if paired else (returned, f"The scorer returned {returned}.")
        if not hasattr(score, "__float__") or not 0 <= score <= 1:
            raise ScoringError(
                f"The scorer returned {shorten(repr(score))}, not a score of 0 to 1."
            )
        return Mark(float(score), storable(str(reason)))


def load_function(reference: str, root: Path) -> Function:
    """Import `FILE_OR_MODULE:FUNCTION`, looking in `root`."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise InputError(f"{reference!r} should be FILE_OR_MODULE:FUNCTION, such as bot.py:answer.")
    if source.endswith(".py") and not (root / source).is_file():
        raise InputError(f"Can't import {source}: there is no such file in {root.resolve()}.")
    _search_in(root.resolve())
    # Cached bytecode would hide an edit that is made within the same second.
    caching_was_off, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        is_file = source.endswith(".py")
        module = _run_file(root / source) if is_file else importlib.import_module(source)
    except BaseException as error:
        if is_interruption(error):
            raise
        raise InputError(f"Can't import {source}: {describe(error)}") from error
    finally:
        sys.dont_write_bytecode = caching_was_off
    function: Function | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{source} has no function named {name}.")
    return function


def parameters_of(function: Function) -> list[str]:
    """Name a function's parameters. Some built-ins don't say what theirs are."""
    with suppress(ValueError):
        return list(inspect.signature(function).parameters)
    return []


def code_version(function: Function, root: Path) -> str:
    """Hash a function's own file, and every file that has been imported from the project."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    files = {code.co_filename} if code else set()
    project = f"{root.resolve()}{os.sep}"
    for module in list(sys.modules.values()):
        name = vars(module).get("__file__") if type(module) is ModuleType else None
        if name and name.startswith(project) and "site-packages" not in name:
            files.add(name)
    paths = filter(Path.is_file, map(Path, sorted(files)))
    return digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in paths])


def is_interruption(error: BaseException) -> bool:
    """Whether it is Ctrl+C or a time-out, and not something that the user's code raised.

    That code may raise more than exceptions: `sys.exit()` and `pytest.fail()` do.
    """
    if isinstance(error, asyncio.CancelledError):
        with suppress(RuntimeError):  # There is no event loop in a thread.
            return bool((task := asyncio.current_task()) and task.cancelling())
    return isinstance(error, KeyboardInterrupt)


def describe(error: BaseException) -> str:
    return str(storable(f"{type(error).__name__}: {shorten(str(error), 500)}".removesuffix(": ")))


def _not_loaded(output: JsonValue, case: Case) -> bool:
    raise ScoringError("This scorer's function was not loaded.")


def _run_file(path: Path) -> ModuleType:
    """Run it anew each time, under a name that no installed module has."""
    path = path.resolve()
    _search_in(path.parent)
    module = ModuleType(f"{path.stem}_{digest(str(path))[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _search_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
