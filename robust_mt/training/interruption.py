"""Ctrl-C and SIGTERM save a checkpoint before they stop a stage. So does the clock, now and then."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import gather_object, reduce
from transformers import TrainerCallback

logger = logging.getLogger(__name__)

SIGNALS = (signal.SIGINT, signal.SIGTERM)
SECONDS_BETWEEN_SAVES = 900

# A launcher passes on the Ctrl-C that the terminal has sent already, so only a later one means "at once".
SECONDS_OF_ECHO = 2

# Processes must agree to stop, and asking makes the host wait for the device.
STEPS_BETWEEN_VOTES = 5


def spare_worker(_: int) -> None:
    """Make a data-loader worker obey its parent's signals alone: the parent needs it until it has saved."""
    if not hasattr(signal, "sigwaitinfo"):
        return

    def watch() -> None:
        while (
            received := signal.sigwaitinfo(SIGNALS)
        ).si_signo != signal.SIGTERM or received.si_pid != parent:
            pass
        os._exit(0)

    parent = os.getppid()
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    threading.Thread(target=watch, daemon=True).start()


class Interruption(TrainerCallback):
    """Stock `enable_jit_checkpoint` hears SIGTERM alone, 3 seconds late, and may save within a step.

    A run that resumed from there would differ from an unbroken one.
    """

    def __init__(self) -> None:
        self._signalled_at: float | None = None
        self._handlers: dict[signal.Signals, Any] = {}
        self._saved_at = time.monotonic()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Once training begins, hold signals back until a step is saved. Then raise `KeyboardInterrupt`."""
        try:
            yield
            signalled = gather_object([self._signalled_at is not None])
        finally:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        if any(signalled):
            raise KeyboardInterrupt("A checkpoint is saved: the same command resumes from it.")

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._on_signal) for number in SIGNALS}

    def _on_signal(self, number: int, _: Any) -> None:
        if self._signalled_at is None:
            self._signalled_at = time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._signalled_at > SECONDS_OF_ECHO:
            raise KeyboardInterrupt("The same command resumes from the last complete checkpoint.")

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        votes = [self._signalled_at is not None, time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES]
        if args.world_size > 1:
            if state.global_step % STEPS_BETWEEN_VOTES:
                return
            votes = reduce(torch.tensor(votes, dtype=torch.int32, device=args.device), "sum").bool().tolist()
        if votes[0]:
            logger.info("Saving a checkpoint, and then stopping. Ctrl-C again stops at once.")
        control.should_training_stop |= votes[0]
        control.should_save |= any(votes)

    def on_save(self, *_: Any, **__: Any) -> None:
        self._saved_at = time.monotonic()
