"""What every noise has in common: a pure function of a text, a ratio and a seed."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from math import ceil
from pathlib import Path
from random import Random

from robust_mt.errors import RobustMTError

Seed = int | str | tuple["Seed", ...]


def generator(*seed: Seed) -> Random:
    """A private generator that is the same in every process, which one seeded by `hash()` would not be."""
    digest = blake2b(_spell(seed).encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return Random(int.from_bytes(digest))


def _spell(seed: Seed) -> str:
    # Not `repr`, under which a NumPy integer differs from the equal Python one.
    return "\0".join(map(_spell, seed)) if isinstance(seed, tuple | list) else str(seed)


@cache
def warn_once(message: str) -> None:
    """A run loads its noise for each stage, and again for the report."""
    logging.getLogger(__package__).warning(message)


def check_ratio(ratio: float) -> float:
    if not isinstance(ratio, int | float) or not 0 <= ratio <= 1:
        raise RobustMTError(f"A noise ratio is a share of words from 0 to 1, such as 0.1, not {ratio!r}.")
    return ratio


def count_at(ratio: float, size: int) -> int:
    """`ceil(ratio * size)`, but 3 for 0.1 * 30, which is a hair above 3 in floating point."""
    return ceil(ratio * size - 1e-9)


class Noise(ABC):
    """Text in, noised text out. Build one with `load_noise` or `fit_noise`."""

    name: str
    default_ratio: float = 0.1

    def __call__(self, text: str, ratio: float | None = None, seed: Seed = 0) -> str:
        """Change about `ratio` of the words. The same arguments give the same result in any process."""
        ratio = check_ratio(self.default_ratio if ratio is None else ratio)
        if ratio == 0 or not text.strip():
            return text
        # The text is part of the seed, so that one seed for a whole corpus does not repeat one pattern.
        noised = self.apply(text, ratio, generator(seed, text))
        return noised if noised.strip() else text

    @abstractmethod
    def apply(self, text: str, ratio: float, rng: Random) -> str:
        """Noise a text that is not blank, at a ratio above 0, drawing only from `rng`."""

    def phrases(self) -> dict[str, float]:
        """The clean phrases of the word lists, as listed, each with the weight of its commonest variant."""
        return {}

    def save(self, path: str | Path) -> None:
        """Write a profile that `load_noise` reads back."""
        raise RobustMTError(f"The noise {self.name!r} has no rates to save as a profile. Give it by name.")

    def __repr__(self) -> str:
        return f"<Noise {self.name}>"


class Mixture(Noise):
    """Gives each text to one of several noises, chosen by weight."""

    def __init__(self, name: str, parts: Sequence[Noise], weights: Sequence[float]) -> None:
        self.name = name
        self.parts = parts
        self.weights = weights
        mean = sum(part.default_ratio * weight for part, weight in zip(parts, weights, strict=True))
        self.default_ratio = round(mean / sum(weights), 3)

    def apply(self, text: str, ratio: float, rng: Random) -> str:
        return rng.choices(self.parts, self.weights)[0].apply(text, ratio, rng)

    def phrases(self) -> dict[str, float]:
        pairs = (pair for part in self.parts for pair in part.phrases().items())
        return dict(sorted(pairs))  # Sorted, so that the highest weight of a phrase comes last and stays.
