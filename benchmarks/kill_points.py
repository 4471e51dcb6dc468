"""Kill a run at random moments, give the same command again, and compare with an unbroken run.

    python -m benchmarks.kill_points --points 24

The run is tiny, with dropout, an alpha search and three stages. Each attempt is a fork of this process, so
the libraries are imported once. An attempt announces every step and every change to the run's folder; it
gets SIGKILL a few milliseconds after a randomly chosen announcement. Needs Linux and no visible GPU.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from robust_mt import robustify
from tests.tiny import build_tiny
from tests.toy import toy_pairs

PHASES = ("starting", "training", "saving", "between stages", "delivering", "reporting")
CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")

Tell = Callable[[str], None]
Job = Callable[[Path, list[TrainerCallback]], Any]


def add_dropout(model: Path, folder: Path) -> Path:
    """A copy of a Marian checkpoint whose training depends on the random generator's state."""
    config = shutil.copytree(model, folder) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dropout": 0.1, "encoder_layerdrop": 0.1}))
    return folder


def tiny_run(model: Path, **overrides: Any) -> Job:
    settings = {"num_stages": 3, "stage_steps": 6, "eval_steps": 3, "save_steps": 2, "keep_stages": 2}
    settings |= {"alpha": [0.5, 1.5], "learning_rate": 3e-3, "max_tokens": 64, "max_valid_pairs": 8}
    settings |= {"metric_for_best_model": "loss", "max_test_pairs": 8, "precision": "fp32"}
    settings |= {"selection": "best", **overrides}
    return lambda folder, callbacks: robustify(
        model, toy_pairs(120), recipe="data-switch", output_dir=folder, callbacks=callbacks, **settings
    )


def phase_of(path: Path, folder: Path, training: bool) -> str:
    if training:
        return "saving"
    if (folder / "summary.json").exists():
        return "reporting"
    if path.relative_to(folder).parts[:1] in [("model",), (".model.partial",), (".summary.json.partial",)]:
        return "delivering"
    return "between stages" if any(folder.glob("stage-*")) else "starting"


class Announcer(TrainerCallback):
    def __init__(self, folder: Path, tell: Tell) -> None:
        self.folder, self.tell, self.training = folder, tell, False

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.training = True
        self.tell("training")

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.training = False

    def audit(self, event: str, details: tuple) -> None:
        changes = event in CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if changes and (path := Path(str(details[0]))).is_relative_to(self.folder):
            self.tell(phase_of(path, self.folder, self.training))


def _work(job: Job, folder: Path, tell: Tell) -> None:
    # OpenMP's threads do not survive a fork.
    torch.set_num_threads(1)
    announcer = Announcer(folder, tell)
    sys.addaudithook(announcer.audit)
    job(folder, [announcer])


def attempt(job: Job, folder: Path, kill_at: int | None = None, delay: float = 0.0) -> list[str]:
    """Run the job in a fork, killed after announcement number `kill_at`. Returns all that it announced."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def tell(phase: str) -> None:
        writer.send(phase)
        if len(told) == kill_at:
            # Give way to the parent, which on a busy machine would otherwise kill far too late.
            time.sleep(0.005)
        told.append(phase)

    told: list[str] = []
    process = context.Process(target=_work, args=(job, folder, tell))
    process.start()
    writer.close()
    try:
        while True:
            told.append(reader.recv())
            if len(told) - 1 == kill_at:
                time.sleep(0.005 + delay)
                process.kill()
    except EOFError:
        process.join()
    if process.exitcode != (0 if kill_at is None else -signal.SIGKILL):
        raise RuntimeError(f"The attempt in {folder} ended with code {process.exitcode}.")
    return told


def result(folder: Path) -> dict[str, Any]:
    """The delivered weights' bytes, what each stage chose, and which files are left."""
    summary = json.loads((folder / "summary.json").read_text())
    report = folder / "report.json"
    return {
        "weights": (folder / "model" / "model.safetensors").read_bytes(),
        "stages": [(stage["checkpoint"], stage["scores"]) for stage in summary["stages"]],
        "tokens": summary["target_tokens"],
        "scores": report.exists() and json.loads(report.read_text())["scores"],
        "files": sorted(path.relative_to(folder) for path in folder.rglob("*")),
    }


def kill_and_resume(job: Job, folder: Path, unbroken: list[str], phase: str, rng: random.Random) -> str:
    """Kill the job at a random point of a phase, and let it finish. Returns the phase that it died in."""
    points = [number for number, name in enumerate(unbroken[:-1]) if name == phase]
    died_in = attempt(job, folder, rng.choice(points), rng.uniform(0, 0.003))[-1]
    attempt(job, folder)
    return died_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, deaths, failures = random.Random(args.seed), Counter[str](), 0
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        job = tiny_run(add_dropout(build_tiny("marian", root / "tiny"), root / "with-dropout"))
        unbroken = attempt(job, root / "unbroken")
        expected = result(root / "unbroken")
        for point in range(args.points):
            folder = root / f"point-{point}"
            died_in = kill_and_resume(job, folder, unbroken, PHASES[point % len(PHASES)], rng)
            wrong = [key for key, value in result(folder).items() if value != expected[key]]
            print(
                f"{point + 1:3}  killed while {died_in:15} {f'DIFFERS in {wrong}' if wrong else 'identical'}"
            )
            deaths[died_in] += 1
            failures += bool(wrong)
    print(f"{args.points - failures} of {args.points} identical. Kills: {dict(deaths)}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
