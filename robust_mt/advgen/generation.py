"""The paper's AdvGen function, and its two uses: the attack on the source and the defence in the target.

The target side is indexed like the labels. Label k is predicted by the decoder's position k, which gives its
attention and the model's half of Q. It is read back as input k + 1, which gives its gradient.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize, pad

from robust_mt.advgen.collator import tokens_of
from robust_mt.advgen.language_model import NEVER, sketch_of
from robust_mt.advgen.probe import EmbeddingTap, cross_attention, embedding_table
from robust_mt.advgen.storage import LanguageModels
from robust_mt.config.advgen import AdvGenSettings
from robust_mt.losses.chunked import chunk_sizes, chunked_cross_entropy
from robust_mt.losses.hook import Batch, at_targets
from robust_mt.models import Head, Network
from robust_mt.models.dropout import dropout_rate
from robust_mt.models.segmenters import Side

# Flattened positions -> a score for every token there, in the order of Q.
Likelihood = Callable[[Tensor], Tensor]

SEARCH_STRIDE = 0.4


def draw_positions(draws: Tensor, slots: Tensor, weights: Tensor | None) -> Tensor:
    """Sample each row without replacement: divide exponential draws by `weights`, and take the smallest.

    The floor on the rates makes a row of zeros uniform.
    """
    keys = draws if weights is None else draws / weights.clamp_min(1e-20)
    return keys.argsort(dim=1, stable=True).flatten()[slots] + slots - slots % draws.shape[1]


def steepest(candidates: Tensor, originals: Tensor, gradient: Tensor) -> Tensor:
    """The index of the candidate embedding with the largest `cos(e(c) - e(s), g)`."""
    wide = torch.promote_types(gradient.dtype, torch.float32)
    steps = normalize(candidates.to(wide) - originals[:, None], dim=-1)
    return (steps * gradient[:, None]).sum(-1).argmax(1)


def translation_loss(hidden: Tensor, head: Head | None, batch: Batch, smoothing: float = 0.0) -> Tensor:
    labels = at_targets(batch["labels"], batch)
    return chunked_cross_entropy(at_targets(hidden, batch), head, labels, smoothing)


class Adversary:
    """Makes x' and z' for one batch of `AdvGenCollator`'s, within one forward pass."""

    def __init__(self, network: Network, lms: LanguageModels, settings: AdvGenSettings, batch: Batch) -> None:
        self.network, self.lms, self.settings, self.batch = network, lms, settings, batch
        self.by_gradient = settings.advgen_choice == "gradient"
        self._constants: dict[int, Tensor] = {}
        self._lm_states: dict[Side, Tensor] = {}

    def source(self, gradient: Tensor | None = None) -> Tensor:
        """`x' = AdvGen(x, LM_src, uniform, -log P(y|x))`. Give the `gradient` if a pass has left it."""
        if not len(self.batch["source_slots"]):
            return self.batch["input_ids"]
        return self._advgen("source", lambda at: self._lm_logits("source", at), None, gradient)

    def target(self, changed_source: Tensor, encoded: Tensor) -> Tensor:
        """`z' = AdvGen(z, Q_trg, D_trg, -log P(y|x'))`, given x' and its encoding."""
        batch = self.batch
        if not len(batch["target_slots"]):
            return batch["decoder_input_ids"]
        with self._probing() as tap, cross_attention(self.network) as attention:
            with tap.on(self.network, "target"):
                hidden = self._decode(encoded.detach())
            gradient = pad(self._gradient(tap, hidden), (0, 0, -1, 1)) if self.by_gradient else None

        def mixture(at: Tensor) -> Tensor:
            logits = hidden.flatten(0, 1)[at]
            if head := self._constant_head():
                logits = _project(logits, head)
            model, lm = (_softmax(each) for each in (logits, self._lm_logits("target", at)))
            return model.lerp_(lm, self.settings.advgen_lambda)

        attended = (attention[0] * (changed_source != batch["input_ids"])[:, None]).sum(2)
        labels, _ = tokens_of(batch, "target")
        changed = self._advgen("target", mixture, attended, gradient)
        return torch.where(pad(changed != labels, (1, -1)), pad(changed, (1, -1)), batch["decoder_input_ids"])

    @torch.no_grad()
    def _advgen(self, side: Side, q: Likelihood, d: Tensor | None, gradient: Tensor | None) -> Tensor:
        """Algorithm 1, for all sentences at once."""
        ids, _ = tokens_of(self.batch, side)
        positions = draw_positions(self.batch[f"{side}_position_draws"], self.batch[f"{side}_slots"], d)
        originals = ids.flatten()[positions]
        reserved = self.lms[side].prior == NEVER

        def top(at: Tensor, original: Tensor) -> Tensor:
            scores = q(at).masked_fill_(reserved, -torch.inf).scatter_(1, original[:, None], -torch.inf)
            best, tokens = scores.topk(min(self.settings.advgen_candidates, len(reserved)))
            # A vocabulary may have fewer ordinary tokens than there are to be candidates.
            return torch.where(best > -torch.inf, tokens, tokens[:, :1])

        rows, _ = chunk_sizes(len(reserved), ids.device)
        candidates = torch.cat(list(map(top, positions.split(rows), originals.split(rows))))
        if not self.by_gradient:
            n = candidates.shape[1]
            choice = (self.batch[f"{side}_candidate_draws"] * n).long().clamp_max(n - 1)
        else:
            new, old = map(self.network.embedding(side), (candidates, originals))
            g = self._search(positions, new, old) if gradient is None else gradient.flatten(0, 1)[positions]
            choice = steepest(new, old, g)
        return ids.flatten().scatter(0, positions, candidates.gather(1, choice[:, None])[:, 0]).view_as(ids)

    def _search(self, positions: Tensor, candidates: Tensor, originals: Tensor) -> Tensor:
        """The gradient at the source's drawn positions, from passes of its own.

        The paper takes it at the clean input, which lies far from every candidate. With search steps it is
        taken at the candidates' mean, then ever nearer to the best so far, and the directions are added up.
        """
        ids, steps = self.batch["input_ids"], self.settings.advgen_search_steps
        point, total = candidates.mean(1) if steps else originals, torch.zeros_like(originals)
        for _ in range(max(1, steps)):
            offset = point.new_zeros(ids.numel(), point.shape[1]).index_copy(0, positions, point - originals)
            with self._probing() as tap:
                with tap.on(self.network, "source", offset.unflatten(0, ids.shape)):
                    encoded = self.network.encode(ids, self.batch["attention_mask"])
                gradient = self._gradient(tap, self._decode(encoded))
            total += normalize(gradient.flatten(0, 1)[positions], dim=-1)
            best = candidates.take_along_dim(steepest(candidates, originals, total)[:, None, None], 1)
            point = point.lerp(best[:, 0], SEARCH_STRIDE)
        return total

    def lm_loss(self, side: Side) -> Tensor:
        """An unbiased estimate of the LM's loss, summed over the side's text, from a sample of positions."""
        lm, sample = self.lms[side], self.batch[f"{side}_lm_sample"]
        table, head = embedding_table(self.network, side), self.network.head
        if not self.settings.advgen_lm_trains_embeddings:
            table = self._constant(table)
        lm.sketch.copy_(sketch_of(table))
        states = self._states(side, table)[sample]
        if not len(sample):
            return states.sum()
        labels = tokens_of(self.batch, side)[0].flatten()[sample]
        frozen_row = head.frozen_row if head and head.weight is table else None
        loss = chunked_cross_entropy(states, Head(table, lm.prior, frozen_row), labels)
        return loss / self.settings.advgen_lm_sample

    def _states(self, side: Side, table: Tensor) -> Tensor:
        """The LM runs once: candidates use the states of its loss, if that came first."""
        if side not in self._lm_states:
            self._lm_states[side] = self.lms[side](*tokens_of(self.batch, side), table).flatten(0, 1)
        return self._lm_states[side]

    def _lm_logits(self, side: Side, at: Tensor) -> Tensor:
        table = self._constant(embedding_table(self.network, side))
        return _project(self._states(side, table)[at], Head(table, self.lms[side].prior, None))

    def _constant(self, weight: Tensor) -> Tensor:
        """Detached, and rounded once to autocast's precision rather than at each use."""
        if id(weight) not in self._constants:
            device = weight.device.type
            rounded = torch.is_autocast_enabled(device) and weight.dtype != torch.float64
            dtype = torch.get_autocast_dtype(device) if rounded else weight.dtype
            self._constants[id(weight)] = weight.detach().to(dtype)
        return self._constants[id(weight)]

    def _constant_head(self) -> Head | None:
        head = self.network.head
        return head and head._replace(weight=self._constant(head.weight))

    @contextmanager
    def _probing(self) -> Iterator[EmbeddingTap]:
        # Not evaluation mode, which would turn activation checkpointing off along with dropout.
        with dropout_rate(self.network.model, 0.0), torch.set_grad_enabled(self.by_gradient):
            yield EmbeddingTap()

    def _decode(self, encoded: Tensor) -> Tensor:
        return self.network.decode(self.batch["decoder_input_ids"], encoded, self.batch["attention_mask"])

    def _gradient(self, tap: EmbeddingTap, hidden: Tensor) -> Tensor:
        """A backward pass to the tap alone: no weight's gradient is computed or changed."""
        return torch.autograd.grad(translation_loss(hidden, self._constant_head(), self.batch), tap.offset)[0]


def _project(states: Tensor, head: Head) -> Tensor:
    dtype = head.weight.dtype
    return linear(states.to(dtype), head.weight, None if head.bias is None else head.bias.to(dtype))


def _softmax(logits: Tensor) -> Tensor:
    return logits.softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
