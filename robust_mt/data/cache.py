"""Rows of text, written once to an Arrow file in the `datasets` cache and memory-mapped from there.

The file's folder is named for a hash of the texts. A small record, named for a hash of the input and the
options, points to it and lets a second start skip the parsing.
"""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets.table import MemoryMappedTable
from filelock import FileLock
from tqdm import tqdm

from robust_mt import __version__
from robust_mt.errors import RobustMTError

BATCH_ROWS = 10_000

Row = Sequence[str]
Reader = Callable[[Counter[str]], Iterator[Row]]
Entry = tuple[str, datasets.Dataset, dict[str, int]]


def cached_pairs(name: str, key: object, read: Reader, alias: object = None) -> Entry:
    """The name, the rows that `read(skipped)` yields (at least one), and its counts of those left out.

    `key` is JSON data that determines the rows, or None where only reading can tell. `alias` is a second
    key, under which `recall` finds whatever was read last.
    """
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        if key is None:
            return _open(_write(name, read, cache_folder() / f"{uuid.uuid4().hex}.partial"))
        path = _record_path(key)
        # One rank reads; the others wait here and then find its record.
        with FileLock(path.with_suffix(".lock")):
            if (entry := recall(key)) is None:
                record = _write(name, read, path.with_suffix(".partial"))
                path.write_text(json.dumps(record))
                entry = _open(record)
            if alias is not None:
                _record_path(alias).write_text(path.read_text())
            return entry
    except OSError as error:
        raise RobustMTError(
            f"Cannot write the cache of {name} in {cache_folder()}: {error.strerror or error}. "
            "Make room there, or set HF_DATASETS_CACHE to another folder."
        ) from error


def recall(key: object) -> Entry | None:
    """What is stored under a key, unless any part of it is missing or cut short."""
    try:
        return _open(json.loads(_record_path(key).read_text()))
    except (OSError, ValueError):
        return None


def cache_folder() -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE) / "robust_mt"


def _record_path(key: object) -> Path:
    # Another release may read the same file differently.
    return cache_folder() / f"{hashlib.sha256(json.dumps([__version__, key]).encode()).hexdigest()[:32]}.json"


def _open(record: dict[str, Any]) -> Entry:
    path = cache_folder() / record["fingerprint"] / "pairs.arrow"
    if path.stat().st_size != record["bytes"]:
        raise ValueError(f"{path} is incomplete.")
    pairs = datasets.Dataset(MemoryMappedTable.from_file(str(path)), fingerprint=record["fingerprint"])
    return record["name"], pairs, record["skipped"]


def _write(name: str, read: Reader, partial: Path) -> dict[str, Any]:
    skipped: Counter[str] = Counter()
    rows = read(skipped)
    first = next(rows)
    names = ["source", "target", *(f"target_{n}" for n in range(2, len(first)))][: len(first)]
    schema = pa.schema([(column, pa.string()) for column in names])
    digest, rest = hashlib.sha256(str(names).encode()), chain([first], rows)
    progress = tqdm(desc=f"Reading {name}", unit=" rows", unit_scale=True, delay=2, leave=False, disable=None)
    try:
        with progress, partial.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            while batch := list(islice(rest, BATCH_ROWS)):
                writer.write_batch(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
                # No text holds a line end, so this is unambiguous.
                digest.update("\n".join([*chain.from_iterable(batch), ""]).encode())
                progress.update(len(batch))
        fingerprint, size = digest.hexdigest()[:32], partial.stat().st_size
        path = cache_folder() / fingerprint / "pairs.arrow"
        path.parent.mkdir(exist_ok=True)
        # Another run may have the file mapped, which on a network disk would not survive replacing it.
        if not path.exists() or path.stat().st_size != size:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return {"name": name, "fingerprint": fingerprint, "bytes": size, "skipped": dict(+skipped)}
