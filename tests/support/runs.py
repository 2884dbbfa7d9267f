"""Small golden files, and runs of them."""

import json
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from textwrap import dedent

from tests.support.shell import COMMAND, evalcore

MODEL = "anthropic:bot"
JUDGE = "anthropic:judge"
PRICES = """
[prices."anthropic:bot"]
input = 1000
output = 5000
[prices."anthropic:judge"]
input = 100
output = 500
"""
"""At the loopback server's usage, a call to the bot costs $0.20 and one to the judge $0.02."""


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = dedent(content) if isinstance(content, str) else json.dumps(content)
    path.write_text(text, encoding="utf-8")
    return path


def echoes(number, prefix="c", **fields):
    """Cases that a target passes by repeating the input."""
    names = (f"{prefix}{n}" for n in range(number))
    return [{"id": name, "input": name, "expected_output": name} | fields for name in names]


def run(cases, target=MODEL, *options):
    return evalcore("run", write("golden.json", cases), "--target", target, "--json", *options)


def recorded(cases, failing=(), missing=()):
    """A target that echoes, but gets some cases wrong and has no answer to others."""
    rows = [
        {"id": case["id"], "output": "wrong" if case["id"] in failing else case["input"]}
        for case in cases
        if case["id"] not in missing
    ]
    return f"recorded:{write('outputs.json', rows)}"


def statuses(done):
    return [case["status"] for case in done.json["cases"]]


def verdict(word, reason="Because."):
    return {"reason": reason, "verdict": word}


def judging(reply):
    """A script in which the bot echoes, and the judge gives this reply."""
    return lambda call: reply if call.model == "judge" else call.prompt


def approving(call):
    """A script in which the judge passes every rubric, and finds every fact stated."""
    if facts := sections(call).get("facts"):
        stated = {"verdict": "stated", "sentence": 1}
        return {"facts": [{"fact": int(number)} | stated for number in json.loads(facts)]}
    return verdict("pass")


def calls_to(server, model):
    return [call for call in server.calls if call.model == model]


def sections(call):
    """The delimited parts of a judge's prompt, by name."""
    parts = re.findall(r"<(\w+)-(\w{12})>\n(.*?)\n</\1-\2>", call.prompt, re.DOTALL)
    return {name: text for name, _, text in parts}


@contextmanager
def started(*arguments, until):
    """Start a command, wait for a condition, and end the command with SIGKILL afterwards."""
    command = [*COMMAND, *map(str, arguments)]
    # Tests that run in a shell's background would pass on its deafness to Ctrl+C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=listen) as child:
        try:
            deadline = time.monotonic() + 120
            while not until():
                assert child.poll() is None, "The command ended too early."
                assert time.monotonic() < deadline, "The command made no progress."
                time.sleep(0.02)
            yield child
        finally:
            child.kill()
