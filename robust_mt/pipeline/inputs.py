"""What a run starts from: the model, the corpora and the noise, read and checked before any training."""

import atexit
import copy
import logging
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import xxhash
from accelerate import PartialState

from robust_mt.config.recipe import Recipe
from robust_mt.config.settings import SCRATCH
from robust_mt.corpus.files import read_messages
from robust_mt.corpus.reading import Corpus, read_corpus, several
from robust_mt.data.audit import audit
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.conditions import check_size
from robust_mt.files import checksum
from robust_mt.models import Translator, load_translator
from robust_mt.models.scratch import build_marian
from robust_mt.models.weights import trains_in_half
from robust_mt.noise import Noise, fit_noise
from robust_mt.noise.loading import TOKEN_NOISES, part_names
from robust_mt.pipeline.folder import PAIR_RULES, is_old_run

logger = logging.getLogger(__name__)

VOCABULARY_PAIRS = 1_000_000
SLOWEST_FOR_A_NEW_MODEL = 2e-4


@dataclass(frozen=True)
class Corpora:
    train: list[Corpus]
    valid: Corpus | None
    tests: list[Corpus]
    languages: tuple[str, str]
    # A run that was begun before corpora were audited resumes on the pairs that it had then.
    is_old_run: bool


def load_model(recipe: Recipe, model: Any, tokenizer: Any) -> Translator | None:
    """None for a new model, which is built once its corpora are read."""
    if isinstance(model, str) and model.startswith(SCRATCH):
        return None
    options = ("source_lang", "target_lang", "source_prefix", "trust_remote_code")
    original = load_translator(model, tokenizer=tokenizer, **{name: recipe.values[name] for name in options})
    if trains_in_half(original.model):
        return replace(original, model=copy.deepcopy(original.model).float())
    return original


def read_corpora(recipe: Recipe, model: Translator | None, train: Any, valid: Any, test: Any) -> Corpora:
    run, direction = recipe.run, vars(model.codec) if model else recipe.values
    languages = direction["source_lang"], direction["target_lang"]

    def read(data: Any, split: str, **limits: Any) -> Corpus:
        return read_corpus(
            data, *languages, columns=run.columns, encoding=run.encoding, split=split, **limits
        )

    limits = {"streaming": run.streaming, "max_pairs": run.max_pairs}
    if not (corpora := [read(data, "train", **limits) for data in several(train, *languages)]):
        raise RobustMTError("The list of training data is empty.")
    validation = None if valid is None else read(valid, "validation")
    tests = [read(data, "test") for data in several(test, *languages)]
    for corpus in tests:
        check_size(corpus, run.max_test_pairs, "--max-test-pairs")
    return Corpora(corpora, validation, tests, languages, is_old_run(recipe.folder))


def audit_corpora(recipe: Recipe, corpora: Corpora) -> Corpora:
    """Refuse a broken corpus, and leave out misaligned pairs. A test set stays whole, as its score must."""

    if recipe.run.audit and not corpora.is_old_run:
        train = [audit(corpus, *corpora.languages) for corpus in corpora.train]
        corpora = replace(
            corpora, train=train, valid=corpora.valid and audit(corpora.valid, *corpora.languages)
        )
        for test in corpora.tests:
            if doubtful := len(test.pairs) - len(audit(test, *corpora.languages).pairs):
                logger.warning("%s: %d pairs look misaligned. They stay in the test.", test.name, doubtful)
    for corpus in filter(None, [*corpora.train, corpora.valid, *corpora.tests]):
        logger.info("%s", corpus.describe())
    return corpora


def fingerprints(recipe: Recipe, original: Translator, corpora: Corpora) -> dict[str, Any]:
    """What must be the same when the run resumes, beside its recipe."""
    weights = xxhash.xxh3_64()
    for parameter in original.model.parameters():
        weights.update(parameter.detach().cpu().flatten().view(torch.uint8).numpy())
    profiles = _contents(part for kind in recipe.kinds for part in part_names(kind["noise"]))
    vocabulary = original.codec.tokenizer.get_vocab()
    return {
        "model": weights.hexdigest(),
        "tokenizer": xxhash.xxh3_64_hexdigest(repr(sorted(vocabulary.items())).encode()),
        "lexicon": _contents(kind["lexicon"] for kind in recipe.kinds),
        "noise profile": list(dict.fromkeys(profiles)),
        "sample of noisy text": _contents([recipe.run.noise_like]),
        "training data": [corpus.fingerprint for corpus in corpora.train],
        "validation data": corpora.valid and corpora.valid.fingerprint,
        "test data": [corpus.fingerprint for corpus in corpora.tests],
        PAIR_RULES: 1 if corpora.is_old_run else 2,
        "number of processes": PartialState().num_processes,
    }


def _contents(names: Iterable[str | None]) -> list[str]:
    return [checksum(Path(name)) for name in names if name and Path(name).is_file()]


def fitted_noise(recipe: Recipe, language: str) -> Noise | None:
    if not (name := recipe.run.noise_like):
        return None
    if methods := [kind["noise"] for kind in recipe.kinds if kind["noise"] in TOKEN_NOISES]:
        raise RobustMTError(f"--noise-like would replace this recipe's {methods[0]}. Choose another recipe.")
    if not Path(name).is_file():
        raise RobustMTError(f"There is no file {name}. --noise-like takes noisy text, one message a line.")
    return fit_noise(read_messages(name, language, recipe.run.encoding), language)


def new_model(recipe: Recipe, name: str, corpora: list[Corpus]) -> Translator:
    """Seeded, so that every process, and every restart of the run, builds the same one."""
    values, shape = recipe.values, name.removeprefix(SCRATCH)
    languages = values["source_lang"], values["target_lang"]
    if not all(languages) or not all(corpus.references for corpus in corpora):
        raise RobustMTError("A new model needs --source-lang, --target-lang and parallel training data.")
    if (
        recipe.run.trainable != "all"
        or recipe.run.lora_rank
        or any("teacher" in k["objective"] for k in recipe.kinds)
    ):
        raise RobustMTError(
            "A new model has nothing to teach, and no weights worth freezing. "
            "Give a recipe that trains all of it on references, such as from-scratch."
        )
    if (rate := max(kind.get("learning_rate", 0) for kind in recipe.kinds)) < SLOWEST_FOR_A_NEW_MODEL:
        logger.warning(
            "A learning rate of %g suits a pretrained model, and a new one will learn little. "
            "Give --learning-rate 5e-4, or use the recipe from-scratch.",
            rate,
        )
    samples = [corpus.pairs[:: len(corpus.pairs) // VOCABULARY_PAIRS + 1] for corpus in corpora]
    sources, targets = (
        [text for sample in samples for text in sample[side]] for side in ("source", "target")
    )
    # The tokenizer goes back to its SentencePiece files whenever it is saved, so they must outlive this call.
    folder = Path(tempfile.mkdtemp(prefix="robust-mt-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = {"shape": shape, "vocab_size": recipe.run.vocab_size, "seed": values["seed"]}
    build_marian(sources, targets, folder / f"marian-{shape}", *languages, **options)
    return load_translator(folder / f"marian-{shape}", *languages)
