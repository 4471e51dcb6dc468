"""Dropout with cheaper masks on a CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class _Masked(torch.autograd.Function):
    """Keeps one byte an element for the backward pass; stock dropout on a CPU keeps a float."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, keep: Tensor, scale: float) -> Tensor:
        ctx.keep, ctx.scale = keep, scale
        return keep.to(values.dtype).mul_(values).mul_(scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.keep.to(gradient.dtype).mul_(gradient).mul_(ctx.scale), None, None


def cheap_dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """16 random bits an element. The seed comes from torch's generator, so runs resume exactly."""
    if not training or p == 0:
        return input
    dropped, size = min(round(p * 2**16), 2**16 - 1), input.numel()
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(size // 4 + 1).view(np.uint16)
    keep = torch.from_numpy((bits[:size] >= dropped).view(np.uint8)).view(input.shape)
    return _Masked.apply(input, keep, 2**16 / (2**16 - dropped))


class CheapDropout(TorchFunctionMode):
    """Within this context, `functional.dropout` is `cheap_dropout`. `bernoulli_` is slow on a CPU."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        return (cheap_dropout if func is nn.functional.dropout else func)(*args, **(kwargs or {}))
