"""Noise as a person makes it: each text gets a writer, whose habits go together and hold all through it."""

from math import log1p
from pathlib import Path
from random import Random

from robust_mt.noise.base import Noise
from robust_mt.noise.operations import OPERATIONS, change_for
from robust_mt.noise.profile import Profile, write_profile
from robust_mt.noise.rewriting import Lexicon, mask, scale, unmask

# The chance that a habit is decided by its trait's draw and not by one of its own.
TRAIT_PULL = 0.65


class WriterNoise(Noise):
    def __init__(self, name: str, profile: Profile, language: str | None, lexicon: Lexicon | None) -> None:
        self.name, self.profile, self.language = name, profile, language
        self.default_ratio = profile.ratio
        changes = {
            operation: lexicon if operation == "lexicon" else change_for(operation, language)
            for operation in OPERATIONS
            if operation in profile.operations
        }
        self.unavailable = [operation for operation, change in changes.items() if change is None]
        self.habits = [(change, profile.operations[key]) for key, change in changes.items() if change]

    def apply(self, text: str, ratio: float, rng: Random) -> str:
        # The level at which `scale` turns the profile's own ratio into the one asked for.
        level = log1p(-min(ratio, 1 - 1e-12)) / log1p(-self.profile.ratio)
        if variance := self.profile.spread**2:
            level *= rng.gammavariate(1 / variance, variance)
        text, spans = mask(text) if self.profile.protect else (text, [])
        traits: dict[str, float] = {}
        for change, habit in self.habits:
            draw = rng.random()
            if habit.trait and rng.random() < TRAIT_PULL:
                draw = traits.setdefault(habit.trait, draw)
            if draw < scale(habit.writers, level):
                # More noise means more writers with a rare habit, and a higher rate for one that all have.
                # Raising both in full would leave heavy writers' texts unreadable.
                text = change(text, scale(habit.rate, level**habit.writers), rng, self.language)
        return unmask(text, spans) if spans else text

    def phrases(self) -> dict[str, float]:
        lexicons = [change for change, _ in self.habits if isinstance(change, Lexicon)]
        pairs = ((phrase, max(v.weights)) for lexicon in lexicons for phrase, v in lexicon.entries.items())
        return dict(sorted(pairs))

    def save(self, path: str | Path) -> None:
        write_profile(self.profile, Path(path))
