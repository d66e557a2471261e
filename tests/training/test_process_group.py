import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import runs

# The last batch of an epoch has one crop, so one process gets an empty shard.
SETTINGS = {"steps": 14, "batch_size": 3, "dropout": 0, "precision": "float32", "vectors": "random"}


def test_two_processes_train_like_one_on_same_batches(tmp_path):
    single_process_run = mrc_cli.train("bidaf", "sample-en", out="single", **SETTINGS)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    train = ["-m", "mrc_cli", "train", "--model", "bidaf", "--data", "sample-en"]
    train += [f"--set={name}={value}" for name, value in SETTINGS.items()]
    result = subprocess.run([*torchrun, *train], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    assert len(result.stdout.splitlines()) == result.stderr.count("writing to") == 1

    (distributed_run,) = runs.open_all_runs()
    losses = [
        [entry["loss"] for entry in run.read_log()] for run in (single_process_run, distributed_run)
    ]
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)
    expected, actual = (
        load_file(run.path / runs.CHECKPOINT_FILE) for run in (single_process_run, distributed_run)
    )
    name = "network/modelling.forward_rnn.weight_hh_l0"
    torch.testing.assert_close(expected[name], actual[name], atol=1e-4, rtol=0)
