"""What ten times the line length, the lexicon and the corpus cost, in processor time.

    python -m benchmarks.linear_time

Each task is run on several inputs that are hard for it. The table gives the one whose time grows most.
"""

import csv
import itertools
import json
import string
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import datasets

from robust_mt import fit_noise, load_noise, read_corpus
from robust_mt.decoding.glossary import read_glossary
from robust_mt.noise.operations import OPERATIONS
from robust_mt.text import errors
from robust_mt.text.sentences import split_text
from robust_mt.text.spans import find_spans

# A line is one of these, repeated. # stands for a number that counts up.
UNITS = ["1.", "1,", "a.", "a", "a_", "<a ", '"', "! ", "中", "😀", "@u# ", "and you ", "It is late. "]
CHARACTERS, ENTRIES, PAIRS = 10_000, 2_000, 20_000
ROUNDS = 3

Task = Callable[[], object]


def line(unit: str, size: int) -> str:
    return "".join(unit.replace("#", str(n)) for n in range(size))[:size]


def all_errors(text: str) -> None:
    for error in errors.loops, errors.is_untranslated, errors.lost_spans, errors.lost_numbers:
        error(text, text[::-1])
    errors.stops_short(text, text, "en", "de")


def word_list(read: Callable[[Path], Callable[[str], object]], root: Path, size: int) -> Task:
    """Phrases that all begin with one word, and as many sentences."""
    words = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    phrases = [f"the {word}" for word in itertools.islice(words, size)]
    (path := root / f"list-{size}.tsv").write_text("".join(f"{phrase}\tother\n" for phrase in phrases))
    return lambda: list(map(read(path), (f"I saw {phrase} at the station." for phrase in phrases)))


def terms(path: Path) -> Callable[[str], object]:
    glossary = read_glossary(path, ("en", "de"))
    return lambda text: list(glossary.find(text))


def corpus(form: str, root: Path, size: int) -> Task:
    pairs = [{"en": f"Train {n} leaves at nine.", "de": f"Zug {n} fährt um neun ab."} for n in range(size)]
    path = root / f"corpus-{size}.{form}"
    if form == "jsonl":
        path.write_text("\n".join(map(json.dumps, pairs)))
    elif form == "csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(pair.values() for pair in pairs)
    else:
        for language in "en", "de":
            Path(f"{path}.{language}").write_text("\n".join(pair[language] for pair in pairs), "utf-8")

    def read() -> None:
        datasets.config.HF_DATASETS_CACHE = Path(tempfile.mkdtemp(dir=root))
        read_corpus(path, "en", "de")

    return read


def report(name: str, size: int, inputs: dict[str, Callable[[int], Task]]) -> None:
    results = []
    for label, make in inputs.items():
        tasks = make(size), make(10 * size)
        rounds = [
            [timeit.timeit(task, timer=time.process_time, number=1) for task in tasks] for _ in range(ROUNDS)
        ]
        small, large = map(min, zip(*rounds, strict=True))
        results.append((large / small, label, small, large))
    ratio, label, small, large = max(results)
    print(
        f"| {name} | {size:,} | {label} | {1e3 * small:.1f} | {1e3 * large:.1f} | {ratio:.1f} |", flush=True
    )


def main() -> None:
    print("| Task | Size | Worst input | ms | ms at ten times the size | Ratio |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        habits = {name: {"rate": 0.1} for name in OPERATIONS if name != "lexicon"}
        (root / "all.yaml").write_text(json.dumps({"operations": habits}))
        on_lines: dict[str, Callable[[str], object]] = {
            "Finding spans": find_spans,
            "Cutting into sentences": lambda text: split_text(text, "en", lambda part: len(part) < 500),
            "Finding errors": all_errors,
            "Noise, all operations": load_noise(root / "all.yaml", "en"),
            "Fitting noise": lambda text: fit_noise([text, *["ok"] * 19], "en"),
        }
        for name, task in on_lines.items():
            inputs = {f"`{unit}`": lambda n, t=task, u=unit: partial(t, line(u, n)) for unit in UNITS}
            report(name, CHARACTERS, inputs)
        lists = {"lexicon": lambda path: load_noise("lexicon", "en", lexicon=path), "glossary": terms}
        inputs = {kind: partial(word_list, read, root) for kind, read in lists.items()}
        report("Reading and using a word list", ENTRIES, inputs)
        inputs = {form: partial(corpus, form, root) for form in ("plain", "csv", "jsonl")}
        report("Reading a corpus", PAIRS, inputs)


if __name__ == "__main__":
    main()
