"""Noise on subword ids, which only exists once there is a tokenizer. The prefix, tags and end token stay."""

import math
import random
from abc import ABC, abstractmethod
from typing import Literal

from robust_mt.models import Codec
from robust_mt.noise import load_noise

Seed = tuple[int | str, ...]


class TokenNoise(ABC):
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
