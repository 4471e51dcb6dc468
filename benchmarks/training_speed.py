"""Our training step against the stock `Seq2SeqTrainer`'s, in turn, each in a process of its own.

    python -m benchmarks.training_speed

The stock trainer has default arguments and 16 sentences a batch. Ours gets the same mean target tokens a
step. In the two-view rows both sides have the same loss, dropout, trainable weights and precision.
The tuned stock trainer has one view, groups by length and trains only the encoder's layers.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.contenders import apart, measure, peak_flops
from benchmarks.workloads import add_workload_options, model_folder

COMPARISONS = {
    "two-view": ("data-switch", "stock"),
    "grouped": ("data-switch", "stock-grouped"),
    "default": ("robust", "stock-tuned"),
    "untuned": ("robust", "stock-one-pass"),
}


def spread(ours: list[dict], theirs: list[dict], name: str) -> str:
    ratios = [a[name] / b[name] for a, b in zip(ours, theirs, strict=True)]
    return f"{median(ratios):.2f}x" + (f" ({min(ratios):.2f}-{max(ratios):.2f})" if len(ratios) > 1 else "")


def compare(job: dict[str, Any], pairs: list[tuple[str, str]]) -> None:
    results: dict[str, list[dict]] = {name: [] for pair in pairs for name in pair}
    for seed, name in product(range(job["rounds"]), results):
        results[name].append(apart(measure, job | {"name": name, "seed": seed}))
    for name, rounds in results.items():
        middle = {key: median(result[key] for result in rounds) for key in rounds[0]}
        print(
            f"  {name:15} {middle['speed']:7.0f} tokens/s {middle['memory'] / 1e9:5.2f} GB "
            f"{middle['tokens_a_step']:6.0f} tokens/step {middle['flops'] / job['peak']:4.0%} of that"
            + (f"; a data worker makes {middle['collator']:.0f} tokens/s" if middle["collator"] else "")
        )
    for ours, theirs in pairs:
        speed, memory = (spread(results[ours], results[theirs], key) for key in ("speed", "memory"))
        print(f"  {ours} / {theirs}: speed {speed}, memory {memory}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_workload_options(parser, several=True)
    parser.add_argument("--compare", nargs="*", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--recipes", nargs="*", default=[], help="further recipes, against stock one-pass")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--precision", nargs="+", choices=["fp32", "bf16"], default=["fp32"])
    parser.add_argument(
        "--sentences", type=int, default=16, help="in a stock batch; 200 is about 8,000 tokens"
    )
    parser.add_argument("--steps", type=int, default=6, help="timed steps in a round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    pairs = [COMPARISONS[name] for name in args.compare] + [(name, "stock-one-pass") for name in args.recipes]

    with tempfile.TemporaryDirectory() as folder:
        models = {name: apart(model_folder, name, Path(folder)) for name in args.model}
        for precision in args.precision:
            peak = apart(peak_flops, args.device, precision)
            for model, data in product(models, args.data):
                print(f"\n{model}, {data}, {precision}, {args.device}: at most {peak / 1e9:.0f} GFLOP/s")
                workload = {"model": models[model], "data": data, "precision": precision, "peak": peak}
                compare(vars(args) | workload, pairs)


if __name__ == "__main__":
    main()
