"""The one trainer. What it trains on is its collator's business, and what it minimises is its hook's."""

import logging
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import PreTrainedModel
from transformers.trainer_utils import get_last_checkpoint

from robust_mt.data.batching import SteppedExamples, StepSampler
from robust_mt.data.collator import MODEL_INPUTS
from robust_mt.data.lengths import check_columns, drop_too_long, measure
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import Batch, Losses, LossHook
from robust_mt.models import load_translator
from robust_mt.models.dropout import CheapDropout, dropout_rate
from robust_mt.models.kernels import training_kernels
from robust_mt.training.arguments import RobustTrainingArguments
from robust_mt.training.faults import not_finite
from robust_mt.training.interruption import spare_worker
from robust_mt.training.meter import Meter
from robust_mt.training.methods import build_collator, build_hook, build_plan, build_validation
from robust_mt.training.optimizer import whitened_optimizer
from robust_mt.training.saving import SavingTrainer
from robust_mt.training.sharding import Shards
from robust_mt.training.validation import HybridValidation
from robust_mt.training.weights import trains_in_half

logger = logging.getLogger(__name__)


def _as_forward(wrapped: nn.Module, inner: nn.Module, work: Callable[[], Losses]) -> Losses:
    """Run `work` as the model's forward pass, so that DDP and FSDP prepare the weights and see the loss."""
    own = vars(inner).get("forward")

    def restore() -> None:
        vars(inner).pop("forward", None)
        if own is not None:
            inner.forward = own

    def forward(work: Callable[[], Losses]) -> Losses:
        restore()
        return work()

    inner.forward = forward
    try:
        # On a GPU, both wrappers fail on a call that has no argument to move there.
        return wrapped(work)
    finally:
        restore()


