"""Running a model for its outputs alone, quickly and without a trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from robust_mt.models.precision import AUTOCAST_TYPES
from robust_mt.speedups.matmul import fast_matmuls


@contextmanager
def inference(model: Any, precision: str) -> Iterator[None]:
    """Run a model at `precision`, whatever autocast the caller is in, and leave it and the RNG as found."""
    dtype = AUTOCAST_TYPES[precision]
    modes = [(module, module.training) for module in model.modules()]
    # Autocast keeps its converted copy only of a weight that wants a gradient; others it converts every step.
    frozen = [p for p in model.parameters() if dtype and p.dtype == torch.float32 and not p.requires_grad]
    model.eval()
    try:
        for parameter in frozen:
            parameter.requires_grad_(True)
        # LayerDrop draws random numbers even in evaluation mode.
        with (
            torch.random.fork_rng(devices=[]),
            torch.no_grad(),
            fast_matmuls(model),
            torch.autocast(model.device.type, dtype=dtype, enabled=dtype is not None),
        ):
            yield
    finally:
        # Inside a caller's autocast, copies made without gradients would serve the next training step.
        torch.clear_autocast_cache()
        for parameter in frozen:
            parameter.requires_grad_(False)
        for module, training in modes:
            module.training = training


@contextmanager
def on_device(model: Any, device: torch.device) -> Iterator[None]:
    """Let a model take up a device only while it is at work."""
    home = model.device
    model.to(device)
    try:
        yield
    finally:
        model.to(home)
