"""Terms over next-token distributions, each with its gradient by the logits.

The gradients are written out so that a block of logits can be dropped as soon as it has been used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


class Scratch:
    """Buffers of one block's size, reused for every block: fresh memory costs more than the arithmetic."""

    def __init__(self) -> None:
        self._buffers: list[Tensor] = []
        self._taken = 0

    def like(self, block: Tensor) -> Tensor:
        """Uninitialised, and in fp32 or wider. No block may be larger than the first."""
        if self._taken == len(self._buffers):
            self._buffers.append(
                torch.empty_like(block, dtype=torch.promote_types(block.dtype, torch.float32))
            )
        self._taken += 1
        return self._buffers[self._taken - 1][: len(block)]

    def release(self) -> None:
        self._taken = 0


class Distribution:
    """One view's next-token distributions for a block of target tokens, and the gradient by its logits."""

    def __init__(self, logits: Tensor, needs_gradient: bool, scratch: Scratch) -> None:
        self.logits, self.needs_gradient, self.scratch = logits, needs_gradient, scratch
        self.gradient: Tensor | None = None

    def buffer(self) -> Tensor:
        return self.scratch.like(self.logits)

    @cached_property
    def log_probs(self) -> Tensor:
        out = self.buffer()
        wide = self.logits if self.logits.dtype == out.dtype else out.copy_(self.logits)
        return torch.log_softmax(wide, -1, out=out)

    @cached_property
    def probs(self) -> Tensor:
        # The floor keeps denormal numbers, which some processors handle slowly, out of the matmuls.
        return torch.clamp_min(self.log_probs, -60, out=self.buffer()).exp_()

    def add_gradient(self, gradient: Tensor, weight: float) -> Tensor:
        """Add `weight * gradient`, and return the running sum, which the caller may add to in place."""
        if self.gradient is None:
            self.gradient = torch.mul(gradient, weight, out=self.buffer())
        else:
            self.gradient.add_(gradient, alpha=weight)
        return self.gradient


@dataclass(frozen=True)
class Targets:
    labels: Tensor
    smoothing: float
    end_id: int | None


# (targets, weight, *distributions) -> the unweighted sum over the block
OutputTerm = Callable[..., Tensor]


def cross_entropy(targets: Targets, weight: float, p: Distribution) -> Tensor:
    """`-log P(y)`, with label smoothing."""
    labels, smoothing = targets.labels[:, None], targets.smoothing
    share = smoothing / p.log_probs.shape[-1]
    value = -(1 - smoothing) * p.log_probs.gather(1, labels).sum()
    if smoothing:
        value -= share * p.log_probs.sum()
    if p.needs_gradient:
        gradient = p.add_gradient(p.probs, weight)
        gradient.scatter_add_(1, labels, gradient.new_full(labels.shape, -weight * (1 - smoothing)))
        if smoothing:
            gradient.sub_(weight * share)
    return value


def kl_divergence(targets: Targets, weight: float, p: Distribution, q: Distribution) -> Tensor:
    """`KL(P || Q)`, with gradients to both sides, as in Miao et al. (2022)."""
    pointwise = torch.sub(p.log_probs, q.log_probs, out=p.buffer()).mul_(p.probs)
    divergence = pointwise.sum(-1, keepdim=True)
    if p.needs_gradient:
        p.add_gradient(pointwise, weight).addcmul_(p.probs, divergence, value=-weight)
    if q.needs_gradient:
        q.add_gradient(q.probs, weight).sub_(p.probs, alpha=weight)
    return divergence.sum()


def distillation(targets: Targets, weight: float, p: Distribution, q: Distribution) -> Tensor:
    """`KL(P || Q)` for a fixed P that may not end the text where the target goes on.

    Models that were trained on single sentences tend to stop after the first of several. A student of
    their plain distributions learns to do so more often still.
    """
    logits = p.buffer().copy_(p.logits)
    if targets.end_id is not None:
        logits[:, targets.end_id].masked_fill_(targets.labels != targets.end_id, -1e9)
    return kl_divergence(targets, weight, Distribution(logits, False, p.scratch), q)


OUTPUT_TERMS: dict[str, OutputTerm] = {"ce": cross_entropy, "kl": kl_divergence, "distil": distillation}
