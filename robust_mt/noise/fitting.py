"""Fits the habits of `realistic` to a sample of the user's own noisy text."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import regex

from robust_mt.errors import RobustMTError
from robust_mt.noise.base import Noise
from robust_mt.noise.evidence import Evidence, list_evidence, slip_evidence, surface_evidence
from robust_mt.noise.loading import writer_noise
from robust_mt.noise.profile import PRESETS, Habit, Profile, read_profile
from robust_mt.noise.rewriting import Lexicon, mask
from robust_mt.noise.wordlists import as_lexicon
from robust_mt.noise.writer import WriterNoise, scale
from robust_mt.text.case import capitalise
from robust_mt.text.languages import base_language
from robust_mt.text.scripts import split_words

logger = logging.getLogger(__name__)

FEWEST_LINES = 20
MOST_LINES = 20_000
# How many observations the starting guess is worth, so that two chance signs do not set a habit.
PRIOR_WEIGHT = 3

_WORDS = regex.compile(r"[\w'’]+").findall


def fit_noise(
    lines: Iterable[str],
    language: str | None = None,
    *,
    lexicon: str | Path | Lexicon | None = None,
    name: str = "fitted",
) -> Noise:
    """A noise that, at its default ratio, makes clean text look like `lines`."""
    language = base_language(language) if language else None
    sample = list(islice(filter(None, map(str.strip, lines)), MOST_LINES))
    if len(sample) < FEWEST_LINES:
        raise RobustMTError(
            f"The sample of noisy text has {len(sample)} lines. Fitting needs at least {FEWEST_LINES}, "
            "one message a line, and does better with a few hundred."
        )
    if len(sample) == MOST_LINES:
        logger.info(f"Fitting the noise to the first {MOST_LINES:,} lines of the sample, which are enough.")
    usual = read_profile(PRESETS["realistic"]).operations
    masked = [mask(line)[0] for line in sample]
    # Case is kept, so that the "U" of "U.S." is not taken for "you".
    words = Counter(word for line in masked for word in _WORDS(line))
    evidence = dict(surface_evidence(masked, usual))
    evidence.update(list_evidence(masked, words, usual, language))
    evidence.update(slip_evidence(words, usual, language))

    habits = {key: _fit_habit(key, usual, evidence) for key in usual}
    profile = Profile({key: habit for key, habit in habits.items() if habit.writers}, spread=0.3)
    ratio = _changed_share(WriterNoise(name, profile, language, None), sample)
    profile = replace(profile, ratio=ratio, summary=f"fitted to {len(sample)} lines")
    return writer_noise(name, profile, language, as_lexicon(lexicon, language))


def _fit_habit(name: str, usual: dict[str, Habit], evidence: dict[str, Evidence]) -> Habit:
    """A habit that leaves no sign of its own follows the others of its trait."""
    habit = usual[name]
    kin = [key for key in evidence if usual[key].trait == habit.trait]
    as_usual = sum(evidence[key].expected * usual[key].writers for key in kin)
    level = sum(evidence[key].seen for key in kin) / (as_usual + PRIOR_WEIGHT)
    if habit.writers == 1:
        return replace(habit, rate=round(scale(habit.rate, level), 3))
    # Twice the usual at most: a sample full of one habit is weak proof of another.
    guess = scale(habit.writers, min(level, 2))
    seen, expected = evidence.get(name, (0, 0))
    writers = (seen + PRIOR_WEIGHT * guess) / (expected + PRIOR_WEIGHT)
    # Where all writers together fall short of what was seen, each must do it more often.
    rate = min(habit.rate * max(writers, 1), 1)
    return Habit(round(min(writers, 1), 3), round(rate, 3), habit.trait)


def _changed_share(noise: WriterNoise, sample: Sequence[str]) -> float:
    """The share of words that the noise changes in the sample, once that has its capitals and stops back."""
    changed = total = 0
    for line in sample[:1000]:
        clean = capitalise(line, noise.language) + "." * line[-1].isalnum()
        before, after = (Counter(split_words(text)[1::2]) for text in (clean, noise(clean)))
        changed += (before - after).total()
        total += before.total()
    return min(max(round(changed / max(total, 1), 2), 0.01), 0.9)
