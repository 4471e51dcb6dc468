"""One progress bar for all the stages of a run, with the time left."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import datasets
from tqdm.auto import tqdm
from transformers import TrainerCallback

from robust_mt.training.selection import METRIC_NAMES

logger = logging.getLogger(__name__)


@contextmanager
def without_dataset_bars() -> Iterator[None]:
    """`datasets` leaves a bar on the screen, or in the log, for each short pass over a run's text."""
    shown = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            datasets.enable_progress_bars()


class RunProgress(TrainerCallback):
    def __init__(self, label: str, steps_before: int, steps_in_run: int) -> None:
        self.label, self.steps_before, self.steps_in_run = label, steps_before, steps_in_run
        self.bar = tqdm(disable=True)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar = tqdm(
            desc=self.label,
            total=self.steps_in_run,
            initial=self.steps_before + state.global_step,
            unit="step",
            smoothing=0,
            # A log file keeps every redrawing.
            mininterval=1 if sys.stderr.isatty() else 60,
            maxinterval=60,
            delay=1,
            leave=False,
            dynamic_ncols=True,
            disable=args.disable_tqdm or not state.is_world_process_zero,
        )

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "tokens_per_second" in logs:
            speed = f"loss {logs['loss']:.3f}, {logs['tokens_per_second']:,.0f} tokens/s"
            self.bar.set_postfix_str(speed, refresh=False)
        elif "eval_score" in logs:
            if sys.stderr.isatty():
                self.bar.clear()
            logger.info("%s, step %d: %s", self.label, state.global_step, describe_scores(args, logs))

    def close(self) -> None:
        self.bar.close()


def describe_scores(args: Any, scores: Any) -> str:
    name = METRIC_NAMES[args.metric_for_best_model]
    text = f"validation {name} {scores['eval_clean']:.2f} clean, {scores['eval_noised']:.2f} noised"
    return text + (f", {scores['eval_sampled']:.2f} against samples" if "eval_sampled" in scores else "")
