"""Several CPU contexts, and real workers with a server and a scheduler on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

mx = pytest.importorskip("mxnet")

from gluonface.core.errors import InputError
from gluonface.core.zoo import model_config
from gluonface.training.checkpoint import Checkpoint
from gluonface.training.cluster import parse_devices
from gluonface.training.loop import train
from gluonface.training.recipes import get_recipe
from gluonface.training.run import Run

WAIT = 300
NETWORK = {"filters": 16, "levels": 3}
RECIPE = {"crop_size": 96, "batch_size": 2, "steps": 1, "calibration_images": 0}
"""After one step of SGD, the momentum buffer is the gradient, scaled and with weight decay."""


def first_gradients(faces_json, output, devices, recipe, **options):
    config = model_config("pyramidkey_mnetv1_025", **NETWORK)
    train(
        Run(
            faces_json,
            output,
            config,
            get_recipe("paper", **RECIPE | recipe),
            devices=devices,
            validate_every=0,
            **options,
        )
    )
    return Checkpoint.load(output / "checkpoint.safetensors").optimizer


def assert_same_gradients(ours, theirs, tolerance=0.01):
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        assert np.linalg.norm(ours[name] - value) <= tolerance * np.linalg.norm(value) + 1e-9, name


@pytest.fixture(scope="module")
def joined(faces_json, tmp_path_factory):
    """One device's gradients on a double batch. BatchNorm is frozen, since its statistics stay within a device."""
    return first_gradients(faces_json, tmp_path_factory.mktemp("one"), "cpu", {"batch_size": 4, "frozen_norm_share": 1})


def test_two_devices_equal_one_on_the_joined_batch(faces_json, tmp_path, joined):
    assert_same_gradients(first_gradients(faces_json, tmp_path, "cpu0,cpu1", {"frozen_norm_share": 1}), joined)


def test_synchronized_norm_equals_one_device_on_the_joined_batch(faces_json, tmp_path):
    # CPU contexts stand in for GPUs, given so many scratch buffers that, like GPUs, they never share one.
    program = f"""
from pathlib import Path
from gluonface.training.loop import Cluster, Loop, Run, parse_devices
from gluonface.core.zoo import model_config
from gluonface.training.recipes import get_recipe
settings = model_config("pyramidkey_mnetv1_025", **{NETWORK}), get_recipe("paper", **{RECIPE})
run = Run(Path({str(faces_json)!r}), Path({str(tmp_path)!r}), *settings, sync_norm=True)
Loop(run, Cluster(parse_devices("cpu0,cpu1"))).run_steps()
"""
    environment = os.environ | {"MXNET_CPU_TEMP_COPY": "8192"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=WAIT)
    one = first_gradients(faces_json, tmp_path / "one", "cpu", {"batch_size": 4})
    # The two operators round differently, which flips a few ReLUs. Without synchronizing, the gradients are unrelated.
    assert_same_gradients(Checkpoint.load(tmp_path / "checkpoint.safetensors").optimizer, one, tolerance=0.2)


@pytest.mark.parametrize("option", ["sync_norm", "mixed_precision"])
def test_options_for_gpus_are_refused_on_a_cpu(faces_json, tmp_path, option):
    with pytest.raises(InputError, match=r"needs (a )?GPU"):
        first_gradients(faces_json, tmp_path, "cpu0,cpu1", {}, **{option: True})


@contextmanager
def job(faces_json, output, **settings):
    """Two workers, as MXNet's launcher starts them: one command in every role."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = os.environ | {
        "DMLC_PS_ROOT_URI": "127.0.0.1",
        "DMLC_NODE_HOST": "127.0.0.1",
        "DMLC_PS_ROOT_PORT": str(port),
    }
    shared |= {"DMLC_NUM_SERVER": "1", "DMLC_NUM_WORKER": "2"}
    command = [sys.executable, "-m", "gluonface", "train", faces_json, "--output", output, "--recipe", "paper"]
    command += [
        "--model",
        "pyramidkey_mnetv1_025",
        "--threads",
        "1",
        "--validate-every",
        "0",
        "--checkpoint-minutes",
        "0",
    ]
    command += [f"--set={key}={value}" for key, value in (NETWORK | RECIPE | settings).items()]
    roles = ("scheduler", "server", "worker", "worker")
    processes = [subprocess.Popen(command, env=shared | {"DMLC_ROLE": role}) for role in roles]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_two_workers_equal_one_on_the_joined_batch(faces_json, tmp_path, joined):
    with job(faces_json, tmp_path, frozen_norm_share=1) as processes:
        assert [process.wait(WAIT) for process in processes] == [0] * 4
    assert_same_gradients(Checkpoint.load(tmp_path / "checkpoint.safetensors").optimizer, joined)


def test_a_killed_job_resumes(faces_json, tmp_path):
    path = tmp_path / "checkpoint.safetensors"
    with job(faces_json, tmp_path, steps=100_000) as processes:
        deadline = time.monotonic() + WAIT
        while not path.exists() and time.monotonic() < deadline and all(p.poll() is None for p in processes):
            time.sleep(0.05)
    killed_at = Checkpoint.load(path).step
    with job(faces_json, tmp_path, steps=killed_at + 2) as processes:
        assert [process.wait(WAIT) for process in processes] == [0] * 4
    assert Checkpoint.load(path).step == killed_at + 2
    assert (tmp_path / "train.log").read_text().count(f"steps {killed_at + 1} to {killed_at + 2}") == 1


def test_mixed_precision_casts_convolutions_but_not_the_sampling():
    program = """
import json, mxnet as mx
from gluonface.core.zoo import model_config
from gluonface.training.cluster import Cluster
from gluonface.training.learner import Learner, Mode, Sampling
from gluonface.training.recipes import get_recipe
learner = Learner(model_config("pyramidkey_mnetv1_025"), get_recipe("paper"), Cluster([mx.cpu()]), mixed=True)
nodes = json.loads(learner.engine.symbol(Mode(Sampling.NATIVE), None).tojson(False))["nodes"]
for op in ("Convolution", "_contrib_ModulatedDeformableConvolution"):
    print(*{nodes[node["inputs"][0][0]]["attrs"]["dtype"] for node in nodes if node["op"] == op})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["float16", "float32"]


@pytest.mark.parametrize("text", ["", "tpu", "cpu,cpu0", "gpu99"])
def test_bad_devices_are_refused(text):
    with pytest.raises(InputError):
        parse_devices(text)
