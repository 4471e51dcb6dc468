"""`robustify`: the whole job, from a model and a corpus to a better model and its report."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

from robust_mt.config.recipe import Recipe, load_recipe
from robust_mt.distributed import failing_on_all_ranks, on_main
from robust_mt.errors import RobustMTError
from robust_mt.layout import FITTED_NOISE, MODEL, SUMMARY
from robust_mt.pipeline.delivery import deliver, write_report
from robust_mt.pipeline.folder import begin_or_continue, check_usable, claimed, is_finished, read_json
from robust_mt.pipeline.inputs import (
    audit_corpora,
    fingerprints,
    fitted_noise,
    load_model,
    new_model,
    read_corpora,
)
from robust_mt.pipeline.orchestrator import Orchestrator, settle
from robust_mt.pipeline.preparation import prepare_pairs
from robust_mt.pipeline.splitting import split_corpora
from robust_mt.publish import check_push, push_run
from robust_mt.training.arguments import stage_arguments
from robust_mt.training.errors import explained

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
    given = {name: loaded.values[name] if value is None else value for name, value in given.items()}
    loaded.require(model=given["model"], train=given["train"], output_dir=loaded.run.output_dir)
    check_usable(loaded.folder)
    if push := _push_settings(loaded):
        check_push(**push)
    # Making arguments also starts the processes' group, which everything below relies on.
    stage_arguments(loaded.stages[0], loaded.folder)
    with explained(loaded.folder):
        return _run(loaded, tokenizer, callbacks, push, **given)


def _run(
    recipe: Recipe,
    tokenizer: Any,
    callbacks: Sequence[TrainerCallback],
    push: dict[str, Any],
    model: Any,
    **data: Any,
) -> Run:
    """A run, from top to bottom. Nothing is written until its inputs and settings are known to be sound."""
    folder = recipe.folder
    with failing_on_all_ranks():
        pretrained = load_model(recipe, model, tokenizer)
        corpora = audit_corpora(recipe, read_corpora(recipe, pretrained, **data))
        original = pretrained or new_model(recipe, model, corpora.train)
        noise = fitted_noise(recipe, original.codec.source_lang)
        recipe, args = settle(recipe, original)

    with claimed(folder):
        recipe, splits, tokens = split_corpora(recipe, args, original.codec, corpora)
        on_main(begin_or_continue, folder, recipe, fingerprints(recipe, original, corpora))
        if noise:
            on_main(noise.save, folder / FITTED_NOISE)
            recipe, args = settle(recipe.replace(noise=str(folder / FITTED_NOISE)), original)

        if not on_main(is_finished, folder):
            train, valid = prepare_pairs(recipe, args, original, splits, tokens)
            has_references = "target" in splits.valid.column_names
            orchestrator = Orchestrator(
                original, recipe, train, valid, callbacks, has_references, tokens.available
            )
            # Each checkpoint is validated and checked as it is made.
            orchestrator.train()
            on_main(deliver, orchestrator)

        summary, report = on_main(read_json, folder / SUMMARY), None
        logger.info("%s", summary["outcome"])
        if PartialState().is_main_process:
            report = write_report(recipe, args, original, splits, summary)
            if push:
                push_run(folder, **push)
    return Run(folder, summary, report)


def _as_setting(value: Any) -> Any:
    """Names and paths go into the stored recipe. Objects cannot, and are known by their content alone."""
    if isinstance(value, list | tuple) and value and all(isinstance(v, str | os.PathLike) for v in value):
        return list(map(os.fspath, value))
    return os.fspath(value) if isinstance(value, str | os.PathLike) else None


def _push_settings(recipe: Recipe) -> dict[str, Any]:
    setting = recipe.values.get
    if not setting("push_to_hub"):
        return {}
    recipe.require(hub_model_id=setting("hub_model_id"))
    if setting("hub_revision") not in (None, "main"):
        raise RobustMTError("A run pushes to the main branch alone. Leave out --hub-revision.")
    private = setting("hub_private_repo") is not False
    return {"repo_id": setting("hub_model_id"), "token": setting("hub_token"), "private": private}
