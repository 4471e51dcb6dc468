"""AdvGen as a loss hook."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from datasets import Dataset
from torch import Tensor

from robust_mt.advgen.generation import Adversary, translation_loss
from robust_mt.advgen.probe import EmbeddingTap
from robust_mt.advgen.storage import LanguageModels, language_models
from robust_mt.advgen.warm_up import spread, warm_up
from robust_mt.config.advgen import AdvGenSettings
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import Batch, Losses, LossHook
from robust_mt.losses.objective import Objective
from robust_mt.models import Network, Translator
from robust_mt.models.segmenters import SIDES, Side

if TYPE_CHECKING:
    from transformers import Trainer

# An LM's warm-up, as a multiple of the stage's target tokens, and at most.
WARMUP_FACTOR, MAX_WARMUP_TOKENS = 4, 20_000_000


def check_arguments(args: Any) -> None:
    """AdvGen takes gradients in the middle of a forward pass, which these two cannot follow."""
    if args.fsdp or os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true":
        raise RobustMTError(
            "AdvGen cannot train under FSDP. Use plain data parallelism, with --gradient-checkpointing "
            "or --lora-rank if memory is short."
        )
    if (args.gradient_checkpointing_kwargs or {}).get("use_reentrant"):
        raise RobustMTError(
            "AdvGen needs the default kind of activation checkpointing: remove use_reentrant."
        )


def is_doubly(objective: Objective) -> bool:
    """Whether it is the paper's objective, at any weights."""
    return sorted((s.term, *s.views) for s in objective.summands) == [("ce", "clean"), ("ce", "noised")]


def changed_sides(settings: AdvGenSettings, objective: Objective) -> list[Side]:
    if objective.weights is not None:
        raise RobustMTError("AdvGen cannot train a discriminator too. Leave out the term invariance.")
    used = settings.advgen_source, is_doubly(objective) and settings.advgen_target_ratio > 0
    if not any(used):
        raise RobustMTError(
            "AdvGen has nothing to change. Turn advgen_source on, or use the objective "
            "`ce(clean) + ce(noised)` with an advgen_target_ratio above 0."
        )
    return [side for side, is_used in zip(SIDES, used, strict=True) if is_used]


class AdvGen(LossHook):
    """`CE(y|x, z) + CE(y|x', z') + L_lm_src + L_lm_trg`, on batches from `AdvGenCollator`.

    With an `objective` other than `ce(clean) + ce(noised)`, x' is that objective's noised view, and the
    decoder's input stays clean.
    """

    weights: LanguageModels

    def __init__(
        self,
        translator: Translator,
        settings: AdvGenSettings | None = None,
        objective: Objective | None = None,
        seed: int = 0,
    ) -> None:
        self.translator, self.settings, self.seed = translator, settings or AdvGenSettings(), seed
        self.objective = objective or Objective("ce(clean) + ce(noised)")
        self.doubly, self.sides = is_doubly(self.objective), changed_sides(self.settings, self.objective)
        self.trained = self.sides if self.settings.advgen_lm_loss else []
        self.weights = language_models(translator, self.settings, seed)
        self._ready = False

    def prepare(self, trainer: "Trainer", restored: bool) -> None:
        check_arguments(trainer.args)
        self.objective.prepare(trainer, restored)
        if not (tokens := self.settings.advgen_lm_warmup_tokens):
            sampler = trainer.get_train_dataloader().batch_sampler
            stage_tokens = sampler.plan.tokens_before(len(sampler) * sampler.world_size)
            tokens = min(WARMUP_FACTOR * stage_tokens, MAX_WARMUP_TOKENS)
        self.warm_up(trainer.train_dataset, tokens)

    def warm_up(self, pairs: Dataset, tokens: int) -> None:
        """Pretrain those LMs that are needed and were not restored. A trainer calls this by itself."""
        self.weights.to(self.translator.model.device).requires_grad_(True)
        for side in SIDES:
            lm = self.weights[side]
            if side in self.sides and not lm.warm:
                warm_up(lm, self.translator, side, spread(pairs, side, tokens), tokens, self.seed)
            lm.requires_grad_(side in self.trained)
        self._ready = True

    def passes(self, network: Network, batch: Batch) -> Sequence[Callable[[], Losses]]:
        if "source_position_draws" not in batch:
            raise RobustMTError('AdvGen needs its own batches: set noise="advgen", or use AdvGenCollator.')
        if not self._ready:
            raise RobustMTError("Outside a trainer, call AdvGen's warm_up(pairs, tokens) first.")
        tap = EmbeddingTap()
        perturbed = partial(self._perturbed, Adversary(network, self.weights, self.settings, batch), tap)
        return [partial(self._clean, network, batch, tap), perturbed] if self.doubly else [perturbed]

    def _clean(self, network: Network, batch: Batch, tap: EmbeddingTap) -> Losses:
        with tap.on(network, "source"):
            encoded = network.encode(batch["input_ids"], batch["attention_mask"])
        return self._cross_entropy("clean", network, batch, batch["decoder_input_ids"], encoded)

    def _perturbed(self, adversary: Adversary, tap: EmbeddingTap) -> Losses:
        terms = {f"lm_{side}": adversary.lm_loss(side) for side in self.trained}
        losses = self._robust(adversary, tap) if self.doubly else self._objective(adversary)
        losses["loss"] = sum(terms.values(), losses["loss"])
        return losses | {name: term.detach() for name, term in terms.items()}

    def _robust(self, adversary: Adversary, tap: EmbeddingTap) -> Losses:
        """Algorithm 2. The clean pass's backward has left its gradient on `tap`."""
        network, batch = adversary.network, adversary.batch
        source = adversary.source(None if self.settings.advgen_search_steps else tap.offset.grad)
        encoded = network.encode(source, batch["attention_mask"])
        return self._cross_entropy("noised", network, batch, adversary.target(source, encoded), encoded)

    def _objective(self, adversary: Adversary) -> Losses:
        batch = adversary.batch
        noised = {"noised_input_ids": adversary.source(), "noised_attention_mask": batch["attention_mask"]}
        return self.objective(adversary.network, batch | noised)

    def _cross_entropy(
        self, view: str, network: Network, batch: Batch, prefix: Tensor, encoded: Tensor
    ) -> Losses:
        hidden = network.decode(prefix, encoded, batch["attention_mask"])
        value = translation_loss(hidden, network.head, batch, self.objective.label_smoothing)
        (weight,) = (summand.weight for summand in self.objective.summands if summand.views == (view,))
        return {"loss": weight * value, f"ce_{view}": value.detach()}
