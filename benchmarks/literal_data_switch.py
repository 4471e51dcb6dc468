"""A check on `papers.py`: its first data-switch stage, trained again by a loop that uses nothing of ours.

    python -m benchmarks.literal_data_switch --data DIR/multi30k --runs runs/papers

It has its own noise and batches, stock dropout and full logits. Both results are scored on `valid`.
"""

import argparse
import json
import math
from pathlib import Path
from random import Random

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, get_linear_schedule_with_warmup

from benchmarks.papers_figures import change_table
from robust_mt import evaluate_robustness, load_translator


def noised(sentence: str, ratio: float, vocabulary: list[str], rng: Random) -> str:
    words = sentence.split()
    for i in rng.sample(range(len(words)), math.ceil(ratio * len(words))):
        if (edit := rng.choice(["delete", "replace", "swap"])) == "swap":
            j = min(max(i + rng.choice((-1, 1)), 0), len(words) - 1)
            words[i], words[j] = words[j], words[i]
        else:
            words[i] = "" if edit == "delete" else rng.choice(vocabulary)
    return " ".join(filter(None, words))


def batches_of(lengths: list[int], rng: Random) -> list[list[int]]:
    batches: list[list[int]] = [[]]
    for row in sorted(range(len(lengths)), key=lambda row: (lengths[row], rng.random())):
        if (len(batches[-1]) + 1) * lengths[row] > 1024:
            batches.append([])
        batches[-1].append(row)
    rng.shuffle(batches)
    return batches


def train(base: Path, sources: list[str], targets: list[str], steps: int, alpha: float) -> tuple:
    tokenizer, rng = AutoTokenizer.from_pretrained(base), Random(0)
    model = AutoModelForSeq2SeqLM.from_pretrained(base, attn_implementation="eager").train()
    weights = [weight for name, weight in model.named_parameters() if "embed_positions" not in name]
    optimizer = torch.optim.Adam(weights, 5e-4, (0.9, 0.98), 1e-9, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, math.ceil(steps / 10), steps)
    vocabulary = sorted({word for source in sources for word in source.split()})
    batches = batches_of(list(map(len, tokenizer(text_target=targets).input_ids)), rng)
    torch.manual_seed(0)
    for step in range(steps):
        rows, ratio = batches[step % len(batches)], rng.uniform(0, 0.1 * math.sqrt(step * 20 // steps / 20))
        texts = [noised(sources[row], ratio, vocabulary, rng) for row in rows] + [sources[r] for r in rows]
        batch = tokenizer(
            texts, text_target=[targets[r] for r in rows] * 2, padding=True, return_tensors="pt"
        )
        labels = batch.pop("labels")
        real, prefix = labels != tokenizer.pad_token_id, model.prepare_decoder_input_ids_from_labels(labels)
        with torch.autocast("cpu", torch.bfloat16):
            logits = model(**batch, decoder_input_ids=prefix, use_cache=False).logits
        p, q = logits[real].float().log_softmax(-1).chunk(2)
        kl = (p.exp() * (p - q)).sum(-1).mean()
        (cross_entropy(p, labels[real].chunk(2)[0], label_smoothing=0.1) + alpha * kl).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        model.zero_grad()
    return model, tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=Path, required=True, help="the --output-dir of papers.py")
    args = parser.parse_args()
    base, ours = args.runs / "base" / "model", args.runs / "data-switch-1"
    stage = json.loads((ours / "stage-1" / "stage.json").read_text())
    sides = [(args.data / f"train.{side}").read_text("utf-8").splitlines() for side in ("de", "en")]
    model, tokenizer = train(base, *sides, stage["steps"], stage["alpha"])
    literal = load_translator(model, tokenizer=tokenizer)
    models = {"literal": literal, "ours": ours / stage["checkpoint"], "base": base}
    report = evaluate_robustness(models, args.data / "valid", noise="paper", ratios=0.1, raw=True)
    print(change_table(report.data, analysed=True))


if __name__ == "__main__":
    main()
