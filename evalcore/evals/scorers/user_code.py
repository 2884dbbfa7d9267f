"""Importing the user's Python functions, and scoring with one."""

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
from evalcore.core.messages import write_messages
from evalcore.core.text import digest, shorten, storable
from evalcore.evals.scorers.scorer import (
    Function,
    Grade,
    Scorer,
    ScorerSetup,
    ScoringContext,
    ScoringError,
)
from evalcore.models.threads import run_sync


class _ObservedCase(Case):
    """A case that records whether `expected_output` is read, directly or by serializing."""

    __slots__ = ("reference_was_read",)

    def __getattribute__(self, name: str) -> Any:
        if name in ("expected_output", "__dict__"):
            object.__setattr__(self, "reference_was_read", True)
        return super().__getattribute__(name)


class PythonScorer(Scorer):
    """Calls `function(output, case)` for a boolean, a score, or either with a reason.

    A case only names the function. The code comes from `evalcore.toml` or from the API, so that
    importing a case can't make anything run. A function with a parameter `tool_calls` also gets
    the calls that were made, and likewise a scenario's `transcript` and the tools' final `state`.
    """

    name = "python"

    function: Function

    @classmethod
    def build(cls, label: str, settings: dict[str, Any], case: Case, setup: ScorerSetup) -> Self:
        if setup.functions is not None and label not in setup.functions:
            raise InputError(f"the Python scorer {label!r} is not under [scorers] in evalcore.toml")
        function = _not_loaded if setup.functions is None else setup.functions[label]
        return super().build(label, settings | {"function": function}, case, setup)

    @property
    def reads_tool_calls(self) -> bool:
        return not {"tool_calls", "state"}.isdisjoint(parameters_of(self.function)[2:])

    @property
    def is_instant(self) -> bool:
        return False

    async def score(self, ctx: ScoringContext) -> Grade:
        calls = [call.to_plain_json() for call in ctx.response.tool_calls]
        transcript, wanted = (
            write_messages(ctx.response.transcript),
            parameters_of(self.function)[2:],
        )
        offered = {"tool_calls": calls, "transcript": transcript, "state": ctx.response.state}
        extras = {name: value for name, value in offered.items() if name in wanted}
        case = _ObservedCase.model_construct(**copy.deepcopy(dict(ctx.case_as_answered)))
        grade = await ctx.models.in_thread(self.name, partial(self._call, ctx.output, case, extras))
        if hasattr(case, "reference_was_read"):
            ctx.reference_read_by.add(self.name)
        return grade

    def _call(self, output: JsonValue, case: Case, extras: dict[str, Any]) -> Grade:
        """Call the user's function on a copy of the output, and validate what it returns."""
        try:
            returned = self.function(copy.deepcopy(output), case, **copy.deepcopy(extras))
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
        return Grade(float(score), storable(str(reason)))


def load_function(reference: str, root: Path) -> Function:
    """Import the function named by `FILE_OR_MODULE:FUNCTION`, relative to the folder `root`."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise InputError(f"{reference!r} should be FILE_OR_MODULE:FUNCTION, such as bot.py:answer.")
    if source.endswith(".py") and not (root / source).is_file():
        raise InputError(f"Can't import {source}: there is no such file in {root.resolve()}.")
    _add_to_sys_path(root.resolve())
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
    """Return a function's parameter names, or [] for a built-in that has no signature."""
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
    """Whether an exception is Ctrl+C or a time-out, as opposed to an error of the user's code.

    The user's code may raise a BaseException too: `sys.exit()` and `pytest.fail()` do.
    """
    if isinstance(error, asyncio.CancelledError):
        with suppress(RuntimeError):  # There is no event loop in a thread.
            return bool((task := asyncio.current_task()) and task.cancelling())
    return isinstance(error, KeyboardInterrupt)


def describe(error: BaseException) -> str:
    """Format an exception on one line, as `ValueError: its message`."""
    return str(storable(f"{type(error).__name__}: {shorten(str(error), 500)}".removesuffix(": ")))


def _not_loaded(output: JsonValue, case: Case) -> bool:
    """Stand in for a user's function when cases are only validated, not run."""
    raise ScoringError("This scorer's function was not loaded.")


def _run_file(path: Path) -> ModuleType:
    """Execute a Python file as a fresh module, under a name that no installed module has."""
    path = path.resolve()
    _add_to_sys_path(path.parent)
    module = ModuleType(f"{path.stem}_{digest(str(path))[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _add_to_sys_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
