"""`robust-mt demo`: the default recipe on t5-small and a small, built-in, model-written corpus."""

import argparse
from dataclasses import replace
from importlib.resources import files

from robust_mt.cli.train import add_recipe_flags, flag_settings, train_and_tell

SETTINGS = {
    "model": "google-t5/t5-small",
    "source_lang": "en",
    "target_lang": "de",
    "output_dir": "runs/demo",
    "max_train_tokens": 80_000,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recipe_flags(parser, shown=("output_dir", "max_train_tokens"))
    parser.usage = "%(prog)s [--output-dir DIR] [--any-recipe-key V]"


def run(args: argparse.Namespace) -> None:
    settings = SETTINGS | flag_settings(args)

    from robust_mt.corpus.reading import read_corpus

    folder = files("robust_mt") / "demo"
    tests = [
        replace(read_corpus(str(folder / "test.tsv"), columns=f"{column},de"), name=name)
        for name, column in (("as-typed, model-written", "typed"), ("normalised", "en"))
    ]
    built_in = {"train": str(folder / "train.tsv"), "test": tests}
    train_and_tell(None, settings, **{name: data for name, data in built_in.items() if name not in settings})
    print("The built-in corpus is model-written, its noisy text too. Expect smaller gains on people's text.")
