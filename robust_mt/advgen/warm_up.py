"""Pretraining an LM on its side of the training text. The embeddings are only read."""

import logging
from collections.abc import Sequence
from itertools import chain

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.functional import cross_entropy
from tqdm.auto import tqdm

from robust_mt.advgen.collator import Editable
from robust_mt.advgen.language_model import NEVER, BidirectionalLM, sketch_of
from robust_mt.advgen.probe import embedding_table
from robust_mt.data.batching import BatchPlan
from robust_mt.models import Translator
from robust_mt.models.segmenters import Side

logger = logging.getLogger(__name__)

MAX_EPOCHS = 5
LEARNING_RATE = 3e-3
UNIFORM_NEGATIVES = 256
UNSEEN_SHARE = 0.05


def spread(pairs: Dataset, side: Side, tokens: int) -> list[str]:
    """Texts from all over a corpus: enough for `tokens`, and for good counts of the tokens."""
    wanted = min(max(tokens // 10, 20_000), 500_000)
    return pairs[:: len(pairs) // wanted + 1][side]


def _unigram(rows: Sequence[list[int]], editable: Editable) -> Tensor:
    ordinary = editable.ordinary
    text = chain.from_iterable(row[editable.before : len(row) - editable.after] for row in rows)
    counts = torch.tensor(list(text), dtype=torch.long).bincount(minlength=len(ordinary)) * ordinary
    shares = (1 - UNSEEN_SHARE) * counts / counts.sum().clamp_min(1) + UNSEEN_SHARE / ordinary.sum()
    return shares.log().masked_fill(~ordinary, NEVER)


def _sampled_loss(
    lm: BidirectionalLM, states: Tensor, labels: Tensor, table: Tensor, extra: Tensor
) -> Tensor:
    """A softmax over the batch's own tokens and a few uniform ones, corrected for how often each turns up.

    The whole vocabulary would cost ten times as much as the rest of the LM.
    """
    classes = torch.cat([labels, extra])
    prior = lm.prior[classes]
    expected = len(labels) * prior.exp() + len(extra) / len(table)
    logits = states @ table[classes].to(states.dtype).T + (prior - expected.log())
    return cross_entropy(logits, torch.arange(len(labels), device=labels.device))


def warm_up(
    lm: BidirectionalLM, translator: Translator, side: Side, texts: Sequence[str], tokens: int, seed: int
) -> None:
    """Train on about `tokens` tokens, or `MAX_EPOCHS` if that is less. It uses no global random state."""
    codec, table = translator.codec, embedding_table(translator.network, side).detach()
    encode = codec.encode_source if side == "source" else codec.encode_target
    rows, editable = [row[: codec.max_length] for row in encode(texts)], Editable(codec, side)
    lm.prior.copy_(_unigram(rows, editable))
    lm.scale.copy_(1 / torch.linalg.vector_norm(table, dim=1).mean())
    lm.sketch.copy_(sketch_of(table))

    lengths = list(map(len, rows))
    tokens = min(tokens, MAX_EPOCHS * sum(lengths))
    plan = BatchPlan(lengths, lengths, min(max(tokens // 2000, 256), 4096), seed)
    steps = max(1, plan.batches_within(tokens))
    logger.info("Warming up AdvGen's %s LM on %s tokens.", side, f"{plan.tokens_before(steps):,}")
    optimizer = torch.optim.AdamW(lm.parameters(), betas=(0.9, 0.98), fused=True)
    rng = torch.Generator().manual_seed(seed)
    with torch.enable_grad(), torch.autocast(table.device.type, enabled=False):
        for step, batch in enumerate(tqdm(plan.batches(0, steps), total=steps, disable=None, leave=False)):
            ids, real = codec.pad([rows[index] for index in batch])
            positions = editable(ids, real).flatten().nonzero()[:, 0]
            if not len(positions):
                continue
            extra = torch.randint(len(table), (UNIFORM_NEGATIVES,), generator=rng)
            ids, real, positions, extra = (t.to(table.device) for t in (ids, real.bool(), positions, extra))
            states = lm(ids, real, table).flatten(0, 1)[positions]
            _sampled_loss(lm, states, ids.flatten()[positions], table, extra).backward()
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(10 * (step + 1) / steps, 1 - step / steps)
            optimizer.step()
            optimizer.zero_grad()
    lm.warm.fill_(1)
