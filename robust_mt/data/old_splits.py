"""The splits of a run that was begun before corpora were audited.

It must resume on the pairs that it began with: any other held-out set would hold text that it has trained on.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from datasets import Dataset, concatenate_datasets

from robust_mt.corpus.reading import Corpus
from robust_mt.data.lengths import read_texts, where
from robust_mt.data.splits import FEWEST_REPORT_PAIRS, Splits, sample_rows
from robust_mt.layout import HELD_OUT, SELECTED_ON

logger = logging.getLogger(__name__)


def _without(corpora: list[Corpus], texts: Iterable[str], column: str = "source") -> list[Corpus]:
    banned, kept = set(map(str.lower, texts)), []
    for corpus in corpora:
        texts = read_texts(corpus.pairs, column) if banned and column in corpus.pairs.column_names else ()
        found = np.fromiter((text.lower() in banned for text in texts), bool)
        if not found.any():
            kept.append(corpus)
        elif not found.all():
            kept.append(replace(corpus, pairs=where(corpus.pairs, ~found)))
    return kept


def _untested(corpora: list[Corpus], tests: list[Corpus]) -> list[Corpus]:
    sources = (text for test in tests for text in test.pairs["source"])
    references = (text for test in tests for name in test.references for text in test.pairs[name])
    return _without(_without(corpora, sources), references, "target")


def _distinct(rows: Dataset) -> Dataset:
    first = {source.lower(): row for row, source in reversed(list(enumerate(rows["source"])))}
    return rows.select(sorted(first.values()))


def old_split(
    train: list[Corpus], valid: Corpus | None, tests: list[Corpus], valid_pairs: int, seed: int
) -> Splits:
    wanted = valid_pairs if tests else 2 * max(valid_pairs, FEWEST_REPORT_PAIRS)
    if not (untested := _untested(train, tests)):
        logger.warning("This run has trained on its test text, so its report shows no real gain. Start anew.")
    train = untested or train
    if given := _untested([valid] if valid else [], tests):
        pool = _distinct(sample_rows(given[0].pairs, wanted, seed))
    else:
        corpora = [corpus for corpus in train if corpus.references] or train
        columns = ["source", *corpora[0].references[:1]]
        pool = concatenate_datasets([corpus.pairs.select_columns(columns) for corpus in corpora])
        pool = _distinct(sample_rows(pool, min(wanted, max(1, len(pool) // 10)), seed))
    selected = min(valid_pairs, len(pool) if tests or given else -(-len(pool) // 2))
    if not tests:
        unseen = len(pool) - selected >= (FEWEST_REPORT_PAIRS if given else 1)
        rows = pool.select(range(selected if unseen else 0, len(pool)))
        tests = [Corpus(HELD_OUT if unseen else SELECTED_ON, rows, {})]
    return Splits(_without(train, pool["source"]) or train, pool.select(range(selected)), tests)
