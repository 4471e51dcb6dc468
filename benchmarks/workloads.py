"""The models and texts that the benchmarks run on. With no options, nothing is downloaded."""

import argparse
import random
from importlib.resources import files
from pathlib import Path

# Lines of the demo corpus to an example. A line has about 16 of T5's target tokens.
TEXTS = {"chat": 1, "news": 3, "paragraphs": 7}
SHAPES = ("t5-shaped", "opus-mt-shaped")


def add_workload_options(parser: argparse.ArgumentParser, several: bool = False) -> None:
    models = {"nargs": "+", "default": list(SHAPES)} if several else {"default": SHAPES[0]}
    texts = {"nargs": "+", "default": list(TEXTS)} if several else {"default": "news"}
    parser.add_argument(
        "--model", help=f"an en-de checkpoint, or random weights: {', '.join(SHAPES)}", **models
    )
    parser.add_argument("--data", help=f"an en-de corpus, or built-in text: {', '.join(TEXTS)}", **texts)


def load_pairs(data: str) -> list[tuple[str, str]]:
    from robust_mt import read_corpus

    path = str(files("robust_mt") / "demo" / "train.tsv") if data in TEXTS else data
    rows = read_corpus(path, "en", "de").pairs
    pairs = list(zip(rows["source"], rows["target"], strict=True))
    if data not in TEXTS:
        return pairs
    rng = random.Random(0)
    groups = (rng.sample(pairs, rng.randint(1, 2 * TEXTS[data] - 1)) for _ in range(4000))
    return [(" ".join(s for s, _ in group), " ".join(t for _, t in group)) for group in groups]


def model_folder(model: str, scratch: Path) -> str:
    """The checkpoint's name, or the folder of a new one with random weights in a real model's shape."""
    if model not in SHAPES:
        return model
    from transformers import T5Config, T5ForConditionalGeneration

    from robust_mt.models.scratch import learn_pieces, text_pieces
    from tests.tiny import opus_mt_shaped

    folder = scratch / model
    sources, targets = zip(*load_pairs("chat"), strict=True)
    if model == "opus-mt-shaped":
        return str(opus_mt_shaped(folder, sources, targets))
    from transformers import T5Tokenizer

    pieces = text_pieces(learn_pieces([*sources, *targets, *["translate English to German:"] * 50], 4000))
    vocabulary = [(piece, -5.0) for piece in ("<pad>", "</s>", "<unk>", *pieces)]
    T5Tokenizer(vocab=vocabulary, extra_ids=0).save_pretrained(folder)
    T5ForConditionalGeneration(T5Config(decoder_start_token_id=0)).save_pretrained(folder)
    return str(folder)
