"""`robust-mt train`. Every recipe key is a flag, and flags win."""

import argparse
from typing import Any

import yaml

from robust_mt.errors import RobustMTError
from robust_mt.layout import REPORT_PAGE
from robust_mt.plain_yaml import load_yaml
from robust_mt.training.keys import fields_of, run_keys, stays_text
from robust_mt.training.recipe import DEFAULT_RECIPE, Recipe, load_recipe, recipe_names
from robust_mt.training.settings import RunSettings, StageSettings

EPILOG = (
    "Every field of Seq2SeqTrainingArguments is a flag too, such as --learning-rate, --seed, "
    "--gradient-accumulation-steps, --report-to, --push-to-hub and --hub-model-id."
)


def add_recipe_flags(parser: argparse.ArgumentParser, shown: tuple[str, ...] | None = None) -> None:
    ours = fields_of(RunSettings, StageSettings)
    for name, kind in run_keys().items():
        visible = name in ours and (shown is None or name in shown)
        shape: dict[str, Any] = {"metavar": "V"}
        if name in ("train", "test"):
            shape = {"nargs": "+", "action": "extend", "metavar": "DATA"}
        elif "bool" in str(kind):
            shape |= {"nargs": "?", "const": "true"}
        flag = f"--{name.replace('_', '-')}"
        text = ours[name].metadata["help"] if visible else argparse.SUPPRESS
        parser.add_argument(flag, dest=name, default=argparse.SUPPRESS, help=text, **shape)
        if "_" in name:
            parser.add_argument(f"--{name}", default=argparse.SUPPRESS, help=argparse.SUPPRESS, **shape)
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
    settings = {}
    for name, kind in run_keys().items():
        if name not in args:
            continue
        settings[name] = value = "null" if getattr(args, name) == ["null"] else getattr(args, name)
        nested = name == "alpha" or "dict" in str(kind) or "list" in str(kind)
        if value == "null" or (nested and isinstance(value, str) and value.startswith(("{", "["))):
            try:
                settings[name] = load_yaml(value, stays_text)
            except yaml.YAMLError:
                raise RobustMTError(f"The value of --{name.replace('_', '-')} is not YAML: {value}") from None
    return settings


def train_and_tell(recipe: Any, settings: dict[str, Any], **objects: Any) -> None:
    values = load_recipe(recipe, **settings).values | objects
    Recipe.require(**{name: values[name] for name in ("model", "train", "output_dir")})

    from robust_mt.training.run import robustify

    run = robustify(recipe=recipe, **settings | objects)
    if run.report is not None:
        print(f"\n{run.report}\n")
        print(f"Model:  {run.model_dir}\nReport: {run.output_dir / REPORT_PAGE}")


def run(args: argparse.Namespace) -> None:
    train_and_tell(args.recipe, flag_settings(args))
