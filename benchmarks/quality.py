"""The default recipe against its rivals on text that people really typed. Resumable.

    python -m benchmarks.quality --data DIR --output-dir runs/quality

DIR holds the training sets (news/, tatoeba/, chat/) and the test sets (rocs-dev/, ntrex/, mtnt-dev/).
Every run fine-tunes t5-small on the same budget of target tokens. Decoding is greedy.
"""

import argparse
import json
import re
from importlib.resources import files
from pathlib import Path

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest
from symspellpy import SymSpell, Verbosity

from robust_mt import load_translator, read_corpus, robustify, translate_texts
from robust_mt.files import write_text

MODEL = "google-t5/t5-small"
TRAIN = {"de": ["news", "tatoeba", "chat"], "fr": ["news", "tatoeba"]}
RAW, NORMALISED = (f"{{data}}/rocs-dev/{side}.en,{{data}}/rocs-dev/ref.{{lang}}" for side in ("raw", "norm"))
TESTS = {
    "de": {"RoCS as typed": RAW, "RoCS normalised": NORMALISED, "NTREX": "{data}/ntrex/test"},
    "fr": {"RoCS as typed": RAW, "RoCS normalised": NORMALISED, "MTNT": "{data}/mtnt-dev/valid.en-fr.tsv"},
}

# `ft` gets the default's noise, and the optimizer settings that suit a short run better than the paper's.
FT = {"noise": "realistic", "max_noise_ratio": 0.3, "learning_rate": 3e-4, "lr_scheduler_type": "linear"}
FT |= {"dropout": 0, "label_smoothing_factor": 0, "warmup_steps": 0.05, "metric_for_best_model": "chrf"}
FT |= {"selection": "best"}
RUNS = {
    "robust": ("robust", "de", {}),
    "source-only": ("robust", "de", {}),
    "ft": ("ft", "de", FT),
    "data-switch": ("data-switch", "de", {"selection": "best"}),
    "robust-fr": ("robust", "fr", {}),
}


def train(name: str, seed: int, args: argparse.Namespace) -> Path:
    recipe, language, settings = RUNS[name]
    folder, suffix = args.output_dir / f"{name}-{seed}", ".en" if name == "source-only" else ""
    if not (folder / "model").exists():
        robustify(
            MODEL,
            [f"{args.data}/{corpus}/train.en-{language}{suffix}" for corpus in TRAIN[language]],
            recipe=recipe,
            source_lang="en",
            target_lang=language,
            max_train_tokens=args.max_train_tokens,
            seed=seed,
            max_test_pairs=20,
            output_dir=folder,
            **settings,
        )
    return folder


def spelling_corrected(texts: list[str]) -> list[str]:
    """SymSpell with its own English dictionary, on plain words that the dictionary lacks."""
    speller = SymSpell()
    speller.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)

    def correct(word: re.Match) -> str:
        if word[0].lower() in speller.words:
            return word[0]
        return speller.lookup(word[0], Verbosity.TOP, include_unknown=True, transfer_casing=True)[0].term

    return [re.sub(r"(?<![\w'’])[A-Za-z]{2,}(?![\w'’])", correct, text) for text in texts]


def outputs(name: str, model: str | Path, language: str, tests: dict, args: argparse.Namespace) -> dict:
    path = args.output_dir / f"{name}.{language}.{args.engine}.json"
    if not path.exists():
        translator = load_translator(model, "en", language)
        prepare = spelling_corrected if name == "spelling-corrector" else list
        translations = {
            test: translate_texts(translator, prepare(pairs["source"]), engine=args.engine, raw=True)
            for test, pairs in tests.items()
        }
        write_text(path, json.dumps(translations))
    return json.loads(path.read_text())


def print_table(systems: dict[str, dict], tests: dict, baseline: str) -> None:
    print(f"\nBLEU / chrF (p of the BLEU difference from {baseline}, by paired bootstrap)")
    order = [baseline, *(name for name in systems if name != baseline)]
    cells: dict[str, list[str]] = {name: [] for name in systems}
    for test, pairs in tests.items():
        references, named = [list(pairs["target"])], [(name, systems[name][test]) for name in order]
        _, scores = PairedTest(named, {"BLEU": BLEU()}, references, test_type="bs")()
        for (name, texts), bleu in zip(named, scores["BLEU"], strict=True):
            p = "" if bleu.p_value is None else f" ({bleu.p_value:.3f})"
            cells[name].append(f"{bleu.score:.2f} / {CHRF().corpus_score(texts, references).score:.2f}{p}")
    for name, row in {"": list(tests), **cells}.items():
        print(f"{name:20}", *(f"{cell:24}" for cell in row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--runs", nargs="*", help="NAME-SEED, ... (default: all, with seeds 1 and 2)")
    parser.add_argument("--max-train-tokens", type=int, default=500_000)
    parser.add_argument("--engine", default="transformers", choices=["transformers", "ctranslate2"])
    args = parser.parse_args()
    runs = [f"{name}-{seed}" for seed in (1, 2) for name in RUNS] if args.runs is None else args.runs

    for language, sets in TESTS.items():
        own = {run: run.rsplit("-", 1) for run in runs if RUNS[run.rsplit("-", 1)[0]][1] == language}
        if not own:
            continue
        paths = {test: data.format(data=args.data, lang=language) for test, data in sets.items()}
        tests = {test: read_corpus(path, "en", language).pairs for test, path in paths.items()}
        models = dict.fromkeys(["original", *(["spelling-corrector"] if language == "de" else [])], MODEL)
        models |= {run: train(name, int(seed), args) for run, (name, seed) in own.items()}
        systems = {name: outputs(name, model, language, tests, args) for name, model in models.items()}
        for baseline in "original", next(iter(own)):
            print_table(systems, tests, baseline)


if __name__ == "__main__":
    main()
