"""Rows of text, written once to an Arrow file in the `datasets` cache and memory-mapped from there.

The file's folder is named for a hash of the texts. A small record, named for a hash of the input and the
options, points to it and lets a second start skip the parsing.
"""

import hashlib
import json
import uuid
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from datasets.table import MemoryMappedTable
from filelock import FileLock
from tqdm import tqdm

from robust_mt import __version__
from robust_mt.corpus.rows import Origin, Row
from robust_mt.errors import RobustMTError
from robust_mt.files import checksum

BATCH_ROWS = 10_000
Reader = Callable[[Counter[str]], Iterator[Row]]
Entry = tuple[str, datasets.Dataset, dict[str, int], np.ndarray, list[tuple[int, Origin]]]


def cached_pairs(name: str, key: object, read: Reader, alias: object = None) -> Entry:
    """The name, the rows that `read(skipped)` yields (at least one), its counts of the others, and places.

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
    return cache_folder() / f"{hashlib.sha256(json.dumps([_readers(), key]).encode()).hexdigest()[:32]}.json"


@cache
def _readers() -> list[str]:
    """Other code may read the same file differently, whether or not it has another version number."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return [__version__, hashlib.sha256(code).hexdigest()]


def _open(record: dict[str, Any]) -> Entry:
    path = cache_folder() / record["fingerprint"] / "pairs.arrow"
    if path.stat().st_size != record["bytes"]:
        raise ValueError(f"{path} is incomplete.")
    pairs = datasets.Dataset(MemoryMappedTable.from_file(str(path)), fingerprint=record["fingerprint"])
    lines = np.memmap(path.with_name(record["lines"]), np.int64, "r", shape=len(pairs))
    origins = [(start, tuple(origin)) for start, origin in record["origins"]]
    return record["name"], pairs, record["skipped"], lines, origins


def _write(name: str, read: Reader, partial: Path) -> dict[str, Any]:
    skipped: Counter[str] = Counter()
    rows = read(skipped)
    first = next(rows)
    names = ["source", "target", *(f"target_{n}" for n in range(2, len(first[2])))][: len(first[2])]
    schema = pa.schema([(column, pa.string()) for column in names])
    digest, rest = hashlib.sha256(str(names).encode()), chain([first], rows)
    progress = tqdm(desc=f"Reading {name}", unit=" rows", unit_scale=True, delay=2, leave=False, disable=None)
    # The same texts may come from other lines of another file, so their numbers are stored apart.
    numbered, starts, done = partial.with_suffix(".lines.partial"), [(0, first[0])], 0
    try:
        with (
            progress,
            partial.open("wb") as file,
            numbered.open("wb") as lines,
            pa.ipc.new_stream(file, schema) as writer,
        ):
            while batch := list(islice(rest, BATCH_ROWS)):
                origins, numbers, texts = zip(*batch, strict=True)
                writer.write_batch(pa.record_batch(list(zip(*texts, strict=True)), schema=schema))
                # No text holds a line end, so this is unambiguous.
                digest.update("\n".join([*chain.from_iterable(texts), ""]).encode())
                lines.write(array("q", numbers))
                for row, origin in enumerate(origins, done):
                    if origin is not starts[-1][1]:
                        starts.append((row, origin))
                done += len(batch)
                progress.update(len(batch))
        folder, size = cache_folder() / digest.hexdigest()[:32], partial.stat().st_size
        record = {"name": name, "fingerprint": folder.name, "bytes": size, "skipped": dict(+skipped)}
        numbers_name = f"{checksum(numbered)[:32]}.lines"
        folder.mkdir(exist_ok=True)
        _keep(partial, folder / "pairs.arrow")
        _keep(numbered, folder / numbers_name)
    finally:
        partial.unlink(missing_ok=True)
        numbered.unlink(missing_ok=True)
    return record | {"lines": numbers_name, "origins": starts}


def _keep(partial: Path, path: Path) -> None:
    # Another run may have the file mapped, which on a network disk would not survive replacing it.
    if not path.exists() or path.stat().st_size != partial.stat().st_size:
        partial.replace(path)
