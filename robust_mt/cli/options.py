"""Options that several verbs share."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robust_mt.models import Translator


def add_language_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source-lang", metavar="L", help="source language, such as en")
    parser.add_argument("--target-lang", metavar="L", help="target language, such as de")


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="encoding of the input (default: utf-8)")


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--columns", metavar="S,T", help="source and target columns, by name or number")
    add_encoding_option(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """What `load_translator` needs beside the model's name."""
    add_language_options(parser)
    parser.add_argument("--source-prefix", metavar="TEXT", help="task prefix, where the model's own is wrong")
    parser.add_argument("--trust-remote-code", action="store_true", help="run code that comes with the model")


def keywords(args: argparse.Namespace, *without: str) -> dict[str, Any]:
    """The flags that were given, as keywords of the Python API. Its defaults serve for the rest."""
    left_out = ("verb", "run", *without)
    return {name: value for name, value in vars(args).items() if value is not None and name not in left_out}


def load_model(args: argparse.Namespace) -> "Translator":
    """`--model` with the options above, on the GPU if there is one."""
    from robust_mt.models import load_translator
    from robust_mt.models.devices import choose_device

    options = {name: getattr(args, name) for name in ("source_prefix", "trust_remote_code")}
    translator = load_translator(args.model, args.source_lang, args.target_lang, **options)
    translator.model.to(choose_device())
    return translator
