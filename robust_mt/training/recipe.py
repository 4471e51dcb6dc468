"""Recipes: YAML and overrides, merged and checked. Imports no torch."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from robust_mt.errors import RobustMTError, unknown
from robust_mt.fields import split_commas
from robust_mt.losses.formula import parse_formula
from robust_mt.plain_yaml import key_name, load_yaml
from robust_mt.training.keys import checked, fields_of, run_keys, stage_keys, stays_text
from robust_mt.training.selection import METRIC_NAMES
from robust_mt.training.settings import KindSettings, RunSettings, StageSettings

DEFAULT_RECIPE = "robust"
MAX_RECIPE_BYTES = 2**20

# Where a run differs from the defaults of `Seq2SeqTrainingArguments`.
RUN_DEFAULTS = {"metric_for_best_model": "bleu", "num_train_epochs": 1.0, "seed": 42}

# One model, tokenizer, data order and validation score serve all stages.
WHOLE_RUN = {
    *("source_lang", "target_lang", "source_prefix", "max_length", "max_tokens", "precision", "bf16", "fp16"),
    *("per_device_train_batch_size", "num_train_epochs", "max_steps", "seed", "data_seed", "use_cpu"),
    *("advgen_lm_width", "advgen_lm_layers", "advgen_lms"),
    *("metric_for_best_model", "generation_num_beams", "output_dir", "push_to_hub"),
}

# A new length takes the place of those in the base that would outrank it.
DISPLACES = {
    "max_steps": ("stage_steps",),
    "num_train_epochs": ("stage_steps", "max_steps", "max_train_tokens", "default_budget"),
}

UNSUPPORTED = {
    "resume_from_checkpoint": "give the same command again, and it resumes",
    "auto_find_batch_size": "set max_tokens instead",
    "deepspeed": "use FSDP to shard a model",
    "ignore_data_skip": "skipping costs nothing here, and a resumed run must equal an unbroken one",
    "save_only_model": "a stage resumes from its optimizer's state, which is deleted when the stage ends",
    "enable_jit_checkpoint": "a run always saves on SIGTERM",
    "eval_on_start": "--selection safe validates the original",
    "save_on_each_node": "all nodes share one output folder",
}


def _built_in() -> dict[str, Path]:
    folder = Path(str(files("robust_mt.recipes")))
    paths = [path for path in folder.rglob("*.yaml") if path.parent.name != "accelerate"]
    return {path.stem: path for path in sorted(paths)}


def recipe_names() -> list[str]:
    return list(_built_in())


def _find(recipe: str | os.PathLike, folder: Path) -> Path:
    path = Path(recipe)
    if (folder / path).is_file():
        return folder / path
    if len(path.parts) > 1 and path.parts[0] != "recipes":
        raise RobustMTError(f"There is no recipe file {path}.")
    if path.stem not in (built_in := _built_in()):
        raise unknown("recipe", path.stem, built_in)
    return built_in[path.stem]


def _normalised(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {key_name(name): value for name, value in values.items()}


def _read(recipe: str | os.PathLike | Mapping[str, Any], seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    if isinstance(recipe, Mapping):
        values: Any = recipe
    else:
        path = _find(recipe, seen[-1].parent if seen else Path()).resolve()
        if path in seen:
            raise RobustMTError(f"The recipe {path.name} extends itself.")
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise RobustMTError(f"{recipe} is over 1 MiB, so it is no recipe. Data goes after --train.")
        seen = (*seen, path)
        try:
            with path.open("rb") as stream:
                values = load_yaml(stream, stays_text)
        except yaml.YAMLError as error:
            raise RobustMTError(f"The recipe {recipe} is not plain YAML: {error}") from None
        if not isinstance(values, dict):
            raise RobustMTError(f"The recipe {recipe} should hold `key: value` lines.")
    values = _normalised(values)
    base = values.pop("extends", None)
    return _override(_read(str(base), seen), values) if base else values


def _override(base: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A new value wins everywhere, over the base's stages too."""
    if isinstance(stages := base.get("stages"), list) and all(isinstance(stage, dict) for stage in stages):
        stages = [{k: v for k, v in _normalised(stage).items() if k not in new} for stage in stages]
        base = {**base, "stages": stages}
    displaced = [name for key, names in DISPLACES.items() if new.get(key) for name in names]
    return {**{name: value for name, value in base.items() if name not in displaced}, **new}


