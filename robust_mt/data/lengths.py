"""Token counts of pairs, which batches and budgets are planned from."""

import logging
from typing import Any

import numpy as np
from datasets import Dataset, Features, Value, concatenate_datasets
from datasets.fingerprint import Hasher
from numpy.typing import NDArray

from robust_mt.errors import RobustMTError
from robust_mt.models import Codec

logger = logging.getLogger(__name__)

LENGTHS = Features({"source_length": Value("int32"), "target_length": Value("int32")})


def column(pairs: Dataset, name: str) -> NDArray[Any]:
    return pairs.with_format("arrow", columns=[name])[:][name].to_numpy()


def measure(pairs: Dataset, codec: Codec) -> Dataset:
    """Add `source_length` and `target_length`. They are cached beside the pairs, which are not copied."""
    if set(LENGTHS) <= set(pairs.column_names):
        return pairs

    def count(sources: list[str], targets: list[str]) -> dict[str, list[int]]:
        return {
            "source_length": list(map(len, codec.encode_source(sources))),
            "target_length": list(map(len, codec.encode_target(targets))),
        }

    tokenizer = (sorted(codec.tokenizer.get_vocab().items()), codec.source_frame, codec.target_frame)
    lengths = pairs.map(
        count,
        batched=True,
        input_columns=["source", "target"],
        remove_columns=pairs.column_names,
        features=LENGTHS,
        new_fingerprint=Hasher.hash((pairs._fingerprint, repr(tokenizer))),
        desc="Counting tokens",
    )
    return concatenate_datasets([pairs, lengths], axis=1)


def drop_too_long(pairs: Dataset, max_length: int, name: str) -> Dataset:
    """Leave out the measured pairs that have a side over `max_length` tokens, and say how many."""
    fits = np.maximum(column(pairs, "source_length"), column(pairs, "target_length")) <= max_length
    if not fits.any():
        raise RobustMTError(
            f"Every pair in {name} is longer than {max_length} tokens. "
            "Split the text into sentences, or raise --max-length."
        )
    if fits.all():
        return pairs
    logger.warning(
        "%s: skipped %d of %d pairs, too long (over %d tokens).", name, (~fits).sum(), len(fits), max_length
    )
    return pairs.select(np.flatnonzero(fits))
