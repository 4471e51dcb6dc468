"""The source attack alone, from text to text: for `robust-mt attack` and the report."""

import logging
from collections.abc import Sequence
from typing import Any, get_args

from accelerate.utils import send_to_device
from tqdm.auto import tqdm

from robust_mt.advgen.collator import AdvGenCollator
from robust_mt.advgen.generation import Adversary
from robust_mt.advgen.spelling import Speller
from robust_mt.advgen.storage import LanguageModels, language_models
from robust_mt.advgen.warm_up import spread, warm_up
from robust_mt.config import advgen as settings
from robust_mt.config.advgen import AdvGenSettings, Choice
from robust_mt.corpus.reading import read_corpus
from robust_mt.data.batching import cut_batches
from robust_mt.decoding.texts import translate_texts
from robust_mt.errors import RobustMTError, unknown
from robust_mt.models import Translator
from robust_mt.models.inference import inference
from robust_mt.models.precision import choose_precision
from robust_mt.noise import Curriculum

logger = logging.getLogger(__name__)

BATCH_TOKENS = 1024


class AdversarialNoise:
    """Replaces the source tokens that a model's own gradient says will hurt it most.

    Args:
        train: Source-language text to warm the LM up on: whatever `read_corpus` takes. With neither this
            nor `lms`, the LM is warmed up on the sources under attack.
        lms: An AdvGen run, checkpoint or file, whose source LM is used as it is.
        choice: `random` picks from the same candidates at the same positions: the attack's control.
        search_steps: Gradients taken among the candidates. 0 is the paper's weaker one, at the clean input.
    """

    def __init__(
        self,
        train: Any = None,
        *,
        lms: str | None = None,
        choice: Choice = "gradient",
        candidates: int = AdvGenSettings.advgen_candidates,
        search_steps: int = settings.ATTACK_SEARCH_STEPS,
        warmup_tokens: int = settings.ATTACK_WARMUP_TOKENS,
    ) -> None:
        if choice not in get_args(Choice):
            raise unknown("choice", choice, get_args(Choice))
        if min(candidates, warmup_tokens) < 1 or search_steps < 0:
            raise RobustMTError("Candidates and warm-up tokens must be above 0, and search steps 0 or more.")
        if train is not None and lms:
            raise RobustMTError("Give either text to warm an LM up on, or saved LMs, not both.")
        self.name = "advgen" if choice == "gradient" else "advgen-random"
        self.train, self.warmup_tokens = train, warmup_tokens
        self.settings = AdvGenSettings(
            advgen_choice=choice,
            advgen_candidates=candidates,
            advgen_search_steps=search_steps,
            advgen_lms=lms,
        )
        self._last: tuple[Any, LanguageModels] | None = None

    def perturb(
        self,
        translator: Translator,
        sources: Sequence[str],
        targets: Sequence[str] | None = None,
        ratio: float = settings.ATTACK_RATIO,
        seed: int = 0,
    ) -> list[str]:
        """Replace `ratio` of each source's tokens. Where there is no target, the model's own one serves."""
        codec, model, results = translator.codec, translator.model, list(sources)
        collator = AdvGenCollator(codec, self.settings, Curriculum(ratio, "fixed-ratio"), seed)
        if targets is not None and len(targets) != len(sources):
            raise RobustMTError(f"There are {len(sources):,} sources but {len(targets):,} targets.")
        filled = [n for n, source in enumerate(sources) if source.strip()]
        if ratio == 0 or not filled:
            return results
        lms, spell = self._language_models(translator, results), Speller(codec)
        targets = [""] * len(sources) if targets is None else list(targets)
        if bare := [n for n in filled if not targets[n]]:
            # The gradient is that of what the weights write, with no safeguards around them.
            own = translate_texts(translator, [sources[n] for n in bare], raw=True)
            for n, target in zip(bare, own, strict=True):
                targets[n] = target
        ids = codec.encode_source(sources)
        lengths = [max(len(s), len(t)) for s, t in zip(ids, codec.encode_target(targets), strict=True)]
        order = sorted((n for n in filled if lengths[n] <= codec.max_length), key=lengths.__getitem__)
        if too_long := len(filled) - len(order):
            logger.warning("Left unchanged, being over %d tokens: %d lines.", codec.max_length, too_long)

        cuts = cut_batches((lengths[n] for n in order), BATCH_TOKENS)
        for rows in tqdm([order[cut] for cut in cuts], desc="Attacking", disable=None, leave=False):
            examples = [{"source": sources[n], "target": targets[n], "index": n, "step": 0} for n in rows]
            batch = send_to_device(collator(examples), model.device)
            with inference(model, choose_precision(model, model.device)):
                changed = Adversary(translator.network, lms, self.settings, batch).source().tolist()
            for n, row in zip(rows, changed, strict=True):
                results[n] = spell(sources[n], ids[n], row[: len(ids[n])])
        return results

    def _language_models(self, translator: Translator, sources: list[str]) -> LanguageModels:
        """Kept while the model and the text stay the same, as over the ratios of a report."""
        codec = translator.codec
        made_for = (translator.model, codec.direction, sources if self.train is None else None)
        if self._last is None or self._last[0] != made_for:
            lms = language_models(translator, self.settings)
            if not lms.source.warm:
                texts = self._texts(translator, sources)
                warm_up(lms.source, translator, "source", texts, self.warmup_tokens, 0)
            self._last = made_for, lms
        return self._last[1].to(translator.model.device)

    def _texts(self, translator: Translator, sources: list[str]) -> list[str]:
        if self.train is None:
            logger.warning(
                "The attack's LM is warmed up on the %s sources under attack, so its replacements come "
                "mostly from them. `robust-mt attack` takes more text (--train) or saved LMs (--lms).",
                f"{len(sources):,}",
            )
            return sources
        corpus = read_corpus(self.train, translator.codec.source_lang, translator.codec.target_lang)
        return spread(corpus.pairs, "source", self.warmup_tokens)
