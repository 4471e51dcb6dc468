"""Real launches of two processes on loopback, and the launches that are refused."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file

from robust_mt import RobustMTError
from tests.runs import run, write_pairs
from tests.toy import toy_pairs
from tests.training import two_processes

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "recipes" / "accelerate"

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's loopback interface")


def launch(config, *command, cpu=True):
    """`--cpu` would start a single process. This starts two, which talk through gloo."""
    env = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    if cpu:
        env |= {"ACCELERATE_USE_CPU": "true", "CUDA_VISIBLE_DEVICES": ""}
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", CONFIGS / config]
    launcher += ["--main_process_ip", "127.0.0.1", "--main_process_port", "0"]
    # SIGTERM, which the launcher passes on. A timeout of `subprocess` would leave its processes running.
    words = map(str, ["timeout", 600, *launcher, "-m", *command])
    return subprocess.run(list(words), env=env, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def launched(tiny_model, with_dropout, tmp_path_factory):
    root, models = tmp_path_factory.mktemp("two"), map(tiny_model, two_processes.FAMILIES)
    with mock.patch("robust_mt.pipeline.run.write_report"):
        two_processes.default_run(tiny_model("t5"), root / "one-process", accumulation=2)
    return root, launch("fsdp.yaml", "tests.training.two_processes", root, *models, with_dropout).stderr


@linux
@pytest.mark.parametrize(
    "check", [f"{mode}-{check.__name__}" for mode, checks in two_processes.CHECKS.items() for check in checks]
)
def test_on_two_processes(launched, check):
    root, errors = launched
    assert len(list(root.glob(f"{check}-[01]"))) == 2, f"This or an earlier check failed:\n{errors}"


two_gpus = [
    pytest.mark.gpu,
    pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices"),
]


@linux
@pytest.mark.parametrize(
    "config, cpu",
    [
        pytest.param("multi-gpu.yaml", True, marks=pytest.mark.cpu),
        *(pytest.param(name, False, marks=two_gpus) for name in ("multi-gpu.yaml", "fsdp.yaml")),
    ],
)
def test_accelerate_launches_the_command(marian, tmp_path, config, cpu):
    train, folder = write_pairs(tmp_path / "train.tsv", toy_pairs(60)), tmp_path / "run"
    flags = [
        "--model",
        marian,
        "--train",
        train,
        "--output-dir",
        folder,
        "--num-stages",
        2,
        "--stage-steps",
        2,
    ]
    done = launch(config, "robust_mt", "train", "data-switch", *flags, cpu=cpu)
    assert done.returncode == 0, done.stderr
    assert json.loads((folder / "inputs.json").read_text())["number of processes"] == 2
    assert done.stdout.count("Report: ") == done.stderr.count("Training on") == 1
    assert (folder / "report.html").exists()


@linux
def test_no_thread_of_the_group_outlives_python():
    done = launch("multi-gpu.yaml", "tests.training.leaving")
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("gloo at work: True"), done.stdout.count("gloo at exit: False")) == (2, 2)


@pytest.mark.parametrize(
    "name, kind, machines",
    [
        ("single-gpu", "NO", 1),
        ("multi-gpu", "MULTI_GPU", 1),
        ("multi-node", "MULTI_GPU", 2),
        ("fsdp", "FSDP", 1),
    ],
)
def test_accelerate_reads_the_launch_files(name, kind, machines):
    config = load_config_from_file(str(CONFIGS / f"{name}.yaml"))
    assert (config.distributed_type.value, config.num_machines, config.mixed_precision) == (
        kind,
        machines,
        "no",
    )


FSDP2 = {"ACCELERATE_USE_FSDP": "true", "FSDP_VERSION": "2"}


@pytest.mark.parametrize(
    "environment, settings, message",
    [
        ({"ACCELERATE_USE_DEEPSPEED": "true"}, {}, "DeepSpeed"),
        ({"ACCELERATE_USE_MEGATRON_LM": "true"}, {}, "Megatron"),
        ({"ACCELERATE_USE_PARALLELISM_CONFIG": "true"}, {}, "parallelism"),
        (FSDP2 | {"FSDP_VERSION": "1"}, {}, "FSDP1"),
        (FSDP2 | {"FSDP_CPU_RAM_EFFICIENT_LOADING": "true"}, {}, "fsdp_cpu_ram_efficient_loading"),
        (FSDP2 | {"FSDP_OFFLOAD_PARAMS": "true"}, {}, "fsdp_offload_params"),
        (FSDP2 | {"FSDP_ACTIVATION_CHECKPOINTING": "true"}, {}, "other dropout masks"),
        (FSDP2 | {"FSDP_AUTO_WRAP_POLICY": "SIZE_BASED_WRAP"}, {}, "TRANSFORMER_BASED_WRAP"),
        ({}, {"fsdp": "full_shard", "fsdp_config": {"version": 1}}, "FSDP1"),
        ({}, {"fsdp": "full_shard", "fsdp_config": {"cpu_offload": True}}, "cpu_offload"),
        ({}, {"fsdp": "full_shard"}, "accelerate launch"),
    ],
)
def test_what_cannot_work_is_refused_before_training(
    marian, tmp_path, monkeypatch, environment, settings, message
):
    # Transformers sets this one, which must not outlive the test.
    for name, value in {"FSDP_CPU_RAM_EFFICIENT_LOADING": "false", **environment}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(RobustMTError, match=message):
        run(marian, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
