"""Metrics, checks, significance and analyses: the numbers of a report."""

from robust_mt.lazy import on_demand

_HOMES = {
    "Report": "report.report",
    "corpus_score": "evaluation.metrics",
    "evaluate_robustness": "report.robustness",
    "translate_texts": "decoding.texts",
}
__all__ = list(_HOMES)
__getattr__ = on_demand(__name__, _HOMES)

DEFAULT_NOISE = ("realistic", "typos", "paper")
DEFAULT_RATIOS = (0.1, 0.2)
