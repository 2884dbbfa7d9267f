"""The price of a call, and a spending limit that concurrent calls can't overshoot together."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from evalcore.core.settings import Price
from evalcore.models.chat.base import Reply, split_model
from evalcore.models.chat.failures import RunStoppedError

BATCH_DISCOUNT = 0.5


def cost_of(model: str, reply: Reply, prices: Mapping[str, Price]) -> float | None:
    """Return US dollars, by the user's own price for the model or else by `genai-prices`."""
    provider, name = split_model(model)
    if provider == "local":
        return 0.0
    if own := prices.get(model) or prices.get(name):
        cost = (reply.input_tokens * own.input + reply.output_tokens * own.output) / 1e6
    else:
        import genai_prices

        usage = genai_prices.Usage(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cache_read_tokens=reply.cache_read_tokens,
            cache_write_tokens=reply.cache_write_tokens,
        )
        try:
            cost = float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
        except (LookupError, ValueError):
            return None
    return cost * BATCH_DISCOUNT if reply.batched else cost


def dollars(amount: float | None) -> str:
    """Write a cost for people, with enough digits to tell small runs apart."""
    if amount is None:
        return "unknown"
    digits = 2 if amount == 0 or abs(amount) >= 0.1 else 4
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{digits}f}"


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
