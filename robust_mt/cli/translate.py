"""`robust-mt translate`: standard input to standard output, line for line."""

import argparse
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

from robust_mt.cli.options import add_encoding_option, add_model_options, keywords
from robust_mt.corpus.lines import read_lines

logger = logging.getLogger(__name__)

# Enough lines to sort into full batches, and few enough that output keeps coming.
CHUNK_LINES = 1000
PAUSE_SECONDS = 0.05


def add_decoding_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--raw", action="store_true", help="stock generation: no sentence splitting, kept spans or retries"
    )
    parser.add_argument(
        "--glossary",
        metavar="FILE",
        help="a term in each row, to keep; or with a tab and its fixed translation",
    )
    parser.add_argument("--num-beams", type=int, metavar="B", help="beam size (default: 1, greedy)")
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    parser.add_argument("--engine", choices=["transformers", "ctranslate2"])
    parser.add_argument(
        "--precision",
        choices=["fp32", "bf16", "fp16", "int8"],
        help="default on a CPU: fp32, or int8 with ctranslate2; on a GPU: the fastest safe one",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", required=True, metavar="M", help="a Hub name, or the folder of a model, run or export"
    )
    add_decoding_options(parser)
    add_model_options(parser)
    add_encoding_option(parser)


def chunks(lines: Iterable[str]) -> Iterator[list[str]]:
    """The lines that have arrived: many from a file, one from a writer that waits for its answer."""
    queue: Queue[str | Exception | None] = Queue(CHUNK_LINES)

    def read() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        items = [queue.get()]
        with suppress(Empty):
            while isinstance(items[-1], str) and len(items) < CHUNK_LINES:
                items.append(queue.get(timeout=PAUSE_SECONDS))
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def run(args: argparse.Namespace) -> None:
    from robust_mt.decoding.safe import describe_losses
    from robust_mt.decoding.texts import load_decoder

    decoder = load_decoder(args.model, **keywords(args, "model", "encoding"))
    # Unbuffered: Python aborts if it exits while a thread that waits for input holds a buffer's lock.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    done = stopped = split = 0
    lost: dict[int, tuple[str, ...]] = {}
    try:
        for lines in chunks(read_lines(stream, "standard input", args.encoding)):
            translations = decoder.translate(lines)
            # Some readers end a line at U+2028 too.
            output = "".join(" ".join(translation.text.splitlines()) + "\n" for translation in translations)
            sys.stdout.buffer.write(output.encode())
            sys.stdout.buffer.flush()
            lost |= {number: each.lost for number, each in enumerate(translations, done + 1) if each.lost}
            stopped += sum(translation.hit_limit for translation in translations)
            split += sum(translation.parts > 1 for translation in translations)
            done += len(lines)
    finally:
        for loss in describe_losses(lost):
            logger.warning("%s", loss)
    if args.raw and split:
        logger.info(f"Lines that were too long for the model, and were translated in parts: {split:,}.")
    if args.raw and stopped:
        logger.warning(f"Translations that were stopped by the length limit: {stopped:,}.")
