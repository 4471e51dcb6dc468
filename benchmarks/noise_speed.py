"""Sentences a second on one core: each noise preset, beside nlpaug's nearest augmenters.

python benchmarks/noise_speed.py FILE    # clean text, one sentence a line
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from nlpaug.augmenter import char, word

from robust_mt.corpus.lines import read_lines
from robust_mt.noise import load_noise


def speed(noise: Callable[[str], object], sentences: list[str]) -> float:
    """The best of three passes, by processor time."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        for sentence in sentences:
            noise(sentence)
        seconds.append(time.process_time() - start)
    return len(sentences) / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--source-lang", default="en")
    parser.add_argument("--sentences", type=int, default=5000)
    args = parser.parse_args()
    with args.file.open("rb") as stream:
        sentences = list(islice(filter(str.strip, read_lines(stream, str(args.file))), args.sentences))

    ours = partial(load_noise, language=args.source_lang, vocabulary=sentences)
    rows = {f"robust-mt {name}": ours(name) for name in ["paper", "realistic", "typos", "asr", "ocr"]}
    theirs = {
        "RandomWordAug, delete": word.RandomWordAug("delete", aug_p=0.1),
        "RandomWordAug, swap": word.RandomWordAug("swap", aug_p=0.1),
        "SpellingAug": word.SpellingAug(aug_p=0.1),
        "KeyboardAug": char.KeyboardAug(aug_word_p=0.1, aug_char_max=1),
        "OcrAug": char.OcrAug(aug_word_p=0.1, aug_char_max=1),
    }
    rows |= {f"nlpaug {name}": augmenter.augment for name, augmenter in theirs.items()}

    words = sum(len(sentence.split()) for sentence in sentences) / len(sentences)
    print(f"{len(sentences)} sentences of {words:.1f} words\n\n| Noise | Sentences a second |\n| --- | --- |")
    for name, noise in rows.items():
        print(f"| {name} | {speed(noise, sentences):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
