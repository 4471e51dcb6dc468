"""Token counts of pairs, which batches and budgets are planned from.

`select` leaves a dataset as a table and a list of rows, and `datasets` then reads it one row at a time or
copies it. These functions read the table in bulk instead, so they are as quick on a selection.
"""

import logging
import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset
from datasets.fingerprint import Hasher
from datasets.table import InMemoryTable, concat_tables
from filelock import FileLock
from numpy.typing import NDArray
from tqdm.auto import tqdm

from robust_mt.corpus.cache import cache_folder
from robust_mt.corpus.reading import Corpus
from robust_mt.errors import RobustMTError
from robust_mt.files import replacing

if TYPE_CHECKING:
    from robust_mt.models import Codec

logger = logging.getLogger(__name__)

SIDES = ("source", "target")
LENGTHS = ("source_length", "target_length")
ROWS_AT_ONCE = 2_000
# Fewer pairs are counted in a moment.
FEWEST_TO_CACHE = 10_000

Rows = NDArray[np.int64]


def table_rows(pairs: Dataset) -> Rows:
    """The rows of `pairs.data` that `pairs` consists of."""
    return np.arange(len(pairs)) if pairs._indices is None else pairs._indices.column(0).to_numpy().view(int)


def column(pairs: Dataset, name: str) -> NDArray[Any]:
    """A column of numbers."""
    return pairs.data.column(name).to_numpy()[table_rows(pairs)]


def byte_lengths(pairs: Dataset, name: str) -> NDArray[np.int32]:
    return pc.binary_length(pairs.data.column(name)).to_numpy()[table_rows(pairs)]


def where(pairs: Dataset, wanted: NDArray[np.bool_]) -> Dataset:
    """`select` by a mask, without making a Python object of every row's number."""
    if wanted.all():
        return pairs
    fingerprint = Hasher.hash_bytes([pairs._fingerprint.encode(), np.packbits(wanted).tobytes()])
    indices = InMemoryTable.from_arrays([table_rows(pairs)[wanted].view(np.uint64)], names=["indices"])
    return Dataset(pairs.data, indices_table=indices, fingerprint=fingerprint)


def read_texts(pairs: Dataset, name: str, rows: Rows | None = None) -> Iterator[str]:
    """A column of text, or these rows of it."""
    places = table_rows(pairs) if rows is None else table_rows(pairs)[rows]
    # Arrow's own `take` would first copy all the column's chunks into one.
    chunks = pairs.data.column(name).chunks
    starts = np.cumsum([0, *map(len, chunks)])
    for block in np.split(places, range(10 * ROWS_AT_ONCE, len(places), 10 * ROWS_AT_ONCE)):
        owners, found = np.searchsorted(starts, block, "right") - 1, np.empty(len(block), object)
        for owner in np.unique(owners):
            found[owners == owner] = chunks[owner].take(block[owners == owner] - starts[owner]).to_pylist()
        yield from found


def _count(pairs: Dataset, codec: "Codec") -> NDArray[np.int32]:
    lengths = np.zeros((2, len(pairs.data)), np.int32)
    for counts, side, encode in zip(lengths, SIDES, (codec.encode_source, codec.encode_target), strict=True):
        label, found = f"Counting {side} tokens", list[int]()
        texts = iter(tqdm(read_texts(pairs, side), label, len(pairs), delay=2, leave=False, disable=None))
        while batch := list(islice(texts, ROWS_AT_ONCE)):
            found += map(len, encode(batch))
        counts[table_rows(pairs)] = found
    return lengths


def _cached_count(pairs: Dataset, codec: "Codec") -> NDArray[np.int32]:
    """Not `Dataset.map`, which takes 1.6 s to read a selection of 200,000 pairs where this takes 0.2 s."""
    vocabulary = sorted(codec.tokenizer.get_vocab().items())
    tokenizer = repr(
        (type(codec.tokenizer).__name__, vocabulary, codec.source_specials, codec.target_specials)
    )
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


def estimate_tokens(corpus: Corpus, codec: "Codec", max_length: float = math.inf) -> int:
    """Target tokens in the pairs that fit `max_length`, from 1,000 pairs spread over the corpus.

    Sources stand in where there are no targets.
    """
    sample = corpus.pairs[:: len(corpus.pairs) // 1000 + 1]
    sources = np.array(list(map(len, codec.encode_source(sample["source"]))))
    targets = sources - codec.source_specials[0]
    if corpus.references:
        targets = np.array(list(map(len, codec.encode_target(sample["target"]))))
    return round(float((targets * (np.maximum(sources, targets) <= max_length)).mean()) * len(corpus.pairs))


def check_columns(pairs: Dataset) -> None:
    if missing := [name for name in SIDES if name not in pairs.column_names]:
        raise RobustMTError(
            f"The dataset has no `{missing[0]}` column. A trainer needs the texts `source` and `target`, "
            "as in `read_corpus(...).pairs`."
        )


def measure(pairs: Dataset, codec: "Codec") -> Dataset:
    """Add `source_length` and `target_length`. The texts are not copied."""
    if set(LENGTHS) <= set(pairs.column_names):
        return pairs
    check_columns(pairs)
    worth_caching = pairs.cache_files and len(pairs) >= FEWEST_TO_CACHE
    lengths = (_cached_count if worth_caching else _count)(pairs, codec)
    counts = InMemoryTable.from_arrays([pa.array(side) for side in lengths], names=LENGTHS)
    return Dataset(concat_tables([pairs.data, counts], axis=1), indices_table=pairs._indices)


def drop_too_long(pairs: Dataset, max_length: int, name: str) -> Dataset:
    """Leave out the measured pairs that have a side over `max_length` tokens, and say how many."""
    fits = np.maximum(*(column(pairs, side) for side in LENGTHS)) <= max_length
    if not fits.any():
        raise RobustMTError(
            f"{name}: every pair is longer than {max_length} tokens. "
            "Split the text into sentences, or raise --max-length."
        )
    if over := (~fits).sum():
        logger.warning(f"{name}: skipped {over} of {len(fits)} pairs, too long (over {max_length} tokens).")
    return where(pairs, fits)


def fitting_pairs(pairs: Dataset, codec: "Codec", max_length: int, name: str) -> Dataset:
    """The measured pairs that fit `max_length` and the model."""
    return drop_too_long(measure(pairs, codec), min(max_length, codec.max_length), name)
