"""The few calls to GitHub's REST API: pull requests, their comments, and workflow artifacts."""

import io
import os
import re
import zipfile
from dataclasses import dataclass
from typing import Any, Self

import httpx2

from evalcore.core.disk import MAX_FILE_BYTES
from evalcore.core.errors import CannotMeasureError, InputError
from evalcore.core.settings import RepositorySettings
from evalcore.core.text import shorten
from evalcore.models.http import Address

TOKEN_VARIABLE = "GITHUB_TOKEN"
PUBLIC_API = "https://api.github.com"
ARTIFACT, RESULTS_FILE = "eval-results", "results.json"
COMMENT_MARKER = "<!-- evalcore report -->"
MAX_COMMENT_LENGTH = 60_000
MAX_ARTIFACTS = 30
TIMEOUT_SECONDS = 60
_PUBLIC_URL = re.compile(r"(?:https://|(?:ssh://)?git@)github\.com[/:]([^/]+/[^/]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Artifact:
    """The results that one run of the workflow uploaded."""

    id: int
    workflow_run: int
    branch: str


class GitHub:
    """One repository, named `OWNER/NAME`. The token comes from the environment."""

    def __init__(self, name: str, api_url: str = PUBLIC_API) -> None:
        if not (token := os.environ.get(TOKEN_VARIABLE)):
            raise InputError(f"GitHub needs a token in the environment variable {TOKEN_VARIABLE}.")
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        self._name = name
        self._address = Address(f"{api_url.rstrip('/')}/repos/{name}/", headers)

    @classmethod
    def of(cls, settings: RepositorySettings) -> Self | None:
        """Connect to the repository of the settings, or return None if it is not on GitHub."""
        public = _PUBLIC_URL.fullmatch(settings.url)
        name = settings.github or (public and public[1])
        return cls(name, settings.api_url or PUBLIC_API) if name else None

    def open_pull_request(self, branch: str, base: str, title: str, body: str) -> str:
        """Open a pull request unless the branch has one, and return its address."""
        head = f"{self._name.partition('/')[0]}:{branch}"
        if existing := self._json("GET", "pulls", params={"head": head, "state": "open"}):
            return str(existing[0]["html_url"])
        fields = {"head": branch, "base": base, "title": title, "body": body[:MAX_COMMENT_LENGTH]}
        return str(self._json("POST", "pulls", json=fields)["html_url"])

    def keep_comment(self, pull_request: int, text: str) -> None:
        """Write the report as a comment on a pull request, in place of any earlier one."""
        path, body = f"issues/{pull_request}/comments", f"{COMMENT_MARKER}\n{text}"
        fields, page = {"body": body[:MAX_COMMENT_LENGTH]}, 1
        while comments := self._json("GET", path, params={"per_page": 100, "page": page}):
            for each in comments:
                if each["body"].startswith(COMMENT_MARKER) and each["user"]["type"] == "Bot":
                    self._json("PATCH", f"issues/comments/{each['id']}", json=fields)
                    return
            page += 1
        self._json("POST", path, json=fields)

    def artifacts(self) -> list[Artifact]:
        """List the newest results, oldest first. A fork's are left out: anyone can make one."""
        query = {"name": ARTIFACT, "per_page": MAX_ARTIFACTS}
        listed = self._json("GET", "actions/artifacts", params=query)["artifacts"]
        return [
            Artifact(each["id"], run["id"], run["head_branch"])
            for each in sorted(listed, key=lambda each: each["id"])
            if not each["expired"] and (run := each.get("workflow_run"))
            if run["head_repository_id"] == run["repository_id"]
        ]

    def pull_request_of(self, artifact: Artifact) -> int | None:
        """Return the number of the pull request that a workflow ran for, if it is still open."""
        run = self._json("GET", f"actions/runs/{artifact.workflow_run}")
        return next((int(each["number"]) for each in run["pull_requests"] or ()), None)

    def results_in(self, artifact: Artifact) -> bytes:
        """Download an artifact, and return its results file."""
        content = self._request("GET", f"actions/artifacts/{artifact.id}/zip").content
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if archive.getinfo(RESULTS_FILE).file_size > MAX_FILE_BYTES:
                    raise InputError(f"Its {RESULTS_FILE} is over {MAX_FILE_BYTES:,} bytes.")
                return archive.read(RESULTS_FILE)
        except (KeyError, zipfile.BadZipFile):
            raise InputError(f"It has no readable {RESULTS_FILE}.") from None

    def _json(self, method: str, path: str, **options: Any) -> Any:
        try:
            return self._request(method, path, **options).json()
        except ValueError:
            raise CannotMeasureError(f"{self._address.label} did not reply with JSON.") from None

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Make a request. The library drops the token from a redirect to another server."""
        address = self._address
        try:
            response = httpx2.request(
                method,
                address.url.join(path),
                headers=address.headers,
                follow_redirects=True,
                timeout=TIMEOUT_SECONDS,
                **options,
            )
        except httpx2.RequestError as error:
            raise CannotMeasureError(str(address.connection_failure(error))) from None
        if not response.is_success:
            advice = f" Check that {TOKEN_VARIABLE} may do this in {self._name}."
            raise CannotMeasureError(
                f"GitHub answered {response.status_code}: {shorten(response.text, 200)}"
                + (advice if response.status_code in (401, 403, 404) else "")
            )
        return response
