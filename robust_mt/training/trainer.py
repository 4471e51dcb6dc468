"""The one trainer. What it trains on is its collator's business, and what it minimises is its hook's."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import Seq2SeqTrainer
from transformers.trainer_utils import get_last_checkpoint

from robust_mt.data.batching import SteppedExamples, StepSampler
from robust_mt.data.collator import MODEL_INPUTS
from robust_mt.data.lengths import drop_too_long, measure
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import Batch, Losses, LossHook
from robust_mt.models import load_translator
from robust_mt.training.arguments import RobustTrainingArguments
from robust_mt.training.dropout import CheapDropout, dropout_rate
from robust_mt.training.faults import writing
from robust_mt.training.meter import Meter
from robust_mt.training.methods import build_collator, build_hook, build_plan, build_validation
from robust_mt.training.validation import HybridValidation
from robust_mt.training.weights import HOOK_WEIGHTS, load_weights

logger = logging.getLogger(__name__)


def _as_forward(wrapped: nn.Module, inner: nn.Module, work: Callable[[], Losses]) -> Losses:
    """Run `work` as the model's forward pass, so that DDP and FSDP prepare the weights and see the loss."""
    own = vars(inner).get("forward")

    def restore() -> None:
        vars(inner).pop("forward", None)
        if own is not None:
            inner.forward = own

    def forward() -> Losses:
        restore()
        return work()

    inner.forward = forward
    try:
        return wrapped()
    finally:
        restore()


class RobustSeq2SeqTrainer(Seq2SeqTrainer):
    """Trains one stage on datasets with `source` and `target` text columns.

    Batches follow `args.max_tokens`. The loss is the mean over all target tokens of an optimizer step,
    whatever the accumulation and the number of processes. The collator and the loss hook are built from
    `args` unless given; further keyword arguments go to `Seq2SeqTrainer`.
    """

    args: RobustTrainingArguments

    def __init__(
        self,
        model: nn.Module,
        args: RobustTrainingArguments,
        data_collator: Callable[[Any], Batch] | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | HybridValidation | None = None,
        processing_class: Any = None,
        loss_hook: LossHook | None = None,
        **kwargs: Any,
    ) -> None:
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
        self._hook_restored = False
        use_cache = getattr(model.config, "use_cache", True)
        collator = data_collator or build_collator(args, codec, train_dataset)
        super().__init__(model, args, collator, train_dataset, eval_dataset, codec.tokenizer, **kwargs)
        # Trainer turns the cache off in the config, which would be saved. The losses never use it anyway.
        model.config.use_cache = use_cache

    def get_train_dataloader(self) -> DataLoader:
        """The whole stage as one epoch. Not prepared by accelerate, which would shard the batches again."""
        args = self.args
        plan = build_plan(args, self.train_dataset)
        accumulation = args.gradient_accumulation_steps
        if args.max_steps <= 0:
            batches = args.num_train_epochs * plan.batches_per_epoch
            args.max_steps = math.ceil(batches / (accumulation * args.world_size))
        sampler = StepSampler(
            plan, args.max_steps, accumulation, args.process_index, args.world_size, args.first_batch
        )
        return DataLoader(
            SteppedExamples(self.train_dataset, args.max_steps),  # type: ignore[arg-type]
            batch_sampler=sampler,
            collate_fn=self.data_collator,
            num_workers=args.dataloader_num_workers,
            prefetch_factor=args.dataloader_prefetch_factor,
            multiprocessing_context=args.dataloader_multiprocessing_context,
            pin_memory=args.dataloader_pin_memory,
            # Starting the loader must not draw from the generator that dropout uses.
            generator=torch.Generator(),
        )

    @contextmanager
    def _hook_weights(self, attached: bool) -> Iterator[None]:
        """As a part of the model, the hook's weights are optimized and synchronised, but must not be saved."""
        model = self.translator.model
        nested = hasattr(model, "loss_hook")
        model.loss_hook = self.loss_hook.weights if attached else None
        try:
            yield
        finally:
            if nested:
                model.loss_hook = self.loss_hook.weights
            else:
                del model.loss_hook

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> Any:
        if resume_from_checkpoint is True:
            resume_from_checkpoint = get_last_checkpoint(self.args.output_dir) or True
        if resume_from_checkpoint and resume_from_checkpoint is not True:
            self.load_hook(Path(resume_from_checkpoint))
        if self.loss_hook.weights is not None:
            self.loss_hook.weights.to(self.args.device)
        self.loss_hook.prepare(self, self._hook_restored)
        with self._hook_weights(attached=True), dropout_rate(self.model, self.args.dropout):
            self.meter = Meter()
            return super().train(resume_from_checkpoint, **kwargs)

    def load_hook(self, checkpoint: Path) -> None:
        """Take the hook's own weights from a checkpoint, if it has any."""
        if self.loss_hook.weights is not None and (checkpoint / HOOK_WEIGHTS).exists():
            self.loss_hook.weights.load_state_dict(load_file(checkpoint / HOOK_WEIGHTS))
            self._hook_restored = True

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
        self.meter.count(len(batch["target_positions"]), batch.get("noise_ratio", 0.0))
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

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            # With fp16 the scaler skips a step whose gradient overflows, as it should.
            if not math.isfinite(logs["loss"] + (0 if self.args.fp16 else logs.get("grad_norm", 0))):
                raise RobustMTError(
                    f"The loss or its gradient is no longer finite, at step {self.state.global_step} of stage "
                    f"{self.args.stage}. Earlier checkpoints are kept. Start a new run with a lower "
                    "--learning-rate, or with --precision fp32."
                )
            logs |= self.meter.read(self.accelerator)
        super().log({**logs, "stage": self.args.stage}, start_time)

    def evaluate(
        self,
        eval_dataset: Dataset | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
        **generation: Any,
    ) -> dict[str, float]:
        """Score the hybrid validation set. With `compute_metrics`, evaluate clean text in the stock way."""
        if self.compute_metrics is not None:
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix, **generation)
        validation = self.eval_dataset if eval_dataset is None else eval_dataset
        if not isinstance(validation, HybridValidation):
            validation = build_validation(self.args, self.translator.codec, validation)
        with self.meter.paused():
            scores = validation(self.translator, self.args.precision)
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        metrics[f"{metric_key_prefix}_{validation.metric}"] = scores["score"]
        self.log(metrics)
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def prediction_step(self, model: nn.Module, inputs: Batch, *args: Any, **kwargs: Any) -> Any:
        return super().prediction_step(model, {name: inputs[name] for name in MODEL_INPUTS}, *args, **kwargs)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        with self._hook_weights(attached=False):
            super().save_model(output_dir, _internal_call)
        if _internal_call and output_dir and self.loss_hook.weights is not None and self.args.should_save:
            save_file(self.loss_hook.weights.state_dict(), Path(output_dir, HOOK_WEIGHTS))

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        with self.meter.paused(), writing(f"a checkpoint in {self.args.output_dir}"):
            super()._save_checkpoint(model, trial)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        if self.is_fsdp_enabled:
            super()._load_from_checkpoint(resume_from_checkpoint, model)
        else:
            load_weights(self.model, Path(resume_from_checkpoint))
