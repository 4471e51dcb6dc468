"""The recipe keys that are ours. Imports no torch, so that a mistake in them is caught at once."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from robust_mt.advgen.settings import AdvGenSettings
from robust_mt.fields import Count, NoiseSpec, Positive, Several, Share, Weight, key


@dataclass
class StageSettings(AdvGenSettings):
    """What a trainer needs beyond `Seq2SeqTrainingArguments`."""

    source_lang: str | None = key(None, "source language, such as en")
    target_lang: str | None = key(None, "target language, such as de")
    source_prefix: str | None = key(None, "task prefix, where the model's own is wrong")
    objective: str = key("ce(noised) + alpha * kl(noised, clean)", "the loss: a weighted sum of terms")
    alpha: Weight = key(1.5, "the objective's alpha; with several (0.5,1,1.5) the first stage tries each")
    noise: NoiseSpec = key("paper", "a preset, operation, mix or profile; or subword, switchout or advgen")
    lexicon: str | None = key(None, "a file of further word-level noise")
    max_noise_ratio: Share = key(0.1, "R_max: the largest share of words to change")
    noise_schedule: Literal["curriculum", "fixed-ratio", "fixed-interval", "no-sampling"] = key(
        "curriculum", "how a step's ratio is drawn: curriculum, fixed-ratio, fixed-interval or no-sampling"
    )
    noise_probability: Share = key(1.0, "share of the examples that are noised at all")
    switchout_temperature: Positive = key(1.0, "SwitchOut's temperature: higher replaces more tokens")
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = key(
        None, "dropout while training, if not the model's"
    )
    whitening: Positive | None = key(None, "use WhitenedAdam, with this damping, in place of --optim")
    max_tokens: Count | None = key(None, "target tokens a batch and device (default: to suit the budget)")
    max_length: Annotated[int, Field(gt=0, lt=2**15)] = key(256, "longer pairs are skipped and counted")
    precision: Literal["auto", "fp32", "bf16", "fp16"] = key("auto", "auto, fp32, bf16 or fp16")


@dataclass
class KindSettings:
    """What only an entry of `stages` can set."""

    name: str = key("main", "the name of this kind of stage")
    share: Positive = key(1.0, "this kind's length, relative to the others")


@dataclass
class RunSettings:
    """What holds for a whole run."""

    model: str | None = key(None, "a Hub name or a folder; or scratch:SHAPE for a new model")
    train: list[str] | None = key(None, "training data: pairs, or source-language text alone")
    valid: str | None = key(None, "validation data (default: held out of the training data)")
    test: list[str] | None = key(None, "test sets for the report (default: validation pairs not selected on)")
    output_dir: str | None = key(None, "the run's folder; the same command again resumes")
    columns: str | None = key(None, "source and target columns, by name or number")
    encoding: str = key("utf-8", "encoding of the data files")
    streaming: bool = key(False, "stream Hub datasets, taking the first --max-pairs")
    max_pairs: Count | None = key(None, "read at most this many pairs of each training set")
    audit: bool = key(True, "refuse broken corpora and skip bad training pairs; false takes them as they are")
    trust_remote_code: bool = key(False, "run code that comes with the model")
    vocab_size: Count | None = key(None, "size of a new model's vocabulary (default: by its shape)")

    stages: list[dict[str, Any]] | None = key(None, "the kinds of stage, which take turns")
    num_stages: Count | None = key(None, "K: the number of stages (default: one of each kind)")
    first_stage: str | None = key(None, "the kind of stage to start with (default: the first listed)")
    stage_steps: Annotated[Count | list[Count] | None, Several] = key(
        None, "T: steps a stage; or one number for each kind (200,150)"
    )
    max_train_tokens: Count | None = key(None, "the whole run's budget of target tokens")
    default_budget: Count | None = key(None, "with no length given, the most target tokens to train on")

    trainable: Literal["all", "encoder"] = key("all", "the weights to train: all or encoder")
    lora_rank: Count | None = key(None, "train LoRA adapters of this rank in place of the weights")
    merge_lora: bool = key(True, "save a plain checkpoint rather than the adapters")
    focus: bool = key(False, "choose and prepare the training text to suit the noise")
    rehearsal: Annotated[float, Field(ge=0, le=0.9)] = key(
        0.0, "share of the training that rehearses spans, several sentences, capitals and other directions"
    )
    noise_like: str | None = key(None, "fit the noise to this sample of real noisy text")

    selection: Literal["best", "safe"] = key(
        "best", "best: each stage's best checkpoint; safe: the original competes, and clean quality must hold"
    )
    clean_margin: Weight | None = key(None, "safe selection: the most that the clean score may get worse")
    max_valid_pairs: Count | None = key(None, "validation pairs to select on (default: to suit the budget)")
    max_test_pairs: Count | None = key(None, "pairs of each test set in the report (default: all)")
    keep_stages: Count = key(3, "finished stages that keep their best checkpoint")
