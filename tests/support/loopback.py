"""A server on 127.0.0.1 that stands in for Anthropic, for OpenAI and for an HTTP target.

    with Loopback(lambda call: call.prompt.upper()) as server:
        ...  # With `server.environment` set, `anthropic:any` and `openai:any` reach it.
    assert [call.prompt for call in server.calls] == ["hello"]

A script takes a `Call`. It returns text, JSON data (which a model writes out as text), a `Said` for
a model's reply in detail, or a `Raw` for a response of its own. Any path that is not a provider's,
such as `server.url + "/bot"`, is a plain HTTP target.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BATCHES = "/v1/messages/batches"
APIS = {"/v1/messages": "anthropic", "/v1/chat/completions": "openai"}


@dataclass(frozen=True)
class Call:
    """One request, or one entry of a batch. `api` is anthropic, batch, openai or http."""

    api: str
    body: dict
    headers: dict
    path: str

    @property
    def model(self):
        return self.body.get("model")

    @property
    def prompt(self):
        """The last message to a model, or the input to an HTTP target."""
        return self.body["input"] if self.api == "http" else self.body["messages"][-1]["content"]

    @property
    def system(self):
        first = self.body.get("messages", [{}])[0]
        return first["content"] if first.get("role") == "system" else self.body.get("system")


@dataclass(frozen=True)
class Said:
    """A model's reply. `stop` is one of Anthropic's stop reasons."""

    text: str
    stop: str = "end_turn"
    input_tokens: int = 100
    output_tokens: int = 20
    thinking: str | None = None
    calls: tuple = ()
    """The tools that it asks for, each as a name and its arguments."""


@dataclass(frozen=True)
class Raw:
    """A response that is sent as it is: a string as text, and anything else as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def failure(status, kind="api_error", message="Something went wrong.", headers=None):
    """An error in Anthropic's form. In a batch, `expired` and `canceled` are kinds too."""
    return Raw(
        {"type": "error", "error": {"type": kind, "message": message}}, status, headers or {}
    )


class Loopback:
    """`script` may be replaced at any time. Batches stay unfinished while `holding` is true."""

    def __init__(self, script=lambda call: call.prompt):
        self.script = script
        self.calls = []
        self.batches = {}
        self.holding = False
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        """The variables that point both providers here."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "loopback-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "loopback-key",
        }

    def hang(self):
        """For a script: give no answer until the server closes."""
        self._closing.wait()
        return failure(503)

    def _respond(self, path, headers, body):
        route = path.partition("?")[0]
        if route == BATCHES:
            return self._start_batch(headers, body["requests"])
        if route.startswith(BATCHES):
            return self._batch(*route.removeprefix(f"{BATCHES}/").split("/"))
        return self._answer(Call(APIS.get(route, "http"), body, headers, path))

    def _answer(self, call):
        self.calls.append(call)
        reply = self.script(call)
        if isinstance(reply, Raw):
            return reply
        if call.api == "http":
            return Raw(reply)
        if not isinstance(reply, Said):
            reply = Said(reply if isinstance(reply, str) else json.dumps(reply))
        return Raw((_completion if call.api == "openai" else _message)(call, reply))

    def _start_batch(self, headers, requests):
        rows = [
            {
                "custom_id": request["custom_id"],
                "result": _result(self._answer(Call("batch", request["params"], headers, BATCHES))),
            }
            for request in requests
        ]
        name = f"msgbatch_{len(self.batches) + 1}"
        self.batches[name] = rows[::-1]  # The real service keeps no order either.
        return self._batch(name)

    def _batch(self, name, results=None):
        if name not in self.batches:
            return failure(404, "not_found_error", "No such batch.")
        if results:
            return Raw("".join(json.dumps(row) + "\n" for row in self.batches[name]))
        return Raw(
            {
                "id": name,
                "type": "message_batch",
                "processing_status": "in_progress" if self.holding else "ended",
                "results_url": None if self.holding else f"{self.url}{BATCHES}/{name}/results",
            }
        )


def _calls(call, said):
    turn = len(call.body["messages"])
    return [(f"id_{turn}_{number}", *each) for number, each in enumerate(said.calls)]


def _message(call, said):
    text = [{"type": "text", "text": said.text}] if said.text or not said.calls else []
    uses = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in _calls(call, said)]
    thinking = [{"type": "thinking", "thinking": said.thinking, "signature": ""}]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [*(thinking if said.thinking else []), *text, *uses],
        "stop_reason": "tool_use" if uses else said.stop,
        "usage": {"input_tokens": said.input_tokens, "output_tokens": said.output_tokens},
    }


def _completion(call, said):
    ending = {"max_tokens": "length", "refusal": "content_filter"}.get(said.stop, "stop")
    message = {"role": "assistant", "content": said.text}
    if said.calls:
        ending = "tool_calls"
        message["tool_calls"] = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
            for i, n, a in _calls(call, said)
        ]
    return {
        "object": "chat.completion",
        "model": call.model,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {"prompt_tokens": said.input_tokens, "completion_tokens": said.output_tokens},
    }


def _result(response):
    if response.status == 200:
        return {"type": "succeeded", "message": response.body}
    kind = response.body["error"]["type"]
    if kind in ("expired", "canceled"):
        return {"type": kind}
    return {"type": "errored", "error": response.body}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Clients time out, and get killed.
            super().handle()

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(self.path, headers, json.loads(sent or "{}"))
        is_text = isinstance(response.body, str)
        body = (response.body if is_text else json.dumps(response.body)).encode()
        kind = "text/plain; charset=utf-8" if is_text else "application/json"
        self.send_response(response.status)
        for name, value in ({"content-type": kind} | response.headers).items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *arguments):
        """Keep the tests' output clean."""
