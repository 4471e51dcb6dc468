"""`robust-mt noise`: add noise to standard input, line by line."""

import argparse
import logging
import sys
from pathlib import Path

from robust_mt.cli.options import add_encoding_option, add_language_options
from robust_mt.corpus.lines import read_lines
from robust_mt.errors import RobustMTError
from robust_mt.noise import Noise, fit_noise, load_noise
from robust_mt.noise.base import check_ratio
from robust_mt.noise.loading import describe_noises
from robust_mt.noise.profile import read_profile

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--noise",
        metavar="NAME",
        help="preset, operation, profile file, or a mix such as realistic=3,ocr=1 (default: realistic)",
    )
    kind.add_argument("--noise-like", metavar="FILE", type=Path, help="fit the noise to this noisy text")
    kind.add_argument("--list", action="store_true", help="list the presets and operations")
    parser.add_argument(
        "--ratio", metavar="R", type=float, help="share of words to change (default: the noise's own)"
    )
    parser.add_argument("--seed", metavar="S", type=int, default=0, help="random seed (default: 0)")
    parser.add_argument(
        "--lexicon", metavar="FILE", type=Path, help="your own clean<TAB>variant|variant lines"
    )
    parser.add_argument(
        "--save-profile",
        metavar="FILE",
        type=Path,
        help="write the noise's rates, to edit or give to --noise",
    )
    add_language_options(parser)
    add_encoding_option(parser)


def run(args: argparse.Namespace) -> None:
    output = sys.stdout.buffer
    if args.list:
        for heading, summaries in describe_noises().items():
            rows = "".join(f"  {name:<20}{summary}\n" for name, summary in summaries.items())
            output.write(f"{heading}\n{rows}".encode())
        return
    if args.ratio is not None:
        check_ratio(args.ratio)
    noise = _build(args)
    if args.save_profile:
        _save(noise, args.save_profile)
        if sys.stdin.isatty():
            return
    for number, line in enumerate(read_lines(sys.stdin.buffer, "standard input", args.encoding)):
        output.write(f"{noise(line, args.ratio, (args.seed, number))}\n".encode())
        output.flush()


def _build(args: argparse.Namespace) -> Noise:
    if not args.noise_like:
        return load_noise(
            "realistic" if args.noise is None else args.noise, args.source_lang, lexicon=args.lexicon
        )
    from robust_mt.corpus.files import read_messages

    lines = read_messages(str(args.noise_like), args.source_lang, args.encoding)
    return fit_noise(lines, args.source_lang, lexicon=args.lexicon, name=args.noise_like.stem)


def _save(noise: Noise, path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        try:
            read_profile(path)
        except RobustMTError:
            raise RobustMTError(
                f"{path} holds something other than a profile. Choose another name."
            ) from None
    noise.save(path)
    logger.info(f"Saved the profile. Use it with --noise {path}")
