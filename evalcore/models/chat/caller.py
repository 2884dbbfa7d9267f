"""The gateway for every outgoing call: concurrency, timeouts, retries, caching and cost."""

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
from evalcore.models.chat.failures import CallError, Retries, mark_billable
from evalcore.models.chat.prices import Budget, cost_of

T = TypeVar("T")

_CACHE_ENTRY = TypeAdapter(tuple[Reply, float])
"""A cached reply, with its latency."""
MIN_BYTES_PER_TOKEN = 2


@dataclass(frozen=True)
class Call:
    """A model's reply with its latency and cost. A cached reply keeps its original latency."""

    reply: Reply
    latency_ms: float
    spend: Spend
    cached: bool


class Caller:
    """Makes a run's calls to models and targets, within its concurrency and spending limits."""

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
        """Return a model's connection, opening it first. Raise for a missing key or price."""
        if model not in self._chats:
            if self._budget and cost_of(model, Reply(""), self._prices) is None:
                raise InputError(
                    f"A spending limit needs the price of {model}, which is unknown. "
                    f'Add [prices."{model}"] with input and output to evalcore.toml.'
                )
            self._chats[model] = self._open_chat(model)
        return self._chats[model]

    async def close(self) -> None:
        for chat in self._chats.values():
            await chat.close()

    def forget_batches(self) -> None:
        """Forget this run's batches once it is complete, so that no later run collects them."""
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
        """Call a model, or return its cached reply. Only replies that `keep` accepts are cached.

        A model `under_test` may have changed without a new name, so its cached replies are reused
        only if the run's settings ask for that.
        """
        key = request.key(self.connect(model).service)
        reuse = not under_test if self._run.cache is None else self._run.cache
        if reuse and (stored := self._cache.get(key)):
            with suppress(ValidationError):  # A damaged entry counts as a miss.
                return self._to_call(model, *_CACHE_ENTRY.validate_json(stored), cached=True)
        try:
            call = await self._retries.run(model, lambda: self._call_within_budget(model, request))
        except CallError as error:
            if advice := _settings_hint(model, request, error):
                raise CallError(f"{error} {advice}") from None
            raise
        if call.reply.batched:
            self._cache.put({f"collected:{self.run_key}:{key}": b""})
        if self._run.cache is not False and not call.reply.flaw and keep(call.reply):
            self._cache.put({key: _CACHE_ENTRY.dump_json((call.reply, call.latency_ms))})
        return call

    async def attempt(self, service: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        """Run `work` with the timeout and retries, and return its result and latency in ms."""
        return await self._retries.run(service, lambda: self._run_once(service, work))

    async def _call_within_budget(self, model: str, request: Request) -> Call:
        """Call a model once. A call of unknown cost is charged the amount reserved for it."""
        complete = partial(self._chats[model].complete, request)
        if not self._budget:
            return self._to_call(model, *await self._run_once(model, complete), cached=False)
        max_cost = self._max_cost(model, request)
        async with self._budget.reserve(max_cost):
            try:
                call = self._to_call(model, *await self._run_once(model, complete), cached=False)
            except CallError as error:
                if error.may_be_billed:
                    self._budget.write_off(max_cost)
                raise
            self._budget.spend(max_cost if call.spend.cost is None else call.spend.cost)
            return call

    async def _run_once(self, service: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        """Run `work` within the concurrency limit and timeout. Return its result and latency."""
        batched = self._is_batched(service)
        slot = self._local_slot if service.startswith("local:") else self._slots
        async with nullcontext() if batched else slot:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(None if batched else self._run.timeout):
                    result = await work()
            except TimeoutError:
                timeout = CallError(f"No answer from {service} within {self._run.timeout:g} s.")
                raise mark_billable(timeout) from None
            return result, round(1000 * (time.perf_counter() - started), 2)

    def _is_batched(self, service: str) -> bool:
        return self._run.batch and service.startswith("anthropic:")

    def _max_cost(self, model: str, request: Request) -> float:
        """Return an upper estimate of a request's cost in US dollars."""
        tokens = request.length // MIN_BYTES_PER_TOKEN
        longest = Reply("", tokens, request.max_tokens, batched=self._is_batched(model))
        return cost_of(model, longest, self._prices) or 0

    def _to_call(self, model: str, reply: Reply, latency_ms: float, *, cached: bool) -> Call:
        """Price a reply and remove its thinking. Without reported usage, the cost is unknown."""
        cost = cost_of(model, reply, self._prices) if reply.input_tokens else None
        spend = Spend(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=cost,
            new_cost=0.0 if cached else cost,
        )
        return Call(_strip_thinking(reply), latency_ms, spend, cached)

    def _open_chat(self, model: str) -> Chat:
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


def _settings_hint(model: str, request: Request, error: CallError) -> str | None:
    """Suggest the setting that avoids a parameter which the server rejected, if there is one."""
    if type(error) is not CallError or error.status not in (400, 422):
        return None
    location = f'under [models."{model}"] in evalcore.toml'
    if "max_completion_tokens" in str(error):
        return f'If the server wants max_tokens, set token_limit = "max_tokens" {location}.'
    if request.schema and "token" not in str(error):
        return f'If the server takes no schema, set json_mode = "json_object" or "none" {location}.'
    return None


def _strip_thinking(reply: Reply) -> Reply:
    """Remove thinking tags from a reply's text. A reply with nothing else gets a `flaw`."""
    try:
        return replace(reply, text=without_thinking(reply.text))
    except ValueError as error:
        is_complete = reply.tool_calls or reply.refused
        return replace(reply, text="", flaw=reply.flaw or (None if is_complete else str(error)))


@asynccontextmanager
async def open_caller(settings: Settings, workspace: Path) -> AsyncIterator[Caller]:
    """Open a `Caller` with the workspace's cache, and close its connections afterwards."""
    with Cache(workspace / "calls.sqlite") as cache:
        caller = Caller(settings, cache)
        try:
            yield caller
        finally:
            await caller.close()
