"""Trying a call again after a transient failure, and waiting as long as a server asks."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from evalcore.models.chat.failures import TransientError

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
