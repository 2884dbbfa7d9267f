"""A spending limit that concurrent calls can't overshoot together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalcore.models.chat.failures import RunStoppedError
from evalcore.models.chat.prices import dollars


class Budget:
    """A spending limit. Each call first sets aside the most that it could cost."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._spent = self._written_off = 0.0
        self._held: list[float] = []
        self._released = asyncio.Event()

    @asynccontextmanager
    async def holding(self, most: float) -> AsyncIterator[None]:
        while self._spent + sum(self._held) + most > self._limit:
            if not self._held:
                raise RunStoppedError(self._reached(most))
            self._released.clear()
            await self._released.wait()
        self._held.append(most)
        try:
            yield
        finally:
            self._held.remove(most)
            self._released.set()

    def spend(self, cost: float) -> None:
        self._spent += cost

    def write_off(self, most: float) -> None:
        """Count a call that gave no answer, but that the provider may bill."""
        self._spent += most
        self._written_off += most

    def _reached(self, most: float) -> str:
        message = (
            f"The spending limit of {dollars(self._limit)} is reached: "
            f"{dollars(self._spent)} is spent, and the next call may cost {dollars(most)}."
        )
        if self._written_off:
            message += f" That counts {dollars(self._written_off)} for calls that gave no answer."
        return message
