"""Requests to a platform's API, which wait out rate limits and outages."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import httpx2

from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError
from evalcore.core.text import listing
from evalcore.formats.vendors.records import Record, at
from evalcore.models.chat.failures import CallError, Retries, RunStoppedError, TransientError
from evalcore.models.http import Address
from evalcore.models.threads import run_sync

TIMEOUT_SECONDS = 120
RATE_LIMIT_SECONDS = 10.0
"""How long to wait after a 429 that doesn't say."""


class NotFoundError(InputError):
    """The platform answered 404."""


class HeavyQueryError(CannotMeasureError):
    """The platform answered 422, as Langfuse does when a query covers too much."""


class ApiClient:
    """A JSON API. `key_names` are the variables to point to when it refuses a key."""

    def __init__(self, address: Address, key_names: Sequence[str], retry_for: float) -> None:
        self.label = address.label.rstrip("/")
        self._address, self._key_names, self._retries = address, key_names, Retries(retry_for)
        self._http = httpx2.Client(
            base_url=address.url, headers=address.headers, timeout=TIMEOUT_SECONDS
        )

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, params=query)

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Return the JSON of a response, or None for an empty one. `options` are httpx's."""

        async def attempt() -> httpx2.Response:
            return self._send(method, path, options)

        try:
            response = run_sync(self._retries.run(self.label, attempt))
        except (CallError, RunStoppedError) as failure:
            raise self._explained(failure) from None
        with suppress(ValueError, RecursionError):
            return response.json() if response.content else None
        raise self.unexpected()

    def pages(
        self, method: str, path: str, query: Record, *, items: str, cursor: str
    ) -> Iterator[list[Record]]:
        """Yield each page's list at the path `items`, until a page has no `cursor`.

        A page may be empty and still have one.
        """
        following: Record = {}
        while True:
            options = {"params" if method == "GET" else "json": query | following}
            reply = self.request(method, path, **options)
            yield self.records(reply, items)
            if not (token := at(reply, cursor)):
                return
            if token == following.get("cursor"):
                raise self.unexpected()
            following = {"cursor": token}

    def by_offset(self, path: str, limit: int, **query: Any) -> Iterator[Record]:
        """Yield the records of a list that is paged by `offset`."""
        for offset in count(0, limit):
            yield from (page := self.records(self.get(path, offset=offset, limit=limit, **query)))
            if len(page) < limit:
                return

    def records(self, reply: Any, key: str | None = None) -> list[Record]:
        """Return a reply that is a list of objects, or has one under `key`."""
        found = reply.get(key) if key and isinstance(reply, dict) else reply
        if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
            raise self.unexpected()
        return found

    def unexpected(self) -> EvalcoreError:
        return InputError(
            f"{self.label} gave an unexpected answer. Check the source's url and platform."
        )

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx2.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx2.RequestError as error:
            raise self._address.unreachable(error) from None
        if response.is_success:
            return response
        failure = self._address.refusal(response)
        if isinstance(failure, TransientError) and failure.status == 429:
            failure.wait = failure.wait or RATE_LIMIT_SECONDS
        raise failure

    def _explained(self, failure: CallError | RunStoppedError) -> EvalcoreError:
        said = str(failure).rstrip(".")
        if failure.status in (401, 403):
            return InputError(f"{said}. Check {listing(self._key_names)} in the environment.")
        if failure.status == 404:
            return NotFoundError(f"{said}. Check the source's url and project.")
        return (HeavyQueryError if failure.status == 422 else CannotMeasureError)(f"{said}.")
