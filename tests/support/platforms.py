"""Servers on 127.0.0.1 that stand in for Langfuse, LangSmith and the spans of Phoenix.

They follow the schemas in the makers' own clients, langfuse 5.4 and langsmith 0.18: fields come
only when asked for, the newest span is first, and a request beyond a limit is refused.
"""

import json
import re
import threading
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import NAMESPACE_URL, uuid4, uuid5

PAGE = 50
"""A platform may give fewer than it was asked for."""


class RefusedError(Exception):
    """Takes the status to answer with."""


@dataclass
class Trace:
    """A root span, and a model's call that starts `lasts` later."""

    question: str | None
    start: datetime
    answer: str = "Let me help."
    lasts: timedelta = timedelta(seconds=1)
    is_finished: bool = True
    has_call: bool = True
    user: str = "u-1"
    id: str = field(default_factory=lambda: str(uuid4()))
    environment: str = "default"
    tools: dict[str, timedelta] = field(default_factory=dict)
    """Each tool's span, with how long after the root it starts."""

    @property
    def tool_starts(self):
        return {name: (self.start + after).isoformat() for name, after in self.tools.items()}

    @property
    def messages(self):
        return [{"role": "user", "content": self.question}] if self.question else []


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    def get(self, name, default=None):
        return self.query.get(name, [default])[0]


def ago(**amount):
    return datetime.now(UTC) - timedelta(**amount)


def configure(platform, url, **settings):
    """Write an evalcore.toml whose source `prod` is this server."""
    lines = {"platform": platform, "url": url, "project": "shop"} | settings
    table = "".join(f"{name} = {json.dumps(v)}\n" for name, v in lines.items() if v is not None)
    Path("evalcore.toml").write_text(f"[run]\nretry_for = 0.2\n[sources.prod]\n{table}")


class FakePlatform:
    """`interfere` sees each request first, and may return a status, headers and a body."""

    def __init__(self):
        self.traces, self.scores, self.requests = [], [], []
        self.datasets = {}
        self.interfere = lambda request: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.platform = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def add(self, question, start, **details):
        self.traces.append(Trace(question, start, **details))
        return self.traces[-1]

    def rate(self, trace, value, name="user_feedback"):
        self.scores.append((trace.id, name, value, datetime.now(UTC)))

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and not r.path.endswith("query")]

    def respond(self, request):
        self.requests.append(request)
        if interference := self.interfere(request):
            return interference
        try:
            return 200, {}, self.route(request)
        except RefusedError as refusal:
            return refusal.args[0], {}, {"message": "Refused"}

    def page(self, rows, cursor, limit, most):
        """Return a page and the next one's cursor. The first page of several is empty."""
        if int(limit) > most:
            raise RefusedError(400)
        if cursor is None and len(rows) > PAGE:
            return [], "0"
        start = int(cursor or 0)
        return rows[start : start + PAGE], str(start + PAGE) if start + PAGE < len(rows) else None


def _between(rows, key, start, end):
    first, last = map(datetime.fromisoformat, (start, end))
    found = [row for row in rows if first <= datetime.fromisoformat(row[key]) < last]
    return sorted(found, key=lambda row: row[key], reverse=True)


def _ended_after(rows, key, time):
    return [r for r in rows if r.get(key) and datetime.fromisoformat(r[key]) > time]


