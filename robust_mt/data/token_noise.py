"""Noise on subword ids, which only exists once there is a tokenizer. The prefix, tags and end token stay."""

import math
import random
from abc import ABC, abstractmethod
from typing import Literal

import torch
from torch.nn.functional import normalize

from robust_mt.models import Codec
from robust_mt.noise import load_noise

Seed = tuple[int | str, ...]


class TokenNoise(ABC):
    # The deviation of Gaussian noise, which the loss adds to the source's embeddings.
    deviation = 0.0

    def __init__(self, codec: Codec) -> None:
        self.codec = codec

    def _ordinary_ids(self, side: Literal["source", "target"]) -> list[int]:
        return sorted(set(range(self.codec.vocab_size(side))) - self.codec.reserved_ids(side))

    def source(self, ids: list[int], ratio: float, seed: Seed) -> list[int]:
        start, stop = self.codec.source_specials[0], len(ids) - self.codec.source_specials[1]
        return ids[:start] + self._source_text(ids[start:stop], ratio, seed) + ids[stop:]

    @abstractmethod
    def _source_text(self, ids: list[int], ratio: float, seed: Seed) -> list[int]: ...

    def target(self, ids: list[int], seed: Seed) -> list[int]:
        """What the decoder reads in the noised view. The labels stay clean."""
        return ids


class SubwordNoise(TokenNoise):
    """Delete, replace and swap on subwords, as in the code of Miao et al. (2022)."""

    def __init__(self, codec: Codec) -> None:
        super().__init__(codec)
        # Ids are spelled as words, so that the word noise serves both units.
        self._noise = load_noise("paper", vocabulary=[f"t{i}" for i in self._ordinary_ids("source")])

    def _source_text(self, ids: list[int], ratio: float, seed: Seed) -> list[int]:
        return [int(word[1:]) for word in self._noise(" ".join(f"t{i}" for i in ids), ratio, seed).split()]


class SwitchOut(TokenNoise):
    """Wang et al. (2018): on each side, replace `n` tokens at random, with `P(n) ∝ exp(-n / temperature)`."""

    def __init__(self, codec: Codec, temperature: float = 1.0) -> None:
        super().__init__(codec)
        self.temperature = temperature
        self._source_ids, self._target_ids = self._ordinary_ids("source"), self._ordinary_ids("target")

    def _switch(self, ids: list[int], vocabulary: list[int], seed: Seed) -> list[int]:
        rng = random.Random(repr(seed))
        counts = range(len(ids) + 1)
        (count,) = rng.choices(counts, [math.exp(-n / self.temperature) for n in counts])
        switched = list(ids)
        for position in rng.sample(range(len(ids)), count):
            first, second = rng.sample(vocabulary, 2)
            switched[position] = first if first != ids[position] else second
        return switched

    def _source_text(self, ids: list[int], ratio: float, seed: Seed) -> list[int]:
        return self._switch(ids, self._source_ids, (*seed, "source"))

    def target(self, ids: list[int], seed: Seed) -> list[int]:
        start, stop = self.codec.target_specials[0], len(ids) - self.codec.target_specials[1]
        return ids[:start] + self._switch(ids[start:stop], self._target_ids, (*seed, "target")) + ids[stop:]


class SimilarTokens(TokenNoise):
    """Cheng et al. (2018): replacements are drawn by the softmax of their embeddings' cosine similarity."""

    def __init__(self, codec: Codec, embeddings: torch.Tensor) -> None:
        super().__init__(codec)
        self._ids = torch.tensor(self._ordinary_ids("source"))
        self._directions = normalize(embeddings.detach().float().cpu(), dim=1)
        self._candidates = self._directions[self._ids]

    def _source_text(self, ids: list[int], ratio: float, seed: Seed) -> list[int]:
        rng, replaced = random.Random(repr(seed)), list(ids)
        positions = rng.sample(range(len(ids)), math.ceil(ratio * len(ids)))
        old = torch.tensor([ids[position] for position in positions], dtype=torch.long)
        weights = (self._directions[old] @ self._candidates.T).exp() * (self._ids != old[:, None])
        for position, bounds in zip(positions, weights.double().cumsum(1), strict=True):
            replaced[position] = int(
                self._ids[torch.searchsorted(bounds, rng.random() * bounds[-1], right=True)]
            )
        return replaced


class GaussianNoise(TokenNoise):
    """Cheng et al. (2018), at the feature level: the tokens stay as they are."""

    deviation = 0.01

    def _source_text(self, ids: list[int], ratio: float, seed: Seed) -> list[int]:
        return ids
