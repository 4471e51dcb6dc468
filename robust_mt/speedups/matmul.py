"""The fastest of torch's own CPU kernels for matrix multiplication, where it picks another."""

from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from robust_mt.speedups import enabled


@cache
def _has_onednn() -> bool:
    built = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return built and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def _suits_onednn(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and _has_onednn() and enabled()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` without gradient, through oneDNN as `torch.compile` does it, in the same fp32.

    Eager PyTorch gives them to MKL, which on AMD processors takes over twice as long.
    """
    if _suits_onednn(weight) and inputs.numel():
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return nn.functional.linear(inputs, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs if weight.requires_grad else None, weight)
        # The kernel returns a view, which autograd would not let the model change in place.
        return linear(inputs, weight, bias).detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        rows = gradient.reshape(-1, len(weight))
        return (
            linear(gradient, weight.T) if wanted[0] else None,
            linear(rows.T, inputs.reshape(len(rows), -1).T) if wanted[1] else None,
            rows.sum(0) if wanted[2] else None,
        )


def _forward(layer: Any, inputs: Tensor) -> Tensor:
    if torch.is_autocast_enabled("cpu"):
        return nn.functional.linear(inputs, layer.weight, layer.bias)
    return (_Linear.apply if torch.is_grad_enabled() else linear)(inputs, layer.weight, layer.bias)


def fast_matmuls(model: nn.Module) -> ExitStack:
    """Send the model's fp32 layers through `linear`, until the stack that this returns is closed."""
    undo = ExitStack()
    for layer in model.modules():
        # A subclass, or a layer that another library has wrapped, may do more than multiply.
        plain = type(layer) is nn.Linear and "forward" not in vars(layer)
        if plain and type(layer.weight) is nn.Parameter and _suits_onednn(layer.weight):
            vars(layer)["forward"] = partial(_forward, layer)
            undo.callback(vars(layer).pop, "forward", None)
    return undo
