"""Which checkpoint a stage hands on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from robust_mt.evaluation.labels import METRICS

Scores = Mapping[str, Any]

METRIC_NAMES = {**METRICS, "loss": "loss"}

# How much worse the clean validation score may get under safe selection, unless the recipe says otherwise.
MARGINS = {"bleu": 1.0, "chrf": 0.5, "loss": 0.03}

# With no references, the clean score is agreement with the original's translations, and starts at 100.
# Equally good rewordings lower it, so the margin has to be wider.
AGREEMENT_MARGINS = {"bleu": 40.0, "chrf": 22.0, "loss": 0.1}


@dataclass(frozen=True)
class Selection:
    """Ranks validation results: entries with `eval_score`, `eval_clean` and `eval_noised`.

    Args:
        original: The original model's result. If given, selection is safe: a result whose clean score is
            worse than the original's by more than `margin` is never chosen.
        by: The score to rank by.
    """

    metric: str
    original: Scores | None = None
    margin: float = 0.0
    by: str = "eval_score"

    def _gain(self, new: float, old: float) -> float:
        return old - new if self.metric == "loss" else new - old

    def keeps_clean_quality(self, scores: Scores) -> bool:
        if self.original is None:
            return True
        return self._gain(scores["eval_clean"], self.original["eval_clean"]) >= -self.margin

    def beats(self, scores: Scores, other: Scores) -> bool:
        return self._gain(scores[self.by], other[self.by]) > 0

    def displaces(self, scores: Scores, earlier: Scores) -> bool:
        """Whether a checkpoint takes the place of one that was trained less.

        Safe selection lets it be a little worse, as long as it beats the original: on a few hundred
        sentences, so small a difference is chance, and the longer training is the better guess.
        """
        if self.original is None:
            return not self.beats(earlier, scores)
        near = self._gain(scores[self.by], earlier[self.by]) >= -MARGINS[self.metric]
        return near and self.beats(scores, self.original)

    def best(self, history: Iterable[Scores]) -> Scores | None:
        """The best eligible result in a trainer's log. Of equals, the one trained longest."""
        best = None
        for entry in history:
            if (
                self.by in entry
                and self.keeps_clean_quality(entry)
                and (not best or self.displaces(entry, best))
            ):
                best = entry
        return best
