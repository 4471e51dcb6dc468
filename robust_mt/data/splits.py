"""Which pairs a run trains on, selects on and reports on. No sentence serves two of these.

Two pairs overlap if they have any text in common, by `text_key`. References count too: a noisy test set
shares only those with its normalised twin. Where there are none, such a twin is found by its letters.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
from datasets import Dataset, concatenate_datasets
from numpy.typing import NDArray

from robust_mt.corpus.reading import Corpus
from robust_mt.data.lengths import byte_lengths, read_texts, where
from robust_mt.errors import RobustMTError
from robust_mt.layout import HELD_OUT
from robust_mt.text.keys import have_twins, text_key

logger = logging.getLogger(__name__)

FEWEST_REPORT_PAIRS = 50
# A reference as short as "Ja." that translates more sources than this says nothing about any of them.
GENERIC_BYTES, GENERIC_SOURCES = 30, 5
# A file of twins has lines that are respelled beyond recognition. They have this many twins this near.
NEIGHBOURS, REACH = 3, 5

Keys = NDArray[np.uint64]
# Corpora, each with two keys for each of its rows.
Pool = list[tuple[Corpus, Keys]]


@dataclass(frozen=True)
class Splits:
    train: list[Corpus]
    valid: Dataset
    tests: list[Corpus]


def sample_rows(pairs: Dataset, count: int, seed: int) -> Dataset:
    return pairs.select(np.random.default_rng(seed).choice(len(pairs), min(count, len(pairs)), replace=False))


def _keys(pairs: Dataset, name: str) -> Keys:
    return np.fromiter(map(text_key, read_texts(pairs, name)), np.uint64, len(pairs))


def _pair_keys(corpus: Corpus) -> Keys:
    """The source's key stands in for a reference that is missing or generic."""
    sources = _keys(corpus.pairs, "source")
    if not corpus.references:
        return np.column_stack([sources, sources])
    targets = _keys(corpus.pairs, "target")
    short = np.flatnonzero(byte_lengths(corpus.pairs, "target") <= GENERIC_BYTES)
    distinct = short[np.unique(sources[short] ^ (targets[short] >> 1), return_index=True)[1]]
    found, counts = np.unique(targets[distinct], return_counts=True)
    generic = np.isin(targets, found[counts > GENERIC_SOURCES])
    return np.column_stack([sources, np.where(generic, sources, targets)])


def _size(pool: Pool) -> int:
    return sum(len(keys) for _, keys in pool)


def _without(pool: Pool, sets: list[Dataset], respelled: bool = True) -> Pool:
    """The rows that overlap with none of `sets`. Emptied corpora are left out."""
    banned = [key for pairs in sets for name in pairs.column_names for key in _keys(pairs, name)]
    apart = []
    for corpus, keys in pool:
        kept = np.isin(keys, banned).sum(1) == 0
        bare = [pairs for pairs in sets if not corpus.references or "target" not in pairs.column_names]
        if respelled and bare:
            others = (text for pairs in bare for text in read_texts(pairs, "source"))
            twins = kept & np.fromiter(have_twins(read_texts(corpus.pairs, "source"), others), bool)
            kept &= ~twins & (np.convolve(twins, np.ones(2 * REACH + 1))[REACH:-REACH] < NEIGHBOURS)
        if kept.any():
            apart.append((replace(corpus, pairs=where(corpus.pairs, kept)), keys[kept]))
    return apart


