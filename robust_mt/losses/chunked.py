"""The output head and the terms over it, a chunk of target tokens at a time.

Logits for the whole batch never exist. Each chunk's logits are overwritten by their gradient and folded
into the gradients of the hidden states and the head, so the backward pass only has to scale those.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from robust_mt.config.formula import Summand
from robust_mt.losses.output_terms import OUTPUT_TERMS, Distribution, Scratch, Targets
from robust_mt.models.network import Head
from robust_mt.speedups.matmul import linear

# A view's hidden states at the real target tokens, and its head. With no head, the states are logits.
Projection = tuple[Tensor, Head | None]


def chunk_sizes(vocabulary: int, device: torch.device) -> tuple[int, int]:
    """Tokens for one matrix multiplication, and tokens for one sweep of the element-wise work.

    A matmul needs enough rows to repay reading the head. On a CPU a sweep should stay in the cache; on a
    GPU it should be large enough to hide the kernel launches.
    """
    if device.type == "cpu":
        return 256, max(1, 2**18 // vocabulary)
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 2**33
    rows = max(256, min(memory // 256, 2**27) // vocabulary)
    return rows, max(64, rows // 2)


class _ViewMatmul:
    """One view's logits, and the gradients that flow back through them."""

    def __init__(self, hidden: Tensor, head: "_HeadMatmul | None", needs_gradient: bool) -> None:
        self.hidden, self.head = hidden, head
        self.gradient = torch.empty_like(hidden) if needs_gradient else None

    def logits(self, rows: slice) -> Tensor:
        if self.head is None:
            return self.hidden[rows].clone()
        return linear(self.hidden[rows].to(self.head.dtype), *self.head.operands)

    def backward(self, rows: slice, gradient: Tensor) -> None:
        if self.gradient is None:
            return
        self.gradient[rows] = gradient if self.head is None else linear(gradient, self.head.operands[0].T)
        if self.head is not None:
            self.head.backward(self.hidden[rows], gradient)


class _HeadMatmul:
    """A head in the precision of the multiplications, shared by the views that go through it."""

    def __init__(self, head: Head, dtype: torch.dtype, needs_gradient: bool) -> None:
        self.head, self.dtype = head, dtype
        self.operands = head.weight.to(dtype), None if head.bias is None else head.bias.flatten().to(dtype)
        self.weight_gradient, self.bias_gradient = (
            torch.zeros_like(p) if needs_gradient and p is not None and p.requires_grad else None
            for p in (head.weight, head.bias)
        )

    def backward(self, hidden: Tensor, gradient: Tensor) -> None:
        if self.bias_gradient is not None:
            self.bias_gradient += gradient.sum(0, dtype=self.bias_gradient.dtype)
        if self.weight_gradient is None:
            return
        hidden = hidden.to(self.dtype).T
        # On a CPU, a slice of the vocabulary at a time, so that each result is added while in the cache.
        words = 1024 if hidden.is_cpu else len(self.weight_gradient)
        for total, part in zip(self.weight_gradient.split(words), gradient.split(words, 1), strict=True):
            total += linear(part.T, hidden)
        if self.head.frozen_row is not None:
            self.weight_gradient[self.head.frozen_row].zero_()


class _WithGradients(torch.autograd.Function):
    """Ties a value to inputs whose gradients are already known."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *inputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        # Scaled in place, since the head's is large. Deleting them makes a second backward pass an error.
        gradients = ctx.gradients
        del ctx.gradients
        return None, None, *(gradient.mul_(upstream) for gradient in gradients)


def _sweep(
    summands: Sequence[Summand],
    logits: dict[str, Tensor],
    trained: set[str],
    targets: Targets,
    scratch: Scratch,
) -> Tensor:
    """The terms' values on a block of tokens. The trained views' logits become their gradients."""
    views = {name: Distribution(block, name in trained, scratch) for name, block in logits.items()}
    values = [OUTPUT_TERMS[s.term](targets, s.weight, *(views[name] for name in s.views)) for s in summands]
    for name, view in views.items():
        if view.gradient is not None:
            logits[name].copy_(view.gradient)
    scratch.release()
    return torch.stack(values)


def chunked_loss(
    summands: Sequence[Summand],
    views: Mapping[str, Projection],
    labels: Tensor,
    smoothing: float = 0.0,
    end_id: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The weighted sum of the terms over all tokens, and each term's own sum (without gradient).

    Under autocast the multiplications run in its precision; distributions and sums are always fp32 or wider.
    """
    device = labels.device
    views = {name: views[name] for summand in summands for name in summand.views}
    trained = {name for name, (hidden, _) in views.items() if hidden.requires_grad}
    autocast = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None

    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        heads: dict[int, _HeadMatmul] = {}
        matmuls = {}
        for name in sorted(views, key=lambda name: name not in trained):
            hidden, head = views[name]
            if head is not None and id(head.weight) not in heads:
                heads[id(head.weight)] = _HeadMatmul(head, autocast or head.weight.dtype, name in trained)
            matmuls[name] = _ViewMatmul(hidden, heads[id(head.weight)] if head else None, name in trained)

        chunk, block = chunk_sizes(len(head.weight) if head else hidden.shape[-1], device)
        # Chunks of one size: a short last one would read the whole head for a few tokens.
        chunk = -(-len(labels) // -(-len(labels) // chunk))
        values, scratch = [], Scratch()
        for start in range(0, len(labels), chunk):
            rows = slice(start, start + chunk)
            logits = {name: matmul.logits(rows) for name, matmul in matmuls.items()}
            for offset in range(0, len(labels[rows]), block):
                part = slice(offset, offset + block)
                blocks = {name: view[part] for name, view in logits.items()}
                targets = Targets(labels[rows][part], smoothing, end_id)
                values.append(_sweep(summands, blocks, trained, targets, scratch))
            del blocks
            for name, matmul in matmuls.items():
                matmul.backward(rows, logits.pop(name))
        sums = torch.stack(values).sum(0)
        total = torch.stack([s.weight * value for s, value in zip(summands, sums, strict=True)]).sum()

    pairs: list[tuple[Tensor | None, Tensor | None]] = [(p.hidden, p.gradient) for p in matmuls.values()]
    for shared in heads.values():
        pairs += [(shared.head.weight, shared.weight_gradient), (shared.head.bias, shared.bias_gradient)]
    known = [(tensor, gradient) for tensor, gradient in pairs if gradient is not None]
    return _WithGradients.apply(total, [g for _, g in known], *(tensor for tensor, _ in known)), sums


def chunked_cross_entropy(
    hidden: Tensor, head: Head | None, labels: Tensor, smoothing: float = 0.0
) -> Tensor:
    """Cross-entropy summed over tokens, for `hidden` of shape [tokens, width]."""
    return chunked_loss([Summand(1.0, "ce", ("clean",))], {"clean": (hidden, head)}, labels, smoothing)[0]
