"""`robustify`: the whole job, from a model and a corpus to a better model and its report."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

from robust_mt.config.recipe import Recipe, load_recipe
from robust_mt.data.splits import Splits
from robust_mt.errors import RobustMTError
from robust_mt.layout import FITTED_NOISE, MODEL, SUMMARY, TARGETS
from robust_mt.models import Translator
from robust_mt.publish import check_push, push_run
from robust_mt.training import run_folder
from robust_mt.training.arguments import RobustTrainingArguments, check_libraries, stage_arguments
from robust_mt.training.budget import plan_stages
from robust_mt.training.delivery import deliver, write_report
from robust_mt.training.faults import explained
from robust_mt.training.inputs import Inputs, read_inputs
from robust_mt.training.methods import build_plan, build_validation, check_stage, text_noise
from robust_mt.training.preparation import Preparation
from robust_mt.training.processes import on_main, together
from robust_mt.training.progress import describe_scores, without_dataset_bars
from robust_mt.training.selection import MARGINS, SAMPLED_MARGINS, Selection
from robust_mt.training.self_distillation import Teacher
from robust_mt.training.sizing import size_run
from robust_mt.training.stages import Orchestrator
from robust_mt.training.validation import HybridValidation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run. `report` is None on all processes but the main one."""

    output_dir: Path
    summary: dict[str, Any]
    report: Any

    @property
    def model_dir(self) -> Path:
        return self.output_dir / MODEL


def robustify(
    model: Any = None,
    train: Any = None,
    *,
    recipe: Any = None,
    valid: Any = None,
    test: Any = None,
    tokenizer: Any = None,
    callbacks: Sequence[TrainerCallback] = (),
    **settings: Any,
) -> Run:
    """Fine-tune a translation model to cope with noise, and report on the result. A second call resumes.

    Args:
        model: A Hub name, a folder, or a loaded model with its `tokenizer`. A loaded model keeps its weights.
        train: A corpus or a list of them: each a DATA string, a `Dataset` or a list of pairs.
        recipe: A recipe's name or path, or a mapping of its keys. The default is `robust`.
        valid: A corpus to select checkpoints on. By default one is held out of `train`.
        test: A corpus or a list of them, for the report.
        callbacks: Added to every stage's trainer.
        settings: Any recipe key, such as `output_dir`, `source_lang` or `max_train_tokens`.
    """
    given = {"model": model, "train": train, "valid": valid, "test": test}
    loaded = load_recipe(
        recipe, **settings, **{name: _as_setting(v) for name, v in given.items() if v is not None}
    )
    model, train, valid, test = (
        loaded.values[name] if value is None else value for name, value in given.items()
    )
    loaded.require(model=model, train=train, output_dir=loaded.run.output_dir)
    folder = Path(str(loaded.run.output_dir)).expanduser()
    run_folder.check_usable(folder)
    private = loaded.values.get("hub_private_repo") is not False
    if loaded.values.get("push_to_hub"):
        loaded.require(hub_model_id=loaded.values.get("hub_model_id"))
        if loaded.values.get("hub_revision") not in (None, "main"):
            raise RobustMTError("A run pushes to the main branch alone. Leave out --hub-revision.")
        check_push(loaded.values["hub_model_id"], loaded.values.get("hub_token"), private=private)
    # Making arguments also starts the processes' group, which everything below relies on.
    kinds = [stage_arguments({**kind, "alpha": loaded.alphas[0]}, folder) for kind in loaded.kinds]

    with explained(folder):
        with together():
            inputs = read_inputs(loaded, model, tokenizer, train, valid, test)
            for args in kinds:
                args.settle_precision(inputs.original.model)
                check_libraries(args, inputs.original.model)
                check_stage(args, inputs.original.codec)
        with run_folder.claimed(folder):
            run = _run(loaded, kinds[loaded.order[0]], inputs, folder, list(callbacks))
            if loaded.values.get("push_to_hub") and PartialState().is_main_process:
                values = loaded.values
                push_run(folder, values["hub_model_id"], private=private, token=values.get("hub_token"))
    return run


def _as_setting(value: Any) -> Any:
    """Names and paths go into the stored recipe. Objects cannot, and are known by their content alone."""
    if isinstance(value, list | tuple) and value and all(isinstance(v, str | os.PathLike) for v in value):
        return list(map(os.fspath, value))
    return os.fspath(value) if isinstance(value, str | os.PathLike) else None


