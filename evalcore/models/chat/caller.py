"""Every outgoing call goes through here, for its turn, time-out, retries, cache and price."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from evalcore.errors import InputError
from evalcore.models.cache import Cache
from evalcore.models.chat.base import CallError, Chat, Reply, Request, TransientError, split_model
from evalcore.models.chat.budget import Budget
from evalcore.models.chat.prices import cost_of
from evalcore.results import Spend
from evalcore.settings import Settings

T = TypeVar("T")

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 8.0
BYTES_PER_TOKEN_AT_LEAST = 2


@dataclass(frozen=True)
class Call:
    """A model's reply. A cached one keeps the latency of the call that first got it."""

    reply: Reply
    latency_ms: float
    spend: Spend
    cached: bool


class Caller:
    def __init__(self, settings: Settings, cache: Cache) -> None:
        self._run, self._prices, self._cache = settings.run, settings.prices, cache
        self._chats: dict[str, Chat] = {}
        self._slots = asyncio.Semaphore(self._run.concurrency)
        self._local_slot = asyncio.Semaphore(1)
        self._budget = Budget(self._run.max_cost) if self._run.max_cost else None
        self._down: set[str] = set()

    def connect(self, model: str) -> Chat:
        """Make a model ready, so that a missing key or price is found before anything is spent."""
        if model not in self._chats:
            if self._budget and cost_of(model, Reply(""), self._prices) is None:
                raise InputError(
                    f"A spending limit needs the price of {model}, which is unknown. "
                    f'Add [prices."{model}"] with input and output to evalcore.toml.'
                )
            self._chats[model] = self._open(model)
        return self._chats[model]

    async def close(self) -> None:
        for chat in self._chats.values():
            await chat.close()

    async def ask(
        self, model: str, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Call:
        """Call a model, or answer from the cache. Only replies that `keep` accepts are cached."""
        chat = self.connect(model)
        key = request.key(chat.service)
        if self._run.cache and (stored := self._cache.get(key)):
            fields, latency_ms = json.loads(stored)
            return self._priced(model, Reply(**fields), latency_ms, cached=True)
        most = self._most_cost(model, request) if self._budget else 0
        async with self._budget.holding(most) if self._budget else nullcontext():
            reply, latency_ms = await self.attempt(model, lambda: chat.complete(request))
            call = self._priced(model, reply, latency_ms, cached=False)
            if self._budget:
                self._budget.spend(most if call.spend.cost is None else call.spend.cost)
        if self._run.cache and not reply.flaw and keep(reply):
            self._cache.put({key: json.dumps([vars(reply), latency_ms]).encode()})
        return call

    async def attempt(self, who: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        """Return the result and its milliseconds, retrying transient failures until a deadline.

        Once a call to `who` has run out of time, later ones get a single try until one succeeds.
        So an outage costs one deadline, not one for each case.
        """
        pause, deadline = FIRST_PAUSE, None
        while True:
            try:
                result = await self._once(who, work)
            except TransientError as error:
                deadline = deadline or time.monotonic() + self._run.retry_for
                wait = max(error.wait, pause * random.uniform(0.5, 1))
                if who in self._down or time.monotonic() + wait > deadline:
                    self._down.add(who)
                    raise
                await asyncio.sleep(wait)
                pause = min(2 * pause, LONGEST_PAUSE)
            else:
                self._down.discard(who)
                return result

    async def _once(self, who: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        batched = self._batched(who)
        slot = self._local_slot if who.startswith("local:") else self._slots
        async with nullcontext() if batched else slot:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(None if batched else self._run.timeout):
                    result = await work()
            except TimeoutError:
                raise CallError(f"No answer from {who} within {self._run.timeout:g} s.") from None
            return result, round(1000 * (time.perf_counter() - started), 2)

    def _batched(self, who: str) -> bool:
        return self._run.batch and who.startswith("anthropic:")

    def _most_cost(self, model: str, request: Request) -> float:
        tokens = request.length // BYTES_PER_TOKEN_AT_LEAST
        longest = Reply("", tokens, request.max_tokens, batched=self._batched(model))
        return cost_of(model, longest, self._prices) or 0

    def _priced(self, model: str, reply: Reply, latency_ms: float, *, cached: bool) -> Call:
        """Price a reply. A server that reports no usage leaves the cost unknown, not zero."""
        cost = cost_of(model, reply, self._prices) if reply.input_tokens else None
        spend = Spend(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=cost,
            new_cost=0.0 if cached else cost,
        )
        return Call(reply, latency_ms, spend, cached)

    def _open(self, model: str) -> Chat:
        provider, name = split_model(model)
        if provider == "local":
            from evalcore.models.chat.local import LocalChat

            return LocalChat(name)
        if provider == "openai":
            from evalcore.models.chat.openai import OpenAIChat

            return OpenAIChat(name)
        from evalcore.models.chat.anthropic import AnthropicChat
        from evalcore.models.chat.anthropic_batches import AnthropicBatches

        return AnthropicBatches(name, self._cache) if self._run.batch else AnthropicChat(name)


@asynccontextmanager
async def open_caller(settings: Settings, workspace: Path) -> AsyncIterator[Caller]:
    with Cache(workspace / "calls.sqlite") as cache:
        caller = Caller(settings, cache)
        try:
            yield caller
        finally:
            await caller.close()
