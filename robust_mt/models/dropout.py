"""Dropout at another rate than the model's."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def _rate_names(module: nn.Module, rate: float) -> tuple[str, ...]:
    if isinstance(module, nn.Dropout):
        return ("p",)
    if rate == 0:
        return ("dropout", "activation_dropout", "layerdrop")
    # Attention modules call their own rate `dropout` too. Where a model has none there, it gets none.
    is_attention = type(module).__name__.endswith("Attention")
    return () if is_attention and not getattr(module, "dropout", 0) else ("dropout",)


@contextmanager
def dropout_rate(model: nn.Module, rate: float | None) -> Iterator[None]:
    """Train at this rate; 0 turns off LayerDrop too. The config, and so what is saved, stays as it is."""
    found = [
        (module, name, value)
        for module in model.modules()
        for name in (() if rate is None else _rate_names(module, rate))
        if isinstance(value := vars(module).get(name), float | int)
    ]
    for module, name, _ in found:
        setattr(module, name, rate)
    try:
        yield
    finally:
        for module, name, value in found:
            setattr(module, name, value)
