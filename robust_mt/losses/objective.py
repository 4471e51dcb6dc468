"""The loss of a stage: a weighted sum of named terms over views of one batch."""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from robust_mt.errors import RobustMTError, unknown
from robust_mt.losses.chunked import chunked_loss, sparse_lookups
from robust_mt.losses.formula import Summand, parse_formula
from robust_mt.losses.hook import Batch, Losses, LossHook, at_targets
from robust_mt.losses.output_terms import OUTPUT_TERMS
from robust_mt.losses.rounding import RoundedWeights, frozen_copy
from robust_mt.losses.state_terms import STATE_TERMS, View
from robust_mt.models.kernels import training_kernels
from robust_mt.models.network import Network
from robust_mt.models.precision import AUTOCAST_TYPES

if TYPE_CHECKING:
    from transformers import Trainer

TRAINED_VIEWS = {"clean", "noised"}


def check_terms(summands: Sequence[Summand]) -> None:
    for summand in summands:
        if summand.term in OUTPUT_TERMS:
            arity = len(inspect.signature(OUTPUT_TERMS[summand.term]).parameters) - 2
        elif summand.term in STATE_TERMS:
            arity = len(inspect.signature(STATE_TERMS[summand.term]).parameters)
        else:
            raise unknown("objective term", summand.term, [*OUTPUT_TERMS, *STATE_TERMS])
        if summand.term == "distil" and summand.views[0] not in ("teacher", "detached"):
            raise RobustMTError("The first view of distil must be fixed: teacher or detached.")
        if len(summand.views) != arity:
            raise RobustMTError(f"The term {summand.term} takes {arity} view(s), not {len(summand.views)}.")


def _stack(tensors: Sequence[Tensor], value: int) -> Tensor:
    width = max(tensor.shape[1] for tensor in tensors)
    return torch.cat([pad(tensor, (0, width - tensor.shape[1]), value=value) for tensor in tensors])


def run_views(network: Network, batch: Batch, names: Sequence[str]) -> dict[str, View]:
    """Send the named views through the model as one batch. Each gets its own dropout."""
    if not names:
        return {}
    prefixes = ["noised_" if name == "noised" else "" for name in names]
    ids = _stack([batch[f"{prefix}input_ids"] for prefix in prefixes], network.pad_id)
    mask = _stack([batch[f"{prefix}attention_mask"] for prefix in prefixes], 0)
    prefix_ids: list[Any] = [
        batch.get(f"{prefix}decoder_input_ids", batch["decoder_input_ids"]) for prefix in prefixes
    ]
    encoded = network.encode(ids, mask)
    decoded = network.decode(torch.cat(prefix_ids), encoded, mask)
    lengths = (batch["labels"] >= 0).sum(1)
    parts = zip(names, *(tensor.chunk(len(names)) for tensor in (encoded, mask, decoded)), strict=True)
    return {name: View(e, m, at_targets(d, batch), network.output_scale, lengths) for name, e, m, d in parts}


class Objective(LossHook):
    """A formula such as Equation 1 of Miao et al. (2022): `ce(noised) + alpha * kl(noised, clean)`.

    The views are `clean` and `noised`; `detached`, the clean view without gradient; and `teacher`, the
    clean view of a frozen model. That model is `teacher`, or else the model as it is when training starts.
    """

    def __init__(
        self, formula: str, alpha: float = 1.0, label_smoothing: float = 0.0, teacher: nn.Module | None = None
    ) -> None:
        self.summands = parse_formula(formula, alpha)
        check_terms(self.summands)
        self.label_smoothing = label_smoothing
        self.views = {view for summand in self.summands for view in summand.views}
        self.teacher = teacher
        self._rounded = RoundedWeights()

    def prepare(self, trainer: "Trainer", restored: bool) -> None:
        args = trainer.args
        dtype = AUTOCAST_TYPES.get(args.mixed_precision)
        if "teacher" in self.views:
            self.teacher = frozen_copy(self.teacher or trainer.model, dtype).to(args.device)
            training_kernels(self.teacher)
        # Sharded weights are not ours to copy, and a recomputed pass would not see the copies.
        if not trainer.is_fsdp_enabled and not args.gradient_checkpointing:
            self._rounded = RoundedWeights(trainer.model, dtype)

    def passes(self, network: Network, batch: Batch) -> Sequence[Callable[[], Losses]]:
        return [lambda: self(network, batch)]

    def __call__(self, network: Network, batch: Batch) -> Losses:
        with self._rounded.in_use():
            return self._losses(network, batch)

    def _losses(self, network: Network, batch: Batch) -> Losses:
        networks = dict.fromkeys(self.views, network)
        with torch.no_grad():
            views = run_views(network, batch, sorted(self.views & {"detached"}))
            if "teacher" in self.views:
                if self.teacher is None:
                    raise RobustMTError(
                        "An objective with a teacher view needs `teacher=` outside a trainer."
                    )
                networks["teacher"] = Network(self.teacher)
                views |= run_views(networks["teacher"], batch, ["teacher"])
        over_head = [summand for summand in self.summands if summand.term in OUTPUT_TERMS]
        head_is_trained = any(view in TRAINED_VIEWS for summand in over_head for view in summand.views)
        with sparse_lookups(network) if head_is_trained else nullcontext():
            views |= run_views(network, batch, sorted(self.views & TRAINED_VIEWS))

        parts: list[Tensor] = []
        values: dict[Summand, Tensor] = {}
        if over_head:
            projections = {name: (view.decoder_states, networks[name].head) for name, view in views.items()}
            labels = at_targets(batch["labels"], batch)
            loss, sums = chunked_loss(over_head, projections, labels, self.label_smoothing, network.end_id)
            parts.append(loss)
            values |= dict(zip(over_head, sums, strict=True))
        for summand in self.summands:
            if summand.term in STATE_TERMS:
                value = STATE_TERMS[summand.term](*(views[name] for name in summand.views))
                parts.append(summand.weight * value)
                values[summand] = value.detach()

        uses = Counter(summand.term for summand in self.summands)
        logged = {s.term if uses[s.term] == 1 else "_".join((s.term, *s.views)): v for s, v in values.items()}
        return {"loss": torch.stack(parts).sum(), **logged}
