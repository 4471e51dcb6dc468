"""`robust-mt attack`: a test set's sources, as AdvGen changes them against a model."""

import argparse
import logging
import sys
from typing import get_args

from robust_mt.cli.options import add_data_options, add_model_options, load_model
from robust_mt.config import advgen as settings
from robust_mt.errors import RobustMTError
from robust_mt.noise.base import check_ratio

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="M", help="the model to attack")
    parser.add_argument("--test", required=True, metavar="DATA", help="pairs, or sources alone")
    lm = parser.add_mutually_exclusive_group()
    lm.add_argument("--train", metavar="DATA", help="text to warm the LM up on (default: the test sources)")
    lm.add_argument("--lms", metavar="PATH", help="use the LM of this AdvGen run, checkpoint or file")
    parser.add_argument(
        "--choice",
        choices=get_args(settings.Choice),
        default="gradient",
        help="how to choose among the candidates",
    )
    for flag, default, meaning in [
        ("--ratio", settings.ATTACK_RATIO, "share of each source's tokens to replace"),
        ("--candidates", settings.AdvGenSettings.advgen_candidates, "candidates at each position"),
        (
            "--search-steps",
            settings.ATTACK_SEARCH_STEPS,
            "gradients among the candidates; 0 is the paper's way",
        ),
        ("--warmup-tokens", settings.ATTACK_WARMUP_TOKENS, "the most tokens to warm the LM up on"),
        ("--seed", 0, "seeds the positions, and a random choice"),
    ]:
        parser.add_argument(
            flag, type=type(default), default=default, metavar="N", help=f"{meaning} (default: {default})"
        )
    parser.add_argument("--max-sentences", type=int, metavar="N", help="take only the first N rows")
    add_model_options(parser)
    add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    check_ratio(args.ratio)

    from robust_mt.advgen import AdversarialNoise
    from robust_mt.corpus.reading import read_corpus

    victim = load_model(args)
    languages = victim.codec.source_lang, victim.codec.target_lang
    read = {"columns": args.columns, "encoding": args.encoding}
    test = read_corpus(
        args.test, *languages, max_pairs=args.max_sentences, split="test", every_row=True, **read
    )
    columns = test.pairs[:]
    if not any(columns["source"]):
        raise RobustMTError(f"{test.name} has no source text to attack.")
    logger.info("%s", test.describe())
    attack = AdversarialNoise(
        args.train and read_corpus(args.train, *languages, **read),
        lms=args.lms,
        choice=args.choice,
        candidates=args.candidates,
        search_steps=args.search_steps,
        warmup_tokens=args.warmup_tokens,
    )
    texts = attack.perturb(victim, columns["source"], columns.get("target"), args.ratio, args.seed)
    sys.stdout.buffer.write("".join(f"{text}\n" for text in texts).encode())
