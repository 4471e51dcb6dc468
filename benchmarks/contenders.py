"""One timed training run: ours, or the stock `Seq2SeqTrainer` that it is measured against."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from datasets import Dataset
from torch.nn.functional import kl_div
from transformers import (
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.workloads import load_pairs
from robust_mt import RobustSeq2SeqTrainer, load_noise, load_translator
from robust_mt.config.recipe import load_recipe
from robust_mt.data.batching import BatchPlan
from robust_mt.models.adapters import freeze_all_but_encoder
from robust_mt.speedups.matmul import linear
from robust_mt.training.arguments import stage_arguments

WARM_UP = 1
ALPHA, NOISE_RATIO = 1.5, 0.1


class TwoPassTrainer(Seq2SeqTrainer):
    """Equation 1 as one would first write it: two passes, and `kl_div` over the full logits."""

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> torch.Tensor:
        noised, clean = model(**inputs["noised"]), model(**inputs["clean"])
        real = inputs["clean"]["labels"] != -100
        p, q = noised.logits.log_softmax(-1), clean.logits.log_softmax(-1)
        divergence = kl_div(q, p, log_target=True, reduction="none").sum(-1)
        return noised.loss + ALPHA * (divergence * real).sum() / real.sum()


class Stopwatch(TrainerCallback):
    """Times the steps after the warm-up."""

    def __init__(self) -> None:
        self.tokens: list[torch.Tensor] = []
        self.times: list[float] = []
        self.flops = [0]

    def count_tokens_of(self, trainer: Any) -> None:
        step = trainer.training_step

        def counted(model: Any, batch: Any, *args: Any) -> Any:
            self.tokens.append((batch.get("clean", batch)["labels"] != -100).sum())
            return step(model, batch, *args)

        trainer.training_step = counted

    def on_step_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        self.flops.append(0)
        if state.global_step in (WARM_UP, state.max_steps):
            if args.device.type == "cuda":
                torch.cuda.synchronize()
            self.times.append(time.perf_counter())


def typical_examples(codec: Any, pairs: list, job: dict[str, Any]) -> list:
    """Batches that stand for an epoch of the stock sampler: those at even quantiles of padded size."""
    size, steps, generator = job["sentences"], job["steps"], torch.Generator().manual_seed(job["seed"])
    sources, targets = token_counts(codec, pairs)
    order = torch.randperm(len(pairs), generator=generator).tolist()
    if job["name"] in ("stock-grouped", "stock-tuned"):
        order = get_length_grouped_indices(sources, size, generator=generator)
    batches = [order[start : start + size] for start in range(0, len(order) - size + 1, size)]
    batches.sort(key=lambda rows: max(sources[row] for row in rows) + max(targets[row] for row in rows))
    # Warming up on the largest spares the timed steps from growing the heap.
    quantiles = [1 - (step + 0.5) / steps for step in (*[0] * WARM_UP, *range(steps))]
    return [pairs[row] for quantile in quantiles for row in batches[int(quantile * len(batches))]]


def token_counts(codec: Any, pairs: list) -> list[list[int]]:
    sources, targets = zip(*pairs, strict=True)
    return [list(map(len, ids)) for ids in (codec.encode_source(sources), codec.encode_target(targets))]


def stock_trainer(translator: Any, pairs: list, job: dict[str, Any], folder: str) -> Seq2SeqTrainer:
    codec, noise = translator.codec, load_noise("paper", "en", vocabulary=[source for source, _ in pairs])
    sources, targets = zip(*typical_examples(codec, pairs, job), strict=True)
    columns = {"input_ids": codec.encode_source(sources), "labels": codec.encode_target(targets)}
    pad = DataCollatorForSeq2Seq(codec.tokenizer, translator.model)
    args = Seq2SeqTrainingArguments(
        folder,
        per_device_train_batch_size=job["sentences"],
        max_steps=WARM_UP + job["steps"],
        train_sampling_strategy="sequential",
        use_cpu=job["device"] == "cpu",
        bf16=job["precision"] == "bf16",
        remove_unused_columns=False,
        save_strategy="no",
        disable_tqdm=True,
    )
    if job["name"] == "stock-tuned":
        freeze_all_but_encoder(translator.model)
    if job["name"] in ("stock-one-pass", "stock-tuned"):
        return Seq2SeqTrainer(translator.model, args, pad, Dataset.from_dict(columns))

    def two_views(rows: list[dict]) -> dict[str, Any]:
        keys = {"clean": "input_ids", "noised": "noised"}
        return {
            v: pad([{"input_ids": r[key], "labels": r["labels"]} for r in rows]) for v, key in keys.items()
        }

    columns["noised"] = codec.encode_source(noise(text, NOISE_RATIO, row) for row, text in enumerate(sources))
    return TwoPassTrainer(translator.model, args, two_views, Dataset.from_dict(columns))


def our_trainer(translator: Any, pairs: list, job: dict[str, Any], folder: str) -> Seq2SeqTrainer:
    codec = translator.codec
    (sources, targets), lengths = zip(*pairs, strict=True), token_counts(codec, pairs)
    # The budget at which a step holds as many real target tokens as the stock trainer's does.
    wanted = budget = round(job["sentences"] * sum(lengths[1]) / len(pairs))
    for _ in range(4):
        plan = BatchPlan(*lengths, budget)
        budget = round(budget * wanted * plan.batches_per_epoch / plan.tokens_per_epoch)

    recipe = load_recipe(job["name"], precision=job["precision"], max_tokens=budget, max_length=512)
    settings = recipe.kinds[0] | {"max_steps": WARM_UP + job["steps"], "use_cpu": job["device"] == "cpu"}
    # What AdvGen's LMs have learned does not change what they cost.
    settings |= {"seed": job["seed"], "advgen_lm_warmup_tokens": 1}
    if job["name"] == "data-switch":
        settings |= {"noise_schedule": "fixed-ratio", "label_smoothing_factor": 0.0}
    if recipe.run.trainable == "encoder":
        freeze_all_but_encoder(translator.model)
    args = stage_arguments(settings | {"save_strategy": "no", "disable_tqdm": True}, folder)
    rows = Dataset.from_dict({"source": sources, "target": targets})
    return RobustSeq2SeqTrainer(translator.model, args, train_dataset=rows, processing_class=codec.tokenizer)


def apart(work: Callable[..., Any], *args: Any) -> Any:
    """In a new process, since a process's peak memory never falls."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.contenders"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(work, *args).result()


