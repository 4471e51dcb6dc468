"""Linear layers' weights in autocast's precision, ahead of autocast.

Autocast would cast frozen weights again at every step. And T5 widens its largest activations to the type of
the next weight, only for autocast to narrow them again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class CastWeights:
    """Frozen weights are cast once, and trained ones in each pass. Tied embeddings are left alone."""

    def __init__(self, model: Any, dtype: torch.dtype | None) -> None:
        self.dtype, self.head = dtype, model.get_output_embeddings()
        layers = [m for m in model.modules() if type(m) is nn.Linear and isinstance(m.weight, nn.Parameter)]
        self.layers = [m for m in layers if dtype and m.weight.dtype == torch.float32]
        self._frozen: dict[nn.Linear, Tensor] = {}

    def frozen(self) -> dict[nn.Linear, Tensor]:
        """Found at each call, since a checkpoint may be loaded first, and a callback may unfreeze a layer."""
        known, layers = self._frozen, (m for m in self.layers if not m.weight.requires_grad)
        self._frozen = {m: known[m] if m in known else m.weight.to(self.dtype) for m in layers}
        return self._frozen

    @contextmanager
    def in_use(self) -> Iterator[None]:
        # The loss sums the head's gradient over its chunks, and needs fp32 for that.
        trained = (m for m in self.layers if m.weight.requires_grad and m is not self.head)
        weights = self.frozen() | {layer: layer.weight.to(self.dtype) for layer in trained}
        for layer, weight in weights.items():
            # An attribute hides the parameter. Assigning in the usual way would accept nothing but a leaf.
            vars(layer)["weight"] = weight
        try:
            yield
        finally:
            for layer in weights:
                del vars(layer)["weight"]
