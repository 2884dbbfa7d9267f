"""The errors that reach users. Each message names the cause and, where there is one, the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import ValidationError

_IN_APP = ContextVar("in_app", default=False)


class EvalcoreError(Exception):
    """Base of every error that evalcore raises on purpose."""

    exit_code = 2


class InputError(EvalcoreError):
    """A file, option or setting can't be used as given."""


class CannotMeasureError(EvalcoreError):
    """The input is valid, but it can't give a trustworthy result."""

    exit_code = 3


def remedy(*, terminal: str, app: str = "") -> str:
    """Return the advice for an error message: `app` in the app, and `terminal` elsewhere.

    Only `terminal` may name a command or an option.
    """
    return app if _IN_APP.get() else terminal


@contextmanager
def worded_for_app() -> Iterator[None]:
    """Make `remedy` return the app's wording within this block. Pages and jobs run in one."""
    token = _IN_APP.set(True)
    try:
        yield
    finally:
        _IN_APP.reset(token)


def explain(error: ValidationError) -> str:
    """Format pydantic's first five errors on one line, without its links and type codes."""
    problems = []
    for problem in error.errors():
        location = ".".join(str(part) for part in problem["loc"])
        message = {"missing": "is missing", "extra_forbidden": "is not a known setting"}.get(
            problem["type"], problem["msg"].removeprefix("Value error, ")
        )
        problems.append(f"{location}: {message}" if location else message)
    return "; ".join(problems[:5])


def disk_error(error: OSError) -> InputError:
    """Convert an OSError, such as a full disk or a read-only folder, to an InputError."""
    return InputError(f"Can't use {error.filename or 'a file'}: {error.strerror or error}.")
