"""Fine-tune Hugging Face translation models to cope with what people really type."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use: `robust-mt --help` and the noise library must not wait for torch.
_HOMES = {
    "robustify": "training.run",
    "RobustSeq2SeqTrainer": "training.trainer",
    "RobustTrainingArguments": "training.arguments",
    "CurriculumNoiseCollator": "data.collator",
    "read_corpus": "data.corpus",
    "Objective": "losses.objective",
    "LossHook": "losses.hook",
    "evaluate_robustness": "evaluation",
    "load_translator": "models",
    "load_noise": "noise",
    "fit_noise": "noise",
    "register_operation": "noise",
    "AdvGen": "advgen",
    "AdvGenCollator": "advgen",
    "push_run": "publish",
    "export_model": "publish",
    "Curriculum": "noise",
    "RobustMTError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
