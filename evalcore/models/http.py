"""An HTTP client for a server that the user configured."""

from contextlib import suppress
from typing import Any

import httpx2

from evalcore.errors import InputError
from evalcore.models.chat.failures import TransientError, billed, http_failure
from evalcore.text import storable


class Endpoint:
    """An address that JSON is posted to, with its headers.

    `label` is the address without the parts that may hold a secret.
    """

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise InputError(f"The server's address is not valid: {error}") from None
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InputError("The server's address needs http:// or https:// and a host.")
        self.label = str(self._url.copy_with(userinfo=b"", query=None, fragment=None))
        self._headers = {name: value.strip() for name, value in headers.items()}
        for name, value in self._headers.items():
            # The HTTP library's own complaint would put the secret in a log.
            if not (value.isascii() and value.isprintable()):
                raise InputError(f"The {name} header for {self.label} is not one line of ASCII.")
        self._client: httpx2.AsyncClient | None = None

    async def post(self, body: dict[str, Any]) -> httpx2.Response:
        """Post `body` and return the response, raising for a failed request or an error status."""
        if self._client is None:
            limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
            self._client = httpx2.AsyncClient(headers=self._headers, timeout=None, limits=limits)
        try:
            response = await self._client.post(self._url, json=body)
        except httpx2.RequestError as error:
            failure = TransientError(f"Can't reach {self.label}: {type(error).__name__}")
            raise failure if isinstance(error, httpx2.ConnectError) else billed(failure) from None
        if not response.is_success:
            detail: Any = response.text or response.reason_phrase
            with suppress(ValueError, RecursionError):
                detail = response.json()
            raise http_failure(self.label, response.status_code, storable(detail), response.headers)
        return response

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None
