"""What the audit costs, and which slips it finds.

    python -m benchmarks.audit DATA... --source-lang en --target-lang de --model M --foreign FILE

For each corpus: the processor time of what a run does with it, and how many slips of one line, put at random
places in 800 of its pairs, are found within five lines. The first corpus is then broken in four ways, one of
which needs the `--foreign` text of a third language. With `--sizes`, the corpora are also repeated to that
many pairs, with a slip from the middle on.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from datasets import Dataset

from robust_mt import RobustMTError, load_translator, read_corpus
from robust_mt.data.audit import audit, screen
from robust_mt.data.audit.alignment import find_slips
from robust_mt.data.corpus import Corpus
from robust_mt.data.splits import split

EXCERPT, TRIALS = 800, 50


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    before = time.process_time()
    try:
        result = work(*arguments)
    except RobustMTError as error:
        result = error
    return result, f"{time.process_time() - before:.1f} s"


def slips_found(corpus: Corpus, length: int) -> int:
    rng, found = np.random.default_rng(0), 0
    for first in rng.integers(len(corpus.pairs) - EXCERPT, size=TRIALS):
        rows, start = corpus.pairs[int(first) : int(first) + EXCERPT], int(rng.integers(EXCERPT - length - 1))
        rows["target"][start : start + length] = rows["target"][start + 1 : start + length + 1]
        slips = find_slips(Dataset.from_dict(rows), "target", 0, EXCERPT)
        found += any(slip.offset == -1 and abs(slip.start - start) <= 5 for slip in slips)
    return found


def broken(corpus: Corpus, foreign: Corpus) -> dict[str, tuple[list[str], list[str]]]:
    sources, targets = corpus.pairs["source"][:], corpus.pairs["target"][:]
    return {
        "A slip from line 200": (sources[:-1], targets[:199] + targets[200:]),
        "Another language": (sources, list(islice(cycle(foreign.pairs["source"][:]), len(sources)))),
        "Swapped sides": (targets, sources),
        "Copies": (sources, sources),
    }


def slipped(corpora: list[Corpus], size: int) -> Iterator[list[str]]:
    for side, missing in ("source", size), ("target", size // 2):
        lines = list(islice(cycle([text for corpus in corpora for text in corpus.pairs[side][:]]), size + 1))
        del lines[missing]
        yield lines


def show_refusal(title: str, sides: Iterable[list[str]], languages: tuple[str, str]) -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        for language, lines in zip(languages, sides, strict=True):
            with Path(f"c.{language}").open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)
        result, seconds = timed(audit, read_corpus("c", *languages), *languages)
    print(f"{title}: {seconds}\n{result if isinstance(result, RobustMTError) else 'Not refused.'}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    for name in "--source-lang", "--target-lang", "--model", "--foreign":
        parser.add_argument(name, required=True)
    parser.add_argument("--sizes", type=int, nargs="*", default=[])
    args = parser.parse_args()
    languages = args.source_lang, args.target_lang
    codec = load_translator(args.model, *languages).codec
    corpora = [read_corpus(data, *languages) for data in args.data]
    for corpus in corpora:
        audited, auditing = timed(audit, corpus, *languages)
        screened, screening = timed(screen, audited, *languages, codec)
        print(f"{screened.describe()}\n  refusals {auditing}, screening {screening}")
        for length in 15, 30, 100:
            print(f"  slips of {length} lines: {slips_found(corpus, length)} of {TRIALS}")
    print("Holding out:", timed(split, corpora, None, [], 1000, 0)[1])
    for title, sides in broken(corpora[0], read_corpus(args.foreign)).items():
        show_refusal(title, sides, languages)
    for size in args.sizes:
        show_refusal(f"{size:,} pairs, slipped from line {size // 2 + 1}", slipped(corpora, size), languages)


if __name__ == "__main__":
    main()
