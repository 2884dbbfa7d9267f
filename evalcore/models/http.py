"""HTTP calls to a server that the user configured."""

from contextlib import suppress
from typing import Any

import httpx2

from evalcore.core.errors import InputError
from evalcore.core.text import storable
from evalcore.models.chat.base import MAX_REPLY_BYTES
from evalcore.models.chat.failures import Failure, TransientError, http_failure, mark_billable


class Address:
    """A server's validated URL and headers. `label` is the URL without any possible secrets."""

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
            # The HTTP library's own error message would reveal the secret.
            if not (value.isascii() and value.isprintable()):
                raise InputError(f"The {name} header for {self.label} is not one line of ASCII.")

    def connection_failure(self, error: httpx2.RequestError) -> Failure:
        """Build the exception for a request that got no response."""
        failure = TransientError(f"Can't reach {self.label}: {type(error).__name__}")
        return failure if isinstance(error, httpx2.ConnectError) else mark_billable(failure)

    def status_failure(self, response: httpx2.Response) -> Failure:
        """Build the exception for a response with an error status."""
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
                response = await self._read_body(streamed)
        except httpx2.RequestError as error:
            raise self.connection_failure(error) from None
        if not response.is_success:
            raise self.status_failure(response)
        return response

    async def _read_body(self, streamed: httpx2.Response) -> httpx2.Response:
        """Read a streamed response to its end. Raise InputError if it is over the size limit."""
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
