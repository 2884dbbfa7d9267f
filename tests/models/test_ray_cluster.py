"""Embedding on a real Ray cluster, and on a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub.constants import HF_HOME

from evalcore.models import encoders
from evalcore.models.encoders import FAST, embed, load_encoder

pytestmark = pytest.mark.server

SCRIPT = """
import os, pathlib, sys
import numpy, ray
from ray.cluster_utils import Cluster
from evalcore.models import encoders

small = {"object_store_memory": 80_000_000, "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args=small | {"num_cpus": 0})
workers = [cluster.add_node(num_cpus=1, **small) for _ in range(2)]
os.environ["EVALCORE_RAY_ADDRESS"] = cluster.address
encoders._SAVE_EVERY = 50
texts = pathlib.Path("texts").read_text().splitlines()

def kill_one_midway(step, done, total):
    if done >= total / 2 and len(workers) == 2:
        print("Killed at", done, "with", sum(node["Alive"] for node in ray.nodes()), "nodes")
        cluster.remove_node(workers.pop(), allow_graceful=False)

try:
    numpy.save("vectors", encoders.embed(texts, encoders.FAST, pathlib.Path(), kill_one_midway))
    print("Encoders loaded here:", encoders.load_encoder.cache_info().misses)
finally:
    cluster.shutdown()
"""
TEXTS = [f"Where is order {number}, {'please ' * (number % 9)}?" for number in range(600)]


def test_two_workers_embed_everything_though_one_is_killed_midway(monkeypatch, tmp_path_factory):
    pytest.importorskip("ray")
    monkeypatch.setattr(encoders, "_SAVE_EVERY", 50)
    expected = embed(TEXTS, FAST, tmp_path_factory.mktemp("alone"))
    Path("texts").write_text("\n".join(TEXTS))
    # Without this file in its home, Ray asks the cloud providers' metadata servers where it runs.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    environment = os.environ | on_loopback | {"HOME": str(Path.cwd()), "HF_HOME": HF_HOME}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert "Killed at 300 with 3 nodes" in done.stdout
    assert "Encoders loaded here: 0" in done.stdout
    assert np.allclose(np.load("vectors.npy"), expected, atol=1e-3)


def test_with_a_gpu_large_batches_go_to_sentence_transformers(monkeypatch):
    asked = []
    monkeypatch.setattr(encoders, "_has_gpu", lambda: True)
    monkeypatch.setattr(encoders, "_SAVE_EVERY", 2)
    monkeypatch.setattr(
        encoders, "load_encoder", lambda name: asked.append(name) or load_encoder(FAST)
    )
    embed(TEXTS[:2], FAST, Path())
    embed(TEXTS[2:5], FAST, Path())
    assert asked == [FAST, *["sentence-transformers/all-MiniLM-L6-v2"] * 2]
