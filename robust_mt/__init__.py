"""Fine-tune Hugging Face translation models to cope with what people really type."""

from robust_mt.lazy import on_demand

__version__ = "0.1.0"

_HOMES = {
    "robustify": "pipeline.run",
    "Orchestrator": "pipeline.orchestrator",
    "load_recipe": "config.recipe",
    "RobustSeq2SeqTrainer": "training.trainer",
    "RobustTrainingArguments": "training.arguments",
    "CurriculumNoiseCollator": "data.collator",
    "read_corpus": "corpus.reading",
    "Objective": "losses.objective",
    "LossHook": "losses.hook",
    "evaluate_robustness": "report.robustness",
    "translate_texts": "decoding.texts",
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
__getattr__ = on_demand(__name__, _HOMES)
