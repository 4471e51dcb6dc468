"""The one trainer. What it trains on is its collator's business, and what it minimises is its hook's."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import send_to_device
from datasets import Dataset
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import PreTrainedModel
from transformers.trainer_utils import get_last_checkpoint

from robust_mt.data.batching import SteppedExamples, StepSampler
from robust_mt.data.collator import MODEL_INPUTS
from robust_mt.data.lengths import check_columns, fitting_pairs
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import Batch, Losses, LossHook
from robust_mt.models import load_translator
from robust_mt.models.dropout import dropout_rate
from robust_mt.models.precision import AUTOCAST_TYPES
from robust_mt.models.weights import trains_in_half
from robust_mt.speedups.training import ForwardSpeedups, training_kernels
from robust_mt.training.arguments import RobustTrainingArguments
from robust_mt.training.epochs import Epochs
from robust_mt.training.errors import not_finite
from robust_mt.training.interruption import spare_worker
from robust_mt.training.meter import Meter
from robust_mt.training.methods import build_collator, build_hook, build_plan, build_validation
from robust_mt.training.optimizer import whitened_optimizer
from robust_mt.training.saving import SavingTrainer
from robust_mt.training.sharding import Shards
from robust_mt.training.validation import HybridValidation


class ModelWithLoss(nn.Module):
    """What accelerate wraps, so that DDP and FSDP see the loss hook's weights and passes as the model's."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *args: Any, loss_pass: Callable[[], Losses] | None = None, **kwargs: Any) -> Any:
        return loss_pass() if loss_pass else self.model(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            # Accelerate marks what it has prepared with private attributes.
            # It would also shard the embeddings apart, and gather them only when called. But the loss reads
            # the head's weight without a call.
            if name.startswith("_") or name in ("get_input_embeddings", "get_output_embeddings"):
                raise
            return getattr(super().__getattr__("model"), name)


class RobustSeq2SeqTrainer(SavingTrainer):
    """Trains one stage on datasets with `source` and `target` text columns.

    Batches follow `args.max_tokens`. The loss is the mean over all target tokens of an optimizer step,
    whatever the accumulation and the number of processes. The collator and the loss hook are built from
    `args` unless given; further keyword arguments go to `Seq2SeqTrainer`.
    """

    args: RobustTrainingArguments
    loss_is_scaled_for_ga = True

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
        if kwargs.get("compute_loss_func"):
            raise RobustMTError("This trainer never holds the logits. Override `compute_loss` instead.")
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
        if train_dataset is not None:
            train_dataset = fitting_pairs(train_dataset, codec, args.max_length, "The training set")
        self.loss_hook = loss_hook or build_hook(args, self.translator)
        self.meter = Meter()
        self.steps_an_epoch: float | None = None
        self._used_optimizer = None
        self._passes: list[Callable[[], Losses]] = []
        self._speedups: Callable[[], AbstractContextManager] = nullcontext
        if isinstance(eval_dataset, Dataset):
            check_columns(eval_dataset)
        use_cache = getattr(model.config, "use_cache", True)
        collator = data_collator or build_collator(args, self.translator, train_dataset)
        super().__init__(model, args, collator, train_dataset, eval_dataset, codec.tokenizer, **kwargs)
        # Trainer turns the cache off in the config, which would be saved. The losses never use it anyway.
        model.config.use_cache = use_cache
        self._with_loss: Any = ModelWithLoss(model)
        self.model_wrapped = self._with_loss
        if self.is_fsdp_enabled:
            self.shards = Shards(model.to(args.device), self._with_loss)

    def compute_loss(
        self,
        model: nn.Module,
        inputs: Batch,
        return_outputs: bool = False,
        num_items_in_batch: Tensor | None = None,
    ) -> Any:
        """The stage's objective. In the paper: `(CE(y|x') + alpha * KL(P(.|x') || P(.|x))) / tokens`.

        Its outputs are the terms. For a hook with several passes, each call gives the loss of the next.
        """
        if "target_positions" not in inputs:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        self._passes = self._passes or list(self.loss_hook.passes(self.translator.network, inputs))
        loss_pass = self._passes.pop(0)
        more_to_come = self._passes and self.accelerator.sync_gradients
        with self.accelerator.no_sync(self.model_wrapped) if more_to_come else nullcontext():
            terms = self.model_wrapped(loss_pass=loss_pass)
        total = terms.pop("loss")
        self.meter.add(terms)
        if num_items_in_batch is None:
            loss = total / len(inputs["target_positions"])
        else:
            # Gradients are averaged over processes, but the loss is a mean over all their tokens.
            loss = total * (self.args.world_size / num_items_in_batch.double()).to(total.dtype)
        return (loss, terms) if return_outputs else loss

    def training_step(self, model: nn.Module, inputs: Batch, num_items_in_batch: Tensor) -> Tensor:
        """The stock step, once for each of the hook's passes."""
        self._passes = []
        self.meter.count(len(inputs["target_positions"]), inputs.get("noise_ratio", 0.0))
        loss = super().training_step(model, inputs, num_items_in_batch)
        while self._passes:
            loss = loss + super().training_step(model, inputs, num_items_in_batch)
        return loss

    def compute_loss_context_manager(self) -> ExitStack:
        context = super().compute_loss_context_manager()
        # Under FSDP, accelerate does not add this to the model's forward pass.
        context.enter_context(self.accelerator.autocast())
        context.enter_context(self._speedups())
        return context

    def get_train_dataloader(self) -> DataLoader:
        """The whole stage as one epoch. Not prepared by accelerate, which would shard the batches again."""
        args = self.args
        plan = build_plan(args, self.train_dataset)
        accumulation = args.gradient_accumulation_steps
        self.steps_an_epoch = plan.batches_per_epoch / (accumulation * args.world_size)
        if args.max_steps <= 0:
            args.max_steps = math.ceil(args.num_train_epochs * self.steps_an_epoch)
        # The stock loop sees a single epoch, so the real ones are given to it in steps.
        for name in ("eval", "save", "logging"):
            if getattr(args, f"{name}_strategy") == "epoch":
                setattr(args, f"{name}_strategy", type(getattr(args, f"{name}_strategy")).STEPS)
                setattr(args, f"{name}_steps", math.ceil(self.steps_an_epoch))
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
        args, model = self.args, self.model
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
        # The meter comes last, to see what the other callbacks ask for.
        self.pop_callback(Epochs)
        self.pop_callback(Meter)
        self.meter, self._with_loss.loss_hook = Meter(), self.loss_hook.weights
        self.add_callback(Epochs(self))
        self.add_callback(self.meter)
        self._speedups = ForwardSpeedups(model, args, AUTOCAST_TYPES[args.precision], self.is_fsdp_enabled)
        try:
            # The compiler picks its own kernels.
            with (
                dropout_rate(model, args.dropout),
                ExitStack() if args.torch_compile else training_kernels(model),
            ):
                return super().train(resume_from_checkpoint, **kwargs)
        finally:
            self._used_optimizer, self._speedups = self.optimizer if ours else None, nullcontext

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is None and self.args.whitening:
            self.optimizer = whitened_optimizer(
                self.args, self._with_loss, self.translator, self.train_dataset
            )
        return super().create_optimizer(*args, **kwargs)

    @contextmanager
    def _standing_in(self, other: nn.Module) -> Iterator[None]:
        """Have the stock code take `other` for the model."""
        self.model = other
        try:
            yield
        finally:
            self.model = self.callback_handler.model = self.translator.model

    def _prepare_for_training(self, *args: Any, **kwargs: Any) -> Any:
        if self.shards:
            self.shards.configure(self.accelerator.state.fsdp_plugin)
        with self._standing_in(self._with_loss):
            return super()._prepare_for_training(*args, **kwargs)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Batch], num_batches: int, device: torch.device
    ) -> tuple[list[Batch], Tensor]:
        """A step's batches, and its target tokens on all processes."""
        self.meter.start()
        batches = [next(epoch_iterator) for _ in range(num_batches)]
        tokens = torch.tensor(sum(len(batch["target_positions"]) for batch in batches))
        if self.args.world_size > 1:
            tokens = self.accelerator.reduce(tokens.to(device, non_blocking=True))
        return send_to_device(batches, device, non_blocking=True), tokens

    def floating_point_ops(self, inputs: Batch) -> int:
        """The stock estimate is for one view, and walks all the weights at every step."""
        return 0

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            # With fp16 the scaler skips a step whose gradient overflows, as it should.
            if not math.isfinite(logs["loss"] + (0 if self.args.fp16 else logs.get("grad_norm", 0))):
                raise not_finite("loss or its gradient", self.args.stage, self.state.global_step)
            logs |= self.meter.read(self.accelerator)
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
        wrapped = self.model_wrapped
        with self._standing_in(self._plain(self.args.device).model), self.accelerator.autocast():
            output = super().evaluation_loop(*args, **kwargs)
        # It may have compiled the bare model, which cannot train.
        self.model_wrapped = wrapped
        return output

    def prediction_step(self, model: nn.Module, inputs: Batch, *args: Any, **kwargs: Any) -> Any:
        return super().prediction_step(model, {name: inputs[name] for name in MODEL_INPUTS}, *args, **kwargs)
