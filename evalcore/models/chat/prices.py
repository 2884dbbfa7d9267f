"""The price of a call, and a spending limit that concurrent calls can't overshoot together."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from evalcore.core.settings import Price
from evalcore.models.chat.base import Reply, split_model
from evalcore.models.chat.failures import RunStoppedError

BATCH_DISCOUNT = 0.5


def cost_of(model: str, reply: Reply, prices: Mapping[str, Price]) -> float | None:
    """Return a reply's cost in US dollars, from `prices` or `genai-prices`, or None if unknown."""
    provider, name = split_model(model)
    if provider == "local":
        return 0.0
    if price := prices.get(model) or prices.get(name):
        cost = (reply.input_tokens * price.input + reply.output_tokens * price.output) / 1e6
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
    """Format a cost in dollars, with four decimals for small amounts."""
    if amount is None:
        return "unknown"
    digits = 2 if amount == 0 or abs(amount) >= 0.1 else 4
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{digits}f}"


class Budget:
    """A spending limit. Each call first reserves its maximum cost."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._spent = self._written_off = 0.0
        self._reserved: list[float] = []
        self._released = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, max_cost: float) -> AsyncIterator[None]:
        """Reserve an amount during a call, waiting for room. Stop the run if none can be freed."""
        while self._spent + sum(self._reserved) + max_cost > self._limit:
            if not self._reserved:
                raise RunStoppedError(self._limit_message(max_cost))
            self._released.clear()
            await self._released.wait()
        self._reserved.append(max_cost)
        try:
            yield
        finally:
            self._reserved.remove(max_cost)
            self._released.set()

    def spend(self, cost: float) -> None:
        self._spent += cost

    def write_off(self, max_cost: float) -> None:
        """Charge for a call that gave no answer, but that the provider may bill."""
        self._spent += max_cost
        self._written_off += max_cost

    def _limit_message(self, max_cost: float) -> str:
        message = (
            f"The spending limit of {dollars(self._limit)} is reached: "
            f"{dollars(self._spent)} is spent, and the next call may cost {dollars(max_cost)}."
        )
        if self._written_off:
            message += f" That counts {dollars(self._written_off)} for calls that gave no answer."
        return message