def peak_memory(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def count_products(model: torch.nn.Module, flops: list[int]) -> None:
    """Add each linear layer's products to `flops[-1]`: forward, and backward to its input and its weight."""

    def count(layer: Any, inputs: tuple, output: torch.Tensor) -> None:
        backward = inputs[0].requires_grad + layer.weight.requires_grad if output.requires_grad else 0
        flops[-1] += 2 * output.numel() * layer.in_features * (1 + backward)

    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(count)


def peak_flops(device: str, precision: str) -> float:
    """The speed of a large matrix product, by the faster of torch's kernels."""
    a = torch.randn(4096, 4096, device=device).to(torch.bfloat16 if precision == "bf16" else torch.float32)
    seconds = []
    for product in (torch.mm, linear) * 2:
        start = time.perf_counter()
        product(a, a)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * 4096**3 / min(seconds)


def collator_speed(trainer: Any) -> float:
    """Target tokens a second that one data worker makes."""
    trainer.args.max_steps, trainer.args.dataloader_num_workers = 20, 0
    loader, start = trainer.get_train_dataloader(), time.perf_counter()
    return sum(len(batch["target_positions"]) for batch in loader) / (time.perf_counter() - start)


def measure(job: dict[str, Any]) -> dict[str, float]:
    translator, stock = load_translator(job["model"], "en", "de"), job["name"].startswith("stock")
    with tempfile.TemporaryDirectory() as folder:
        trainer = (stock_trainer if stock else our_trainer)(translator, load_pairs(job["data"]), job, folder)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(watch := Stopwatch())
        watch.count_tokens_of(trainer)
        count_products(translator.model, watch.flops)
        trainer.train()
    timed, seconds = slice(WARM_UP, WARM_UP + job["steps"]), watch.times[1] - watch.times[0]
    tokens, flops = int(sum(watch.tokens[timed])), sum(watch.flops[timed])
    if not stock:
        # Our loss multiplies by the head's weight itself, so no hook sees it.
        head, hook = translator.network.head.weight, trainer.loss_hook
        views = {v for s in getattr(hook, "objective", hook).summands for v in s.views}
        products = len(views) + len(views & {"clean", "noised"}) * (1 + head.requires_grad)
        flops += 2 * tokens * head.numel() * products
    return {
        "speed": tokens / seconds,
        "memory": peak_memory(job["device"]),
        "tokens_a_step": tokens / job["steps"],
        "flops": flops / seconds,
        "collator": 0 if stock else collator_speed(trainer),
    }
