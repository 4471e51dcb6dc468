"""Pairs of texts in, a batch of clean and noised views out."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from robust_mt.data.token_noise import Seed, TokenNoise
from robust_mt.models import Codec
from robust_mt.noise import Curriculum, Noise

Examples = Sequence[Mapping[str, Any]]

MODEL_INPUTS = ("input_ids", "attention_mask", "decoder_input_ids", "labels")


def encode_pairs(codec: Codec, examples: Examples) -> tuple[list[list[int]], list[list[int]]]:
    """The sources' and the targets' ids. An example with a `target_lang` is of another direction."""
    return _encode(codec, examples, "source"), _encode(codec, examples, "target")


def _encode(codec: Codec, examples: Examples, side: str) -> list[list[int]]:
    encoded: dict[int, list[int]] = {}
    for language in {example.get("target_lang") for example in examples}:
        rows = [row for row, example in enumerate(examples) if example.get("target_lang") == language]
        own = codec.towards(language)
        encode = own.encode_source if side == "source" else own.encode_target
        encoded |= zip(rows, encode(examples[row][side] for row in rows), strict=True)
    return [encoded[row] for row in range(len(examples))]


def collate_ids(codec: Codec, sources: list[list[int]], targets: list[list[int]]) -> dict[str, Any]:
    """The clean view. `target_positions` indexes the real tokens of the flattened labels."""
    input_ids, attention_mask = codec.pad(sources)
    labels, real = codec.pad(targets, -100)
    return {
        "input_ids": input_ids,
        "attention_mask": attention_mask,
        "decoder_input_ids": codec.pad([codec.decoder_input(target) for target in targets])[0],
        "labels": labels,
        "target_positions": real.flatten().nonzero()[:, 0],
    }


@dataclass
class CurriculumNoiseCollator:
    """Algorithm 1 of Miao et al. (2022): draw one ratio for the step, and noise every source with it.

    An example has `source` and `target`. `RobustSeq2SeqTrainer` adds `index`, `step` and `steps`, and the
    noise is then a pure function of those, `seed` and `stage`. Without them the curriculum stands at its
    end, and the batch's own texts seed the noise. An example with `typed` text has that as its noised view.

    Args:
        noise: None gives the clean view alone, with the step's `noise_ratio`.
        probability: The share of the examples whose noised view is noised at all.
    """

    codec: Codec
    noise: Noise | TokenNoise | None
    curriculum: Curriculum
    seed: int = 0
    stage: int = 1
    probability: float = 1.0

    def __call__(self, examples: Examples) -> dict[str, Any]:
        texts = [example["source"] for example in examples]
        sources, targets = encode_pairs(self.codec, examples)
        batch = collate_ids(self.codec, sources, targets)

        step, steps = examples[0].get("step"), examples[0].get("steps")
        seed: Seed = (self.seed, self.stage) if steps else (self.seed, self.stage, *texts)
        if step is None or steps is None:
            step, steps = 10**6 - 1, 10**6
        batch["noise_ratio"] = ratio = self.curriculum.ratio(step, steps, seed)
        if self.noise is None:
            return batch

        seeds = [(*seed, step, example.get("index", row)) for row, example in enumerate(examples)]
        chosen = [(row, seed) for row, seed in enumerate(seeds) if self.is_noised(seed)]
        if isinstance(self.noise, TokenNoise):
            noised, read = list(sources), list(targets)
            if self.noise.deviation:
                batch["embedding_noise"] = self.noise.deviation * torch.tensor(
                    list(map(self.is_noised, seeds))
                )
            for row, seed in chosen:
                noised[row] = self.noise.source(sources[row], ratio, seed)
                read[row] = self.noise.target(targets[row], seed)
            batch["noised_decoder_input_ids"] = self.codec.pad(list(map(self.codec.decoder_input, read)))[0]
        else:
            for row, seed in chosen:
                texts[row] = self.noise(texts[row], ratio, seed)
            views = [{**e, "source": e.get("typed") or text} for e, text in zip(examples, texts, strict=True)]
            noised = _encode(self.codec, views, "source")
        # Noise can push a source past the model's limit. Cutting it would teach the model to invent the rest.
        noised = [n if len(n) <= self.codec.max_length else s for n, s in zip(noised, sources, strict=True)]
        batch["noised_input_ids"], batch["noised_attention_mask"] = self.codec.pad(noised)
        return batch

    def is_noised(self, seed: tuple[Any, ...]) -> bool:
        return self.probability == 1 or random.Random(repr((*seed, "mix"))).random() < self.probability

    def noised_only(self, examples: Examples) -> dict[str, Any]:
        """The noised view under a model's own argument names: a `data_collator` for a stock trainer."""
        batch = self(examples)
        return {name: batch.get(f"noised_{name}", batch[name]) for name in MODEL_INPUTS}
