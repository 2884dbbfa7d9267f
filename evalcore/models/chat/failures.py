"""Classifying a failed call, and retrying transient failures."""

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

T = TypeVar("T")
log = logging.getLogger("evalcore")

FIRST_PAUSE, MAX_PAUSE = 0.5, 8.0
MAX_RETRY_AFTER_FACTOR = 20
"""The waits that a server asks of one call may add up to this many times `retry_for`."""
MIN_LOGGED_WAIT_SECONDS = 2

_FATAL_STATUSES = (401, 402, 403, 404)
_TRANSIENT_STATUSES = (408, 409, 429)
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
    """One call gave no answer. Its case is an error, and the run continues."""

    status: int | None = None
    may_be_billed = False
    """Whether the provider may have done the work, as after a time-out."""


class TransientError(CallError):
    """A failure that is worth retrying. `wait` is the server's Retry-After in seconds."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class FilteredError(CallError):
    """A content filter refused this one prompt."""


class RunStoppedError(Exception):
    """No further call can work: a bad key, an unknown model or a spending limit."""

    status: int | None = None


Failure = CallError | RunStoppedError


def http_failure(service: str, status: int, body: Any, headers: Mapping[str, str]) -> Failure:
    """Build the exception for an HTTP error response, classified by its status and body."""
    message = f"{service} answered {status}: {shorten(_error_message(body), 300)}"
    return _classify(message, status, as_text(body), _retry_after(headers))


def reported_failure(service: str, error: Any) -> Failure:
    """Build the exception for an `error` object that came in a successful response."""
    fields = error if isinstance(error, dict) else {}
    codes = (as_text(fields.get(name)) for name in ("code", "status", "status_code"))
    status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    kind = " ".join(as_text(fields.get(name)) for name in ("type", "code", "status"))
    if status is None and _TRANSIENT_KINDS.search(kind.lower()):
        status = 500
    message = f"{service} reported a failure: {shorten(_error_message(error), 300)}"
    return mark_billable(_classify(message, status or 400, as_text(error), 0))


def mark_billable(failure: Failure) -> Failure:
    """Mark a failure as one that the provider may still bill for, and return it."""
    if isinstance(failure, CallError):
        failure.may_be_billed = True
    return failure


def _classify(message: str, status: int, body: str, wait: float) -> Failure:
    """Build the exception whose type says whether to retry, fail the call or stop the run."""
    failure: Failure
    if status in (400, 403) and _FILTERED.search(body):
        failure = FilteredError(message)
    elif status in _FATAL_STATUSES or (status < 500 and _BUDGET_SPENT.search(body)):
        failure = RunStoppedError(message)
    elif status in _TRANSIENT_STATUSES or status >= 500:
        failure = TransientError(message, wait)
    else:
        failure = CallError(message)
    failure.status = status
    return failure


def _error_message(body: Any) -> Any:
    """Return an error object's message, with its code if that is a string."""
    if not isinstance(body, dict):
        return body
    error = body.get("error")
    if error and not (isinstance(error, str) and body.get("message")):
        return _error_message(error)
    code = error or body.get("code")  # Langfuse has an error's class in `error`.
    if "message" in body and isinstance(code, str):
        return f"{body['message']} ({code})"
    return body.get("message", body)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds to wait that a response's Retry-After headers give, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return unit * float(value)
    with suppress(ValueError, TypeError):
        left = parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)
        return max(0.0, left.total_seconds())
    return 0


class Retries:
    """Retries calls with backoff until a deadline. Calls to one service share its pauses."""

    def __init__(self, retry_for: float) -> None:
        self._retry_for = retry_for
        self._down: set[str] = set()
        self._paused_until: dict[str, float] = {}

    async def run(self, service: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work`, retrying transient failures, and return its result.

        Once a call to a service has reached its deadline, later calls get one attempt each until
        one succeeds. An outage therefore costs one deadline, not one for each case.
        """
        pause, deadline, requested_wait = FIRST_PAUSE, None, 0.0
        while True:
            while (left := self._paused_until.get(service, 0) - time.monotonic()) > 0:
                await asyncio.sleep(left)
            try:
                result = await work()
            except TransientError as error:
                deadline = (deadline or time.monotonic() + self._retry_for) + error.wait
                requested_wait += error.wait
                backoff = max(0.0, pause * random.uniform(0.5, 1) - error.wait)
                is_too_long = requested_wait > MAX_RETRY_AFTER_FACTOR * self._retry_for
                if service in self._down or is_too_long or time.monotonic() + backoff > deadline:
                    self._down.add(service)
                    raise _with_wait_hint(error) if is_too_long else error from None
                self._pause(service, error.wait)
                await asyncio.sleep(error.wait + backoff)
                pause = min(2 * pause, MAX_PAUSE)
            else:
                self._down.discard(service)
                return result

    def _pause(self, service: str, seconds: float) -> None:
        """Hold back all calls to a service for some seconds, and log a long wait."""
        until = time.monotonic() + seconds
        if min(seconds, until - self._paused_until.get(service, 0)) >= MIN_LOGGED_WAIT_SECONDS:
            log.warning(f"Waiting {seconds:,.0f} s, as {service} asks.")
        self._paused_until[service] = max(until, self._paused_until.get(service, 0))


def _with_wait_hint(error: TransientError) -> TransientError:
    """Add advice on `retry_for` to an error whose server asks for too long a wait."""
    advice = f"It asks to wait {error.wait:,.0f} s. To wait longer, raise retry_for under [run]."
    return TransientError(f"{error} {advice}")