def _draw(pool: Pool, count: int, seed: int, share: float = 1.0) -> Dataset:
    """Up to `count` rows that do not overlap, from the corpora with references if there are any.

    With their repeats they make up about `share` of those corpora at most, or else are two.
    """
    corpora, parts = zip(*([part for part in pool if part[0].references] or pool), strict=True)
    keys = np.concatenate(parts)
    _, first, repeats = np.unique(keys[:, 0], return_index=True, return_counts=True)
    _, place, counts = np.unique(keys[:, 1], return_inverse=True, return_counts=True)
    costs = np.maximum(repeats, counts[place[first]])
    left = max(share * len(keys), np.sort(costs)[:2].sum()) if share < 1 else np.inf
    rows: list[int] = []
    taken: set[int] = set()
    for k in np.random.default_rng(seed).choice(len(first), min(len(first), 20 * count), replace=False):
        if len(rows) < count and costs[k] <= left and taken.isdisjoint(keys[first[k]]):
            rows.append(first[k])
            taken.update(keys[first[k]])
            left -= costs[k]
    columns = ["source", *corpora[0].references[: None if len(corpora) == 1 else 1]]
    return concatenate_datasets([corpus.pairs.select_columns(columns) for corpus in corpora]).select(rows)


def _note_skipped(before: Pool, after: Pool, kind: str, other: str) -> None:
    if shared := _size(before) - _size(after):
        logger.warning("Skipped %d %s pairs that are also in %s.", shared, kind, other)


def _hold_out(train: Pool, count: int, seed: int) -> tuple[Pool, Dataset]:
    rows = _draw(train, count, seed, share=0.1)
    # In a corpus written from a few templates, every line would be the twin of one that was drawn.
    if not (apart := _without(train, [rows], respelled=False)):
        raise RobustMTError("Too little training data to hold pairs out of. Give --valid and --test too.")
    return apart, rows


def split(
    train: list[Corpus], valid: Corpus | None, tests: list[Corpus], valid_pairs: int, seed: int
) -> Splits:
    """With no test set, the report gets pairs that are neither trained nor selected on."""
    tested, given = [test.pairs for test in tests], [(corpus, _pair_keys(corpus)) for corpus in train]
    pool = _without(given, tested)
    if 10 * _size(pool) < _size(given):
        raise RobustMTError(
            f"{_size(given) - _size(pool):,} of the {_size(given):,} training pairs are test text too, and a "
            "score on text that was trained on means nothing. Give --test other text, or leave it out and a "
            "test set is held out of the training data."
        )
    _note_skipped(given, pool, "training", "a test set")

    wanted = valid_pairs if tests else 2 * max(valid_pairs, FEWEST_REPORT_PAIRS)
    own = valid and _from_validation(pool, valid, tested, wanted, seed)
    pool, rows = own or _hold_out(pool, wanted, seed)
    if tests:
        return Splits([corpus for corpus, _ in pool], rows, tests)
    selected = min(valid_pairs, -(-len(rows) // 2))
    report = rows.select(np.arange(selected, len(rows)))
    # A validation set too small to share stays whole, if the training data has as good a test set to spare.
    is_as_good = any(corpus.references for corpus, _ in pool) or "target" not in rows.column_names
    if not report or (own and is_as_good and len(report) < min(FEWEST_REPORT_PAIRS, _size(pool) // 10)):
        selected = min(valid_pairs, len(rows))
        pool, report = _hold_out(pool, wanted // 2, seed)
    return Splits([corpus for corpus, _ in pool], rows.take(selected), [Corpus(HELD_OUT, report, {})])


def _from_validation(
    train: Pool, valid: Corpus, tested: list[Dataset], count: int, seed: int
) -> tuple[Pool, Dataset] | None:
    """The training rows that remain, and the validation pairs to use. None if the set is of no use."""
    given = [(valid, _pair_keys(valid))]
    if not (pool := _without(given, tested)):
        logger.warning("%s is test text, so a validation set is held out of the training data.", valid.name)
        return None
    _note_skipped(given, pool, "validation", "a test set")
    rows = _draw(pool, count, seed)
    if 2 * _size(apart := _without(train, [rows])) < _size(train):
        logger.warning("%s is training text, so a validation set is held out of that.", valid.name)
        return None
    _note_skipped(train, apart, "training", "the validation set")
    return apart, rows
