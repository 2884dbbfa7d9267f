import random
import signal
import subprocess
import sys
import time
from datetime import timedelta

from evalcore.workspace.cases import curation
from tests.support.platforms import ago, configure
from tests.support.sets import add_cases, exported, in_dev
from tests.support.shell import evalcore, ok

TRACES = 2500
KILLED_PULL = """
import os, signal
from evalcore.cli import main
from evalcore.workspace.logs import importer
from evalcore.workspace.sync import pull

pull.MAX_WINDOW_SPANS, finish, batches = 1500, importer._finish, []

def die_in_the_second_batch(*arguments):
    batches.append(finish(*arguments))
    if len(batches) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return batches[-1]

importer._finish = die_in_the_second_batch
main()
"""


def send_traces(phoenix, project, number):
    """Send a trace of two spans for every five minutes until now. Return the root spans."""
    chance, spans = random.Random(project), []
    for n in range(number):
        start, trace = ago(minutes=5 * (number - n)), chance.randbytes(16).hex()
        question, answer = f"Where is parcel {n}?", f"Parcel {n} is on its way."
        root, call = ({"trace_id": trace, "span_id": chance.randbytes(8).hex()} for _ in range(2))
        own = {"name": "step", "status_code": "OK", "start_time": start.isoformat()}
        own["end_time"] = (start + timedelta(seconds=2)).isoformat()
        told = {"input.value": question, "output.value": answer}
        asked = {"llm.input_messages.0.message.role": "user"}
        asked["llm.input_messages.0.message.content"] = f"Answer briefly: {question}"
        spans.append(own | {"context": root, "span_kind": "CHAIN", "attributes": told})
        spans.append(own | {"context": call, "span_kind": "LLM", "attributes": asked})
        spans[-1]["parent_id"] = root["span_id"]
    path = f"/v1/projects/{project}/spans"
    for start in range(0, len(spans), 500):
        phoenix.post(path, json={"data": spans[start : start + 500]}).raise_for_status()
    last = {"span_id": spans[-1]["context"]["span_id"]}
    deadline = time.monotonic() + 1800
    while not ((reply := phoenix.get(path, params=last)).is_success and reply.json()["data"]):
        assert time.monotonic() < deadline, "Phoenix did not store the spans."
        time.sleep(0.5)
    configure("phoenix", str(phoenix.base_url), project=project)
    return [span["context"] for span in spans[::2]]


def annotate(phoenix, of, context, kind="HUMAN", **result):
    annotation = {f"{of}_id": context[f"{of}_id"], "name": "user_feedback", "result": result}
    body = {"data": [annotation | {"annotator_kind": kind}]}
    phoenix.post(f"/v1/{of}_annotations?sync=true", json=body).raise_for_status()


def stored(*options):
    return [(log["id"], log["input"], log["output"]) for log in ok("logs", "list", *options)]


def test_a_pull_reads_every_page_survives_a_kill_and_picks_up_late_feedback(phoenix):
    sent = send_traces(phoenix, "shop", TRACES)
    expected = [
        (each["trace_id"], f"Where is parcel {n}?", f"Parcel {n} is on its way.")
        for n, each in enumerate(sent)
    ]
    assert ok("logs", "pull", "prod", "--suite", "whole")["imported"] == TRACES
    assert stored("--suite", "whole") == expected

    killed = subprocess.run([sys.executable, "-c", KILLED_PULL, "logs", "pull", "prod"])
    assert killed.returncode == -signal.SIGKILL
    assert 0 < (kept := len(stored())) < TRACES
    resumed = ok("logs", "pull", "prod")
    assert resumed["imported"] == TRACES - kept
    assert resumed["already_present"] < 30
    assert stored() == expected

    imports = ok("logs", "imports")
    assert ok("logs", "pull", "prod")["imported"] == 0
    assert ok("logs", "imports") == imports

    annotate(phoenix, "span", sent[3], score=0)
    annotate(phoenix, "trace", sent[1200], label="thumbs_down")
    annotate(phoenix, "span", sent[-1], score=1)
    annotate(phoenix, "span", sent[7], "LLM", score=0)
    late = ok("logs", "pull", "prod")
    assert (late["imported"], late["updated"]) == (0, 3)
    feedback = {n: log["feedback"] for n, log in enumerate(ok("logs", "list")) if log["feedback"]}
    assert feedback == {3: "negative", 1200: "negative", TRACES - 1: "positive"}


