"""The loss of a stage: a weighted sum of named terms over views of one batch."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from robust_mt.config.formula import Summand, parse_formula
from robust_mt.errors import RobustMTError, unknown
from robust_mt.losses.chunked import chunked_loss
from robust_mt.losses.discriminator import Discriminator
from robust_mt.losses.hook import Batch, Losses, LossHook, at_targets
from robust_mt.losses.output_terms import OUTPUT_TERMS
from robust_mt.losses.state_terms import STATE_TERMS, View
from robust_mt.models.codec import SIDES
from robust_mt.models.network import Network
from robust_mt.models.precision import AUTOCAST_TYPES
from robust_mt.speedups.training import sparse_lookups, speed_up_frozen

if TYPE_CHECKING:
    from transformers import Trainer

TRAINED_VIEWS = {"clean", "noised"}
# The one term with weights of its own.
INVARIANCE = "invariance"


def check_terms(summands: Sequence[Summand]) -> None:
    for summand in summands:
        if summand.term in OUTPUT_TERMS:
            arity = len(inspect.signature(OUTPUT_TERMS[summand.term]).parameters) - 2
        elif summand.term in STATE_TERMS:
            arity = len(inspect.signature(STATE_TERMS[summand.term]).parameters)
        elif summand.term == INVARIANCE:
            arity = 2
        else:
            raise unknown("objective term", summand.term, [*OUTPUT_TERMS, *STATE_TERMS, INVARIANCE])
        if summand.term == "distil" and summand.views[0] not in ("teacher", "detached"):
            raise RobustMTError("The first view of distil must be fixed: teacher or detached.")
        if len(summand.views) != arity:
            raise RobustMTError(f"The term {summand.term} takes {arity} view(s), not {len(summand.views)}.")


def _stack(tensors: Sequence[Tensor], value: int) -> Tensor:
    width = max(tensor.shape[1] for tensor in tensors)
    return torch.cat([pad(tensor, (0, width - tensor.shape[1]), value=value) for tensor in tensors])


def _noised_embeddings(network: Network, names: Sequence[str], deviations: Tensor | None) -> Any:
    """Adds Gaussian noise, of each sentence's deviation, to the noised view's source embeddings."""
    if deviations is None or "noised" not in names:
        return nullcontext()
    scale = torch.cat([deviations * (name == "noised") for name in names])[:, None, None]
    return network.embedding("source").register_forward_hook(
        lambda _, __, embedded: embedded + scale * torch.randn_like(embedded)
    )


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
    with _noised_embeddings(network, names, batch.get("embedding_noise")):
        encoded = network.encode(ids, mask)
    decoded = network.decode(torch.cat(prefix_ids), encoded, mask)
    lengths = (batch["labels"] >= 0).sum(1)
    parts = zip(names, *(tensor.chunk(len(names)) for tensor in (encoded, mask, decoded)), strict=True)
    shared = network.output_scale, lengths, network.head
    return {name: View(e, m, at_targets(d, batch), *shared) for name, e, m, d in parts}


class Objective(LossHook):
    """A formula such as Equation 1 of Miao et al. (2022): `ce(noised) + alpha * kl(noised, clean)`.

    The views are `clean` and `noised`; `detached`, the clean view without gradient; and `teacher`, the
    clean view of a frozen model. That model is `teacher`, or else the model as it is when training starts.
    The term `invariance` needs the `width` of the encoder's states.
    """

    def __init__(
        self,
        formula: str,
        alpha: float = 1.0,
        label_smoothing: float = 0.0,
        teacher: nn.Module | None = None,
        width: int | None = None,
    ) -> None:
        self.summands = parse_formula(formula, alpha)
        check_terms(self.summands)
        self.label_smoothing = label_smoothing
        self.views = {view for summand in self.summands for view in summand.views}
        self.teacher = teacher
        if any(summand.term == INVARIANCE for summand in self.summands):
            if width is None:
                raise RobustMTError("The term invariance needs `width=` outside a trainer.")
            self.weights = Discriminator(width)

    def prepare(self, trainer: "Trainer", restored: bool) -> None:
        if "teacher" in self.views:
            self.teacher = copy.deepcopy(self.teacher or trainer.model).requires_grad_(False).eval()
            speed_up_frozen(self.teacher.to(trainer.args.device), AUTOCAST_TYPES[trainer.args.precision])

    def passes(self, network: Network, batch: Batch) -> Sequence[Callable[[], Losses]]:
        return [lambda: self(network, batch)]

    def __call__(self, network: Network, batch: Batch) -> Losses:
        """`loss`, the weighted sum of the terms, and each term. All are sums over the target tokens."""
        over_head = [summand for summand in self.summands if summand.term in OUTPUT_TERMS]
        views = self._run_views(network, batch, any(TRAINED_VIEWS & set(s.views) for s in over_head))
        over_states: dict[str, Any] = {**STATE_TERMS, INVARIANCE: self.weights}
        terms = {
            s: over_states[s.term](*(views[name] for name in s.views))
            for s in self.summands
            if s.term in over_states
        }
        weighted = [summand.weight * term for summand, term in terms.items()]
        if over_head:
            projections = {name: (view.decoder_states, view.head) for name, view in views.items()}
            labels = at_targets(batch["labels"], batch)
            loss, sums = chunked_loss(over_head, projections, labels, self.label_smoothing, network.end_id)
            weighted, terms = [loss, *weighted], dict(zip(over_head, sums, strict=True)) | terms
        uses = Counter(summand.term for summand in self.summands)
        names = (s.term if uses[s.term] == 1 else "_".join((s.term, *s.views)) for s in terms)
        return {
            "loss": torch.stack(weighted).sum(),
            **dict(zip(names, map(Tensor.detach, terms.values()), strict=True)),
        }

    def _run_views(self, network: Network, batch: Batch, trains_head: bool) -> dict[str, View]:
        with torch.no_grad():
            views = run_views(network, batch, sorted(self.views & {"detached"}))
            if "teacher" in self.views:
                if self.teacher is None:
                    raise RobustMTError("A teacher view needs `teacher=` outside a trainer.")
                views |= run_views(Network(self.teacher), batch, ["teacher"])
        head = network.head if trains_head else None
        with sparse_lookups(map(network.embedding, SIDES), head.weight if head else None):
            return views | run_views(network, batch, sorted(self.views & TRAINED_VIEWS))
