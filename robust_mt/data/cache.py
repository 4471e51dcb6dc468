"""Rows of text, written once to an Arrow file in the `datasets` cache and memory-mapped from there.

A file is named for a hash of the text in it. A small record, named for a hash of the input and the options,
points to it, and lets a second start skip the parsing.
"""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets.table import MemoryMappedTable
from filelock import FileLock

# Raise this when the same input and options come to give other pairs.
FORMAT_VERSION = 1
BATCH_ROWS = 10_000

Row = Sequence[str]


def cached_pairs(
    key: object, read: Callable[[Counter[str]], Iterable[Row]]
) -> tuple[datasets.Dataset, dict[str, int]]:
    """The rows that `read(skipped)` yields (at least one), and its counts of those that it left out.

    `key` is JSON data that determines the rows, or None where only reading can tell.
    """
    folder = Path(datasets.config.HF_DATASETS_CACHE) / "robust_mt"
    folder.mkdir(parents=True, exist_ok=True)
    if key is None:
        return _open(folder, _write(folder, read))
    path = folder / f"{hashlib.sha256(json.dumps([FORMAT_VERSION, key]).encode()).hexdigest()[:32]}.json"
    # One rank reads; the others wait here and then find its record.
    with FileLock(path.with_suffix(".lock")):
        try:
            return _open(folder, json.loads(path.read_text()))
        except (OSError, ValueError):
            record = _write(folder, read)
            path.write_text(json.dumps(record))
            return _open(folder, record)


def column_names(width: int) -> list[str]:
    return ["source", "target", *(f"target_{n}" for n in range(2, width))][:width]


def _open(folder: Path, record: dict[str, Any]) -> tuple[datasets.Dataset, dict[str, int]]:
    table = MemoryMappedTable.from_file(str(folder / record["fingerprint"] / "pairs.arrow"))
    if len(table) != record["rows"]:
        raise ValueError("The cached file was cut short.")
    return datasets.Dataset(table, fingerprint=record["fingerprint"]), record["skipped"]


def _write(folder: Path, read: Callable[[Counter[str]], Iterable[Row]]) -> dict[str, Any]:
    skipped: Counter[str] = Counter()
    batches = _batches(iter(read(skipped)))
    first = next(batches)
    schema = pa.schema([(name, pa.string()) for name in column_names(len(first[0]))])
    digest, count = hashlib.sha256(), 0
    partial = folder / f"{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            for rows in chain([first], batches):
                batch = pa.record_batch(list(map(list, zip(*rows, strict=True))), schema=schema)
                writer.write_batch(batch)
                digest.update(json.dumps(rows).encode())
                count += len(rows)
        fingerprint = digest.hexdigest()[:32]
        (folder / fingerprint).mkdir(exist_ok=True)
        partial.replace(folder / fingerprint / "pairs.arrow")
    finally:
        partial.unlink(missing_ok=True)
    return {"fingerprint": fingerprint, "rows": count, "skipped": dict(skipped)}


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while batch := list(islice(rows, BATCH_ROWS)):
        yield batch
