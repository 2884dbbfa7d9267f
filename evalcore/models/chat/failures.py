"""The ways in which a call fails, and retrying after those that are transient."""

import asyncio
import logging
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from evalcore.core.text import as_text, shorten

_HOPELESS = (401, 402, 403, 404)
_TRANSIENT = (408, 409, 429)
_TRANSIENT_KINDS = re.compile(r"overloaded|rate_limit|api_error|server_error|timeout|unavailable")
_BUDGET_SPENT = re.compile(
    r"insufficient_(quota|credits|balance)|billing_(hard_limit|error|not_active)|budget_exceeded"
    r"|budget has been exceeded|credit balance is too low|spend(ing)?[ _]limit"
    r"|reached your (specified |workspace )*(API )?usage limits?",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r'"(content_filter|content_policy_violation|moderation_blocked|data_inspection_failed)"'
    r"|ResponsibleAIPolicyViolation|ContentPolicyViolationError|Content Exists Risk"
    r"|content (management|filtering) policy|violated (guardrail|content safety) policy"
    r"|\b(input|prompt|message|content) (was|has been) (flagged|filtered)",
    re.IGNORECASE,
)
"""Providers' own codes and sentences. A bare word such as "flagged" can also mean a ban."""


class CallError(Exception):
    """This call gave no answer. The case is an error, and the run goes on."""

    status: int | None = None
    may_be_billed = False
    """Whether the provider may have done the work, as after a time-out."""


class TransientError(CallError):
    """The same call may work in a moment, or after the seconds that the server said to `wait`."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class FilteredError(CallError):
    """A content filter refused this one prompt."""


class RunStoppedError(Exception):
    """No further call can work: a bad key, an unknown model or a spending limit."""

    status: int | None = None


Failure = CallError | RunStoppedError


def http_failure(who: str, status: int, body: Any, headers: Mapping[str, str]) -> Failure:
    """Return the error that a response's status and body stand for."""
    message = f"{who} answered {status}: {shorten(_message_in(body), 300)}"
    return _classified(message, status, as_text(body), _retry_after(headers))


def reported_failure(who: str, error: Any) -> Failure:
    """Return the error that an `error` object stands for, where it came inside a success."""
    fields = error if isinstance(error, dict) else {}
    codes = (as_text(fields.get(name)) for name in ("code", "status", "status_code"))
    status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    kind = " ".join(as_text(fields.get(name)) for name in ("type", "code", "status"))
    if status is None and _TRANSIENT_KINDS.search(kind.lower()):
        status = 500
    message = f"{who} reported a failure: {shorten(_message_in(error), 300)}"
    return billed(_classified(message, status or 400, as_text(error), 0))


def billed(failure: Failure) -> Failure:
    if isinstance(failure, CallError):
        failure.may_be_billed = True
    return failure


def _classified(message: str, status: int, body: str, wait: float) -> Failure:
    failure: Failure
    if status in (400, 403) and _FILTERED.search(body):
        failure = FilteredError(message)
    elif status in _HOPELESS or (status < 500 and _BUDGET_SPENT.search(body)):
        failure = RunStoppedError(message)
    elif status in _TRANSIENT or status >= 500:
        failure = TransientError(message, wait)
    else:
        failure = CallError(message)
    failure.status = status
    return failure


def _message_in(body: Any) -> Any:
    """Return the sentence of an error object, with its code where that is a word."""
    if not isinstance(body, dict):
        return body
    error = body.get("error")
    if error and not (isinstance(error, str) and body.get("message")):
        return _message_in(error)
    code = error or body.get("code")  # Langfuse has an error's class in `error`.
    if "message" in body and isinstance(code, str):
        return f"{body['message']} ({code})"
    return body.get("message", body)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Read the seconds to wait from a number of seconds or milliseconds, or from a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return unit * float(value)
    with suppress(ValueError, TypeError):
        left = parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)
        return max(0.0, left.total_seconds())
    return 0


T = TypeVar("T")
log = logging.getLogger("evalcore")

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 8.0
TOLD_WAITS = 20
"""A call may wait this many times `retry_for` in all, where the server says how long to wait."""
NOTICEABLE_SECONDS = 2


class Retries:
    """Retries calls until a deadline. All calls to one server share its pauses and its outages."""

    def __init__(self, retry_for: float) -> None:
        self._retry_for = retry_for
        self._down: set[str] = set()
        self._paused_until: dict[str, float] = {}

    async def run(self, who: str, work: Callable[[], Awaitable[T]]) -> T:
        """Return the result of the first try that succeeds.

        Once a call to `who` has run out of time, later ones get a single try until one succeeds.
        So an outage costs one deadline, not one for each case.
        """
        pause, deadline, told = FIRST_PAUSE, None, 0.0
        while True:
            while (left := self._paused_until.get(who, 0) - time.monotonic()) > 0:
                await asyncio.sleep(left)
            try:
                result = await work()
            except TransientError as error:
                deadline = (deadline or time.monotonic() + self._retry_for) + error.wait
                told += error.wait
                backoff = max(0.0, pause * random.uniform(0.5, 1) - error.wait)
                is_too_long = told > TOLD_WAITS * self._retry_for
                if who in self._down or is_too_long or time.monotonic() + backoff > deadline:
                    self._down.add(who)
                    raise _given_up(error) if is_too_long else error from None
                self._pause(who, error.wait)
                await asyncio.sleep(error.wait + backoff)
                pause = min(2 * pause, LONGEST_PAUSE)
            else:
                self._down.discard(who)
                return result

    def _pause(self, who: str, seconds: float) -> None:
        until = time.monotonic() + seconds
        if min(seconds, until - self._paused_until.get(who, 0)) >= NOTICEABLE_SECONDS:
            log.warning(f"Waiting {seconds:,.0f} s, as {who} asks.")
        self._paused_until[who] = max(until, self._paused_until.get(who, 0))


def _given_up(error: TransientError) -> TransientError:
    advice = f"It asks to wait {error.wait:,.0f} s. To wait longer, raise retry_for under [run]."
    return TransientError(f"{error} {advice}")
