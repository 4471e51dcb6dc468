"""Decoding, metrics, analyses and the robustness report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robust_mt.evaluation.decoding import translate_texts
    from robust_mt.evaluation.metrics import corpus_score
    from robust_mt.evaluation.report import Report
    from robust_mt.evaluation.robustness import evaluate_robustness

__all__ = ["Report", "corpus_score", "evaluate_robustness", "translate_texts"]
_MODULES = dict(zip(__all__, ["report", "metrics", "robustness", "decoding"], strict=True))

DEFAULT_NOISE = ("realistic", "typos", "paper")
DEFAULT_RATIOS = (0.1, 0.2)


def __getattr__(name: str) -> Any:
    # On demand, so that `--help` needs no torch, and translating needs no datasets or matplotlib.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
