"""What AdvGen reads from inside a model: its embeddings, the gradient by them, and its cross-attention."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from robust_mt.errors import RobustMTError
from robust_mt.models import Network
from robust_mt.models.segmenters import Side
from robust_mt.speedups.attention import eager_attention


def embedding_table(network: Network, side: Side) -> Tensor:
    return cast(Tensor, network.embedding(side).weight)


class EmbeddingTap:
    """Adds an offset, by default zero, to a side's embeddings. Its gradient is theirs, frozen or not."""

    offset: Tensor

    @contextmanager
    def on(self, network: Network, side: Side, offset: Tensor | None = None) -> Iterator[None]:
        """Run only this side's stack inside, since the two may share the module."""

        def add(module: nn.Module, inputs: Any, embedded: Tensor) -> Tensor:
            self.offset = (torch.zeros_like(embedded) if offset is None else offset).requires_grad_()
            return embedded + self.offset

        with network.embedding(side).register_forward_hook(add):
            yield


@contextmanager
def cross_attention(network: Network) -> Iterator[list[Tensor]]:
    """Collects each decoder call's `[batch, target, source]` attention: the mean of all layers and heads.

    Fused kernels never form the weights, so the decoder uses plain attention meanwhile.
    """
    decoder = cast(Any, network.model).get_decoder()
    found: list[Tensor] = []

    def ask(module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        return args, {**kwargs, "output_attentions": True}

    def keep(module: nn.Module, args: Any, output: Any) -> None:
        if not (layers := getattr(output, "cross_attentions", None)):
            raise RobustMTError(
                "This model gives no cross-attention, which AdvGen's target side needs. "
                "Set --advgen-target-ratio 0."
            )
        found.append(torch.stack([layer.detach().float().mean(1) for layer in layers]).mean(0))

    with (
        eager_attention(decoder),
        decoder.register_forward_pre_hook(ask, with_kwargs=True),
        decoder.register_forward_hook(keep),
    ):
        yield found
