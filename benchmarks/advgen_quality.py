"""How strong AdvGen's attack is, and how much training with it helps against a fresh one.

    python -m benchmarks.advgen_quality --data DIR --output-dir runs/advgen-quality

DIR holds the corpora that docs/results.md lists.
Every model and score is kept in the output folder, so the same command goes on where it stopped.
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset

from robust_mt import RobustSeq2SeqTrainer, load_translator, read_corpus
from robust_mt.advgen import AdversarialNoise
from robust_mt.advgen.generation import translation_loss
from robust_mt.config.recipe import load_recipe
from robust_mt.data.collator import collate_ids
from robust_mt.evaluation import corpus_score, translate_texts
from robust_mt.files import replacing, write_text
from robust_mt.models import Translator
from robust_mt.models.inference import inference
from robust_mt.models.precision import choose_precision
from robust_mt.training.arguments import stage_arguments

# The same recipe, batches and steps; only the objective differs.
TRAINED = {"plain": {"objective": "ce(clean)"}, "advgen": {}}
EXAMPLES = [
    (
        "The train to Hamburg leaves at nine in the morning.",
        "Der Zug nach Hamburg fährt um neun Uhr morgens ab.",
    ),
    (
        "She did not sign the contract because the price was too high.",
        "Sie hat den Vertrag nicht unterschrieben, weil der Preis zu hoch war.",
    ),
    ("Our team won the game last night 🎉", "Unsere Mannschaft hat gestern Abend das Spiel gewonnen 🎉"),
]


def train(name: str, args: argparse.Namespace) -> Path:
    if (folder := args.output_dir / name).exists():
        return folder
    translator = load_translator(args.model, "en", "de")
    corpora = [
        read_corpus(args.data / part / "train.en-de", "en", "de").pairs for part in ("news", "tatoeba")
    ]
    settings = load_recipe("advgen", max_tokens=args.max_tokens, **TRAINED[name]).kinds[0]
    settings |= {"max_steps": args.steps, "logging_steps": 10, "save_strategy": "no", "disable_tqdm": True}
    trainer = RobustSeq2SeqTrainer(
        translator.model,
        stage_arguments(settings, args.output_dir / "trainer"),
        train_dataset=Dataset.from_list([row for pairs in corpora for row in pairs.to_list()]),
        processing_class=translator.codec.tokenizer,
    )
    trainer.train()
    with replacing(folder) as place:
        translator.save(place)
        trainer.state.save_to_json(place / "trainer_state.json")
    return folder


def mean_loss(translator: Translator, sources: list[str], targets: list[str], precision: str) -> float:
    """Nats for a target token."""
    codec, network, total = translator.codec, translator.network, 0.0
    pairs = sorted(
        zip(codec.encode_target(targets), codec.encode_source(sources), strict=True), key=lambda p: len(p[0])
    )
    for start in range(0, len(pairs), 16):
        labels, ids = map(list, zip(*pairs[start : start + 16], strict=True))
        batch = {name: t.to(translator.model.device) for name, t in collate_ids(codec, ids, labels).items()}
        with inference(translator.model, precision):
            encoded = network.encode(batch["input_ids"], batch["attention_mask"])
            hidden = network.decode(batch["decoder_input_ids"], encoded, batch["attention_mask"])
            total += translation_loss(hidden, network.head, batch).item()
    return total / sum(len(labels) for labels, _ in pairs)


def score(name: str, model: str | Path, args: argparse.Namespace) -> dict[str, dict]:
    def spread_over(source: str, reference: str) -> tuple[list[str], list[str]]:
        pairs = read_corpus(f"{args.data / source},{args.data / reference}", "en", "de").pairs
        rows = pairs[[n * len(pairs) // args.sentences for n in range(args.sentences)]]
        return rows["source"], rows["target"]

    translator = load_translator(model, "en", "de")
    translator.model.to("cuda" if torch.cuda.is_available() else "cpu")
    precision = choose_precision(translator.model, translator.model.device)
    news = spread_over("ntrex/test.en", "ntrex/test.de")
    # Fresh: a new LM, and this model's own gradient.
    attack = AdversarialNoise(args.data / "news" / "train.en-de")

    usual = attack.settings

    def attacked(sources: list[str], targets: list[str], **keys: Any) -> tuple[list[str], list[str]]:
        attack.settings = replace(usual, **keys)
        return attack.perturb(translator, sources, targets, args.ratio), targets

    conditions = {
        "ntrex": lambda: news,
        "ntrex, attacked": lambda: attacked(*news),
        "rocs-dev, as typed": lambda: spread_over("rocs-dev/raw.en", "rocs-dev/ref.de"),
        "rocs-dev, normalised": lambda: spread_over("rocs-dev/norm.en", "rocs-dev/ref.de"),
    }
    if name == "original":
        conditions |= {
            "ntrex, random choice": lambda: attacked(*news, advgen_choice="random"),
            "ntrex, no search": lambda: attacked(*news, advgen_search_steps=0),
            "examples": lambda: attacked(*map(list, zip(*EXAMPLES, strict=True))),
        }
    path = args.output_dir / f"{name}.json"
    scores = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    for condition, make in conditions.items():
        if condition not in scores:
            sources, targets = make()
            outputs = translate_texts(translator, sources, precision=precision, raw=True)
            row = {metric: corpus_score(metric, outputs, [targets], "de") for metric in ("bleu", "chrf")}
            row["loss"] = mean_loss(translator, sources, targets, precision)
            scores[condition] = row | {"sources": sources, "outputs": outputs}
            write_text(path, json.dumps(scores, ensure_ascii=False, indent=1))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--data", type=Path, required=True, help="holds news/, tatoeba/, ntrex/ and rocs-dev/"
    )
    parser.add_argument("--output-dir", type=Path, required=True, help="use a new one for other settings")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--max-tokens", type=int, default=420)
    parser.add_argument("--sentences", type=int, default=300, help="of each test set, evenly spaced")
    parser.add_argument("--ratio", type=float, default=0.15)
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("robust_mt").setLevel(logging.INFO)

    results = {"original": score("original", args.model, args)}
    results |= {name: score(name, train(name, args), args) for name in TRAINED}
    examples = results["original"].pop("examples")
    print("| Model | Input | Loss | BLEU | chrF |\n| --- | --- | --- | --- | --- |")
    for name, scores in results.items():
        for condition, row in scores.items():
            print(f"| {name} | {condition} | {row['loss']:.3f} | {row['bleu']:.1f} | {row['chrf']:.1f} |")
    loss = {condition: row["loss"] for condition, row in results["original"].items()}
    for condition in ("ntrex, attacked", "ntrex, no search"):
        ratio = (loss[condition] - loss["ntrex"]) / (loss["ntrex, random choice"] - loss["ntrex"])
        print(f"Loss gained, over that from random choice ({condition}): {ratio:.2f}x")
    for name, scores in results.items():
        change = {
            metric: scores["ntrex, attacked"][metric] - scores["ntrex"][metric] for metric in ("loss", "bleu")
        }
        print(f"Under attack, {name}: loss {change['loss']:+.3f}, BLEU {change['bleu']:+.1f}")
    for (source, _), changed, output in zip(EXAMPLES, examples["sources"], examples["outputs"], strict=True):
        print(f"\n{source}\n{changed}\n{output}")


if __name__ == "__main__":
    main()
