"""What a run leaves its user: the model, the summary and the report."""

from pathlib import Path
from typing import Any

from robust_mt.config.recipe import Recipe
from robust_mt.data.splits import Splits
from robust_mt.layout import MODEL, REPORT, REPORT_PAGE, SUMMARY
from robust_mt.models import Translator, load_translator
from robust_mt.models.inference import on_device
from robust_mt.pipeline.folder import FORMAT_VERSION, read_json, store_model, write_json
from robust_mt.pipeline.orchestrator import Orchestrator, Record
from robust_mt.publish import write_model_card
from robust_mt.report.report import Report, SavedReport
from robust_mt.report.robustness import evaluate_robustness
from robust_mt.training.arguments import RobustTrainingArguments
from robust_mt.training.checkpoints import remove
from robust_mt.training.errors import writing
from robust_mt.training.methods import text_noise
from robust_mt.training.selection import METRIC_NAMES


def _outcome(chosen: Record | None, records: list[Record], metric: str) -> str:
    if chosen is None:
        reasons = sorted({record.get("rejected", f"had no better {metric}") for record in records})
        return f"Each checkpoint {' or '.join(reasons)}. The delivered model is the original, unchanged."
    return (
        f"The delivered model is step {chosen['best_step']} of stage {chosen['stage']}, chosen by {metric}."
    )


def deliver(orchestrator: Orchestrator) -> None:
    """Write `model/`, and then the summary, which marks the training as finished."""
    folder, recipe, selection = orchestrator.folder, orchestrator.recipe, orchestrator.guard
    records, chosen, translator = orchestrator.records, orchestrator.delivered, orchestrator.best_model()
    # What a kill left, or an earlier delivery of stages that have since been trained again.
    for stale in (SUMMARY, REPORT):
        remove(folder / stale)
    with writing(f"the model in {folder}"):
        checksums = store_model(folder, lambda place: translator.save(place, merge=recipe.run.merge_lora))
    name = orchestrator.original.name
    summary = {
        "format_version": FORMAT_VERSION,
        "base_model": name if name == recipe.run.model and not Path(name).exists() else None,
        "outcome": _outcome(chosen, records, METRIC_NAMES[selection.metric]),
        "delivered": chosen["checkpoint"] if chosen else "original",
        "metric": selection.metric,
        "original_scores": selection.original,
        "target_tokens": sum(record["target_tokens"] for record in records),
        "train_seconds": sum(record["train_seconds"] for record in records),
        "stages": records,
        "checksums": checksums,
    }
    write_json(folder / SUMMARY, summary)


def write_report(
    recipe: Recipe,
    args: RobustTrainingArguments,
    original: Translator,
    splits: Splits,
    summary: dict[str, Any],
) -> Report:
    """The original and the delivered model, on the tests as given and under the noise trained on."""
    folder = recipe.folder
    if (folder / REPORT).exists() and (folder / REPORT_PAGE).exists():
        write_model_card(folder)
        return SavedReport(folder, read_json(folder / REPORT))
    robust = load_translator(folder / MODEL, trust_remote_code=recipe.run.trust_remote_code)
    noise = text_noise(args, original.codec, splits.train[0].pairs)
    # The device sets the precision, and the two must differ in nothing but their weights.
    with on_device(original.model, args.device), on_device(robust.model, args.device):
        report = evaluate_robustness(
            {"original": original, "robust": robust},
            splits.tests,
            noise=[noise],
            ratios=[args.max_noise_ratio or noise.default_ratio],
            num_beams=args.generation_num_beams or 1,
            max_sentences=recipe.run.max_test_pairs,
            training=summary,
            output_dir=folder,
        )
    write_model_card(folder)
    return report