@dataclass(frozen=True)
class Recipe:
    """A run's checked settings."""

    values: dict[str, Any]

    @property
    def run(self) -> RunSettings:
        return RunSettings(**{name: self.values[name] for name in fields_of(RunSettings)})

    @property
    def alphas(self) -> list[float]:
        alpha = self.values["alpha"]
        return alpha if isinstance(alpha, list) else [alpha]

    @property
    def kinds(self) -> list[dict[str, Any]]:
        """Each kind of stage with all its settings."""
        run_only = fields_of(RunSettings)
        shared = {name: value for name, value in self.values.items() if name not in run_only}
        return [{**vars(KindSettings()), **shared, **stage} for stage in self.values["stages"] or [{}]]

    @property
    def order(self) -> list[int]:
        """For each of the K stages, the index of its kind."""
        names = [kind["name"] for kind in self.kinds]
        if (first := self.run.first_stage or names[0]) not in names:
            raise unknown("first stage", first, names)
        return [(names.index(first) + k) % len(names) for k in range(self.run.num_stages or len(names))]

    @staticmethod
    def require(**settings: Any) -> None:
        if missing := [f"--{name.replace('_', '-')}" for name, value in settings.items() if value is None]:
            raise RobustMTError(f"This run needs {' and '.join(missing)}.")

    def replace(self, **values: Any) -> "Recipe":
        return Recipe(_override(self.values, values))


def _check_stage(stage: dict[str, Any]) -> dict[str, Any]:
    stage = _normalised(stage)
    if shared := [name for name in stage if name in WHOLE_RUN or name in fields_of(RunSettings)]:
        raise RobustMTError(f"{shared[0]} holds for the whole run: move it out of `stages`.")
    return {name: checked(name, value, stage_keys()) for name, value in stage.items()}


def _check_value(name: str, value: Any) -> Any:
    keys = run_keys()
    if name == "alpha" and isinstance(value, str) and re.fullmatch(r"0,\d+|\d+,[27]?5", value):
        raise RobustMTError(
            f"An alpha of {value} may be one number or two. Write {value.replace(',', '.')} or [{value}]."
        )
    if name == "alpha" and isinstance(several := split_commas(value), list) and several:
        return list(dict.fromkeys(checked(name, alpha, keys) for alpha in several))
    if name in ("train", "test") and isinstance(value, str):
        value = [value]
    return checked(name, value, keys)


def load_recipe(recipe: str | os.PathLike | Mapping[str, Any] | None = None, **overrides: Any) -> Recipe:
    """Read a recipe by name or path, and apply `overrides`. Anything unknown or impossible is an error."""
    overrides = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in overrides.items()}
    overrides = _normalised(overrides)
    if overrides.get("noise"):
        if overrides.get("noise_like"):
            raise RobustMTError("--noise-like takes the place of --noise. Give one of them.")
        overrides["noise_like"] = None
    given = _override(_read(DEFAULT_RECIPE if recipe is None else recipe), overrides)
    values = {name: _check_value(name, value) for name, value in given.items()}
    if values.get("stages"):
        values["stages"] = [_check_stage(stage) for stage in values["stages"]]
    if values.get("bf16") is False and not values.get("fp16") and values.get("precision", "auto") == "auto":
        values["precision"] = "fp32"
    defaults = {name: field.default for name, field in fields_of(RunSettings, StageSettings).items()}
    loaded = Recipe({**defaults, **RUN_DEFAULTS, **values})

    if (metric := loaded.values["metric_for_best_model"]) not in METRIC_NAMES:
        raise unknown("metric_for_best_model", str(metric), METRIC_NAMES)
    kinds, steps = loaded.kinds, loaded.run.stage_steps
    if isinstance(steps, list) and len(steps) != len(kinds):
        raise RobustMTError(
            f"stage_steps needs one number, or one for each of the {len(kinds)} kinds of stage."
        )
    for kind in (kinds[index] for index in set(loaded.order)):
        for alpha in kind["alpha"] if isinstance(kind["alpha"], list) else [kind["alpha"]]:
            parse_formula(kind["objective"], alpha)
        for name, advice in UNSUPPORTED.items():
            if kind.get(name):
                raise RobustMTError(f"A run cannot use {name}: {advice}.")
        if kind.get("save_strategy") == "best":
            raise RobustMTError(
                "A run cannot set save_strategy to best: a stage always keeps its best anyway."
            )
        if kind["whitening"] and kind.get("optim"):
            raise RobustMTError("This recipe has its own optimizer. To use --optim, add --whitening null.")
    first = kinds[loaded.order[0]]["objective"]
    if len(loaded.alphas) > 1 and "alpha" not in first:
        raise RobustMTError(f"The first stage's objective has no alpha to search for: {first}")
    return loaded
