"""What a run does with its corpus before the first step: processor time and memory, at two sizes.

    python -m benchmarks.data_scale --sizes 500000 5000000

The pairs are short and synthetic, and the tokenizer is a tiny fast one. Each start is a fork, and the second
finds the first one's cache. Memory is the peak of anonymous memory over that at the start: the corpus itself
is mapped from its file, which the system pages in and out. Needs Linux.
"""

import argparse
import itertools
import math
import multiprocessing
import re
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import datasets

from robust_mt import load_translator, read_corpus
from robust_mt.data.batching import BatchPlan
from robust_mt.data.lengths import column
from robust_mt.data.splits import split
from robust_mt.models import Codec
from robust_mt.pipeline.preparation import Preparation
from tests.tiny import build_tiny
from tests.toy import toy_pairs

# One pair in this many is too long, so that skipping is measured too.
LONG_PAIR_EVERY = 100_000


def write_corpus(prefix: Path, size: int) -> None:
    phrases = toy_pairs(math.isqrt(size) + 1)
    for side, language in enumerate(("en", "de")):
        halves = [" ".join(pair[side].split()[:4]) for pair in phrases]
        lines = itertools.islice(itertools.product(halves, halves), size)
        with prefix.with_suffix(f".{language}").open("w", encoding="utf-8") as file:
            for number, words in enumerate(lines):
                file.write(" ".join(words * (1 if number % LONG_PAIR_EVERY else 100)) + "\n")


def steps(prefix: Path, codec: Codec) -> Iterator[str]:
    """Yields each step's name when it is done."""
    corpus = read_corpus(prefix, "en", "de")
    yield "reading"
    splits = split([corpus], None, [], valid_pairs=1000, seed=0)
    yield "holding out"
    pairs = Preparation(codec, 256, 0, teacher=None).training_pairs(splits.train, 1.0)
    yield "counting tokens"
    plan = BatchPlan(column(pairs, "source_length"), column(pairs, "target_length"), 8192)
    pairs.__getitems__(next(plan.batches(0, 1)))
    yield "planning batches"


def _work(prefix: Path, codec: Codec, parent: Connection) -> None:
    before = time.process_time()
    for name in steps(prefix, codec):
        now = time.process_time()
        parent.send((name, now - before))
        before = now


def anonymous_megabytes(pid: int | str) -> float:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def start(prefix: Path, codec: Codec) -> Iterator[tuple[str, float, float]]:
    """Each step's name, seconds and peak megabytes."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    base = anonymous_megabytes("self")
    process = context.Process(target=_work, args=(prefix, codec, writer))
    process.start()
    writer.close()
    try:
        while True:
            peak = base
            while not reader.poll(0.02):
                peak = max(peak, anonymous_megabytes(process.pid))
            yield *reader.recv(), peak - base
    except EOFError:
        process.join()
    if process.exitcode:
        raise SystemExit(f"The start failed with code {process.exitcode}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[500_000, 5_000_000])
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        datasets.config.HF_DATASETS_CACHE = root / "cache"
        codec = load_translator(build_tiny("t5", root / "model"), "en", "de").codec
        print("| Pairs | Start | Step | Processor seconds | Peak MB |\n| ---: | --- | --- | ---: | ---: |")
        for size in sizes:
            write_corpus(root / f"corpus-{size}", size)
            for which in ("first", "second"):
                for step, seconds, megabytes in start(root / f"corpus-{size}", codec):
                    print(f"| {size:,} | {which} | {step} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
