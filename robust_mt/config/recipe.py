"""Recipes: YAML and overrides, merged and checked."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from robust_mt.config.fields import REFUSED, WHOLE_RUN, Displaces, split_commas
from robust_mt.config.formula import parse_formula
from robust_mt.config.keys import DECLARED, find_key, stays_text
from robust_mt.config.settings import KindSettings, RunSettings
from robust_mt.config.stock import STOCK
from robust_mt.errors import RobustMTError, unknown
from robust_mt.plain_yaml import key_name, load_yaml

DEFAULT_RECIPE = "robust"
MAX_RECIPE_BYTES = 2**20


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
    marks = (part for name in DECLARED if new.get(name) for part in DECLARED[name].parts)
    displaced = {name for mark in marks if isinstance(mark, Displaces) for name in mark.names}
    return {**{name: value for name, value in base.items() if name not in displaced}, **new}


@dataclass(frozen=True)
class Recipe:
    """A run's checked settings."""

    values: dict[str, Any]

    @property
    def run(self) -> RunSettings:
        return RunSettings(**{name: self.values[name] for name in vars(RunSettings())})

    @property
    def folder(self) -> Path:
        self.require(output_dir=self.values["output_dir"])
        return Path(self.values["output_dir"]).expanduser()

    @property
    def alphas(self) -> list[float]:
        alpha = self.values["alpha"]
        return alpha if isinstance(alpha, list) else [alpha]

    @property
    def kinds(self) -> list[dict[str, Any]]:
        """Each kind of stage with all its settings."""
        run_only = vars(RunSettings())
        shared = {name: value for name, value in self.values.items() if name not in run_only}
        return [{**vars(KindSettings()), **shared, **stage} for stage in self.values["stages"] or [{}]]

    @property
    def stages(self) -> list[dict[str, Any]]:
        """The settings of each of the K stages."""
        kinds = self.kinds
        return [kinds[index] for index in self.order]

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


def _check_value(name: str, value: Any, in_stage: bool = False) -> Any:
    key = find_key(name)
    if in_stage and key.has(WHOLE_RUN):
        raise RobustMTError(f"{name} holds for the whole run: move it out of `stages`.")
    if not in_stage and key.home is KindSettings:
        raise RobustMTError(f"{name} belongs to one kind of stage: move it into `stages`.")
    if key.has(REFUSED) and key.checked(value):
        raise RobustMTError(f"A run cannot use {name}: {key.help}.")
    if name == "alpha" and isinstance(value, str) and re.fullmatch(r"0,\d+|\d+,[27]?5", value):
        raise RobustMTError(
            f"An alpha of {value} may be one number or two. Write {value.replace(',', '.')} or [{value}]."
        )
    if name == "alpha" and not in_stage and isinstance(several := split_commas(value), list) and several:
        return list(dict.fromkeys(map(key.checked, several)))
    if name in ("train", "test") and isinstance(value, str):
        value = [value]
    return key.checked(value)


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
        stages = map(_normalised, values["stages"])
        values["stages"] = [{k: _check_value(k, v, in_stage=True) for k, v in s.items()} for s in stages]
    if values.get("bf16") is False and not values.get("fp16") and values.get("precision", "auto") == "auto":
        values["precision"] = "fp32"
    usual = (key for key in DECLARED.values() if key.default is not STOCK and key.home is not KindSettings)
    loaded = Recipe({key.name: key.default for key in usual} | values)
    _check_together(loaded)
    return loaded


def _check_together(recipe: Recipe) -> None:
    """Refuse values that are each in their range, but do not fit each other."""
    if isinstance(steps := recipe.run.stage_steps, list) and len(steps) != (kinds := len(recipe.kinds)):
        raise RobustMTError(f"stage_steps needs one number, or one for each of the {kinds} kinds of stage.")
    for stage in recipe.stages[: len(recipe.kinds)]:
        for alpha in stage["alpha"] if isinstance(stage["alpha"], list) else [stage["alpha"]]:
            parse_formula(stage["objective"], alpha)
        if stage["whitening"] and stage.get("optim"):
            raise RobustMTError("This recipe has its own optimizer. To use --optim, add --whitening null.")
    if len(recipe.alphas) > 1 and "alpha" not in (first := recipe.stages[0]["objective"]):
        raise RobustMTError(f"The first stage's objective has no alpha to search for: {first}")