class RobustSeq2SeqTrainer(SavingTrainer):
    """Trains one stage on datasets with `source` and `target` text columns.

    Batches follow `args.max_tokens`. The loss is the mean over all target tokens of an optimizer step,
    whatever the accumulation and the number of processes. The collator and the loss hook are built from
    `args` unless given; further keyword arguments go to `Seq2SeqTrainer`.
    """

    args: RobustTrainingArguments

    def __init__(
        self,
        model: PreTrainedModel,
        args: RobustTrainingArguments,
        data_collator: Callable[[Any], Batch] | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | HybridValidation | None = None,
        processing_class: Any = None,
        loss_hook: LossHook | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, RobustTrainingArguments):
            raise RobustMTError(
                "This trainer needs `RobustTrainingArguments`, which take every stock argument."
            )
        if trains_in_half(model):
            model.float()
        self.translator = load_translator(
            model,
            args.source_lang,
            args.target_lang,
            tokenizer=processing_class,
            source_prefix=args.source_prefix,
        )
        codec = self.translator.codec
        args.settle_precision(model)
        if args.n_gpu > 1:
            logger.warning("Training on one GPU. Start with `accelerate launch` to use all %d.", args.n_gpu)
            args._n_gpu = 1
        if train_dataset is not None:
            limit = min(args.max_length, codec.max_length)
            train_dataset = drop_too_long(measure(train_dataset, codec), limit, "The training set")
        self.loss_hook = loss_hook or build_hook(args, self.translator)
        self.meter = Meter()
        self._steps_an_epoch: float | None = None
        self._used_optimizer = None
        if isinstance(eval_dataset, Dataset):
            check_columns(eval_dataset)
        use_cache = getattr(model.config, "use_cache", True)
        collator = data_collator or build_collator(args, codec, train_dataset)
        super().__init__(model, args, collator, train_dataset, eval_dataset, codec.tokenizer, **kwargs)
        # Trainer turns the cache off in the config, which would be saved. The losses never use it anyway.
        model.config.use_cache = use_cache
        if self.is_fsdp_enabled:
            self.shards = Shards(model.to(args.device))

    def get_train_dataloader(self) -> DataLoader:
        """The whole stage as one epoch. Not prepared by accelerate, which would shard the batches again."""
        args = self.args
        plan = build_plan(args, self.train_dataset)
        accumulation = args.gradient_accumulation_steps
        self._steps_an_epoch = plan.batches_per_epoch / (accumulation * args.world_size)
        if args.max_steps <= 0:
            args.max_steps = math.ceil(args.num_train_epochs * self._steps_an_epoch)
        # The stock loop sees a single epoch, so the real ones are given to it in steps.
        for name in ("eval", "save", "logging"):
            if getattr(args, f"{name}_strategy") == "epoch":
                setattr(args, f"{name}_strategy", type(getattr(args, f"{name}_strategy")).STEPS)
                setattr(args, f"{name}_steps", math.ceil(self._steps_an_epoch))
        sampler = StepSampler(
            plan, args.max_steps, accumulation, args.process_index, args.world_size, args.first_batch
        )
        # Only a fork takes along the noise that a user's script has registered.
        start = args.dataloader_multiprocessing_context or ("fork" if sys.platform == "linux" else None)
        return DataLoader(
            SteppedExamples(self.train_dataset, args.max_steps),  # type: ignore[arg-type]
            batch_sampler=sampler,
            collate_fn=self.data_collator,
            num_workers=args.dataloader_num_workers or 0,
            prefetch_factor=args.dataloader_prefetch_factor,
            multiprocessing_context=start if args.dataloader_num_workers else None,
            worker_init_fn=spare_worker,
            pin_memory=args.dataloader_pin_memory,
            # Starting the loader must not draw from the generator that dropout uses.
            generator=torch.Generator(),
        )

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> Any:
        if resume_from_checkpoint is True:
            resume_from_checkpoint = get_last_checkpoint(self.args.output_dir) or True
        if resume_from_checkpoint and resume_from_checkpoint is not True:
            self.load_hook(Path(resume_from_checkpoint))
        if self.loss_hook.weights is not None:
            self.loss_hook.weights.to(self.args.device)
        self.loss_hook.prepare(self, self._hook_restored)
        # A second call starts a new schedule, and so a new optimizer, unless that is the caller's own.
        ours = self.optimizer is None or self.optimizer is self._used_optimizer
        if ours:
            self.optimizer: Any = None
        self.meter = Meter()
        try:
            with self._hook_weights(attached=True), self._training_context():
                return super().train(resume_from_checkpoint, **kwargs)
        finally:
            self._used_optimizer = self.optimizer if ours else None

    def _training_context(self) -> ExitStack:
        args, context = self.args, ExitStack()
        context.enter_context(dropout_rate(self.model, args.dropout))
        # The compiler picks its own kernels.
        if not args.torch_compile:
            context.enter_context(training_kernels(self.model))
        return context

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is None and self.args.whitening:
            self.optimizer = whitened_optimizer(self.args, self.translator, self.train_dataset)
        return super().create_optimizer(*args, **kwargs)

    def _prepare_for_training(self, *args: Any, **kwargs: Any) -> Any:
        with self.shards.forming(self.accelerator.state.fsdp_plugin) if self.shards else nullcontext():
            return super()._prepare_for_training(*args, **kwargs)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Batch], num_batches: int, device: torch.device
    ) -> tuple[list[Batch], Tensor]:
        self.meter.start()
        batches = [next(epoch_iterator) for _ in range(num_batches)]
        tokens = torch.tensor(sum(len(batch["target_positions"]) for batch in batches))
        if self.args.world_size > 1:
            tokens = self.accelerator.reduce(tokens.to(device, non_blocking=True))
        return batches, tokens

    def training_step(self, model: nn.Module, inputs: Batch, num_items_in_batch: Tensor) -> Tensor:
        args = self.args
        if not model.training:
            model.train()
        batch = {
            name: value.to(args.device, non_blocking=True) if isinstance(value, Tensor) else value
            for name, value in inputs.items()
        }
        # Gradients are averaged over processes, but the loss is a mean over all their tokens.
        scale = args.world_size / num_items_in_batch.double()
        passes = self.loss_hook.passes(self.translator.network, batch)
        total = torch.zeros((), device=args.device)
        for number, work in enumerate(passes, 1):
            wait = number < len(passes) and self.accelerator.sync_gradients
            with self.accelerator.no_sync(model) if wait else nullcontext():
                with self._forward_context():
                    losses = _as_forward(model, self.translator.model, work)
                loss = losses.pop("loss")
                loss = loss * scale.to(loss.dtype)
                self.accelerator.backward(loss)
            total += loss.detach()
            self.meter.add(losses)
        self.meter.count(len(batch["target_positions"]), inputs.get("noise_ratio", 0.0))
        return total

    def _forward_context(self) -> ExitStack:
        args, context = self.args, ExitStack()
        context.enter_context(self.accelerator.autocast())
        # A pass that is recomputed or compiled outside this context would draw other masks.
        replayed = args.gradient_checkpointing or args.torch_compile
        if args.device.type == "cpu" and args.dropout != 0 and not replayed:
            context.enter_context(CheapDropout())
        return context

    def floating_point_ops(self, inputs: Batch) -> int:
        """The stock estimate is for one view, and walks all the weights at every step."""
        return 0

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        control = self.control
        # Logging stops the meter, and checks the loss, so no ruined weights displace a good checkpoint.
        control.should_log |= control.should_save or control.should_evaluate or control.should_training_stop
        super()._maybe_log_save_evaluate(*args, **kwargs)
        control.should_log = False

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            # With fp16 the scaler skips a step whose gradient overflows, as it should.
            if not math.isfinite(logs["loss"] + (0 if self.args.fp16 else logs.get("grad_norm", 0))):
                raise not_finite("loss or its gradient", self.args.stage, self.state.global_step)
            logs |= self.meter.read(self.accelerator)
        if self._steps_an_epoch:
            self.state.epoch = self.state.global_step / self._steps_an_epoch
        super().log({**logs, "stage": self.args.stage}, start_time)

    def evaluate(
        self,
        eval_dataset: Dataset | HybridValidation | dict[str, Dataset] | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
        **generation: Any,
    ) -> dict[str, float]:
        """Score the hybrid validation set. With `compute_metrics`, evaluate clean text in the stock way."""
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        # The stock method comes back here for each entry of a dict.
        if self.compute_metrics is not None or isinstance(data, dict):
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix, **generation)
        data = self.eval_dataset[data] if isinstance(data, str) else data
        if not isinstance(data, HybridValidation):
            data = build_validation(self.args, self.translator.codec, data)
        scores = data(self._plain(self.args.device), self.args.precision)
        if not math.isfinite(scores["score"]):
            raise not_finite("validation loss", self.args.stage, self.state.global_step)
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        metrics[f"{metric_key_prefix}_{data.metric}"] = scores["score"]
        self.log(metrics)
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(self, test_dataset: Dataset, *args: Any, **kwargs: Any) -> Any:
        """The stock prediction, on clean text."""
        check_columns(test_dataset)
        return super().predict(test_dataset, *args, **kwargs)

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> Any:
        # `Seq2SeqTrainer` keeps the repeats that fill the processes' last batches, and would score them.
        self.gather_function = self.accelerator.gather_for_metrics
        return super().evaluation_loop(*args, **kwargs)

    def prediction_step(self, model: nn.Module, inputs: Batch, *args: Any, **kwargs: Any) -> Any:
        return super().prediction_step(model, {name: inputs[name] for name in MODEL_INPUTS}, *args, **kwargs)
