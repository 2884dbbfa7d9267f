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
    """The input is valid, but no result that deserves trust can come of it."""

    exit_code = 3


def remedy(*, terminal: str, app: str = "") -> str:
    """Choose the words of a remedy for its reader. Only `terminal` may name a command or option."""
    return app if _IN_APP.get() else terminal


@contextmanager
def worded_for_app() -> Iterator[None]:
    """Have each `remedy` within name the app's controls. Pages and jobs run inside this."""
    token = _IN_APP.set(True)
    try:
        yield
    finally:
        _IN_APP.reset(token)


def explain(error: ValidationError) -> str:
    """Put pydantic's findings on one line, without its links and type codes."""
    findings = []
    for finding in error.errors():
        place = ".".join(str(part) for part in finding["loc"])
        message = {"missing": "is missing", "extra_forbidden": "is not a known setting"}.get(
            finding["type"], finding["msg"].removeprefix("Value error, ")
        )
        findings.append(f"{place}: {message}" if place else message)
    return "; ".join(findings[:5])


def disk_error(error: OSError) -> InputError:
    """Name a full disk, a read-only folder or the like, wherever it was met."""
    return InputError(f"Can't use {error.filename or 'a file'}: {error.strerror or error}.")