class FakeLangfuse(FakePlatform):
    name = "langfuse"
    environment = (("LANGFUSE_PUBLIC_KEY", "pk-lf-1"), ("LANGFUSE_SECRET_KEY", "sk-lf-1"))
    longest_query = timedelta.max

    def trace_url(self, trace):
        return f"{self.url}/project/p1/traces/{trace.id}"

    def examples(self, dataset):
        active = (each for each in self.datasets[dataset].values() if each["status"] == "ACTIVE")
        return [(each["input"], each["expectedOutput"], each["metadata"]) for each in active]

    def add_foreign_example(self, dataset):
        item = {"id": "theirs", "input": "Hi", "expectedOutput": None, "metadata": None}
        self.datasets[dataset]["theirs"] = item | {"status": "ACTIVE"}

    def route(self, request):
        if request.headers["Authorization"] != f"Basic {b64encode(b'pk-lf-1:sk-lf-1').decode()}":
            raise RefusedError(401)
        match request.method, request.path.removeprefix("/api/public/").split("/"):
            case "GET", ["projects"]:
                return {"data": [{"id": "p1", "name": "shop"}]}
            case "GET", ["v2", "observations"]:
                return self._paged(self._observations(request), request, 1000)
            case "GET", ["v3", "scores"]:
                return self._paged(self._scores(request), request, 100)
            case "GET", ["v2", "datasets", name] if unquote(name) in self.datasets:
                return {"name": unquote(name)}
            case "POST", ["v2", "datasets"]:
                self.datasets.setdefault(json.loads(request.body)["name"], {})
                return json.loads(request.body)
            case "POST", ["dataset-items"]:
                escaped = r"\\u00(0[0-8be-f]|1.|7f|[89].)|\\b"  # Control characters, in JSON.
                item = json.loads(re.sub(escaped, "", json.dumps(json.loads(request.body))))
                self.datasets[item["datasetName"]][item["id"]] = item
                return item
            case "GET", ["dataset-items"]:
                items = list(self.datasets[request.get("datasetName")].values())
                page, limit = int(request.get("page")), int(request.get("limit"))
                meta = {"page": page, "limit": limit, "totalPages": -(-len(items) // limit)}
                return {"data": items[(page - 1) * limit : page * limit], "meta": meta}
        raise RefusedError(404)

    def _paged(self, rows, request, most):
        data, cursor = self.page(rows, request.get("cursor"), request.get("limit", 50), most)
        return {"data": data, "meta": {"cursor": cursor} if cursor else {}}

    def respond(self, request):
        time = "Timestamp" if "scores" in request.path else "StartTime"
        start, end = request.get(f"from{time}"), request.get(f"to{time}")
        if end and datetime.fromisoformat(end) - datetime.fromisoformat(start) > self.longest_query:
            self.requests.append(request)
            advice = "Please narrow your request, e.g. with a shorter date range."
            return 422, {}, {"message": advice, "error": "Unprocessable Content"}
        return super().respond(request)

    def _observations(self, request):
        rows = []
        filters = {
            each["column"]: each["value"] for each in json.loads(request.get("filter", "[]"))
        }
        for trace in self.traces:
            if trace.id not in filters.get("traceId", [trace.id]):
                continue
            if request.get("environment") not in (None, trace.environment):
                continue
            core = {"traceId": trace.id, "projectId": "p1", "level": "DEFAULT"}
            core["environment"] = trace.environment
            core |= {"userId": trace.user, "endTime": (trace.start + trace.lasts).isoformat()}
            root = core | {"id": f"r{trace.id}", "type": "SPAN", "parentObservationId": None}
            call = core | {"id": f"c{trace.id}", "type": "GENERATION"}
            call |= {"parentObservationId": root["id"], "startTime": core["endTime"]}
            root["startTime"] = trace.start.isoformat()
            if "io" in request.get("fields", "").split(",") and trace.question:
                root |= {"input": json.dumps({"question": trace.question}), "output": trace.answer}
                call |= {"input": json.dumps(trace.messages), "output": "A draft."}
            rows += [root] * trace.is_finished + [call] * trace.has_call
            rows += [
                core
                | {"id": name + trace.id, "type": "TOOL", "parentObservationId": root["id"]}
                | {"name": name, "startTime": start, "endTime": start}
                for name, start in trace.tool_starts.items()
            ]
        if "endTime" in filters:
            rows = _ended_after(rows, "endTime", datetime.fromisoformat(filters["endTime"]))
        return _between(rows, "startTime", request.get("fromStartTime"), request.get("toStartTime"))

    def _scores(self, request):
        since = datetime.fromisoformat(request.get("fromTimestamp"))
        until = datetime.fromisoformat(request.get("toTimestamp"))
        return [
            {"id": str(n), "projectId": "p1", "name": name, "value": value, "source": "API"}
            | {"dataType": "NUMERIC", "timestamp": at.isoformat()}
            | ({"subject": {"kind": "trace", "id": trace}} if request.get("fields") else {})
            for n, (trace, name, value, at) in enumerate(self.scores)
            if since <= at < until
        ]


class FakeLangSmith(FakePlatform):
    name = "langsmith"
    environment = (("LANGSMITH_API_KEY", "lsv2-1"),)
    projects_version = "v2"

    def trace_url(self, trace):
        return f"{self.url}/o/t1/projects/p/s1/r/{trace.id}"

    def examples(self, dataset):
        rows = self.datasets[self._id(dataset)].values()
        return [(each["inputs"], each["outputs"], each["metadata"]) for each in rows]

    def add_foreign_example(self, dataset):
        example = {"id": "theirs", "inputs": {"q": "Hi"}, "outputs": None, "metadata": None}
        self.datasets[self._id(dataset)]["theirs"] = example

    def route(self, request):
        if request.headers["x-api-key"] != "lsv2-1":
            raise RefusedError(403)
        match request.method, request.path.removeprefix("/api/").split("/"):
            case "GET", [self.projects_version, "sessions"]:
                found = [{"id": "s1", "tenant_id": "t1"}] if request.get("name") == "shop" else []
                return found if self.projects_version == "v1" else {"items": found}
            case "POST", ["v2", "runs", "query"]:
                return self._runs(json.loads(request.body))
            case "GET", ["v1", "feedback"]:
                since = datetime.fromisoformat(request.get("min_created_at"))
                recent = (each for each in self.scores if each[3] >= since)
                rows = [{"trace_id": t, "run_id": t, "key": key} for t, key, *_ in recent]
                return self._by_offset(rows, request)
            case "GET", ["v1", "datasets"]:
                dataset = self._id(request.get("name"))
                return [{"id": dataset}] if dataset in self.datasets else []
            case "POST", ["v1", "datasets"]:
                self.datasets[dataset := self._id(json.loads(request.body)["name"])] = {}
                return {"id": dataset}
            case "GET", ["v1", "examples"]:
                return self._by_offset([*self.datasets[request.get("dataset")].values()], request)
            case (("POST" | "PATCH"), ["v1", "platform", "datasets", dataset, "examples"]):
                return self._store(self.datasets[dataset], request)
            case "DELETE", ["v1", "examples"]:
                for examples in self.datasets.values():
                    for name in request.query["example_ids"]:
                        examples.pop(name, None)
                return {}
        raise RefusedError(404)

    def _id(self, dataset):
        return str(uuid5(NAMESPACE_URL, dataset))

    def _by_offset(self, rows, request):
        if int(request.get("limit")) > 100:
            raise RefusedError(422)
        return rows[int(request.get("offset")) :][: int(request.get("limit"))]

    def _store(self, examples, request):
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        for part in message_from_bytes(head + request.body).get_payload():
            name, _, side = part.get_param("name", header="Content-Disposition").partition(".")
            value = json.loads(part.get_payload(decode=True))
            if side:
                examples[name][side] = value
            elif (name in examples) == (request.method == "POST"):
                raise RefusedError(409)
            else:
                metadata = value["metadata"] | {"dataset_split": ["base"]}
                examples[name] = {"id": name, "metadata": metadata}
        return {"count": len(examples)}

    def _runs(self, query):
        times = query["min_start_time"], query["max_start_time"]
        first, last = map(datetime.fromisoformat, times)
        if last - first > timedelta(days=401) or query["project_ids"] != ["s1"]:
            raise RefusedError(400)
        rows = []
        condition = re.fullmatch(r"(in\(trace_id|gt\(end_time), (.*)\)|", query.get("filter", ""))
        filters = {condition[1]: json.loads(condition[2])} if condition[1] else {}
        for trace in (t for t in self.traces if t.id in filters.get("in(trace_id", [t.id])):
            later = (trace.start + trace.lasts).isoformat()
            rated = {name: {"n": 1, "avg": v} for t, name, v, _ in self.scores if t == trace.id}
            root = {"id": trace.id, "trace_id": trace.id, "run_type": "CHAIN"}
            root |= {"start_time": trace.start.isoformat(), "metadata": {"user_id": trace.user}}
            call = root | {"id": f"c{trace.id}", "run_type": "LLM", "start_time": later}
            call |= {"parent_run_ids": [trace.id], "end_time": later}
            if trace.question:
                root["inputs"] = {"question": trace.question}
                call |= {"inputs": {"messages": trace.messages}, "outputs": {"text": "A draft."}}
            if trace.is_finished:
                root["end_time"] = later
            if trace.is_finished and trace.question:
                root["outputs"] = {"answer": trace.answer}
            rows += [root | {"feedback_stats": rated}] + [call] * trace.has_call
            rows += [
                {"id": name + trace.id, "trace_id": trace.id, "run_type": "TOOL", "name": name}
                | {"parent_run_ids": [trace.id], "start_time": start, "end_time": start}
                for name, start in trace.tool_starts.items()
            ]
        if "gt(end_time" in filters:
            rows = _ended_after(rows, "end_time", datetime.fromisoformat(filters["gt(end_time"]))
        rows = _between(rows, "start_time", *times)
        items, cursor = self.page(rows, query.get("cursor"), query["page_size"], 1000)
        selected = [name.lower() for name in query.get("selects", ["ID"])]
        items = [{name: run[name] for name in selected if name in run} for run in items]
        return {"items": items, "next_cursor": cursor}


class FakePhoenix(FakePlatform):
    """Lists spans by their arrival, the latest first, and has no annotations."""

    name = "phoenix"
    environment = (("PHOENIX_API_KEY", "px-1"),)

    def __init__(self):
        super().__init__()
        self._arrived = {}

    def route(self, request):
        if not request.path.endswith("/spans"):
            return {"data": [], "next_cursor": None}
        spans = (span for trace in self.traces for span in self._spans(trace))
        self._arrived |= (present := {span["context"]["span_id"]: span for span in spans})
        first, last = (datetime.fromisoformat(request.get(f"{n}_time")) for n in ("start", "end"))
        rows = [
            span
            for name, span in reversed(self._arrived.items())
            if name in present and first <= datetime.fromisoformat(span["start_time"]) < last
            if (trace := span["context"]["trace_id"]) in request.query.get("trace_id", [trace])
        ]
        data, cursor = self.page(rows, request.get("cursor"), request.get("limit"), 1000)
        return {"data": data, "next_cursor": cursor}

    def _spans(self, trace):
        def span(name, kind, start, end, **attributes):
            return {
                "context": {"trace_id": trace.id, "span_id": name + trace.id},
                "parent_id": None if name == "root" else f"root{trace.id}",
                "attributes": {f"{side}.value": value for side, value in attributes.items()},
            } | {"name": name, "span_kind": kind, "start_time": start, "end_time": end}

        start, end = trace.start.isoformat(), (trace.start + trace.lasts).isoformat()
        yield from (span(name, "TOOL", time, time) for name, time in trace.tool_starts.items())
        if trace.has_call:
            yield span("call", "LLM", end, end, input=json.dumps(trace.messages), output="A draft.")
        if trace.is_finished:
            yield span("root", "CHAIN", start, end, input=trace.question, output=trace.answer)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        request = Request(self.command, url.path, parse_qs(url.query), self.headers, sent)
        status, headers, reply = self.server.platform.respond(request)
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        """Keep the tests' output clean."""
