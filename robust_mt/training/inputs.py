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
from robust_mt.corpus.files import read_messages
from robust_mt.corpus.reading import Corpus, read_corpus, several
from robust_mt.data.audit import audit
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.conditions import check_size
from robust_mt.files import checksum
from robust_mt.models import Translator, load_translator
from robust_mt.models.scratch import build_marian
from robust_mt.noise import Noise, fit_noise
from robust_mt.noise.loading import TOKEN_NOISES, part_names
from robust_mt.training.run_folder import PAIR_RULES, is_old_run
from robust_mt.training.weights import trains_in_half

logger = logging.getLogger(__name__)

SCRATCH = "scratch:"
VOCABULARY_PAIRS = 1_000_000
SLOWEST_FOR_A_NEW_MODEL = 2e-4


@dataclass(frozen=True)
class Inputs:
    original: Translator
    train: list[Corpus]
    valid: Corpus | None
    tests: list[Corpus]
    fitted_noise: Noise | None
    # Begun before corpora were audited, and so to be resumed on the pairs that it had then.
    is_old_run: bool = False

    def fingerprints(self, recipe: Recipe) -> dict[str, Any]:
        """What must be the same when the run resumes, beside its recipe."""
        weights = xxhash.xxh3_64()
        for parameter in self.original.model.parameters():
            weights.update(parameter.detach().cpu().flatten().view(torch.uint8).numpy())
        profiles = _contents(part for kind in recipe.kinds for part in part_names(kind["noise"]))
        vocabulary = self.original.codec.tokenizer.get_vocab()
        return {
            "model": weights.hexdigest(),
            "tokenizer": xxhash.xxh3_64_hexdigest(repr(sorted(vocabulary.items())).encode()),
            "lexicon": _contents(kind["lexicon"] for kind in recipe.kinds),
            "noise profile": list(dict.fromkeys(profiles)),
            "sample of noisy text": _contents([recipe.run.noise_like]),
            "training data": [corpus.fingerprint for corpus in self.train],
            "validation data": self.valid and self.valid.fingerprint,
            "test data": [corpus.fingerprint for corpus in self.tests],
            PAIR_RULES: 1 if self.is_old_run else 2,
            "number of processes": PartialState().num_processes,
        }


def _contents(names: Iterable[str | None]) -> list[str]:
    return [checksum(Path(name)) for name in names if name and Path(name).is_file()]


def read_inputs(recipe: Recipe, model: Any, tokenizer: Any, train: Any, valid: Any, test: Any) -> Inputs:
    run, values = recipe.run, recipe.values
    languages = values["source_lang"], values["target_lang"]
    options = {"source_prefix": values["source_prefix"], "trust_remote_code": run.trust_remote_code}
    from_scratch = isinstance(model, str) and model.startswith(SCRATCH)
    if not from_scratch:
        original = load_translator(model, *languages, tokenizer=tokenizer, **options)
        if trains_in_half(original.model):
            original = replace(original, model=copy.deepcopy(original.model).float())
        languages = original.codec.source_lang, original.codec.target_lang

    is_old = bool(run.output_dir) and is_old_run(Path(str(run.output_dir)).expanduser())

    def read(data: Any, split: str) -> Corpus:
        limits: dict[str, Any] = {"streaming": run.streaming, "max_pairs": run.max_pairs}
        limits = limits if split == "train" else {}
        corpus = read_corpus(
            data, *languages, columns=run.columns, encoding=run.encoding, split=split, **limits
        )
        if run.audit and not is_old:
            audited = audit(corpus, *languages)
            # A score is for the whole of a test set.
            if split != "test":
                corpus = audited
            elif doubtful := len(corpus.pairs) - len(audited.pairs):
                logger.warning(
                    "%s: %d pairs look misaligned. They stay in the test set.", corpus.name, doubtful
                )
        logger.info("%s", corpus.describe())
        return corpus

    corpora = [read(data, "train") for data in several(train, *languages)]
    if not corpora:
        raise RobustMTError("The list of training data is empty.")
    validation = None if valid is None else read(valid, "validation")
    tests = [read(data, "test") for data in several(test, *languages)]
    for corpus in tests:
        check_size(corpus, run.max_test_pairs, "--max-test-pairs")
    if from_scratch:
        original = _new_model(recipe, model.removeprefix(SCRATCH), corpora)
    noise = _fitted_noise(recipe, original.codec.source_lang)
    return Inputs(original, corpora, validation, tests, noise, is_old)


def _fitted_noise(recipe: Recipe, language: str) -> Noise | None:
    if not (name := recipe.run.noise_like):
        return None
    if methods := [kind["noise"] for kind in recipe.kinds if kind["noise"] in TOKEN_NOISES]:
        raise RobustMTError(f"--noise-like would replace this recipe's {methods[0]}. Choose another recipe.")
    if not Path(name).is_file():
        raise RobustMTError(f"There is no file {name}. --noise-like takes noisy text, one message a line.")
    return fit_noise(read_messages(name, language, recipe.run.encoding), language)


def _new_model(recipe: Recipe, shape: str, corpora: list[Corpus]) -> Translator:
    """Seeded, so that every process, and every restart of the run, builds the same one."""
    values = recipe.values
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
