"""`robust-mt export`: a model for another inference engine."""

import argparse

from robust_mt.cli.options import add_model_options, keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="a run's folder, a model's folder or a Hub name")
    parser.add_argument("--output-dir", metavar="OUT", required=True, help="a new or empty folder")
    parser.add_argument("--format", help="the engine (default: ctranslate2)")
    parser.add_argument("--quantization", metavar="TYPE", help="such as int8 or float16 (default: none)")
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from robust_mt.publish import export_model

    export_model(args.model, **keywords(args, "model"))
