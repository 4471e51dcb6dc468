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
from robust_mt.layout import HELD_OUT, SELECTED_ON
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


def without(corpora: list[Corpus], texts: Iterable[str], column: str = "source") -> list[Corpus]:
    """The corpora without the rows that have these texts, in any letter case. Emptied ones are left out."""
    banned = pc.utf8_lower(pa.array(list(texts), pa.string()))
    kept = []
    for corpus in corpora:
        if not len(banned) or column not in corpus.pairs.column_names:
            kept.append(corpus)
            continue
        batches = corpus.pairs.data.table.to_batches(100_000)
        found = np.concatenate([pc.is_in(pc.utf8_lower(batch[column]), banned) for batch in batches])
        found = found[table_rows(corpus.pairs)]
        if not found.all():
            pairs = where(corpus.pairs, ~found) if found.any() else corpus.pairs
            kept.append(replace(corpus, pairs=pairs))
    return kept


def _untested(corpora: list[Corpus], tests: list[Corpus]) -> list[Corpus]:
    """References count too: a noisy test set shares only those with its normalised twin."""
    sources = (text for test in tests for text in test.pairs["source"])
    references = (text for test in tests for name in test.references for text in test.pairs[name])
    return without(without(corpora, sources), references, "target")


def _size(corpora: list[Corpus]) -> int:
    return sum(len(corpus.pairs) for corpus in corpora)


def _distinct(rows: Dataset) -> Dataset:
    first = {source.lower(): row for row, source in reversed(list(enumerate(rows["source"])))}
    return rows.select(sorted(first.values()))


def _hold_out(train: list[Corpus], count: int, seed: int) -> Dataset:
    """Up to a tenth of the pairs, from the corpora with references if there are any."""
    corpora = [corpus for corpus in train if corpus.references] or train
    columns = ["source", *corpora[0].references[:1]]
    pool = concatenate_datasets([corpus.pairs.select_columns(columns) for corpus in corpora])
    return _distinct(sample_rows(pool, min(count, max(1, len(pool) // 10)), seed))


def _selectable(valid: Corpus, tests: list[Corpus]) -> Corpus | None:
    """What is left of a validation set to select checkpoints on."""
    left = _untested([valid], tests)
    if not left:
        logger.warning("%s is test text, so a validation set is held out of the training data.", valid.name)
    elif shared := len(valid.pairs) - _size(left):
        logger.warning("Skipped %d validation pairs that are also in a test set.", shared)
    return left[0] if left else None


def split(
    train: list[Corpus], valid: Corpus | None, tests: list[Corpus], valid_pairs: int, seed: int
) -> Splits:
    """With no test set, the report gets validation pairs that checkpoints are not selected on."""
    wanted = valid_pairs if tests else 2 * max(valid_pairs, FEWEST_REPORT_PAIRS)
    untested = _untested(train, tests)
    if not untested:
        logger.warning("All the training text is test text too, so the scores flatter the model.")
    elif shared := _size(train) - _size(untested):
        logger.warning("Skipped %d training pairs that are also in a test set.", shared)
    train, valid = untested or train, valid and _selectable(valid, tests)

    if valid is None:
        pool = _hold_out(train, wanted, seed)
        selected_on = min(valid_pairs, len(pool) if tests else -(-len(pool) // 2))
        if not (apart := without(train, pool["source"])):
            raise RobustMTError(
                "Too little training data to hold a validation set out of. Give --valid, with other text."
            )
    else:
        pool = _distinct(sample_rows(valid.pairs, wanted, seed))
        selected_on = min(valid_pairs, len(pool))
        if not (apart := without(train, pool["source"])):
            logger.warning("All the training text is validation text too, so the scores flatter the model.")
        elif shared := _size(train) - _size(apart):
            logger.warning("Skipped %d training pairs that are also in the validation set.", shared)

    if not tests:
        unseen = len(pool) - selected_on >= (1 if valid is None else FEWEST_REPORT_PAIRS)
        rows = pool.select(range(selected_on if unseen else 0, len(pool)))
        tests = [Corpus(HELD_OUT if unseen else SELECTED_ON, rows, {})]
    return Splits(apart or train, pool.select(range(selected_on)), tests)
