"""A stage's checkpoints: sealed once complete, checked before use, and pruned."""

import json
import logging
import shutil
from itertools import takewhile
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_utils import rotate_checkpoints

from robust_mt.distributed import on_main
from robust_mt.files import checksum, write_text
from robust_mt.integrity import checksums, is_there, mapping_in, reading
from robust_mt.layout import SEAL
from robust_mt.training.selection import Selection

logger = logging.getLogger(__name__)

RESUME_STATE = ("optimizer*", "scheduler.pt", "scaler.pt", "rng_state*")


def _resume_state(checkpoint: Path) -> list[Path]:
    return [path for pattern in RESUME_STATE for path in checkpoint.glob(pattern)]


def seal(checkpoint: Path) -> None:
    """Written last, so a checkpoint without it was cut short."""
    write_text(checkpoint / SEAL, json.dumps(checksums(checkpoint)))


def is_intact(checkpoint: Path, weights_only: bool = False) -> bool:
    """False for a checkpoint that was cut short or has changed. One that cannot be read is an error."""
    with reading(checkpoint):
        sealed = mapping_in(checkpoint / SEAL) if is_there(checkpoint) else {}
        needed = [checkpoint / name for name in sealed if name.endswith(".safetensors") or not weights_only]
        return bool(needed) and all(is_there(path) and checksum(path) == sealed[path.name] for path in needed)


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


def _can_resume(checkpoint: Path, selection: Selection) -> bool:
    damaged = checkpoint
    if is_intact(checkpoint):
        history = json.loads((checkpoint / "trainer_state.json").read_text())["log_history"]
        best = best_checkpoint(checkpoint.parent, history, selection)
        if best is None or is_intact(best, weights_only=True):
            return True
        damaged = best
    if (checkpoint / SEAL).exists():
        logger.warning("%s is damaged. Training goes back to before it.", damaged)
    return False


def resume_point(folder: Path, selection: Selection) -> Path | None:
    """The newest checkpoint that the stage can go on from. Once it is known, those after it are deleted."""
    checkpoints = checkpoints_in(folder)
    unusable = list(takewhile(lambda checkpoint: not _can_resume(checkpoint, selection), checkpoints))
    for checkpoint in unusable:
        remove(checkpoint)
    return next(iter(checkpoints[len(unusable) :]), None)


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
        is_older = best in checkpoints_in(folder)[self.recent :]
        rotate_checkpoints(str(folder), self.recent + is_older, best and str(best))
