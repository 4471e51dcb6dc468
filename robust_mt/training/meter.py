"""The terms, tokens and time of the steps since the last log entry. Only reading it waits for the device."""

import time
from typing import Any

import torch
from accelerate import Accelerator
from transformers import TrainerCallback

from robust_mt.losses.hook import Losses


class Meter(TrainerCallback):
    """Its clock runs from the first step after a reading, so validation and saving are not counted."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._terms: Losses = {}
        self._ratios: list[float] = []
        self._tokens = 0
        self._since = 0.0

    def start(self) -> None:
        self._since = self._since or time.perf_counter()

    def add(self, terms: Losses) -> None:
        for name, value in terms.items():
            self._terms[name] = self._terms.get(name, 0) + value.detach().float()

    def count(self, tokens: int, noise_ratio: float) -> None:
        self._tokens += tokens
        self._ratios.append(noise_ratio)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Logging stops the clock, and checks the loss, so no ruined weights displace a good checkpoint.
        control.should_log |= control.should_save or control.should_evaluate or control.should_training_stop

    def read(self, accelerator: Accelerator) -> dict[str, float]:
        """Each term for a target token, over all processes, and the speed. Starts a new interval."""
        tokens = accelerator.reduce(torch.tensor(self._tokens, device=accelerator.device)).item()
        terms = {name: accelerator.reduce(value).item() / tokens for name, value in self._terms.items()}
        seconds = time.perf_counter() - self._since
        ratio = sum(self._ratios) / len(self._ratios)
        self._clear()
        return {
            **terms,
            "noise_ratio": ratio,
            "target_tokens": tokens,
            "seconds": seconds,
            "tokens_per_second": tokens / seconds,
        }
