"""Metrics, analyses and the robustness report."""

from typing import TYPE_CHECKING

from robust_mt.lazy import on_demand

if TYPE_CHECKING:
    from robust_mt.decoding.texts import translate_texts
    from robust_mt.evaluation.metrics import corpus_score
    from robust_mt.evaluation.report import Report
    from robust_mt.evaluation.robustness import evaluate_robustness

__all__ = ["Report", "corpus_score", "evaluate_robustness", "translate_texts"]
__getattr__ = on_demand(
    __name__,
    {
        "Report": "evaluation.report",
        "corpus_score": "evaluation.metrics",
        "evaluate_robustness": "evaluation.robustness",
        "translate_texts": "decoding.texts",
    },
)

DEFAULT_NOISE = ("realistic", "typos", "paper")
DEFAULT_RATIOS = (0.1, 0.2)
