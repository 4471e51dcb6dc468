"""The comparisons of Miao et al. (2022), on a small Marian trained from scratch. Resumable.

    python -m benchmarks.papers --data DIR/multi30k --output-dir runs/papers

The folder holds train, valid and test, each as .de and .en. One model is trained on clean text, and every
method then continues it for the same number of steps. Checkpoints and alpha are chosen on `valid` alone.
"""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from benchmarks.papers_figures import write_figures
from robust_mt import evaluate_robustness, robustify
from robust_mt.config.recipe import load_recipe

MAIN = ["plain", "ft", "mixed", "indisc", "switchout", "data-switch", "advgen"]
ABLATIONS = ["fixed-ratio", "fixed-interval", "no-sampling", "switch-only", "mse"]
CONTROLS = ["alpha-1.5", "indisc-in-stages", "indisc-mse"]
OPERATIONS = ["swap", "replace", "delete"]
ORDERS = ["data-switch", "authentic-first"]
ANEW = "data-switch-from-scratch"
SEEDS, STAGES, RATIOS = (1, 2), 5, [0.05, 0.1, 0.2, 0.3]

# The first run of data-switch searches these, as the paper does. Its variants keep the winner.
ALPHAS = [0.5, 1.0, 1.5]
KEEP_ALPHA = {*ORDERS, *ABLATIONS, *OPERATIONS} - {"switch-only"}

VARIANTS: dict[str, dict[str, Any]] = {
    "authentic-first": {"recipe": "data-switch", "first_stage": "authentic"},
    # The authors' value for IWSLT14.
    "alpha-1.5": {"recipe": "data-switch", "alpha": 1.5},
    # Each stage restarts the optimizer from the best checkpoint, which might help or harm by itself.
    "indisc-in-stages": {"recipe": "indisc", "num_stages": STAGES},
    "advgen": {"advgen_lm_warmup_tokens": 1_000_000},
}

BATCHES = {"max_tokens": 1024, "max_valid_pairs": 500}
# The same for every stage of all the papers' methods. The rate is the authors' own for IWSLT14.
OPTIMIZER = {"learning_rate": 5e-4, "lr_scheduler_type": "linear", "warmup_steps": 0.1}
OPTIMIZER |= {"label_smoothing_factor": 0.1, "adam_beta2": 0.98, "adam_epsilon": 1e-9, "selection": "best"}


def train(name: str, model: str | Path, args: argparse.Namespace, **settings: Any) -> dict[str, Any]:
    """The run's summary. A finished run is only checked against the settings."""
    data = {"train": args.data / "train", "valid": args.data / "valid"}
    languages = {"source_lang": "de", "target_lang": "en"}
    return robustify(model, output_dir=args.output_dir / name, **data, **languages, **settings).summary


def train_anew(name: str, args: argparse.Namespace) -> None:
    """The base or, as in the paper, data-switch from the first step. Both start from the same weights."""
    settings = BATCHES | {"recipe": "from-scratch", "max_steps": args.base_steps}
    if name == ANEW:
        settings |= {"stages": load_recipe("data-switch").run.stages, "num_stages": STAGES}
    train(name, "scratch:small", args, **settings)


def continue_base(method: str, seed: int, args: argparse.Namespace, **own: Any) -> dict[str, Any]:
    settings = BATCHES | {"recipe": method, "seed": seed, "max_steps": args.steps}
    if method != "robust":
        settings |= OPTIMIZER | {"eval_steps": -(-args.steps // 10)}
    settings |= VARIANTS.get(method, {}) | {"keep_stages": STAGES if method in ORDERS else 1}
    return train(f"{method}-{seed}", args.output_dir / "base" / "model", args, **settings, **own)


def train_all(pool: ProcessPoolExecutor, args: argparse.Namespace) -> None:
    runs = [(method, seed) for seed in SEEDS for method in MAIN]
    runs += [(method, 1) for method in (*ABLATIONS, *CONTROLS, *OPERATIONS, "authentic-first", "robust")]
    runs.remove(("data-switch", 1))

    base, anew = (pool.submit(train_anew, name, args) for name in ("base", ANEW))
    base.result()
    search = pool.submit(continue_base, "data-switch", 1, args, alpha=ALPHAS)
    pending = [pool.submit(continue_base, *run, args) for run in runs if run[0] not in KEEP_ALPHA]
    alpha = search.result()["stages"][0]["alpha"]
    pending += [pool.submit(continue_base, *run, args, alpha=alpha) for run in runs if run[0] in KEEP_ALPHA]
    for run in anew, *pending:
        run.result()


def comparisons(folder: Path) -> dict[str, tuple[dict[str, Path], list[str], list[float]]]:
    """Each report's models, of which the others are tested against the first, and its test noise."""

    def models(methods: list[str], seed: int = 1) -> dict[str, Path]:
        return {name: folder / f"{name}-{seed}" / "model" for name in methods}

    base, stages = {"base": folder / "base" / "model"}, {}
    for order in ORDERS:
        summary = json.loads((folder / f"{order}-1" / "summary.json").read_text())
        stages |= {
            f"{order} {s['stage']}": folder / f"{order}-1" / s["checkpoint"] for s in summary["stages"]
        }
    return {
        **{f"against-plain-{s}": (models(MAIN, s) | base, ["paper"], RATIOS) for s in SEEDS},
        **{f"against-indisc-{s}": (models(["indisc", *MAIN], s) | base, ["paper"], [0.1]) for s in SEEDS},
        **{f"beams-{s}": (models(["plain", "indisc", "data-switch"], s), ["paper"], [0.1]) for s in SEEDS},
        "ablations": (models(["data-switch", *ABLATIONS, *CONTROLS]), ["paper"], [0.1]),
        "from-scratch": (base | {ANEW: folder / ANEW / "model"}, ["paper"], [0.1]),
        "kinds-of-noise": (models(["data-switch", *OPERATIONS]), ["paper", *OPERATIONS], [0.1]),
        "stages": (base | stages, ["paper"], [0.1]),
        "default-recipe": (
            base | models(["robust", "plain", "data-switch"]),
            ["realistic", "typos", "paper"],
            [0.2],
        ),
    }


def compare(name: str, args: argparse.Namespace) -> dict[str, Any]:
    folder = args.output_dir / "reports" / name
    if not (folder / "report.json").exists():
        models, noise, ratios = comparisons(args.output_dir)[name]
        options = {"noise": noise, "ratios": ratios, "num_beams": 5 if name.startswith("beams") else 1}
        evaluate_robustness(models, args.data / "test", raw=True, output_dir=folder, **options)
    return json.loads((folder / "report.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--base-steps", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=1200, help="of each method")
    parser.add_argument("--jobs", type=int, default=2, help="runs side by side, which share the cores")
    args = parser.parse_args()

    threads, context = max(1, (os.cpu_count() or 1) // args.jobs), multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(args.jobs, context, torch.set_num_threads, (threads,))
    try:
        train_all(pool, args)
        pending = {name: pool.submit(compare, name, args) for name in comparisons(args.output_dir)}
        reports = {name: report.result() for name, report in pending.items()}
    finally:
        pool.shutdown(cancel_futures=True)
    print(write_figures(reports, args.output_dir))


if __name__ == "__main__":
    main()
