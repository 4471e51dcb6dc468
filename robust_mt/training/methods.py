"""From a stage's arguments to its parts: batches, collator, loss hook and validation."""

from datasets import Dataset
from torch import nn

from robust_mt.advgen.collator import AdvGenCollator
from robust_mt.advgen.hook import AdvGen, changed_sides, check_arguments
from robust_mt.advgen.probe import embedding_table
from robust_mt.advgen.storage import find_saved
from robust_mt.config.formula import parse_formula
from robust_mt.data.batching import BatchPlan
from robust_mt.data.collator import CurriculumNoiseCollator
from robust_mt.data.lengths import column
from robust_mt.data.token_noise import GaussianNoise, SimilarTokens, SubwordNoise, SwitchOut, TokenNoise
from robust_mt.decoding.engine import Engine
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import LossHook
from robust_mt.losses.objective import Objective, check_terms
from robust_mt.models import Codec, Translator
from robust_mt.noise import Curriculum, Noise, load_noise
from robust_mt.noise.loading import TOKEN_NOISES
from robust_mt.training.arguments import RobustTrainingArguments, check_libraries
from robust_mt.training.selection import METRIC_NAMES
from robust_mt.training.validation import HybridValidation

DEFAULT_MAX_TOKENS = 2048


def text_noise(args: RobustTrainingArguments, codec: Codec, pairs: Dataset | None) -> Noise:
    """The stage's noise on text. Replacement words come from up to 20,000 sources, spread over `pairs`."""
    vocabulary = None if pairs is None else pairs[:: len(pairs) // 20_000 + 1]["source"]
    # Validation and the report need text.
    spec = "paper" if args.noise in TOKEN_NOISES else args.noise
    return load_noise(spec, codec.source_lang, lexicon=args.lexicon, vocabulary=vocabulary)


def build_plan(args: RobustTrainingArguments, pairs: Dataset) -> BatchPlan:
    return BatchPlan(
        column(pairs, "source_length"),
        column(pairs, "target_length"),
        args.max_tokens or DEFAULT_MAX_TOKENS,
        args.seed if args.data_seed is None else args.data_seed,
        args.per_device_train_batch_size,
    )


def _has_noised_view(args: RobustTrainingArguments) -> bool:
    return any("noised" in summand.views for summand in parse_formula(args.objective, args.alpha))


def _uses_advgen(args: RobustTrainingArguments) -> bool:
    return args.noise == "advgen" and _has_noised_view(args)


def build_collator(
    args: RobustTrainingArguments, translator: Translator, pairs: Dataset | None
) -> CurriculumNoiseCollator | AdvGenCollator:
    codec, curriculum = translator.codec, Curriculum(args.max_noise_ratio, args.noise_schedule)
    if _uses_advgen(args):
        return AdvGenCollator(codec, args, curriculum, args.seed, args.stage, args.noise_probability)
    noise: Noise | TokenNoise | None
    if not _has_noised_view(args):
        noise, curriculum = None, Curriculum(0.0)
    elif args.noise == "subword":
        noise = SubwordNoise(codec)
    elif args.noise == "switchout":
        noise = SwitchOut(codec, args.switchout_temperature)
    elif args.noise == "similar-tokens":
        noise = SimilarTokens(codec, embedding_table(translator.network, "source"))
    elif args.noise == "gaussian":
        noise = GaussianNoise(codec)
    else:
        noise = text_noise(args, codec, pairs)
    return CurriculumNoiseCollator(codec, noise, curriculum, args.seed, args.stage, args.noise_probability)


def build_hook(
    args: RobustTrainingArguments, translator: Translator, teacher: nn.Module | None = None
) -> LossHook:
    width = embedding_table(translator.network, "source").shape[1]
    objective = Objective(args.objective, args.alpha, args.label_smoothing_factor, teacher, width)
    return AdvGen(translator, args, objective, args.seed) if _uses_advgen(args) else objective


def build_validation(args: RobustTrainingArguments, codec: Codec, pairs: Dataset | None) -> HybridValidation:
    if pairs is None:
        raise RobustMTError("Evaluation needs an `eval_dataset`.")
    metric = (args.metric_for_best_model or "").removeprefix("eval_")
    return HybridValidation.build(
        pairs,
        text_noise(args, codec, pairs),
        args.max_noise_ratio,
        args.seed,
        metric if metric in METRIC_NAMES else "bleu",
        args.generation_num_beams or 1,
    )


def check_stage(args: RobustTrainingArguments, translator: Translator) -> None:
    """Refuse now what would otherwise fail hours into a run, when this stage begins."""
    check_terms(parse_formula(args.objective, args.alpha))
    check_libraries(args, translator.model)
    text_noise(args, translator.codec, None)
    Engine.check(args.generation_num_beams or 1, None)
    if _uses_advgen(args):
        check_arguments(args)
        changed_sides(args, Objective(args.objective, args.alpha, width=1))
        if args.advgen_lms:
            find_saved(args.advgen_lms)