def _run(
    recipe: Recipe,
    args: RobustTrainingArguments,
    inputs: Inputs,
    folder: Path,
    callbacks: list[TrainerCallback],
) -> Run:
    original, codec = inputs.original, inputs.original.codec
    recipe, splits, tokens = size_run(recipe, args, inputs)
    languages = {"source_lang": codec.direction.source_lang, "target_lang": codec.direction.target_lang}
    recipe = recipe.replace(precision=args.precision, **languages)
    on_main(run_folder.begin_or_continue, folder, recipe, inputs.fingerprints(recipe))
    if inputs.fitted_noise:
        on_main(inputs.fitted_noise.save, folder / FITTED_NOISE)
        args.noise = str(folder / FITTED_NOISE)
        recipe = recipe.replace(noise=args.noise)

    if not on_main(run_folder.is_finished, folder):
        orchestrator = _prepare(recipe, args, original, splits, tokens, folder, callbacks)
        records = orchestrator.run()
        on_main(deliver, orchestrator, records)
    summary = on_main(run_folder.read_json, folder / SUMMARY)
    logger.info("%s", summary["outcome"])
    if not PartialState().is_main_process:
        return Run(folder, summary, None)
    noise = text_noise(args, codec, splits.train[0].pairs)
    with _working(original, args):
        report = write_report(folder, recipe, args, original, splits.tests, noise, summary)
    return Run(folder, summary, report)


@contextmanager
def _working(original: Translator, args: RobustTrainingArguments) -> Iterator[None]:
    """The original takes up the training device only while it is at work."""
    home = original.model.device
    original.model.to(args.device)
    try:
        yield
    finally:
        original.model.to(home)


def _prepare(
    recipe: Recipe,
    args: RobustTrainingArguments,
    original: Translator,
    splits: Splits,
    tokens: tuple[int, int],
    folder: Path,
    callbacks: list[TrainerCallback],
) -> Orchestrator:
    needed, available = tokens
    preparation = Preparation(
        original.codec, args.max_length, args.seed, Teacher(original, folder / TARGETS, args.precision)
    )
    with _working(original, args), without_dataset_bars():
        phrases = text_noise(args, original.codec, None).phrases() if recipe.run.focus else None
        rehearsal = recipe.run.rehearsal
        pairs = preparation.training_pairs(splits.train, (1 - rehearsal) * needed / available, phrases)
        if rehearsal:
            pairs = preparation.with_rehearsal(pairs, rehearsal, needed)
        valid = preparation.pairs(splits.valid, "valid", "The validation set")
        validation = build_validation(args, original.codec, valid)
        selection = _selection(recipe, args, original, validation, "target" in splits.valid.column_names)
    args.max_tokens = recipe.values["max_tokens"]
    plan = build_plan(args, pairs)
    stages = plan_stages(recipe, plan, args.world_size, available)
    logger.info(
        "Training on %s pairs for %s steps of up to %s target tokens a device, in %s on %s.",
        *(f"{n:,}" for n in (len(pairs), sum(stage.steps for stage in stages), args.max_tokens)),
        args.precision,
        args.device.type,
    )
    return Orchestrator(recipe, original, pairs, stages, validation, selection, folder, callbacks)


def _selection(
    recipe: Recipe,
    args: RobustTrainingArguments,
    original: Translator,
    validation: HybridValidation,
    has_references: bool,
) -> Selection:
    metric = validation.metric
    # Against its own translations the original is perfect on clean text, so only the noised half can rank.
    by = "eval_score" if has_references else "eval_noised"
    if recipe.run.selection != "safe":
        return Selection(metric, by=by)
    if not has_references:
        validation.sample_from(original, args.precision)
    scores = {f"eval_{name}": value for name, value in validation(original, args.precision).items()}
    logger.info("The original: %s", describe_scores(args, scores))
    validation.check_against(original, args.precision, args.seed)
    margin = recipe.run.clean_margin
    if margin is None:
        margin = (MARGINS if has_references else SAMPLED_MARGINS)[metric]
    return Selection(metric, scores, margin, by, "eval_clean" if has_references else "eval_sampled")
