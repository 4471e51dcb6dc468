"""The speed-ups of a training step, put together."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from robust_mt.speedups import enabled
from robust_mt.speedups.attention import eager_attention
from robust_mt.speedups.casting import CastWeights
from robust_mt.speedups.dropout import CheapDropout
from robust_mt.speedups.matmul import fast_matmuls


def training_kernels(model: Any) -> ExitStack:
    """`fast_matmuls`, and on a CPU plain attention, which on sentences beats the fused kernel."""
    undo = fast_matmuls(model)
    if enabled() and model.device.type == "cpu":
        undo.enter_context(eager_attention(model.get_encoder(), model.get_decoder()))
    return undo


def speed_up_frozen(model: nn.Module, dtype: torch.dtype | None) -> None:
    """Change a frozen model for good."""
    for layer, weight in CastWeights(model, dtype if enabled() else None).frozen().items():
        layer.weight = nn.Parameter(weight, requires_grad=False)
    training_kernels(model)


class ForwardSpeedups:
    """Calling this gives the context for one forward pass of `model`."""

    def __init__(self, model: nn.Module, args: Any, dtype: torch.dtype | None, is_sharded: bool) -> None:
        # A pass that is recomputed or compiled would see neither our weights nor our masks.
        usable = enabled() and not (args.gradient_checkpointing or args.torch_compile)
        self.casts = CastWeights(model, dtype if usable and not is_sharded else None)
        self.has_dropout = usable and args.device.type == "cpu" and args.dropout != 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.casts.in_use(), CheapDropout() if self.has_dropout else ExitStack():
            yield


@contextmanager
def sparse_lookups(tables: Iterable[nn.Module], head: Tensor | None) -> Iterator[None]:
    """Embeddings that are tied to the head add their few rows to the gradient that the loss gives it.

    Each lookup would otherwise fill a matrix of the vocabulary's size. On a GPU that is the cheaper way.
    """
    tied = [t for t in tables if isinstance(t, nn.Embedding) and t.weight is head and not t.sparse]
    tied = [table for table in tied if table.weight.is_cpu and enabled()]
    for table in tied:
        table.sparse = True
    try:
        yield
    finally:
        for table in tied:
            table.sparse = False
