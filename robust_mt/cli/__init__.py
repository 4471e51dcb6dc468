"""The `robust-mt` command: thin verbs over the Python API.

A verb is a module with `add_arguments(parser)` and `run(args)`. It imports heavy libraries inside `run`,
so that `--help` and mistakes in flags answer at once.
"""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from robust_mt import __version__
from robust_mt.errors import RobustMTError, unknown

VERBS = {
    "demo": "train t5-small on a small built-in corpus and report the result",
    "train": "fine-tune a translation model so that it copes with noisy input",
    "evaluate": "report how models fare on clean and noisy text",
    "translate": "translate standard input, line by line",
    "noise": "add noise to standard input, line by line",
    "attack": "print adversarial versions of a test set's sources",
    "data": "print the pairs that would be read from a corpus",
    "push": "upload a run's model to the Hugging Face Hub",
    "export": "convert a run's model for another inference engine",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="robust-mt", description="Make translation models cope with what people really type."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    for name, summary in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(verb)
            verb.set_defaults(run=module.run)
    args, strays = parser.parse_known_args(argv)
    flags = re.findall(r"--[a-z][a-z0-9-]*", verbs.choices[args.verb].format_help()) if strays else []
    if strays and "add_more_flags" in args:
        # These take seconds to look up, so only when they are needed.
        flags += args.add_more_flags()
        args, strays = parser.parse_known_args(argv)
    if stray := next((word for word in strays if word.startswith("--")), None):
        raise unknown("option", stray.split("=")[0], set(flags))
    if strays:
        parser.error(f"unrecognized arguments: {' '.join(strays)}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    handler = logging.StreamHandler()
    logger = logging.getLogger("robust_mt")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        status = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RobustMTError, OSError) as error:
        print(f"robust-mt: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"robust-mt: interrupted. {interrupt}".rstrip(), file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return status or 0
