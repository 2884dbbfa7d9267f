"""Calling a server that the user configured."""

from contextlib import suppress
from typing import Any

import httpx2

from evalcore.core.errors import InputError
from evalcore.core.text import storable
from evalcore.models.chat.base import MAX_REPLY_BYTES
from evalcore.models.chat.failures import Failure, TransientError, billed, http_failure


class Address:
    """A server's address and the headers to send it, both checked.

    `label` is the address without the parts that may hold a secret.
    """

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            self.url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise InputError(f"The server's address is not valid: {error}") from None
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise InputError("The server's address needs http:// or https:// and a host.")
        self.label = str(self.url.copy_with(userinfo=b"", query=None, fragment=None))
        self.headers = {name: value.strip() for name, value in headers.items()}
        for name, value in self.headers.items():
            # The HTTP library's own complaint would put the secret in a log.
            if not (value.isascii() and value.isprintable()):
                raise InputError(f"The {name} header for {self.label} is not one line of ASCII.")

    def unreachable(self, error: httpx2.RequestError) -> Failure:
        """Return the failure of a request that got no response."""
        failure = TransientError(f"Can't reach {self.label}: {type(error).__name__}")
        return failure if isinstance(error, httpx2.ConnectError) else billed(failure)

    def refusal(self, response: httpx2.Response) -> Failure:
        """Return the failure that a response with an error status stands for."""
        detail: Any = response.text or response.reason_phrase
        with suppress(ValueError, RecursionError):
            detail = response.json()
        return http_failure(self.label, response.status_code, storable(detail), response.headers)


class Endpoint(Address):
    """An address that JSON is posted to."""

    _client: httpx2.AsyncClient | None = None

    async def post(self, body: dict[str, Any]) -> httpx2.Response:
        """Post `body` and return the response, raising for a failed request or an error status."""
        if self._client is None:
            limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
            self._client = httpx2.AsyncClient(headers=self.headers, timeout=None, limits=limits)
        try:
            async with self._client.stream("POST", self.url, json=body) as streamed:
                response = await self._read(streamed)
        except httpx2.RequestError as error:
            raise self.unreachable(error) from None
        if not response.is_success:
            raise self.refusal(response)
        return response

    async def _read(self, streamed: httpx2.Response) -> httpx2.Response:
        """Return a response with its whole body, unless that is over the limit."""
        content = bytearray()
        async for chunk in streamed.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise InputError(
                    f"A reply of {self.label} is over the limit of {MAX_REPLY_BYTES:,} bytes."
                )
        headers = streamed.headers.copy()
        headers.pop("content-encoding", None)  # The content is decoded already.
        return httpx2.Response(
            streamed.status_code, headers=headers, content=bytes(content), request=streamed.request
        )

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None
