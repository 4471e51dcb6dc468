"""Which pairs a run trains on, selects on and reports on. No sentence serves two of these.

Two pairs overlap if they have any text in common, by `text_key`. References count too: a noisy test set
shares only those with its normalised twin.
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
from robust_mt.text.keys import text_key

logger = logging.getLogger(__name__)

FEWEST_REPORT_PAIRS = 50
# A reference as short as "Ja." that translates more sources than this says nothing about any of them.
GENERIC_BYTES, GENERIC_SOURCES = 30, 5

Keys = NDArray[np.uint64]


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
    """Two for each row. The source's key stands in for a reference that is missing or generic."""
    sources = _keys(corpus.pairs, "source")
    if not corpus.references:
        return np.column_stack([sources, sources])
    targets = _keys(corpus.pairs, "target")
    short = np.flatnonzero(byte_lengths(corpus.pairs, "target") <= GENERIC_BYTES)
    distinct = short[np.unique(sources[short] ^ (targets[short] >> 1), return_index=True)[1]]
    found, counts = np.unique(targets[distinct], return_counts=True)
    generic = np.isin(targets, found[counts > GENERIC_SOURCES])
    return np.column_stack([sources, np.where(generic, sources, targets)])


@dataclass(frozen=True)
class _Pool:
    """Corpora, with the keys of all their rows."""

    corpora: list[Corpus]
    keys: Keys

    @classmethod
    def of(cls, corpora: list[Corpus]) -> "_Pool":
        return cls(corpora, np.concatenate([np.empty((0, 2), np.uint64), *map(_pair_keys, corpora)]))

    def __len__(self) -> int:
        return len(self.keys)

    def without(self, sets: list[Dataset]) -> "_Pool":
        """The rows that overlap with none of `sets`. Emptied corpora are left out."""
        banned = [_keys(pairs, name) for pairs in sets for name in pairs.column_names]
        kept = ~np.isin(self.keys, np.concatenate(banned) if banned else []).any(1)
        ends = np.cumsum([len(corpus.pairs) for corpus in self.corpora], dtype=int)
        corpora = [
            corpus if rows.all() else replace(corpus, pairs=where(corpus.pairs, rows))
            for corpus, rows in zip(self.corpora, np.split(kept, ends), strict=False)
            if rows.any()
        ]
        return _Pool(corpora, self.keys[kept])

    def draw(self, count: int, seed: int, share: float = 1.0) -> Dataset:
        """Up to `count` rows that do not overlap, from the corpora with references if there are any.

        With their repeats they make up about `share` of those corpora at most, or else are two.
        """
        corpora = [corpus for corpus in self.corpora if corpus.references] or self.corpora
        usable = [bool(corpus.references) == bool(corpora[0].references) for corpus in self.corpora]
        keys = self.keys[np.repeat(usable, [len(corpus.pairs) for corpus in self.corpora])]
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


def _note_skipped(before: _Pool, after: _Pool, kind: str, other: str) -> None:
    if shared := len(before) - len(after):
        logger.warning("Skipped %d %s pairs that are also in %s.", shared, kind, other)


def _hold_out(train: _Pool, count: int, seed: int) -> tuple[_Pool, Dataset]:
    rows = train.draw(count, seed, share=0.1)
    if not (apart := train.without([rows])):
        raise RobustMTError(
            "Too little training data to hold pairs out of. Give --valid and --test, with other text."
        )
    return apart, rows


def split(
    train: list[Corpus], valid: Corpus | None, tests: list[Corpus], valid_pairs: int, seed: int
) -> Splits:
    """With no test set, the report gets pairs that are neither trained nor selected on."""
    tested, given = [test.pairs for test in tests], _Pool.of(train)
    pool = given.without(tested)
    if 10 * len(pool) < len(given):
        raise RobustMTError(
            f"{len(given) - len(pool):,} of the {len(given):,} training pairs are test text too, and a score "
            "on text that was trained on means nothing. Give --test other text, or leave it out and a test "
            "set is held out of the training data."
        )
    _note_skipped(given, pool, "training", "a test set")

    wanted = valid_pairs if tests else 2 * max(valid_pairs, FEWEST_REPORT_PAIRS)
    own = valid and _from_validation(pool, valid, tested, wanted, seed)
    pool, rows = own or _hold_out(pool, wanted, seed)
    if tests:
        return Splits(pool.corpora, rows, tests)
    selected = min(valid_pairs, -(-len(rows) // 2))
    report = rows.select(np.arange(selected, len(rows)))
    # A validation set too small to share stays whole, if the training data has as good a test set to spare.
    is_as_good = any(corpus.references for corpus in pool.corpora) or "target" not in rows.column_names
    if not report or (own and is_as_good and len(report) < min(FEWEST_REPORT_PAIRS, len(pool) // 10)):
        selected = min(valid_pairs, len(rows))
        pool, report = _hold_out(pool, wanted // 2, seed)
    return Splits(pool.corpora, rows.select(range(selected)), [Corpus(HELD_OUT, report, {})])


def _from_validation(
    train: _Pool, valid: Corpus, tested: list[Dataset], count: int, seed: int
) -> tuple[_Pool, Dataset] | None:
    """The training rows that remain, and the validation pairs to use. None if the set is of no use."""
    given = _Pool.of([valid])
    if not (pool := given.without(tested)):
        logger.warning("%s is test text, so a validation set is held out of the training data.", valid.name)
        return None
    _note_skipped(given, pool, "validation", "a test set")
    rows = pool.draw(count, seed)
    if 2 * len(apart := train.without([rows])) < len(train):
        logger.warning("%s is training text, so a validation set is held out of that.", valid.name)
        return None
    _note_skipped(train, apart, "training", "the validation set")
    return apart, rows
