"""A stage's checkpoints: sealed once complete, checked before use, and pruned."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from robust_mt.files import checksum, write_text
from robust_mt.training.processes import on_main
from robust_mt.training.selection import Selection

logger = logging.getLogger(__name__)

SEAL = "checksums.json"
RESUME_STATE = ("optimizer*", "scheduler.pt", "scaler.pt", "rng_state*")


def _resume_state(checkpoint: Path) -> list[Path]:
    return [path for pattern in RESUME_STATE for path in checkpoint.glob(pattern)]


def seal(checkpoint: Path) -> None:
    """Written last, so a checkpoint without it was cut short."""
    files = [path for path in checkpoint.iterdir() if path.is_file() and path.name != SEAL]
    write_text(checkpoint / SEAL, json.dumps({path.name: checksum(path) for path in files}))


def is_intact(checkpoint: Path, weights_only: bool = False) -> bool:
    try:
        checksums = json.loads((checkpoint / SEAL).read_text())
        needed = [name for name in checksums if name.endswith(".safetensors") or not weights_only]
        return all(checksum(checkpoint / name) == checksums[name] for name in needed)
    except (OSError, ValueError):
        return False


def checkpoints_in(folder: Path) -> list[Path]:
    """Newest first."""
    steps = {path: path.name.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*")}
    return sorted((path for path in steps if steps[path].isdecimal()), key=lambda path: -int(steps[path]))


def best_checkpoint(folder: Path, history: list[dict[str, Any]], selection: Selection) -> Path | None:
    best = selection.best(history)
    return folder / f"checkpoint-{best['step']}" if best else None


def remove(path: Path) -> None:
    if path.is_dir():
        # Without its seal, what a kill leaves behind is not mistaken for a damaged checkpoint.
        (path / SEAL).unlink(missing_ok=True)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def resume_point(folder: Path, selection: Selection) -> Path | None:
    """The newest checkpoint that the stage can go on from. Those after it are deleted."""
    for checkpoint in checkpoints_in(folder):
        if is_intact(checkpoint):
            history = json.loads((checkpoint / "trainer_state.json").read_text())["log_history"]
            best = best_checkpoint(folder, history, selection)
            if best is None or is_intact(best, weights_only=True):
                return checkpoint
            logger.warning("%s is damaged. Training goes back to before it.", best)
        elif (checkpoint / SEAL).exists():
            logger.warning("%s is damaged. Training goes back to before it.", checkpoint)
        remove(checkpoint)
    return None


def keep_only_weights_of(best: Path | None, folder: Path) -> None:
    """Prune a finished stage."""
    for checkpoint in checkpoints_in(folder):
        for path in _resume_state(checkpoint) if checkpoint == best else [checkpoint]:
            remove(path)


class CheckpointKeeper(TrainerCallback):
    """Saves whatever is validated, and keeps the best checkpoint and the `recent` newest."""

    def __init__(self, selection: Selection, recent: int) -> None:
        self.selection, self.recent = selection, recent

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # The last step is a candidate, also when a user's callback ends the stage early.
        control.should_evaluate |= control.should_training_stop
        control.should_save |= control.should_evaluate

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        on_main(self._seal_and_prune, Path(args.output_dir), state)

    def _seal_and_prune(self, folder: Path, state: Any) -> None:
        seal(folder / f"checkpoint-{state.global_step}")
        best = best_checkpoint(folder, state.log_history, self.selection)
        for checkpoint in checkpoints_in(folder)[self.recent :]:
            if checkpoint != best:
                remove(checkpoint)
