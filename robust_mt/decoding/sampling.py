"""Drawing translations from the model's distribution, with a generator of our own."""

from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList

from robust_mt.decoding.engine import Engine
from robust_mt.models import Translator

# Epsilon sampling (Hewitt et al. 2022): a token that is less likely than this is never drawn.
EPSILON, MOST_TOKENS = 0.02, 50


class Sampler(Engine):
    def __init__(self, translator: Translator, seed: int, precision: str | None = None) -> None:
        super().__init__(translator, 1, precision)
        self.generator = torch.Generator().manual_seed(seed)

    def generate(self, sources: list[list[int]], limit: int, **settings: Any) -> list[list[int]]:
        return super().generate(sources, limit, logits_processor=LogitsProcessorList([self._draw]))

    def _draw(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Scores under which greedy search takes the drawn token."""
        top = scores.softmax(-1).topk(min(MOST_TOKENS, scores.shape[-1]))
        weights = top.values * (top.values >= top.values[:, :1].clamp_max(EPSILON))
        drawn = torch.multinomial(weights.cpu(), 1, generator=self.generator).to(scores.device)
        return torch.full_like(scores, -torch.inf).scatter_(1, top.indices.gather(1, drawn), 0.0)
