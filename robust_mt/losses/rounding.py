"""Frozen weights under autocast, which would round them again at every step."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

Weights = dict[nn.Linear, nn.Parameter]


def rounded_weights(model: nn.Module, dtype: torch.dtype | None) -> Weights:
    """The frozen linear layers' weights as autocast would make them. Tied embeddings are left alone."""
    if dtype is None:
        return {}
    layers = [m for m in model.modules() if isinstance(m, nn.Linear) and not m.weight.requires_grad]
    return {m: nn.Parameter(m.weight.to(dtype), False) for m in layers if m.weight.dtype == torch.float32}


def _install(weights: Weights) -> None:
    for layer, weight in weights.items():
        layer.weight = weight


@contextmanager
def using(weights: Weights) -> Iterator[None]:
    own = {layer: layer.weight for layer in weights}
    _install(weights)
    try:
        yield
    finally:
        _install(own)  # type: ignore[arg-type]


def frozen_copy(model: nn.Module, dtype: torch.dtype | None) -> nn.Module:
    frozen = copy.deepcopy(model).requires_grad_(False).eval()
    _install(rounded_weights(frozen, dtype))
    return frozen
