"""Whether robust-mt works on this machine's GPU, and how fast. Nothing is downloaded.

    make gpu-check

With `--device cpu` the same checks run on the processor, and the benchmark is a small one.
"""

import argparse
import os
import re
import subprocess
import sys
import time

import torch

# Each check's test files. Of their tests, those that take a device run.
CHECKS = {
    "Loss and decoding": ["losses/test_objective.py", "decoding/test_engine.py", "training/test_trainer.py"],
    "Speed-ups on against off": ["speedups/test_switch.py"],
    "Resuming": ["pipeline/test_resuming.py"],
    "A short default run": ["pipeline/test_run.py"],
    "Two ranks": ["training/test_distributed.py"],
}
BENCHMARK = {
    "cuda": "--data news --sentences 200 --steps 10 --rounds 1 --compare two-view default",
    "cpu": "--data chat --sentences 2 --steps 1 --rounds 1 --compare default",
}


def python(*words: str) -> tuple[bool, str]:
    """Whether the module succeeded, and what it printed. A failure is shown at once."""
    env = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-m", *words], env=env, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    return not done.returncode, done.stdout


def run_tests(files: list[str], device: str) -> tuple[bool, str]:
    marker = "gpu" if device == "cuda" else "cpu"
    passed, output = python("pytest", "-q", "-rs", "-m", marker, *(f"tests/{file}" for file in files))
    counts = re.findall(r"\d+ (?:passed|failed|skipped|error)", output.strip().rpartition("\n")[2])
    reasons = sorted(set(re.findall(r"^SKIPPED .*?: (.*)$", output, re.MULTILINE)))
    return passed, ", ".join([*counts, *reasons])


def run_benchmark(device: str) -> tuple[bool, str]:
    precision = "bf16" if device == "cuda" and torch.cuda.is_bf16_supported(False) else "fp32"
    options = f"--model t5-shaped --device {device} --precision {precision} {BENCHMARK[device]}"
    passed, output = python("benchmarks.training_speed", *options.split())
    return passed, "; ".join(line.strip() for line in output.splitlines() if ": speed " in line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=BENCHMARK, default="cuda")
    device = parser.parse_args().device
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device. `make gpu-check DEVICE=cpu` makes the checks on the processor.")

    print(f"{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, torch {torch.__version__}")
    failures = 0
    for name in (*CHECKS, "Beside stock"):
        start = time.perf_counter()
        passed, found = run_tests(CHECKS[name], device) if name in CHECKS else run_benchmark(device)
        failures += not passed
        seconds = time.perf_counter() - start
        print(f"{name:26}{'ok' if passed else 'FAILED':8}{seconds:4.0f} s   {found}", flush=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
