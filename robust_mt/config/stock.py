"""The fields of `Seq2SeqTrainingArguments` that have a range or a meaning of their own in a run.

Its other fields are keys too. They are looked up when they are used, since importing the class takes seconds.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from robust_mt.config.fields import (
    BY_RUN,
    FREE,
    PUBLIC,
    REFUSED,
    WHOLE_RUN,
    Count,
    Displaces,
    Positive,
    Rate,
    Seed,
    Share,
    Weight,
    key,
)

# In place of a default: the one that Transformers has.
STOCK: Any = ...
# Undeclared fields that begin like this cannot change the trained weights.
FREE_FAMILIES = (
    *("hub_", "report_to", "run_name", "project", "trackio_", "disable_tqdm", "log_", "logging_"),
    *("save_steps", "dataloader_", "ddp_timeout", "gradient_checkpointing", "activation_checkpointing"),
)

Word = Annotated[str, PUBLIC]
Refused = Annotated[bool | str | dict | None, REFUSED]
OTHER_LENGTHS = Displaces(("stage_steps", "max_steps", "max_train_tokens", "default_budget"))


@dataclass
class StockSettings:
    num_train_epochs: Annotated[Positive, WHOLE_RUN, OTHER_LENGTHS] = key(1.0, "passes in the whole run")
    max_steps: Annotated[int, WHOLE_RUN, Displaces(("stage_steps",))] = key(STOCK, "steps in the whole run")
    per_device_train_batch_size: Annotated[Count, WHOLE_RUN] = key(STOCK, "the most sentences in a batch")
    gradient_accumulation_steps: Count = STOCK
    seed: Annotated[Seed, WHOLE_RUN] = 42
    data_seed: Annotated[Seed | None, WHOLE_RUN] = STOCK

    optim: Word = STOCK
    learning_rate: Annotated[Weight, Displaces(("full_rate_tokens",))] = STOCK
    lr_scheduler_type: Word = STOCK
    warmup_steps: Weight = STOCK
    weight_decay: Weight = STOCK
    adam_beta1: Rate = STOCK
    adam_beta2: Rate = STOCK
    adam_epsilon: Positive = STOCK
    label_smoothing_factor: Share = STOCK

    use_cpu: Annotated[bool, WHOLE_RUN] = STOCK
    bf16: Annotated[bool, WHOLE_RUN] = key(STOCK, "true is precision bf16, and false alone is fp32")
    fp16: Annotated[bool, WHOLE_RUN] = key(STOCK, "true is precision fp16")
    fsdp: bool | str | None = STOCK
    dataloader_num_workers: Annotated[int, Field(ge=0), FREE] = STOCK

    metric_for_best_model: Annotated[Literal["bleu", "chrf", "loss"], WHOLE_RUN] = key(
        "bleu", "to validate by"
    )
    generation_num_beams: Annotated[Count | None, WHOLE_RUN] = key(STOCK, "for validation and the report")
    eval_strategy: Word = STOCK
    save_strategy: Literal["no", "steps", "epoch"] = key(STOCK, "a stage always keeps its best checkpoint")
    save_total_limit: Annotated[Count | None, BY_RUN, FREE] = key(STOCK, "the newest checkpoints to keep")
    load_best_model_at_end: Annotated[bool, BY_RUN] = key(STOCK, "no effect: a run does its own selection")
    push_to_hub: Annotated[bool, WHOLE_RUN, BY_RUN, FREE] = key(STOCK, "one push when the run has finished")
    hub_token: Annotated[str | None, WHOLE_RUN, BY_RUN, FREE] = key(STOCK, "it is never stored")

    resume_from_checkpoint: Refused = key(STOCK, "give the same command again, and it resumes")
    auto_find_batch_size: Refused = key(STOCK, "set max_tokens instead")
    deepspeed: Refused = key(STOCK, "use FSDP to shard a model")
    ignore_data_skip: Refused = key(
        STOCK, "skipping costs nothing, and a resumed run must equal an unbroken one"
    )
    save_only_model: Refused = key(
        STOCK, "a stage needs its optimizer's state to resume, and then deletes it"
    )
    enable_jit_checkpoint: Refused = key(STOCK, "a run always saves on SIGTERM")
    eval_on_start: Refused = key(STOCK, "--selection safe validates the original")
    save_on_each_node: Refused = key(STOCK, "all nodes share one output folder")
