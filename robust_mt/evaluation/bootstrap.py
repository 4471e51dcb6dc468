"""Confidence intervals and the paired bootstrap test (Koehn 2004), with sacrebleu's samples and formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.significance import estimate_ci

from robust_mt.evaluation.metrics import Scorer

SAMPLES = 1000
SEED = 12345  # sacrebleu's, so that intervals and p-values equal those of `sacrebleu --paired-bs`
LEVEL = 0.05
# If under six sentences differ, chance makes them all favour one side more often than LEVEL.
MIN_DIFFERENT = 6


@dataclass(frozen=True)
class Estimate:
    """A score, its value on each resampled test set, and the statistics of each sentence."""

    value: float
    samples: np.ndarray
    statistics: np.ndarray
    sense: int = 1  # -1 if a lower score is better, and 0 if neither is

    @property
    def half_width(self) -> float:
        """Half the width of the 95% confidence interval."""
        return float(estimate_ci(self.samples)[1])


class Bootstrap:
    """One set of resamplings of a test set. Sharing it between all scores is what makes the test paired."""

    # sacrebleu's PairedTest gives no interval for a change, and cannot average conditions. For two identical
    # systems on 500 lines it gave p = 0.001, and took 41 MB for chrF where this takes 2.

    def __init__(self, size: int) -> None:
        rng = np.random.default_rng(SEED)
        self.counts = np.empty((SAMPLES, size), dtype=np.uint8)
        for row in self.counts:
            row[:] = np.bincount(rng.choice(size, size=size), minlength=size)

    def _sums(self, statistics: np.ndarray) -> np.ndarray:
        exact = statistics.astype(np.float64)
        return np.vstack([chunk @ exact for chunk in np.array_split(self.counts, 10)])

    def estimate(self, scorer: Scorer, outputs: Sequence[str]) -> Estimate:
        statistics = scorer.statistics(outputs)
        samples = np.array([scorer.score(summed) for summed in self._sums(statistics).astype(np.int64)])
        return Estimate(scorer.score(statistics.sum(axis=0)), samples, statistics.astype(np.int32))

    def estimate_mean(self, value: float, scores: Sequence[float], sense: int) -> Estimate:
        """A corpus score that varies as the mean of its sentences' scores does. COMET's is that mean."""
        statistics = np.array(scores, dtype=np.float64)[:, None]
        scale = value / (statistics.sum() or 1)
        return Estimate(value, self._sums(statistics)[:, 0] * scale, statistics, sense)


def mean(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over conditions of one test set. A sentence is resampled with all its noised copies."""
    return Estimate(
        float(np.mean([estimate.value for estimate in estimates])),
        np.mean([estimate.samples for estimate in estimates], axis=0),
        np.hstack([estimate.statistics for estimate in estimates]),
        estimates[0].sense,
    )


def compare(before: Estimate, after: Estimate) -> dict[str, Any]:
    """The change from one score to another, with its 95% interval and sacrebleu's p-value."""
    change, changes = after.value - before.value, after.samples - before.samples
    different = int((before.statistics != after.statistics).any(axis=1).sum())
    spread = np.abs(changes) - np.abs(changes).mean()
    p_value = (
        float(((spread > abs(change)).sum() + 1) / (SAMPLES + 1))
        if change and np.isfinite(spread).all()
        else 1.0
    )
    low, high = np.percentile(changes, [2.5, 97.5]).tolist()
    significant = p_value < LEVEL and low * high > 0 and different >= MIN_DIFFERENT
    gain = significant * after.sense * change
    return {
        "before": before.value,
        "after": after.value,
        "change": change,
        "interval": [low, high],
        "p_value": p_value,
        "significant": significant,
        "outcome": "better" if gain > 0 else "worse" if gain < 0 else "same",
    }
