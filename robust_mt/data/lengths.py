"""Token counts of pairs, which batches and budgets are planned from.

`select` leaves a dataset as a table and a list of rows, and `datasets` then reads it one row at a time or
copies it. These functions read the table in bulk instead, so they are as quick on a selection.
"""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset
from datasets.fingerprint import Hasher
from datasets.table import InMemoryTable, concat_tables
from filelock import FileLock
from numpy.typing import NDArray
from tqdm.auto import tqdm

from robust_mt.data.cache import cache_folder
from robust_mt.errors import RobustMTError
from robust_mt.files import replacing
from robust_mt.models import Codec

logger = logging.getLogger(__name__)

LENGTHS = ("source_length", "target_length")
ROWS_AT_ONCE = 2_000
# Fewer pairs are counted in a moment.
FEWEST_TO_CACHE = 10_000


def table_rows(pairs: Dataset) -> NDArray[np.uint64] | slice:
    """The rows of `pairs.data` that `pairs` consists of."""
    return slice(None) if pairs._indices is None else pairs._indices.column(0).to_numpy()


def column(pairs: Dataset, name: str) -> NDArray[Any]:
    """A column of numbers."""
    return pairs.data.column(name).to_numpy()[table_rows(pairs)]


def where(pairs: Dataset, wanted: NDArray[np.bool_]) -> Dataset:
    """`select` by a mask, without making a Python object of every row's number."""
    rows = np.arange(len(pairs.data), dtype=np.uint64)[table_rows(pairs)][wanted]
    fingerprint = Hasher.hash_bytes([pairs._fingerprint.encode(), np.packbits(wanted).tobytes()])
    indices = InMemoryTable.from_arrays([pa.array(rows)], names=["indices"])
    return Dataset(pairs.data, indices_table=indices, fingerprint=fingerprint)


def _scan(pairs: Dataset) -> Iterator[tuple[NDArray[np.int64], pa.RecordBatch]]:
    """The rows in use, in the table's order, with their places in it."""
    used, start = np.zeros(len(pairs.data), bool), 0
    used[table_rows(pairs)] = True
    for batch in pairs.data.table.to_batches(ROWS_AT_ONCE):
        rows = np.flatnonzero(used[start : start + len(batch)])
        if len(rows):
            yield start + rows, batch.take(rows)
        start += len(batch)


def _count(pairs: Dataset, codec: Codec) -> NDArray[np.int32]:
    lengths = np.zeros((2, len(pairs.data)), np.int32)
    with tqdm(
        desc="Counting tokens", total=len(pairs), unit="pair", delay=2, leave=False, disable=None
    ) as bar:
        for rows, batch in _scan(pairs):
            lengths[0, rows] = list(map(len, codec.encode_source(batch["source"].to_pylist())))
            lengths[1, rows] = list(map(len, codec.encode_target(batch["target"].to_pylist())))
            bar.update(len(rows))
    return lengths


def _cached_count(pairs: Dataset, codec: Codec) -> NDArray[np.int32]:
    vocabulary = sorted(codec.tokenizer.get_vocab().items())
    tokenizer = repr((type(codec.tokenizer).__name__, vocabulary, codec.source_frame, codec.target_frame))
    key = Hasher.hash((pairs._fingerprint, len(pairs.data), tokenizer))
    path = cache_folder() / f"lengths-{key}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    # One process counts; the others wait here and then find its file.
    with FileLock(path.with_suffix(".lock")):
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            lengths = _count(pairs, codec)
        with replacing(path) as partial, partial.open("wb") as file:
            np.save(file, lengths)
    return lengths


def check_columns(pairs: Dataset) -> None:
    if missing := [name for name in ("source", "target") if name not in pairs.column_names]:
        raise RobustMTError(
            f"The dataset has no `{missing[0]}` column. A trainer needs the texts `source` and `target`, "
            "as in `read_corpus(...).pairs`."
        )


def measure(pairs: Dataset, codec: Codec) -> Dataset:
    """Add `source_length` and `target_length`. The texts are not copied."""
    if set(LENGTHS) <= set(pairs.column_names):
        return pairs
    check_columns(pairs)
    worth_caching = pairs.cache_files and len(pairs) >= FEWEST_TO_CACHE
    lengths = (_cached_count if worth_caching else _count)(pairs, codec)
    counts = InMemoryTable.from_arrays([pa.array(side) for side in lengths], names=LENGTHS)
    table = concat_tables([pairs.data, counts], axis=1)
    # Without a fingerprint, `datasets` would hash the whole table to make one.
    fingerprint = Hasher.hash_bytes([pairs._fingerprint.encode(), lengths.tobytes()])
    return Dataset(table, indices_table=pairs._indices, fingerprint=fingerprint)


def drop_too_long(pairs: Dataset, max_length: int, name: str) -> Dataset:
    """Leave out the measured pairs that have a side over `max_length` tokens, and say how many."""
    fits = np.maximum(*(column(pairs, side) for side in LENGTHS)) <= max_length
    if not fits.any():
        raise RobustMTError(
            f"{name}: every pair is longer than {max_length} tokens. "
            "Split the text into sentences, or raise --max-length."
        )
    if fits.all():
        return pairs
    logger.warning(
        "%s: skipped %d of %d pairs, too long (over %d tokens).", name, (~fits).sum(), len(fits), max_length
    )
    return where(pairs, fits)
