"""Anthropic's Message Batches, behind the interface of a single call.

Calls that arrive together are sent as one batch. The batch's id is stored under each call's key
until the run is complete, so after a kill or a stop the next run collects the same batch again
instead of paying for another.
"""

import asyncio
import logging
from dataclasses import replace
from typing import Any

from anthropic.types.messages import MessageBatchResult

from evalcore.core.settings import ModelSettings
from evalcore.core.text import count
from evalcore.models.cache import BATCH_KEY, Cache
from evalcore.models.chat.anthropic import AnthropicChat, read_message, sdk_errors
from evalcore.models.chat.base import Reply, Request
from evalcore.models.chat.failures import (
    CallError,
    RunStoppedError,
    TransientError,
    reported_failure,
)

log = logging.getLogger("evalcore")

QUIET_SECONDS = 1.0
"""A batch is sent once no request has joined it for this long."""
MAX_POLL_SECONDS = 60
MAX_REQUESTS = 10_000
MAX_BYTES = 100_000_000  # Both are well inside the API's 100,000 requests and 256 MB.


class AnthropicBatches:
    def __init__(self, name: str, settings: ModelSettings, cache: Cache) -> None:
        self._chat = AnthropicChat(name, settings)
        self.service = self._chat.service
        self._cache = cache
        self._pending: dict[str, Request] = {}
        self._pending_bytes = 0
        self._submission: asyncio.Task[str] | None = None
        self._collections: dict[str, asyncio.Task[dict[str, MessageBatchResult]]] = {}
        self._delivered: set[str] = set()

    async def complete(self, request: Request) -> Reply:
        """Send a request in a batch, or find the batch it was sent in, and wait for the reply."""
        key = request.key(self.service)
        sent = None if key in self._delivered else self._cache.get(BATCH_KEY + key)
        batch = sent.decode() if sent else await self._join_batch(key, request)
        if batch not in self._collections:
            if sent:
                log.warning(f"Collecting the batch {batch}, which an unfinished run paid for.")
            self._collections[batch] = asyncio.create_task(self._collect(batch))
        result = (await self._collections[batch]).get(key)
        if result and result.type == "succeeded":
            self._delivered.add(key)
            return replace(read_message(result.message, request), batched=True)
        self._cache.forget([BATCH_KEY + key])
        if result is None:
            raise TransientError(f"The batch {batch} holds no result for this request.")
        if result.type == "errored":
            raise reported_failure("Anthropic", result.error.error.to_dict())
        raise CallError(
            f"The request {'expired' if result.type == 'expired' else 'was cancelled'}."
        )

    async def close(self) -> None:
        await self._chat.close()

    def _join_batch(self, key: str, request: Request) -> asyncio.Task[str]:
        """Add a request to the pending batch, and return the task that gives the batch's id."""
        full = len(self._pending) >= MAX_REQUESTS or self._pending_bytes >= MAX_BYTES
        if self._submission is None or full:
            self._pending, self._pending_bytes = {}, 0
            self._submission = asyncio.create_task(self._submit(self._pending))
        self._pending[key] = request
        self._pending_bytes += request.length
        return self._submission

    async def _submit(self, requests: dict[str, Request]) -> str:
        """Wait until no more requests arrive, send them as a batch, and return its id."""
        seen = 0
        while seen != len(requests):
            seen = len(requests)
            await asyncio.sleep(QUIET_SECONDS)
        if requests is self._pending:
            self._submission = None
        entries: list[Any] = [
            {"custom_id": key, "params": self._chat.request_body(request)}
            for key, request in requests.items()
        ]
        with sdk_errors():
            batch = await self._chat.client.messages.batches.create(requests=entries, timeout=600)
        self._cache.put({BATCH_KEY + key: batch.id.encode() for key in requests})
        log.warning(
            f"Sent {count(len(entries), 'request')} as the batch {batch.id}, which may take 24 "
            "hours. If this process ends first, the same command collects it."
        )
        return batch.id

    async def _collect(self, batch: str) -> dict[str, MessageBatchResult]:
        """Poll a batch until it ends, and return its results by request key."""
        batches = self._chat.client.with_options(max_retries=5, timeout=600).messages.batches
        pause = QUIET_SECONDS
        try:
            with sdk_errors():
                while (await batches.retrieve(batch)).processing_status != "ended":
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, MAX_POLL_SECONDS)
                return {row.custom_id: row.result async for row in await batches.results(batch)}
        except RunStoppedError as error:
            if error.status == 404:  # Results are kept for 29 days.
                return {}
            raise
        except CallError as error:
            raise RunStoppedError(f"Can't collect the batch {batch}. {error}") from None
