"""`robust-mt data`: audit a corpus, and print the pairs that a run would take from it."""

import argparse
import json
import logging
import sys

from robust_mt.cli.options import add_data_options, add_model_options, load_model

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="a prefix, SOURCE,TARGET paths, a table, a text file, a dataset's folder, "
        "or a Hub dataset as OWNER/NAME[:CONFIG[:SPLIT]]",
    )
    parser.add_argument("--model", metavar="M", help="also skip the targets that this model cannot write")
    add_model_options(parser)
    add_data_options(parser)
    parser.add_argument("--max-pairs", type=int, metavar="N", help="take only the first N pairs of each")
    parser.add_argument("--streaming", action="store_true", help="read Hub datasets only as far as needed")
    parser.add_argument(
        "--audit",
        choices=("true", "false"),
        type=str.lower,
        default="true",
        help="refuse broken corpora and skip bad pairs; false prints them as they are",
    )


def run(args: argparse.Namespace) -> None:
    from robust_mt.corpus.reading import read_corpus, several
    from robust_mt.data.audit import audit, screen

    options = {name: getattr(args, name) for name in ("columns", "encoding", "streaming", "max_pairs")}
    codec = load_model(args).codec if args.model else None
    source, target = (codec.source_lang, codec.target_lang) if codec else (args.source_lang, args.target_lang)
    # All are read first, so that an error in one leaves no half of the output.
    corpora = [read_corpus(data, source, target, **options) for data in several(args.data, source, target)]
    if args.audit == "true":
        corpora = [screen(audit(corpus, source, target), source, target, codec) for corpus in corpora]
    for corpus in corpora:
        logger.info("%s", corpus.describe())
        for batch in corpus.pairs.with_format("arrow").iter(1000):
            lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in batch.to_pylist())
            # JSON Lines is UTF-8 whatever the locale.
            sys.stdout.buffer.write(lines.encode())
