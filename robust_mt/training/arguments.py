"""The arguments of one stage."""

import logging
import multiprocessing
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel, Seq2SeqTrainingArguments, Trainer, get_scheduler
from transformers.integrations import get_reporting_integration_callbacks

from robust_mt.config.fields import BY_RUN, key
from robust_mt.config.keys import find_key
from robust_mt.config.settings import StageSettings
from robust_mt.errors import RobustMTError
from robust_mt.models.precision import OVERFLOW_IN_FP16, choose_precision
from robust_mt.training.sharding import check_engine, check_fsdp

logger = logging.getLogger(__name__)

MOST_WORKERS = 4


def spare_cores() -> int:
    """The workers that this process can fork to noise and tokenize its batches while the device trains."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max(0, min(MOST_WORKERS, cores - 1))


@dataclass
class RobustTrainingArguments(StageSettings, Seq2SeqTrainingArguments):
    """`Seq2SeqTrainingArguments` with the objective, the noise and token-budget batches."""

    stage: int = key(1, "the stage's number, which is logged and seeds the noise")
    first_batch: int = key(0, "where in the sequence of batches this stage starts")

    per_device_train_batch_size: int = key(2048, "the most sentences in a batch; max_tokens sets its size")
    remove_unused_columns: bool = key(False, "the collator reads the text columns")
    logging_nan_inf_filter: bool = key(False, "a non-finite loss stops training instead of being hidden")
    ddp_find_unused_parameters: bool | None = key(True, "LayerDrop and hooks leave weights unused in a pass")
    dataloader_num_workers: int | None = key(None, "by default, up to four beside each GPU and none on a CPU")

    def __post_init__(self) -> None:
        # Transformers allows bf16 on a CPU only when it is told that there is no accelerator.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        self.use_cpu |= os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
        if self.dataloader_num_workers is None:
            self.dataloader_num_workers = 0 if self.use_cpu else spare_cores()
        check_engine(self)
        super().__post_init__()
        check_fsdp(self)
        self.mixed_precision: str
        if self.precision == "auto" and self.mixed_precision in ("bf16", "fp16"):
            self.precision = "bf16" if self.mixed_precision == "bf16" else "fp16"

    @property
    def n_gpu(self) -> int:
        """`DataParallel` cannot split a hook's pass. Several GPUs need several processes."""
        return min(super().n_gpu, 1)

    def __getstate__(self) -> dict[str, Any]:
        """Transformers pickles its arguments into files that get shared."""
        return {**vars(self), "hub_token": None}

    def settle_precision(self, model: PreTrainedModel) -> None:
        """Decide `auto` for this model and device, and refuse a choice that would overflow."""
        if (gpus := super().n_gpu) > 1:
            logger.warning("Training on one GPU. Start with `accelerate launch` to use all %d.", gpus)
        if self.precision == "auto":
            wide = next(model.parameters()).dtype == torch.float64
            self.precision = "fp32" if wide else choose_precision(model, self.device)
        if self.precision == "fp16" and model.config.model_type in OVERFLOW_IN_FP16:
            raise RobustMTError("Models of the T5 family overflow in fp16. Use --precision bf16 or fp32.")
        if self.precision == "fp16" and self.device.type == "cpu":
            raise RobustMTError("fp16 training needs a GPU. Leave the precision on auto.")
        self.bf16, self.fp16 = self.precision == "bf16", self.precision == "fp16"
        self.mixed_precision = "no" if self.precision == "fp32" else self.precision


def stage_arguments(settings: dict[str, Any], folder: Path, **place: Any) -> RobustTrainingArguments:
    """A recipe's settings as one stage's arguments, without those that the run itself carries out."""
    values = {name: value for name, value in settings.items() if not find_key(name).has(BY_RUN)}
    values["output_dir"] = str(folder)
    if isinstance(values.get("alpha"), list):
        values["alpha"] = values["alpha"][0]
    for name in ("checkpointing", "checkpointing_kwargs"):
        # Transformers warns of the name that most users know.
        if values.get(f"activation_{name}") is None:
            values[f"activation_{name}"] = values.pop(f"gradient_{name}", None)
    try:
        return RobustTrainingArguments(**values | place)
    except (ValueError, ImportError) as error:
        raise RobustMTError(f"Transformers refuses these settings: {error}") from None


def check_libraries(args: RobustTrainingArguments, model: PreTrainedModel) -> None:
    """A trainer would refuse its optimizer, schedule or logging only when its stage begins."""
    try:
        Trainer.get_optimizer_cls_and_kwargs(args, model)
        stand_in = torch.optim.SGD([torch.zeros(1)], lr=args.learning_rate)
        get_scheduler(args.lr_scheduler_type, stand_in, 1, 2, args.lr_scheduler_kwargs)
        for back_end in get_reporting_integration_callbacks(args.report_to):
            back_end()
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        raise RobustMTError(f"Transformers refuses these settings: {error}") from None
