"""Which checkpoint a stage hands on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from robust_mt.evaluation.labels import METRICS

Scores = Mapping[str, Any]

METRIC_NAMES = {**METRICS, "loss": "loss"}

# On a few hundred sentences, a smaller difference is chance. Under safe selection it is also how much worse
# the clean validation score may get, unless the recipe says otherwise.
MARGINS = {"bleu": 1.0, "chrf": 0.5, "loss": 0.03}

# Translations that are sampled from the original favour its wording a little, even over an equally good one.
SAMPLED_MARGINS = {"bleu": 3.0, "chrf": 2.0, "loss": 0.1}


@dataclass(frozen=True)
class Selection:
    """Ranks validation results: entries with `eval_score`, `eval_clean` and `eval_noised`.

    Args:
        original: The original model's result. If given, selection is safe: a result is never chosen if it
            failed a check, or if its `guarded` score is worse than the original's by more than `margin`.
        by: The score to rank by.
        earlier: The results of earlier stages.
    """

    metric: str
    original: Scores | None = None
    margin: float = 0.0
    by: str = "eval_score"
    guarded: str = "eval_clean"
    earlier: tuple[Scores, ...] = ()

    def after(self, history: Iterable[Scores]) -> "Selection":
        return replace(self, earlier=tuple(history))

    def _merit(self, scores: Scores, name: str) -> float:
        return -scores[name] if self.metric == "loss" else scores[name]

    def objection(self, scores: Scores) -> str | None:
        """Why a result cannot be chosen, however well it scores."""
        if self.original is None:
            return None
        if scores.get("eval_failed_checks"):
            return "failed a check"
        measured = self.guarded in scores
        if (
            measured
            and self._merit(scores, self.guarded) < self._merit(self.original, self.guarded) - self.margin
        ):
            return "lost too much on clean text"
        return None

    def rejection(self, history: Iterable[Scores]) -> str | None:
        """The objections to a stage's results, if there is one to each of them."""
        objections = {self.objection(entry) for entry in history if self.by in entry}
        return None if None in objections else " or ".join(sorted(map(str, objections)))

    def beats(self, scores: Scores, other: Scores) -> bool:
        return self._merit(scores, self.by) > self._merit(other, self.by)

    def unguarded(self) -> "Selection":
        return replace(self, original=None)

    def _eligible(self, history: Iterable[Scores]) -> list[Scores]:
        return [entry for entry in history if self.by in entry and not self.objection(entry)]

    def best(self, history: Iterable[Scores]) -> Scores | None:
        """The result to keep from a trainer's log: the best, and of equals the one trained longest.

        Under safe selection it must beat the original, and results within chance of the run's best are equal.
        """
        eligible = self._eligible(history)
        if self.original is None:
            return max(reversed(eligible), key=lambda entry: self._merit(entry, self.by), default=None)
        merits = [self._merit(entry, self.by) for entry in (*self._eligible(self.earlier), *eligible)]
        lowest = max(merits, default=0) - MARGINS[self.metric]
        near = [e for e in eligible if self._merit(e, self.by) >= lowest and self.beats(e, self.original)]
        return near[-1] if near else None
