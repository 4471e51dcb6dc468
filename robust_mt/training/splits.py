"""Which pairs a run trains on, selects on and reports on. No sentence serves two of these."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, concatenate_datasets

from robust_mt.data.corpus import Corpus
from robust_mt.data.lengths import table_rows, where
from robust_mt.errors import RobustMTError
from robust_mt.models import Codec

logger = logging.getLogger(__name__)

FEWEST_REPORT_PAIRS = 50


@dataclass(frozen=True)
class Splits:
    train: list[Corpus]
    valid: Dataset
    tests: list[Corpus]


def estimate_tokens(corpus: Corpus, codec: Codec) -> int:
    """Target tokens, from 1,000 pairs spread over the corpus. Sources stand in where there are no targets."""
    sample = corpus.pairs[:: len(corpus.pairs) // 1000 + 1]
    ids = (
        codec.encode_target(sample["target"]) if corpus.references else codec.encode_source(sample["source"])
    )
    frame = 0 if corpus.references else codec.source_frame[0]
    return round((sum(map(len, ids)) / len(ids) - frame) * len(corpus.pairs))


def sample_rows(pairs: Dataset, count: int, seed: int) -> Dataset:
    return pairs.select(np.random.default_rng(seed).choice(len(pairs), min(count, len(pairs)), replace=False))


def without_sources(corpora: list[Corpus], sources: Iterable[str]) -> list[Corpus]:
    """The corpora without these sentences, in any letter case. Emptied corpora are left out."""
    banned = pc.utf8_lower(pa.array(list(sources), pa.string()))
    if not len(banned):
        return corpora
    kept = []
    for corpus in corpora:
        batches = corpus.pairs.data.table.to_batches(100_000)
        found = np.concatenate([pc.is_in(pc.utf8_lower(batch["source"]), banned) for batch in batches])
        found = found[table_rows(corpus.pairs)]
        if not found.all():
            pairs = where(corpus.pairs, ~found) if found.any() else corpus.pairs
            kept.append(replace(corpus, pairs=pairs))
    return kept


def _size(corpora: list[Corpus]) -> int:
    return sum(len(corpus.pairs) for corpus in corpora)


def _hold_out(train: list[Corpus], count: int, seed: int) -> Dataset:
    """Up to a tenth of the pairs, from the corpora with references if there are any."""
    corpora = [corpus for corpus in train if corpus.references] or train
    columns = ["source", *corpora[0].references[:1]]
    pool = concatenate_datasets([corpus.pairs.select_columns(columns) for corpus in corpora])
    rows = sample_rows(pool, min(count, max(1, len(pool) // 10)), seed)
    first = {source.lower(): row for row, source in reversed(list(enumerate(rows["source"])))}
    return rows.select(sorted(first.values()))


def split(
    train: list[Corpus], valid: Corpus | None, tests: list[Corpus], valid_pairs: int, seed: int
) -> Splits:
    """With no test set, the report gets validation pairs that checkpoints are not selected on."""
    wanted = valid_pairs if tests else 2 * max(valid_pairs, FEWEST_REPORT_PAIRS)
    tested = [source for test in tests for source in test.pairs["source"]]
    if valid is None:
        pool = _hold_out(without_sources(train, tested) or train, wanted, seed)
        if not (train := without_sources(train, pool["source"])):
            raise RobustMTError("Too little training data to hold a validation set out of. Give --valid.")
        selected_on = min(valid_pairs, len(pool) if tests else -(-len(pool) // 2))
    else:
        (valid,) = without_sources([valid], tested) or [valid]
        pool = sample_rows(valid.pairs, wanted, seed)
        selected_on = min(valid_pairs, len(pool))

    if not tests:
        unseen = len(pool) - selected_on >= (1 if valid is None else FEWEST_REPORT_PAIRS)
        rows = pool.select(range(selected_on if unseen else 0, len(pool)))
        tests = [Corpus("held-out" if unseen else "validation-selected-on", rows, {})]

    apart = without_sources(train, [*pool["source"], *tested])
    if not apart:
        logger.warning(
            "All the training text is validation or test text too, so the scores flatter the model."
        )
    elif shared := _size(train) - _size(apart):
        logger.warning("Skipped %d training pairs whose source is also in a validation or test set.", shared)
    return Splits(apart or train, pool.select(range(selected_on)), tests)
