"""The orchestrator: K stages, each from the best checkpoint before it, with a fresh trainer."""

import copy
import gc
import logging
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import PrinterCallback, ProgressCallback, TrainerCallback, set_seed

from robust_mt.config.recipe import Recipe
from robust_mt.errors import RobustMTError
from robust_mt.layout import STAGE_RECORD
from robust_mt.models import Translator, load_translator
from robust_mt.models.adapters import add_lora, freeze_all_but_encoder
from robust_mt.models.quiet import quietly
from robust_mt.training.arguments import RobustTrainingArguments, stage_arguments
from robust_mt.training.budget import Stage, validation_interval
from robust_mt.training.checkpoints import (
    CheckpointKeeper,
    is_intact,
    keep_only_weights_of,
    resume_point,
)
from robust_mt.training.interruption import Interruption
from robust_mt.training.methods import build_hook
from robust_mt.training.processes import on_main, together
from robust_mt.training.progress import RunProgress
from robust_mt.training.run_folder import read_json, write_json
from robust_mt.training.selection import Scores, Selection
from robust_mt.training.trainer import RobustSeq2SeqTrainer
from robust_mt.training.validation import HybridValidation
from robust_mt.training.weights import load_weights

logger = logging.getLogger(__name__)

# What `stage.json` holds. `checkpoint`, relative to the run's folder, is what the stage hands on;
# `scores` are its validation scores. Under safe selection it may be an earlier one, or None: the original.
Record = dict[str, Any]


@dataclass
class Orchestrator:
    recipe: Recipe
    original: Translator
    pairs: Dataset
    stages: list[Stage]
    validation: HybridValidation
    selection: Selection
    folder: Path
    callbacks: list[TrainerCallback]

    def run(self) -> list[Record]:
        """Train the stages that are not finished yet."""
        records: list[Record] = []
        for stage in self.stages:
            folder = self.folder / f"stage-{stage.number}"
            if not (record := self._finished(folder)):
                if records:
                    alpha = stage.settings["alpha"]
                    alpha = records[0]["alpha"] if isinstance(alpha, list) else alpha
                    record = self._train(stage, alpha, folder, records)
                else:
                    record = self._train_first(stage, folder)
            records.append(record)
            on_main(self._prune, records)
        return records

    def model_from(self, checkpoint: str | None) -> Translator:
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
        codec = self.original.codec
        return load_translator(
            model,
            codec.source_lang,
            codec.target_lang,
            tokenizer=codec.tokenizer,
            source_prefix=codec.source_prefix,
        )

    @staticmethod
    def _finished(folder: Path) -> Record | None:
        return on_main(lambda: read_json(folder / STAGE_RECORD) if (folder / STAGE_RECORD).exists() else None)

    def _train_first(self, stage: Stage, folder: Path) -> Record:
        if not isinstance(alphas := stage.settings["alpha"], list):
            return self._train(stage, alphas, folder, [])
        trials = []
        for number, alpha in enumerate(alphas):
            trial = folder / f"alpha-{alpha:g}"
            trials.append(self._finished(trial) or self._train(stage, alpha, trial, [], number))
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
        stage_tokens = stage.steps * settings["max_tokens"] * settings.get("gradient_accumulation_steps", 1)
        valid_tokens = sum(map(len, self.original.codec.encode_target(self.validation.targets)))
        defaults = {
            "eval_strategy": "steps",
            "eval_steps": validation_interval(stage.steps, stage_tokens, valid_tokens),
            "logging_steps": max(1, min(stage.steps // 20, 100)),
            "save_strategy": "steps" if "save_steps" in settings else "no",
        }
        place = {"stage": stage.number, "max_steps": stage.steps, "first_batch": stage.first_batch}
        return stage_arguments({**defaults, **settings, "alpha": alpha}, folder, **place)

    def _train(
        self, stage: Stage, alpha: float, folder: Path, earlier: list[Record], trial: int | None = None
    ) -> Record:
        before = earlier[-1] if earlier else {"checkpoint": None, "scores": self.selection.original}
        selection = self.selection.after(entry for record in earlier for entry in record["history"])
        name, args = stage.settings["name"], self._arguments(stage, alpha, folder)
        with together():
            translator = self.model_from(before["checkpoint"])
        set_seed(args.seed)
        hook = build_hook(args, translator, teacher=self.original.model)
        extra = self.stages[0].steps * (len(self.recipe.alphas) - 1)
        done = sum(s.steps for s in self.stages[: stage.number - 1])
        done += (trial or 0) * stage.steps if stage.number == 1 else extra
        label = (
            f"Stage {stage.number}/{len(self.stages)} ({name}{'' if trial is None else f', alpha {alpha:g}'})"
        )
        interruption = Interruption()
        progress = RunProgress(label, done, sum(s.steps for s in self.stages) + extra)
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
        record = {"stage": stage.number, "name": name, "steps": stage.steps, "alpha": alpha}
        record |= self._hand_on(selection.best(history), folder, before)
        objections = [selection.objection(entry) for entry in history if selection.by in entry]
        if objections and all(objections):
            record["rejected"] = " or ".join(sorted(set(map(str, objections))))
            logger.warning(
                "%s is not used: each checkpoint %s. If the model has been trained on the validation text "
                "before, give --valid with text that it has not seen.",
                label,
                record["rejected"],
            )
        record |= {
            "target_tokens": sum(entry.get("target_tokens", 0) for entry in history),
            "train_seconds": sum(entry.get("seconds", 0) for entry in history),
            "history": history,
        }
        on_main(write_json, folder / STAGE_RECORD, record)
        # A trainer is full of reference cycles, and holds the optimizer's state until they are collected.
        del trainer, translator, hook
        gc.collect()
        return record

    def _hand_on(self, best: Scores | None, folder: Path, before: Record) -> Record:
        start = {"started_from": before["checkpoint"]}
        if best is None:
            return {
                **start,
                "best_step": None,
                "checkpoint": before["checkpoint"],
                "scores": before["scores"],
            }
        checkpoint = (folder / f"checkpoint-{best['step']}").relative_to(self.folder).as_posix()
        scores = {name: value for name, value in best.items() if name.startswith("eval_")}
        return {**start, "best_step": best["step"], "checkpoint": checkpoint, "scores": scores}

    def _prune(self, records: list[Record]) -> None:
        """Of the finished stages, keep what the newest few handed on."""
        kept = [
            self.folder / r["checkpoint"] for r in records[-self.recipe.run.keep_stages :] if r["checkpoint"]
        ]
        for record in records:
            for path in self.folder.glob(f"stage-{record['stage']}/**/{STAGE_RECORD}"):
                keep_only_weights_of(next((k for k in kept if k.parent == path.parent), None), path.parent)
