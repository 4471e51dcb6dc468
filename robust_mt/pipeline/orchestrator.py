"""The orchestrator: K stages, each from the best checkpoint before it, with a fresh trainer."""

import copy
import gc
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import PrinterCallback, ProgressCallback, TrainerCallback, set_seed

from robust_mt.config.recipe import Recipe
from robust_mt.config.settings import SCRATCH
from robust_mt.data.lengths import column, fitting_pairs
from robust_mt.distributed import failing_on_all_ranks, on_main
from robust_mt.errors import RobustMTError
from robust_mt.layout import STAGE_RECORD
from robust_mt.models import Translator
from robust_mt.models.adapters import add_lora, freeze_all_but_encoder
from robust_mt.models.inference import on_device
from robust_mt.models.quiet import quietly
from robust_mt.models.weights import load_weights
from robust_mt.pipeline.budget import Stage, fit_sizes, plan_stages, validation_interval
from robust_mt.pipeline.folder import read_json, write_json
from robust_mt.pipeline.progress import RunProgress, describe_scores
from robust_mt.training.arguments import RobustTrainingArguments, stage_arguments
from robust_mt.training.checkpoints import CheckpointKeeper, is_intact, keep_only_weights_of, resume_point
from robust_mt.training.interruption import Interruption
from robust_mt.training.methods import build_hook, build_plan, build_validation, check_stage
from robust_mt.training.selection import MARGINS, METRIC_NAMES, SAMPLED_MARGINS, Scores, Selection
from robust_mt.training.trainer import RobustSeq2SeqTrainer
from robust_mt.training.validation import count_failed

logger = logging.getLogger(__name__)

# What `stage.json` holds. `checkpoint`, relative to the run's folder, is what the stage hands on;
# `scores` are its validation scores. Under safe selection it may be an earlier one, or None: the original.
Record = dict[str, Any]


def settle(recipe: Recipe, original: Translator) -> tuple[Recipe, RobustTrainingArguments]:
    """The recipe with the model's languages and precision, and its first stage's arguments.

    Whatever would fail in any stage, perhaps hours into a run, is refused now.
    """
    kinds = [stage_arguments(kind, recipe.folder) for kind in recipe.kinds]
    for args in kinds:
        args.settle_precision(original.model)
        check_stage(args, original)
    args, direction = kinds[recipe.order[0]], original.codec.direction
    languages = {"source_lang": direction.source_lang, "target_lang": direction.target_lang}
    return recipe.replace(precision=args.precision, **languages), args


