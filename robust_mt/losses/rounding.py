"""Linear layers' weights in autocast's precision, ahead of autocast.

Autocast would round frozen weights again at every step. And T5 widens its largest activations to the type
of the next weight, only for autocast to narrow them again.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


def _install(weights: Mapping[nn.Linear, Tensor]) -> None:
    for layer, weight in weights.items():
        # As `torch.func.functional_call` does: assigning would accept nothing but a leaf.
        layer._parameters["weight"] = weight  # type: ignore[assignment]


class RoundedWeights:
    """Frozen weights are rounded once, and trained ones in each pass. Tied embeddings are left alone."""

    def __init__(self, model: Any = None, dtype: torch.dtype | None = None) -> None:
        self.dtype = dtype
        layers = [m for m in model.modules() if type(m) is nn.Linear] if dtype else []
        layers = [m for m in layers if m.weight.dtype == torch.float32 and "weight" in m._parameters]
        self.frozen = {
            m: nn.Parameter(m.weight.to(dtype), False) for m in layers if not m.weight.requires_grad
        }
        # The loss sums the head's gradient over its chunks, and needs fp32 for that.
        self.trained = [m for m in layers if m not in self.frozen and m is not model.get_output_embeddings()]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        own = {layer: layer.weight for layer in (*self.frozen, *self.trained)}
        _install({**self.frozen, **{layer: layer.weight.to(self.dtype) for layer in self.trained}})
        try:
            yield
        finally:
            _install(own)


def frozen_copy(model: nn.Module, dtype: torch.dtype | None) -> nn.Module:
    frozen = copy.deepcopy(model).requires_grad_(False).eval()
    _install(RoundedWeights(frozen, dtype).frozen)
    return frozen
