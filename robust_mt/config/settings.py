"""The recipe keys that are ours."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from robust_mt.config.advgen import AdvGenSettings
from robust_mt.config.fields import (
    FREE,
    PUBLIC,
    WHOLE_RUN,
    Count,
    Positive,
    Rate,
    Several,
    Share,
    Weight,
    key,
)

SCRATCH = "scratch:"

Language = Annotated[str | None, WHOLE_RUN, PUBLIC]
# A resumed run compares the content of its model and data, so their names may change.
Name = Annotated[str | None, FREE]
Names = Annotated[list[str] | None, FREE]
Schedule = Literal["curriculum", "fixed-ratio", "fixed-interval", "no-sampling"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]


@dataclass
class StageSettings(AdvGenSettings):
    """What a trainer needs beyond `Seq2SeqTrainingArguments`."""

    source_lang: Language = key(None, "source language, such as en")
    target_lang: Language = key(None, "target language, such as de")
    source_prefix: Annotated[str | None, WHOLE_RUN] = key(None, "task prefix, where the model's own is wrong")
    objective: str = key("ce(noised) + alpha * kl(noised, clean)", "the loss: a weighted sum of terms")
    alpha: Weight = key(1.5, "the objective's alpha; with several (0.5,1,1.5) the first stage tries each")
    noise: str | dict[str, float] = key(
        "paper",
        "a preset, operation, mix or profile; or subword, switchout, similar-tokens, gaussian or advgen",
    )
    lexicon: Name = key(None, "a file of further word-level noise")
    max_noise_ratio: Share = key(0.1, "R_max: the largest share of words to change")
    noise_schedule: Schedule = key("curriculum", "how a step's noise ratio is drawn")
    noise_probability: Share = key(1.0, "share of the examples that are noised at all")
    switchout_temperature: Positive = key(1.0, "SwitchOut's temperature: higher replaces more tokens")
    dropout: Rate | None = key(None, "dropout while training, if not the model's")
    whitening: Positive | None = key(None, "use WhitenedAdam, with this damping, in place of --optim")
    max_tokens: Annotated[Count | None, WHOLE_RUN] = key(
        None, "target tokens a batch and device (default: to suit the budget)"
    )
    max_length: Annotated[Count, Field(lt=2**15), WHOLE_RUN] = key(
        256, "longer pairs are skipped and counted"
    )
    precision: Annotated[Precision, WHOLE_RUN] = key("auto", "the precision of matrix multiplications")


@dataclass
class KindSettings:
    """What only an entry of `stages` can set."""

    name: Annotated[str, PUBLIC] = key("main", "the name of this kind of stage")
    share: Positive = key(1.0, "this kind's length, relative to the others")


@dataclass
class RunSettings:
    """What holds for a whole run, and is given to no trainer."""

    model: Name = key(None, "a Hub name or a folder; or scratch:SHAPE for a new model")
    train: Names = key(None, "training data: pairs, or source-language text alone")
    valid: Name = key(None, "validation data (default: held out of the training data)")
    test: Names = key(None, "test sets for the report (default: validation pairs not selected on)")
    output_dir: Name = key(None, "the run's folder; the same command again resumes")
    columns: Name = key(None, "source and target columns, by name or number")
    encoding: Annotated[str, FREE, PUBLIC] = key("utf-8", "encoding of the data files")
    streaming: Annotated[bool, FREE] = key(False, "stream Hub datasets, taking the first --max-pairs")
    max_pairs: Count | None = key(None, "read at most this many pairs of each training set")
    audit: bool = key(True, "refuse broken corpora and skip bad training pairs; false takes them as they are")
    trust_remote_code: Annotated[bool, FREE] = key(False, "run code that comes with the model")
    vocab_size: Count | None = key(None, "size of a new model's vocabulary (default: by its shape)")

    stages: list[dict[str, Any]] | None = key(None, "the kinds of stage, which take turns")
    num_stages: Count | None = key(None, "K: the number of stages (default: one of each kind)")
    first_stage: Annotated[str | None, PUBLIC] = key(None, "the kind to start with (default: the first)")
    stage_steps: Annotated[Count | list[Count] | None, Several] = key(
        None, "T: steps a stage; or one number for each kind (200,150)"
    )
    max_train_tokens: Count | None = key(None, "the whole run's budget of target tokens")
    default_budget: Count | None = key(None, "with no length given, the most target tokens to train on")
    full_rate_tokens: Count | None = key(
        None, "steps of fewer tokens get a learning rate that is lower by the square root of the ratio"
    )

    trainable: Literal["all", "encoder"] = key("all", "the weights to train")
    lora_rank: Count | None = key(None, "train LoRA adapters of this rank in place of the weights")
    merge_lora: bool = key(True, "save a plain checkpoint rather than the adapters")
    focus: bool = key(False, "select and augment the training text to suit the noise")
    rehearsal: Annotated[float, Field(ge=0, le=0.9)] = key(
        0.0, "share of the training that rehearses spans, several sentences, capitals and other directions"
    )
    noise_like: Name = key(None, "fit the noise to this sample of real noisy text")

    selection: Literal["best", "guarded", "safe"] = key(
        "best", "safe: no stage hands on a worse model; guarded: none is delivered; best: no guard"
    )
    clean_margin: Weight | None = key(None, "the most that the clean score may get worse")
    max_valid_pairs: Count | None = key(None, "validation pairs to select on (default: to suit the budget)")
    max_test_pairs: Annotated[Count | None, FREE] = key(None, "pairs of each test set to report on")
    keep_stages: Annotated[Count, FREE] = key(3, "finished stages that keep their best checkpoint")
