"""Every outgoing call goes through here, for its turn, time-out, retries, cache and price."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from evalcore.core.errors import InputError
from evalcore.core.results import Spend
from evalcore.core.settings import ModelSettings, Settings
from evalcore.formats.vendors.parts import without_thinking
from evalcore.models.cache import BATCH_KEY, Cache
from evalcore.models.chat.base import Chat, Reply, Request, split_model
from evalcore.models.chat.failures import CallError, Retries, billed
from evalcore.models.chat.prices import Budget, cost_of

T = TypeVar("T")

_STORED = TypeAdapter(tuple[Reply, float])
"""A cached reply, with its latency."""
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
        self._models = settings.models
        self._chats: dict[str, Chat] = {}
        self.run_key = ""
        """Identifies the run that the calls belong to, which may span several processes."""
        self._slots = asyncio.Semaphore(self._run.concurrency)
        self._local_slot = asyncio.Semaphore(1)
        self._budget = Budget(self._run.max_cost) if self._run.max_cost else None
        self._retries = Retries(self._run.retry_for)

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

    def forget_batches(self) -> None:
        """Record that the run is complete, so that no later one collects its replies again."""
        prefix = f"collected:{self.run_key}:"
        receipts = self._cache.keys(prefix)
        self._cache.forget([*receipts, *(BATCH_KEY + key.removeprefix(prefix) for key in receipts)])

    async def ask(
        self,
        model: str,
        request: Request,
        keep: Callable[[Reply], bool] = lambda reply: True,
        *,
        under_test: bool = False,
    ) -> Call:
        """Call a model, or answer from the cache. Only replies that `keep` accepts are cached.

        A model that is `under_test` may have changed behind its name, so its cached replies are
        reused only on request.
        """
        key = request.key(self.connect(model).service)
        reuse = not under_test if self._run.cache is None else self._run.cache
        if reuse and (stored := self._cache.get(key)):
            with suppress(ValidationError):  # A damaged entry is as good as none.
                return self._call_of(model, *_STORED.validate_json(stored), cached=True)
        try:
            call = await self._retries.run(model, lambda: self._within_budget(model, request))
        except CallError as error:
            if advice := setting_advice(model, request, error):
                raise CallError(f"{error} {advice}") from None
            raise
        if call.reply.batched:
            self._cache.put({f"collected:{self.run_key}:{key}": b""})
        if self._run.cache is not False and not call.reply.flaw and keep(call.reply):
            self._cache.put({key: _STORED.dump_json((call.reply, call.latency_ms))})
        return call

    async def attempt(self, who: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        """Return the result of any other call and its milliseconds, with time-out and retries."""
        return await self._retries.run(who, lambda: self._once(who, work))

    async def _within_budget(self, model: str, request: Request) -> Call:
        """Make one try. One whose cost is unknown counts at what was set aside for it."""
        complete = partial(self._chats[model].complete, request)
        if not self._budget:
            return self._call_of(model, *await self._once(model, complete), cached=False)
        most = self._most_cost(model, request)
        async with self._budget.holding(most):
            try:
                call = self._call_of(model, *await self._once(model, complete), cached=False)
            except CallError as error:
                if error.may_be_billed:
                    self._budget.write_off(most)
                raise
            self._budget.spend(most if call.spend.cost is None else call.spend.cost)
            return call

    async def _once(self, who: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        batched = self._batched(who)
        slot = self._local_slot if who.startswith("local:") else self._slots
        async with nullcontext() if batched else slot:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(None if batched else self._run.timeout):
                    result = await work()
            except TimeoutError:
                late = CallError(f"No answer from {who} within {self._run.timeout:g} s.")
                raise billed(late) from None
            return result, round(1000 * (time.perf_counter() - started), 2)

    def _batched(self, who: str) -> bool:
        return self._run.batch and who.startswith("anthropic:")

    def _most_cost(self, model: str, request: Request) -> float:
        tokens = request.length // BYTES_PER_TOKEN_AT_LEAST
        longest = Reply("", tokens, request.max_tokens, batched=self._batched(model))
        return cost_of(model, longest, self._prices) or 0

    def _call_of(self, model: str, reply: Reply, latency_ms: float, *, cached: bool) -> Call:
        """Price a reply and remove its thinking. With no usage reported, the cost is unknown."""
        cost = cost_of(model, reply, self._prices) if reply.input_tokens else None
        spend = Spend(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=cost,
            new_cost=0.0 if cached else cost,
        )
        return Call(_answer_only(reply), latency_ms, spend, cached)

    def _open(self, model: str) -> Chat:
        provider, name = split_model(model)
        settings = self._models.get(model, ModelSettings())
        if provider == "local":
            from evalcore.models.chat.local import LocalChat

            return LocalChat(name)
        if provider == "openai":
            from evalcore.models.chat.openai import OpenAIChat

            return OpenAIChat(name, settings)
        from evalcore.models.chat.anthropic import AnthropicChat
        from evalcore.models.chat.anthropic_batches import AnthropicBatches

        if self._run.batch:
            return AnthropicBatches(name, settings, self._cache)
        return AnthropicChat(name, settings)


def setting_advice(model: str, request: Request, error: CallError) -> str | None:
    """Name the setting that would get around a compatible server's refusal of a parameter."""
    if type(error) is not CallError or error.status not in (400, 422):
        return None
    place = f'under [models."{model}"] in evalcore.toml'
    if "max_completion_tokens" in str(error):
        return f'If the server wants max_tokens, set token_limit = "max_tokens" {place}.'
    if request.schema and "token" not in str(error):
        return f'If the server takes no schema, set json_mode = "json_object" or "none" {place}.'
    return None


def _answer_only(reply: Reply) -> Reply:
    try:
        return replace(reply, text=without_thinking(reply.text))
    except ValueError as error:
        is_whole = reply.tool_calls or reply.refused
        return replace(reply, text="", flaw=reply.flaw or (None if is_whole else str(error)))


@asynccontextmanager
async def open_caller(settings: Settings, workspace: Path) -> AsyncIterator[Caller]:
    with Cache(workspace / "calls.sqlite") as cache:
        caller = Caller(settings, cache)
        try:
            yield caller
        finally:
            await caller.close()
