"""From a run's corpora to the measured pairs that it trains and validates on."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from accelerate import PartialState
from datasets import Dataset, concatenate_datasets

from robust_mt.data.corpus import Corpus
from robust_mt.data.lengths import drop_too_long, measure
from robust_mt.models import Codec
from robust_mt.training.splits import sample_rows

# Room for the error of the estimate, and for pairs that turn out too long.
SPARE = 1.05


@dataclass
class Preparation:
    codec: Codec
    max_length: int
    seed: int
    translate: Callable[[Dataset, str], Dataset]

    def pairs(self, texts: Dataset, label: str, name: str) -> Dataset:
        """Give `texts` targets if they have none, measure them, and skip those that are too long."""
        if "target" not in texts.column_names:
            texts = self.translate(texts, label)
        with PartialState().local_main_process_first():
            measured = measure(texts.select_columns(["source", "target"]), self.codec)
        return drop_too_long(measured, min(self.max_length, self.codec.max_length), name)

    def training_pairs(self, corpora: list[Corpus], share: float) -> Dataset:
        """A run that needs only `share` of the corpora prepares only that much."""
        parts = []
        for number, corpus in enumerate(corpora, 1):
            texts, count = corpus.pairs, max(1000, math.ceil(len(corpus.pairs) * share * SPARE))
            texts = sample_rows(texts, count, self.seed) if count < len(texts) else texts
            parts.append(self.pairs(texts, f"train-{number}", corpus.name))
        return concatenate_datasets(parts)
