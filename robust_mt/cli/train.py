"""`robust-mt train`. Every recipe key is a flag, and flags win."""

import argparse
from collections.abc import Container
from typing import Any

import yaml

from robust_mt.config.keys import DECLARED, Key, all_keys, find_key, stays_text
from robust_mt.config.recipe import DEFAULT_RECIPE, Recipe, load_recipe, recipe_names
from robust_mt.config.settings import KindSettings
from robust_mt.config.stock import StockSettings
from robust_mt.errors import RobustMTError
from robust_mt.layout import REPORT_PAGE
from robust_mt.plain_yaml import load_yaml

SETTING = "setting:"
EPILOG = (
    "Every field of Seq2SeqTrainingArguments is a flag too, such as --learning-rate, --seed, "
    "--gradient-accumulation-steps, --report-to, --push-to-hub and --hub-model-id."
)


def _add_flag(parser: argparse.ArgumentParser, key: Key, visible: bool = False) -> None:
    shape: dict[str, Any] = {"metavar": "|".join(key.choices) or "V", "default": argparse.SUPPRESS}
    if key.name in ("train", "test"):
        shape |= {"nargs": "+", "action": "extend", "metavar": "DATA"}
    elif key.has(bool):
        shape |= {"nargs": "?", "const": "true"}
    for flag in {key.name.replace("_", "-"), key.name}:
        text = key.help if visible and "_" not in flag else argparse.SUPPRESS
        parser.add_argument(f"--{flag}", dest=SETTING + key.name, help=text, **shape)


def add_recipe_flags(parser: argparse.ArgumentParser, shown: Container[str] = DECLARED) -> None:
    def add_stock_flags() -> list[str]:
        for name in all_keys().keys() - DECLARED.keys():
            _add_flag(parser, find_key(name))
        return [f"--{name.replace('_', '-')}" for name in all_keys()]

    for key in DECLARED.values():
        if key.home is not KindSettings:
            _add_flag(parser, key, key.name in shown and key.home is not StockSettings)
    parser.set_defaults(add_more_flags=add_stock_flags)
    parser.epilog = EPILOG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(recipe_names())
    parser.usage = "%(prog)s [RECIPE] --model M --train DATA... --output-dir DIR [--any-recipe-key V]"
    parser.add_argument(
        "recipe", nargs="?", help=f"a YAML file, or one of: {names} (default: {DEFAULT_RECIPE})"
    )
    add_recipe_flags(parser)


def flag_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given. Mappings and lists are written as YAML, and `null` unsets a key."""
    settings = {k.removeprefix(SETTING): v for k, v in vars(args).items() if k.startswith(SETTING)}
    for name, value in settings.items():
        nested = name == "alpha" or find_key(name).has(dict, list)
        if value in ("null", ["null"]):
            settings[name] = None
        elif nested and isinstance(value, str) and value.startswith(("{", "[")):
            try:
                settings[name] = load_yaml(value, stays_text)
            except yaml.YAMLError:
                raise RobustMTError(f"The value of --{name.replace('_', '-')} is not YAML: {value}") from None
    return settings


def train_and_tell(recipe: Any, settings: dict[str, Any], **objects: Any) -> None:
    values = load_recipe(recipe, **settings).values | objects
    Recipe.require(**{name: values[name] for name in ("model", "train", "output_dir")})

    from robust_mt.pipeline.run import robustify

    run = robustify(recipe=recipe, **settings | objects)
    if run.report is not None:
        print(f"\n{run.report}\n")
        print(f"Model:  {run.model_dir}\nReport: {run.output_dir / REPORT_PAGE}")


def run(args: argparse.Namespace) -> None:
    train_and_tell(args.recipe, flag_settings(args))