def test_a_bad_key_and_an_unknown_project_are_named(phoenix, monkeypatch):
    configure("phoenix", str(phoenix.base_url), project="no such project")
    assert "Check the source's url and project" in evalcore("logs", "pull", "prod").err
    monkeypatch.setenv("PHOENIX_API_KEY", "wrong")
    assert "PHOENIX_API_KEY" in evalcore("logs", "pull", "prod").err


def test_a_pushed_data_set_reads_back_whole(phoenix, suite):
    configure("phoenix", str(phoenix.base_url))
    tools = [{"name": "find", "arguments": {"order": 7}}]
    held_out = {"id": "h", "input": "Who feeds the ocelot?", "rubric": "Kind", "split": "holdout"}
    dev = in_dev("Où est mon colis?", "Reset my password", "Close it", expected_tools=tools)
    add_cases(suite, [*dev, held_out])

    def dataset(part):
        (found,) = phoenix.get("/v1/datasets?name=evalcore-shop-default").json()["data"]
        return phoenix.get(f"/v1/datasets/{found['id']}/{part}").json()["data"]

    def cases():
        ours = (each for each in dataset("examples")["examples"] if each["metadata"])
        whole = (e["input"] | e["output"] | e["metadata"]["evalcore_case"] for e in ours)
        return {case["id"]: case for case in whole}

    assert ok("push", "prod")["added"] == 3
    ok("export", "evals")
    assert cases() == {name: case for name, case in exported("evals").items() if name != "h"}
    assert ok("push", "prod")["unchanged"] == 3
    assert len(dataset("versions")) == 1

    theirs = {"action": "append", "name": "evalcore-shop-default", "inputs": [{"q": "Theirs"}]}
    phoenix.post("/v1/datasets/upload?sync=true", json=theirs).raise_for_status()
    before = dataset("examples")["examples"]
    curation.retire(suite, "c1", "tester", "Outdated")
    assert ok("push", "prod")["removed"] == 1
    assert dataset("examples")["examples"] == before[1:]


def test_a_long_trace_is_one_log_that_follows_its_spans_and_an_undo_keeps_it_out(phoenix):
    path, trace = "/v1/projects/slow/spans", "ab" * 16

    def send(number, kind, hours, parent=None, of=trace, **values):
        span = {"name": kind, "span_kind": kind, "status_code": "OK", "parent_id": parent}
        span |= {"context": {"trace_id": of, "span_id": f"{number:016x}"}}
        span |= {"start_time": ago(hours=hours).isoformat(), "end_time": ago(hours=1).isoformat()}
        span["attributes"] = {f"{side}.value": value for side, value in values.items()}
        phoenix.post(path, json={"data": [span]}).raise_for_status()
        while not phoenix.get(path, params={"span_id": f"{number:016x}"}).text.count("span_kind"):
            time.sleep(0.2)

    configure("phoenix", str(phoenix.base_url), project="slow")
    send(2, "LLM", 8, parent=f"{1:016x}", input="Template: research it", output="A draft.")
    send(3, "CHAIN", 1.1, of="cd" * 16, input="Quick", output="Done.")
    assert ok("logs", "pull", "prod")["imported"] == 2
    send(1, "CHAIN", 9, input="Research it", output="The report.")
    assert ok("logs", "pull", "prod")["updated"] == 1
    assert stored() == [(trace, "Research it", "The report."), ("cd" * 16, "Quick", "Done.")]

    for each in ok("logs", "imports"):
        ok("logs", "undo", each["key"])
    assert ok("logs", "pull", "prod")["imported"] == 0
    assert ok("logs", "pull", "prod", "--since", ago(days=1).date())["imported"] == 2
