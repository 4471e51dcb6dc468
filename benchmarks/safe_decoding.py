"""The safe decoder against stock generation: on paragraphs, on plain sentences and on capitals.

    python -m benchmarks.safe_decoding --data DIR

DIR holds wmt24-dev/, ntrex/ and rocs-dev/. Decoding is greedy, and times are CPU seconds.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import sentencex
from sacrebleu import corpus_bleu

from benchmarks.skills import read
from robust_mt import load_translator
from robust_mt.decoding.texts import load_decoder
from robust_mt.text.sentences import count_sentences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--engine", default="transformers", choices=["transformers", "ctranslate2"])
    parser.add_argument(
        "--sentences", type=int, default=500, help="plain sentences, and half as many capitals"
    )
    args = parser.parse_args()
    translator = load_translator(args.model, "en", "de")

    def score(name: str, lines: list[list[str]], references: list[str], raw: bool, **options: bool) -> None:
        decoder, start = load_decoder(translator, raw=raw, engine=args.engine), time.process_time()
        translations = decoder.translate([part for line in lines for part in line])
        seconds, left = time.process_time() - start, iter(translations)
        outputs = [" ".join(each.text for each in islice(left, len(line))) for line in lines]
        bleu, lost = (
            corpus_bleu(outputs, [references], **options).score,
            sum(bool(t.lost) for t in translations),
        )
        print(
            f"{name:36} {'raw' if raw else 'safe':4} {bleu:6.2f} BLEU {seconds:6.1f} s {lost:4} lost",
            flush=True,
        )

    for name in ("social", "speech"):
        sources, references = (read(args.data / "wmt24-dev" / f"{name}.{side}") for side in ("en", "de"))
        for raw in (True, False):
            score(f"WMT24 {name}", [[line] for line in sources], references, raw)
        split = [[part.strip() for part in sentencex.segment("en", line)] for line in sources]
        score(f"WMT24 {name}, split beforehand", split, references, raw=True)

    news = zip(*(read(args.data / "ntrex" / f"test.{side}") for side in ("en", "de")), strict=True)
    plain = [pair for pair in news if count_sentences(pair[0], "en") == 1][: args.sentences]
    for raw in (True, False, False, True):
        score("NTREX, single sentences", [[source] for source, _ in plain], [r for _, r in plain], raw)

    sources, references = (
        read(args.data / "rocs-dev" / n)[: args.sentences // 2] for n in ("norm.en", "ref.de")
    )
    for name, case, raw in (
        ("as it is", str, True),
        ("as it is", str, False),
        ("in capitals", str.upper, True),
        ("in capitals", str.upper, False),
    ):
        score(f"Reddit {name}, caseless", [[case(line)] for line in sources], references, raw, lowercase=True)


if __name__ == "__main__":
    main()
