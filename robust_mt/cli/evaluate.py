"""`robust-mt evaluate`: the robustness report for one or more models."""

import argparse
import logging
from pathlib import Path
from typing import Any

from robust_mt.cli.options import add_data_options, add_model_options, keywords
from robust_mt.cli.translate import add_decoding_options
from robust_mt.errors import RobustMTError
from robust_mt.evaluation import DEFAULT_NOISE, DEFAULT_RATIOS
from robust_mt.layout import REPORT_PAGE

logger = logging.getLogger(__name__)

WORSE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add = parser.add_argument
    add("--model", **many, metavar="M", help="Hub names, folders or exports; the first is the baseline")
    add("--outputs", **many, metavar="FILE", help="in place of models: existing translations of one test set")
    add("--gate", action="store_true", help=f"exit with {WORSE} if a later system is worse than the first")
    add("--test", **many, metavar="DATA", help="test sets, with or without references")
    add("--noisy", **many, metavar="DATA", help="test sets of real noisy text, judged only as given")
    add(
        "--twins",
        nargs=2,
        action="append",
        metavar=("TYPED", "NORMALISED"),
        help="real noisy text and its normalised version (test sets with equal references are paired anyway)",
    )
    add(
        "--noise",
        **many,
        metavar="NAME",
        help=f"kinds of synthetic noise, advgen, or none (default: {' '.join(DEFAULT_NOISE)})",
    )
    add(
        "--ratios",
        **many,
        type=float,
        metavar="R",
        help=f"shares of words to change (default: {' '.join(map(str, DEFAULT_RATIOS))})",
    )
    add("--metrics", **many, metavar="NAME", help="further metrics of the evaluate library, by name or path")
    add("--max-sentences", type=int, metavar="N", help="use only the first N sentences of each test set")
    add("--seed", type=int, metavar="S", help="seed of the noise (default: 0)")
    add("--output-dir", metavar="DIR", help="where to write report.html, report.json and outputs/")
    add_decoding_options(parser)
    add_model_options(parser)
    add_data_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.gate and len(args.model or args.outputs or []) < 2:
        raise RobustMTError("--gate compares later systems with the first, so give two or more.")

    from robust_mt.report.robustness import evaluate_robustness

    report = evaluate_robustness(args.model, **keywords(args, "model", "gate"))
    print(report)
    if args.output_dir:
        logger.info(f"The report is in {Path(args.output_dir, REPORT_PAGE)}")
    else:
        logger.info("For the full report and the translations, give --output-dir.")
    return WORSE if args.gate and not report.passed else 0
