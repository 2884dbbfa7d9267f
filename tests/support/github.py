"""A git repository on disk, and a server on 127.0.0.1 that stands in for GitHub's REST API.

The routes, fields and status codes are those of GitHub's published OpenAPI description.
"""

import io
import json
import re
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

NAME, TOKEN, REPOSITORY_ID = "shop/bot", "loopback-token", 7


def git(*arguments, folder="checkout"):
    identity = "-c", "user.name=engineer", "-c", "user.email=engineer@example.com"
    command = ["git", *identity, "-c", "commit.gpgsign=false", "-C", folder, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def make_repository():
    """Make the bare `remote.git`, and an engineer's `checkout` of it."""
    git("init", "--bare", "--initial-branch=main", "remote.git", folder=".")
    git("clone", "remote.git", "checkout", folder=".")
    git("symbolic-ref", "HEAD", "refs/heads/main")


def push():
    git("add", "--all")
    git("commit", "--message", "An engineer's change")
    git("push", "origin", "HEAD")


def edit_golden(change, folder="checkout/evals"):
    """Let `change` edit the cases of an export's golden.json, which it gets by id."""
    path = Path(folder, "golden.json")
    cases = {case["id"]: case for case in json.loads(path.read_bytes())}
    change(cases)
    path.write_text(json.dumps(list(cases.values()), indent=2), "utf-8")


class FakeGitHub:
    def __init__(self):
        self.pulls, self.comments, self.artifacts, self.zips, self.runs = [], [], [], {}, {}
        self.storage_tokens = []
        self._api, self._storage = (
            ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2)
        )
        self._api.respond, self._storage.respond = self._respond, self._download
        self.url = f"http://127.0.0.1:{self._api.server_port}"

    def __enter__(self):
        for server in self._api, self._storage:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        for server in self._api, self._storage:
            server.shutdown()
            server.server_close()

    @property
    def settings(self):
        return f'[repository]\nurl = "remote.git"\ngithub = "{NAME}"\napi_url = "{self.url}"\n'

    def upload(self, results, branch="main", pull_request=None, *, fork=False, expired=False):
        """Store a results file as a workflow run's artifact, and return that run's id."""
        number, archive = len(self.artifacts) + 1, io.BytesIO()
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.write(results, "results.json")
        run = {
            "id": 9000 + number,
            "repository_id": REPOSITORY_ID,
            "head_repository_id": REPOSITORY_ID + fork,
            "head_branch": branch,
        }
        self.zips[number] = archive.getvalue()
        self.runs[run["id"]] = {"pull_requests": [{"number": pull_request}] if pull_request else []}
        artifact = {"id": number, "name": "eval-results", "expired": expired, "workflow_run": run}
        self.artifacts.insert(0, artifact)
        return run["id"]

    def _download(self, method, path, query, headers, body):
        self.storage_tokens.append(headers.get("Authorization"))
        return 200, self.zips[int(path.strip("/"))]

    def _respond(self, method, path, query, headers, body):
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        route = f"{method} {path.removeprefix(f'/repos/{NAME}/')}"
        number = int(re.findall(r"\d+", route)[0]) if re.search(r"\d", route) else None
        match re.sub(r"\d+", "N", route):
            case "GET pulls":
                return 200, [each for each in self.pulls if query["head"] == f"shop:{each['head']}"]
            case "POST pulls":
                address = f"{self.url}/{NAME}/pull/{len(self.pulls) + 1}"
                self.pulls.append(body | {"html_url": address})
                return 201, self.pulls[-1]
            case "GET issues/N/comments":
                size, page = int(query["per_page"]), int(query["page"])
                own = [each for each in self.comments if each["issue"] == number]
                return 200, own[(page - 1) * size : page * size]
            case "POST issues/N/comments":
                fields = {"id": len(self.comments), "issue": number, "user": {"type": "Bot"}}
                self.comments.append(body | fields)
                return 201, self.comments[-1]
            case "PATCH issues/comments/N":
                self.comments[number] |= body
                return 200, self.comments[number]
            case "GET actions/artifacts":
                named = [each for each in self.artifacts if each["name"] == query["name"]]
                return 200, {"total_count": len(named), "artifacts": named}
            case "GET actions/runs/N":
                return 200, self.runs[number]
            case "GET actions/artifacts/N/zip":
                return 302, f"http://127.0.0.1:{self._storage.server_port}/{number}"
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, sent = (
            urlsplit(self.path),
            self.rfile.read(int(self.headers["content-length"] or 0)),
        )
        request = self.command, address.path, dict(parse_qsl(address.query)), self.headers
        status, reply = self.server.respond(*request, json.loads(sent or "{}"))
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("location", reply)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def do_PATCH(self):
        self.do_GET()

    def log_message(self, *arguments):
        """Keep the tests' output clean."""
