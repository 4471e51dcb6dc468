"""Ctrl-C and SIGTERM save a checkpoint before they stop a stage. So does the clock, now and then."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import reduce
from transformers import TrainerCallback

SECONDS_BETWEEN_SAVES = 900

# Processes must agree to stop, and asking makes the host wait for the device.
STEPS_BETWEEN_VOTES = 5


class Interruption(TrainerCallback):
    def __init__(self) -> None:
        self._signalled = self._stopping = False
        self._saved_at = time.monotonic()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Hold signals back until the step is saved, then raise `KeyboardInterrupt`."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        before = {number: signal.signal(number, self._on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._signalled or self._stopping:
            raise KeyboardInterrupt("A checkpoint is saved: the same command resumes from it.")

    def _on_signal(self, *_: Any) -> None:
        # A launcher passes on the signal that the terminal has sent already, so a second must not abort.
        self._signalled = True

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        votes = [self._signalled, time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES]
        if args.world_size > 1:
            if state.global_step % STEPS_BETWEEN_VOTES:
                return
            votes = reduce(torch.tensor(votes, dtype=torch.int32, device=args.device), "sum").bool().tolist()
        self._stopping = votes[0]
        control.should_training_stop |= self._stopping
        control.should_save |= any(votes)

    def on_save(self, *_: Any, **__: Any) -> None:
        self._saved_at = time.monotonic()
