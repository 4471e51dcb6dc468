"""Running a model for its outputs alone, quickly and without a trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from robust_mt.models.precision import AUTOCAST_TYPES


def onednn_linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    # Accelerate turns autocast back on inside the `forward` of a model that it has prepared.
    if torch.is_autocast_enabled("cpu") or torch.is_grad_enabled():
        return nn.functional.linear(inputs, layer.weight, layer.bias)
    return torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")


def onednn_layers(model: Any) -> list[nn.Linear]:
    """The linear layers to run through oneDNN, as `torch.compile` does, in the same fp32.

    Eager PyTorch gives their products to MKL, which on AMD processors takes over twice as long.
    """
    usable = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    if not usable or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return []
    return [
        layer
        for layer in model.modules()
        # A subclass, or a layer that another library has wrapped, may do more than multiply.
        if type(layer) is nn.Linear
        and type(layer.weight) is nn.Parameter
        and "forward" not in vars(layer)
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
    ]


@contextmanager
def inference(model: Any, precision: str) -> Iterator[None]:
    """Run a model at `precision`, whatever autocast the caller is in, and leave it and the RNG as found."""
    dtype = AUTOCAST_TYPES[precision]
    modes = [(module, module.training) for module in model.modules()]
    # Autocast keeps its converted copy only of a weight that wants a gradient; others it converts every step.
    frozen = [p for p in model.parameters() if dtype and p.dtype == torch.float32 and not p.requires_grad]
    layers = [] if dtype else onednn_layers(model)
    model.eval()
    try:
        for layer in layers:
            vars(layer)["forward"] = partial(onednn_linear, layer)
        for parameter in frozen:
            parameter.requires_grad_(True)
        # LayerDrop draws random numbers even in evaluation mode.
        with (
            torch.random.fork_rng(devices=[]),
            torch.no_grad(),
            torch.autocast(model.device.type, dtype=dtype, enabled=dtype is not None),
        ):
            yield
    finally:
        # Inside a caller's autocast, copies made without gradients would serve the next training step.
        torch.clear_autocast_cache()
        for parameter in frozen:
            parameter.requires_grad_(False)
        for layer in layers:
            vars(layer).pop("forward", None)
        for module, training in modes:
            module.training = training
