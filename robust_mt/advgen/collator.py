"""Clean batches, with every random number that AdvGen will need for them.

Drawing here makes an example's draws independent of its batch and its process. It also fixes the size of
every tensor in advance, so that a step never waits for the device.
"""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor

from robust_mt.config.advgen import ATTACK_RATIO, AdvGenSettings
from robust_mt.data.collator import CurriculumNoiseCollator, Examples
from robust_mt.models import Codec
from robust_mt.models.segmenters import SIDES, Side
from robust_mt.noise import Curriculum
from robust_mt.noise.base import count_at, generator


def tokens_of(batch: dict[str, Any], side: Side) -> tuple[Tensor, Tensor]:
    """A side's ids, and the mask of the real ones. The target is the labels, not the decoder's input."""
    if side == "source":
        return batch["input_ids"], batch["attention_mask"].bool()
    return batch["labels"].clamp_min(0), batch["labels"] >= 0


class Editable:
    """Tells the user's text from the prefix, tags, special tokens and padding."""

    def __init__(self, codec: Codec, side: Side) -> None:
        self.before, self.after = codec.source_specials if side == "source" else codec.target_specials
        self.ordinary = torch.ones(codec.vocab_size(side), dtype=torch.bool)
        self.ordinary[sorted(codec.reserved_ids(side))] = False

    def __call__(self, ids: Tensor, real: Tensor) -> Tensor:
        places, ends = torch.arange(ids.shape[1]), real.sum(1, keepdim=True) - self.after
        return self.ordinary[ids] & (places >= self.before) & (places < ends)


class AdvGenCollator:
    """The clean view and the step's `noise_ratio`, and for each side:

    - `SIDE_position_draws`: an exponential variate for each editable token, and infinity elsewhere.
    - `SIDE_slots`: the first `ceil(ratio * editable tokens)` places of each row, flattened.
    - `SIDE_candidate_draws`: a uniform variate for each slot, which picks a candidate under random choice.
    - `SIDE_lm_sample`: the flattened positions that the LM's loss is taken at.

    Args:
        curriculum: Sets the source's ratio. The default is the paper's fixed one.
        probability: The share of the examples that are perturbed at all.
    """

    def __init__(
        self,
        codec: Codec,
        settings: AdvGenSettings | None = None,
        curriculum: Curriculum | None = None,
        seed: int = 0,
        stage: int = 1,
        probability: float = 1.0,
    ) -> None:
        self.settings = settings or AdvGenSettings()
        if not self.settings.advgen_source:
            curriculum = Curriculum(0.0)
        curriculum = curriculum or Curriculum(ATTACK_RATIO, "fixed-ratio")
        self.clean = CurriculumNoiseCollator(codec, None, curriculum, seed, stage, probability)
        self.editable = {side: Editable(codec, side) for side in SIDES}

    def __call__(self, examples: Examples) -> dict[str, Any]:
        batch = self.clean(examples)
        step = examples[0].get("step")
        when = tuple(example["source"] for example in examples) if step is None else step
        seeds = [(self.clean.seed, self.clean.stage, when, e.get("index", n)) for n, e in enumerate(examples)]
        chosen = [self.clean.is_noised(seed) for seed in seeds]
        for side, ratio in zip(SIDES, (batch["noise_ratio"], self.settings.advgen_target_ratio), strict=True):
            editable = self.editable[side](*tokens_of(batch, side))
            draws = self._draw(editable, [ratio * c for c in chosen], [generator(s, side) for s in seeds])
            batch |= {f"{side}_{name}": tensor for name, tensor in draws.items()}
        return batch

    def _draw(self, editable: Tensor, ratios: Sequence[float], rngs: Sequence[Random]) -> dict[str, Tensor]:
        sizes = editable.sum(1).tolist()
        variates = [rng.random() for rng, n in zip(rngs, sizes, strict=True) for _ in range(3 * n)]
        position, candidate, lm_sample = torch.tensor(variates, dtype=torch.float64).view(-1, 3).T
        counts = torch.tensor(list(map(count_at, ratios, sizes)))
        in_use = (editable.cumsum(1) <= counts[:, None])[editable]
        return {
            "position_draws": torch.full(editable.shape, math.inf).masked_scatter(
                editable, -(-position).log1p().float()
            ),
            "slots": (torch.arange(editable.shape[1]) < counts[:, None]).flatten().nonzero()[:, 0],
            "candidate_draws": candidate[in_use].float(),
            "lm_sample": editable.flatten().nonzero()[lm_sample < self.settings.advgen_lm_sample, 0],
        }
