"""An AdvGen step against one of stock one-pass fine-tuning, and the share of it that makes x' and z'.

    python -m benchmarks.advgen_speed

Both get the same model, text, dropout and precision, and the same mean target tokens a step.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import PrinterCallback, TrainerCallback

from benchmarks.contenders import WARM_UP, Stopwatch, our_trainer, stock_trainer
from benchmarks.workloads import add_workload_options, load_pairs, model_folder
from robust_mt import load_translator
from robust_mt.advgen.generation import Adversary
from robust_mt.advgen.language_model import BidirectionalLM
from robust_mt.models.precision import choose_precision

# The LMs' forward pass also serves their loss, but generation could not do without it.
GENERATION = {"x'": (Adversary, "source"), "z'": (Adversary, "target"), "LMs": (BidirectionalLM, "forward")}


class Parts(TrainerCallback):
    """Seconds spent in each timed function and in whole steps, after the warm-up."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock, self.seconds, self.start = clock, Counter(), 0.0

    def now(self) -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return self.clock()

    def timed(self, name: str, function: Callable) -> Callable:
        def run(*args: Any) -> Any:
            start, result = self.now(), function(*args)
            self.seconds[name] += self.now() - start
            return result

        return run

    def on_step_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        if state.global_step == WARM_UP:
            self.seconds, self.start = Counter(), self.now()
        self.seconds["step"] = self.now() - self.start


def seconds_a_token(name: str, model: str, args: argparse.Namespace, folder: str) -> dict[str, float]:
    translator, device = load_translator(model, "en", "de"), "cuda" if torch.cuda.is_available() else "cpu"
    precision = args.precision or choose_precision(translator.model, device)
    job = {
        "name": name,
        "seed": 0,
        "steps": args.steps,
        "sentences": args.sentences,
        "device": device,
        "precision": precision,
    }
    build = our_trainer if name == "advgen" else stock_trainer
    trainer, counter = build(translator, load_pairs(args.data), job, folder), Stopwatch()
    counter.count_tokens_of(trainer)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(parts := Parts(time.process_time if args.process_time else time.perf_counter))
    with ExitStack() as stack:
        for part, (owner, method) in GENERATION.items():
            stack.enter_context(patch.object(owner, method, parts.timed(part, getattr(owner, method))))
        trainer.train()
    tokens = int(sum(counter.tokens[WARM_UP:]))
    speed = tokens / parts.seconds["step"]
    print(f"{name} ({precision}, {device}): {speed:.0f} target tokens/s, {tokens / args.steps:.0f} a step")
    return {part: seconds / tokens for part, seconds in parts.seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_workload_options(parser)
    parser.add_argument("--steps", type=int, default=5, help="timed steps of each")
    parser.add_argument("--sentences", type=int, default=16, help="in a stock batch")
    parser.add_argument("--precision", choices=["fp32", "bf16"], help="default: the faster one here")
    parser.add_argument("--process-time", action="store_true", help="for a busy machine, with one thread")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = model_folder(args.model, Path(folder))
        stock, ours = (seconds_a_token(name, model, args, folder) for name in ("stock-one-pass", "advgen"))
    shares = {part: ours[part] / ours["step"] for part in GENERATION}
    share, details = sum(shares.values()), ", ".join(f"{part} {value:.1%}" for part, value in shares.items())
    print(f"Cost of a target token: {ours['step'] / stock['step']:.2f}x stock one-pass fine-tuning")
    print(f"Generation: {share:.1%} of a step ({details}), or {share / (1 - share):.1%} on top of the rest")


if __name__ == "__main__":
    main()
