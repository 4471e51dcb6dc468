"""Token-budget batches, planned ahead so that every step is known in any process."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def cut_batches(lengths: Iterable[int], max_tokens: int) -> list[slice]:
    """Cut a sequence into runs that fit `max_tokens` when padded. An over-long item goes alone."""
    batches = []
    start = end = longest = 0
    for length in lengths:
        longest = max(longest, length)
        if end > start and (end + 1 - start) * longest > max_tokens:
            batches.append(slice(start, end))
            start, longest = end, length
        end += 1
    return [*batches, slice(start, end)] if end > start else batches


class BatchPlan:
    """An endless, seeded sequence of batches of similar length. Each epoch holds every example once."""

    def __init__(
        self,
        source_lengths: ArrayLike,
        target_lengths: ArrayLike,
        max_tokens: int,
        seed: int = 0,
        max_sentences: int | None = None,
    ) -> None:
        source, target = np.asarray(source_lengths, np.int32), np.asarray(target_lengths, np.int32)
        # Sources run up and down in turn, so that a batch across two target lengths stays even.
        self._key = (target << 16) + np.where(target % 2, source, 2**16 - 1 - source)
        self._seed = seed
        order = np.argsort(self._key)
        # A source far longer than its target would otherwise escape the budget.
        cost = np.maximum(target, source // 2).clip(-(-max_tokens // (max_sentences or max_tokens)))
        self._cuts = cut_batches(map(int, cost[order]), max_tokens)
        self._tokens = np.add.reduceat(target[order], [cut.start for cut in self._cuts])
        self.batches_per_epoch = len(self._cuts)
        self.tokens_per_epoch = int(self._tokens.sum())

    def _cut_order(self, epoch: int) -> NDArray[np.int64]:
        return np.random.default_rng([self._seed, epoch, 0]).permutation(self.batches_per_epoch)

    def batches(self, start: int, stop: int, stride: int = 1) -> Iterator[list[int]]:
        """The examples of batches `start`, `start + stride`, ... of the sequence."""
        planned = None
        for number in range(start, stop, stride):
            epoch, position = divmod(number, self.batches_per_epoch)
            if epoch != planned:
                shuffled = np.random.default_rng([self._seed, epoch, 1]).permutation(len(self._key))
                examples = shuffled[np.argsort(self._key[shuffled], kind="stable")]
                planned, cuts = epoch, self._cut_order(epoch)
            yield examples[self._cuts[cuts[position]]].tolist()

    def tokens_before(self, number: int) -> int:
        """Target tokens in the first `number` batches."""
        epoch, position = divmod(number, self.batches_per_epoch)
        return epoch * self.tokens_per_epoch + int(self._tokens[self._cut_order(epoch)[:position]].sum())

    def batches_within(self, tokens: int) -> int:
        """The most batches, from the first, that hold at most `tokens` target tokens."""
        epoch, rest = divmod(tokens, self.tokens_per_epoch)
        position = np.searchsorted(self._tokens[self._cut_order(epoch)].cumsum(), rest, side="right")
        return epoch * self.batches_per_epoch + int(position)


@dataclass
class StepSampler:
    """One process's batches for a stage, as (example, step) keys.

    The step travels with the example: a collator that asked the trainer would be a window ahead, or stuck
    at 0 in a worker. Every process gets the same number of batches.
    """

    plan: BatchPlan
    steps: int
    accumulation: int = 1
    rank: int = 0
    world_size: int = 1
    first_batch: int = 0

    def __len__(self) -> int:
        return self.steps * self.accumulation

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        stop = self.first_batch + len(self) * self.world_size
        for number, batch in enumerate(
            self.plan.batches(self.first_batch + self.rank, stop, self.world_size)
        ):
            yield [(index, number // self.accumulation) for index in batch]


@dataclass
class SteppedExamples:
    """Pairs looked up by a `StepSampler`'s keys, with all that their noise depends on."""

    pairs: Any
    steps: int

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitems__(self, keys: list[tuple[int, int]]) -> list[dict[str, Any]]:
        rows = self.pairs.__getitems__([index for index, _ in keys])
        return [
            {**row, "index": index, "step": step, "steps": self.steps}
            for row, (index, step) in zip(rows, keys, strict=True)
        ]