class Orchestrator:
    """Trains a recipe's stages on datasets with `source` and `target` texts, in the recipe's `output_dir`.

    Args:
        original: The model to start from. Its weights are left as they are.
        has_references: False if the validation targets are the original's own translations.
        corpus_tokens: The target tokens of one epoch, if not those of `train_dataset`.
    """

    def __init__(
        self,
        original: Translator,
        recipe: Recipe,
        train_dataset: Dataset,
        eval_dataset: Dataset,
        callbacks: Sequence[TrainerCallback] = (),
        has_references: bool = True,
        corpus_tokens: int | None = None,
    ) -> None:
        recipe, args = settle(recipe, original)
        self.original, self.folder, self.callbacks = original, recipe.folder, callbacks
        self.pairs = fitting_pairs(train_dataset, original.codec, args.max_length, "The training set")
        corpus_tokens = corpus_tokens or int(column(self.pairs, "target_length").sum())
        self.recipe, _ = fit_sizes(recipe, corpus_tokens, args.world_size, args.device.type == "cpu")
        args.max_tokens = self.recipe.values["max_tokens"]
        self.stages = plan_stages(self.recipe, build_plan(args, self.pairs), args.world_size, corpus_tokens)
        self.validation = build_validation(args, original.codec, eval_dataset)
        with on_device(original.model, args.device):
            self.guard = self._guard(args, has_references)
        self.selection = self.guard if self.recipe.run.selection == "safe" else self.guard.unguarded()
        self.records: list[Record] = []
        logger.info(
            f"Training on {len(self.pairs):,} pairs for {sum(stage.steps for stage in self.stages):,} steps "
            f"of up to {args.max_tokens:,} target tokens a device, in {args.precision} on {args.device.type}."
        )

    def _guard(self, args: RobustTrainingArguments, has_references: bool) -> Selection:
        validation, run = self.validation, self.recipe.run
        # Against its own translations the original is perfect on clean text, so the noised half must rank.
        metric, by = validation.metric, "eval_score" if has_references else "eval_noised"
        # A model that starts from scratch has nothing to lose.
        if run.selection == "best" or str(run.model).startswith(SCRATCH):
            return Selection(metric, by=by)
        if not has_references:
            validation.sample_from(self.original, args.precision)
        scores = {f"eval_{name}": value for name, value in validation(self.original, args.precision).items()}
        logger.info("The original: %s", describe_scores(args, scores))
        self.checks = validation.checks_against(self.original, args.precision, args.seed)
        validation.checks = self.checks if run.selection == "safe" else None
        margins, guarded = (MARGINS, "eval_clean") if has_references else (SAMPLED_MARGINS, "eval_sampled")
        margin = margins[metric] if run.clean_margin is None else run.clean_margin
        return Selection(metric, scores, margin, by, guarded)

    def train(self) -> None:
        """Train the stages that are not finished yet. `records` then holds what each one did."""
        self.records = []
        for stage in self.stages:
            folder, alpha = self.folder / f"stage-{stage.number}", stage.settings["alpha"]
            if isinstance(alpha, list) and self.records:
                alpha = self.records[0]["alpha"]
            train = self._search_alpha if isinstance(alpha, list) else self._train
            self.records.append(self._finished(folder) or train(stage, alpha, folder))
            on_main(self._prune)

    @property
    def delivered(self) -> Record | None:
        """The last stage to have made a checkpoint that passes the guard."""
        return next((r for r in reversed(self.records) if r["best_step"] and "rejected" not in r), None)

    def best_model(self) -> Translator:
        """The model to deliver. If no checkpoint passes the guard, it equals the original."""
        return self._model_from(self.delivered["checkpoint"] if self.delivered else None)

    def _model_from(self, checkpoint: str | None) -> Translator:
        """A copy of the original, ready to train, with the weights of a checkpoint."""
        run, model = self.recipe.run, copy.deepcopy(self.original.model)
        if run.lora_rank:
            set_seed(self.recipe.values["seed"])
            model = add_lora(model, run.lora_rank, 2 * run.lora_rank, 0.0, run.trainable == "encoder")
        elif run.trainable == "encoder":
            freeze_all_but_encoder(model)
        if checkpoint:
            path = self.folder / checkpoint
            if not is_intact(path, weights_only=True):
                raise RobustMTError(
                    f"The checkpoint {path} is damaged or missing. Delete {Path(checkpoint).parts[0]} and "
                    "any later stage's folder, and the same command trains them again."
                )
            load_weights(model, path)
        return replace(self.original, model=model)

    @staticmethod
    def _finished(folder: Path) -> Record | None:
        return on_main(lambda: read_json(folder / STAGE_RECORD) if (folder / STAGE_RECORD).exists() else None)

    def _search_alpha(self, stage: Stage, alphas: list[float], folder: Path) -> Record:
        trials = []
        for number, alpha in enumerate(alphas):
            trial = folder / f"alpha-{alpha:g}"
            trials.append(self._finished(trial) or self._train(stage, alpha, trial, number))
        winner = trials[0]
        for other in trials[1:]:
            winner = other if self.selection.beats(other["scores"], winner["scores"]) else winner
        logger.info("Alpha %g did best, and is kept.", winner["alpha"])
        record = {
            **winner,
            **{name: sum(trial[name] for trial in trials) for name in ("target_tokens", "train_seconds")},
            "alpha_search": [{"alpha": trial["alpha"], **trial["scores"]} for trial in trials],
        }
        on_main(write_json, folder / STAGE_RECORD, record)
        return record

    def _arguments(self, stage: Stage, alpha: float, folder: Path) -> RobustTrainingArguments:
        settings = stage.settings
        step_tokens = settings["max_tokens"] * settings.get("gradient_accumulation_steps", 1)
        valid_tokens = sum(map(len, self.original.codec.encode_target(self.validation.targets)))
        defaults = {
            "eval_strategy": "steps",
            "eval_steps": validation_interval(stage.steps, stage.steps * step_tokens, valid_tokens),
            "logging_steps": max(1, min(stage.steps // 20, 100)),
            "save_strategy": "steps" if "save_steps" in settings else "no",
        }
        place = {"stage": stage.number, "max_steps": stage.steps, "first_batch": stage.first_batch}
        prefix = self.original.codec.source_prefix
        args = stage_arguments(
            {**defaults, **settings, "alpha": alpha, "source_prefix": prefix}, folder, **place
        )
        if full := self.recipe.run.full_rate_tokens:
            args.learning_rate *= min(1, step_tokens * args.world_size / full) ** 0.5
        return args

    def _train(self, stage: Stage, alpha: float, folder: Path, trial: int | None = None) -> Record:
        start: Record = {"checkpoint": None, "scores": self.selection.original}
        before = self.records[-1] if self.records else start
        selection = self.selection.after(entry for record in self.records for entry in record["history"])
        args = self._arguments(stage, alpha, folder)
        with failing_on_all_ranks():
            translator = self._model_from(before["checkpoint"])
        set_seed(args.seed)
        hook = build_hook(args, translator, teacher=self.original.model)
        interruption, progress = Interruption(), self._progress(stage, alpha, trial)
        keeper = CheckpointKeeper(selection, stage.settings.get("save_total_limit") or 2)
        with quietly(), closing(progress), interruption.listening():
            trainer = RobustSeq2SeqTrainer(
                translator.model,
                args,
                train_dataset=self.pairs,
                processing_class=translator.codec.tokenizer,
                loss_hook=hook,
                eval_dataset=self.validation,
                # In this order an interrupted step is not validated, which would add a candidate.
                callbacks=[*self.callbacks, keeper, interruption, progress],
            )
            trainer.remove_callback(ProgressCallback)
            trainer.remove_callback(PrinterCallback)
            if before["checkpoint"]:
                trainer.load_hook(self.folder / before["checkpoint"])
            if resume := on_main(resume_point, folder, selection):
                logger.info("Resuming from %s.", resume)
            trainer.train(str(resume) if resume else None)

        history = [entry for entry in trainer.state.log_history if "train_runtime" not in entry]
        record = {
            "stage": stage.number,
            "name": stage.settings["name"],
            "steps": stage.steps,
            "alpha": alpha,
            **self._hand_on(selection.best(history), folder, before),
            "target_tokens": sum(entry.get("target_tokens", 0) for entry in history),
            "train_seconds": sum(entry.get("seconds", 0) for entry in history),
            "history": history,
        }
        if rejected := selection.rejection(history) or self._objection(record, args):
            record["rejected"] = rejected
            logger.warning(
                f"{progress.label} gives nothing to deliver: it {rejected}. If the model has been trained "
                "on the validation text before, give --valid with text that it has not seen."
            )
        on_main(write_json, folder / STAGE_RECORD, record)
        # A trainer is full of reference cycles, and holds the optimizer's state until they are collected.
        del trainer, translator, hook
        gc.collect()
        return record

    def _objection(self, record: Record, args: RobustTrainingArguments) -> str | None:
        """Under guarded selection, why the checkpoint that a stage hands on may not be delivered."""
        guard, scores = self.guard, record["scores"]
        if guard is self.selection or guard.original is None:
            return None
        if not guard.objection(scores):
            translator = self._model_from(record["checkpoint"])
            translator.model.to(args.device)
            scores["eval_failed_checks"] = count_failed(self.checks, translator)
        is_better = guard.beats(scores, guard.original)
        return guard.objection(scores) or (
            None if is_better else f"had no better {METRIC_NAMES[guard.metric]}"
        )

    def _progress(self, stage: Stage, alpha: float, trial: int | None) -> RunProgress:
        lengths = [self.stages[0].steps] * len(self.recipe.alphas) + [s.steps for s in self.stages[1:]]
        place = (trial or 0) if stage.number == 1 else len(self.recipe.alphas) + stage.number - 2
        name = stage.settings["name"] + ("" if trial is None else f", alpha {alpha:g}")
        return RunProgress(
            f"Stage {stage.number}/{len(self.stages)} ({name})", sum(lengths[:place]), sum(lengths)
        )

    def _hand_on(self, best: Scores | None, folder: Path, before: Record) -> Record:
        start = {"started_from": before["checkpoint"], "best_step": best and best["step"]}
        if best is None:
            return {**start, "checkpoint": before["checkpoint"], "scores": before["scores"]}
        checkpoint = (folder / f"checkpoint-{best['step']}").relative_to(self.folder).as_posix()
        scores = {name: value for name, value in best.items() if name.startswith("eval_")}
        return {**start, "checkpoint": checkpoint, "scores": scores}

    def _prune(self) -> None:
        """Of the finished stages, keep what the newest few handed on, and what would be delivered."""
        newest = filter(None, [*self.records[-self.recipe.run.keep_stages :], self.delivered])
        kept = [self.folder / record["checkpoint"] for record in newest if record["checkpoint"]]
        for record in self.records:
            for path in self.folder.glob(f"stage-{record['stage']}/**/{STAGE_RECORD}"):
                keep_only_weights_of(next((k for k in kept if k.parent == path.parent), None), path.parent)
