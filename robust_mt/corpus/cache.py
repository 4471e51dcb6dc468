"""Rows of text, written once to an Arrow file in the `datasets` cache and memory-mapped from there.

The file is named for its checksum. A small record, named for a hash of the input and the options, points to
it and lets a second start skip the parsing.

`Dataset.from_generator` takes 0.9 s to write 200,000 pairs where this takes 0.3 s. It would still need the
record, for the counts of skipped rows and for a fingerprint that follows the texts alone.
"""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.compute as pc
from datasets.table import MemoryMappedTable
from filelock import FileLock
from tqdm import tqdm

from robust_mt import __version__
from robust_mt.corpus.rows import Origin, Row
from robust_mt.errors import RobustMTError
from robust_mt.files import checksum

BATCH_ROWS = 10_000
Entry = tuple[str, datasets.Dataset, dict[str, int], pa.ChunkedArray, list[tuple[int, Origin]]]


def cached_pairs(name: str, rows: Iterator[Row], skipped: Counter[str], key: object, alias: object) -> Entry:
    """A corpus's name, rows (at least one), counts and places. Reading `rows` fills `skipped`.

    `key` is JSON data that determines the rows, or None where only reading can tell. `alias` is a second
    key, under which `recall` finds whatever was read last.
    """
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        if key is None:
            return _open(_write(name, rows, skipped, cache_folder() / f"{uuid.uuid4().hex}.partial"))
        path = _record_path(key)
        # One rank reads; the others wait here and then find its record.
        with FileLock(path.with_suffix(".lock")):
            if (entry := recall(key)) is None:
                record = _write(name, rows, skipped, path.with_suffix(".partial"))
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
    path = cache_folder() / record["file"]
    if path.stat().st_size != record["bytes"]:
        raise ValueError(f"{path} is incomplete.")
    table = MemoryMappedTable.from_file(str(path))
    pairs = datasets.Dataset(table.drop(["line"]), fingerprint=record["fingerprint"])
    return record["name"], pairs, record["skipped"], table["line"], record["origins"]


def _write(name: str, rows: Iterator[Row], skipped: Counter[str], partial: Path) -> dict[str, Any]:
    first = next(rows)
    width = len(first[2])
    names = ["source", "target", *(f"target_{n}" for n in range(2, width))][:width]
    schema = pa.schema([("line", pa.int64()), *((column, pa.string()) for column in names)])
    digest, starts, done = hashlib.sha256(str(names).encode()), [], 0
    progress = tqdm(desc=f"Reading {name}", unit=" rows", unit_scale=True, delay=2, leave=False, disable=None)
    try:
        with progress, partial.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            for origin, group in groupby(chain([first], rows), itemgetter(0)):
                starts.append((done, origin))
                while batch := list(islice(group, BATCH_ROWS)):
                    numbers = [number for _, number, _ in batch]
                    # No text holds a line end, so this is unambiguous.
                    joined = "\n".join(chain.from_iterable(map(itemgetter(2), batch))).encode()
                    digest.update(joined + b"\n")
                    texts = pc.split_pattern(pa.array([joined], pa.string()), "\n").values
                    columns = [texts[column::width] for column in range(width)]
                    writer.write_batch(pa.record_batch([numbers, *columns], schema=schema))
                    done += len(batch)
                    progress.update(len(batch))
        path, size = partial.with_name(f"{checksum(partial)}.arrow"), partial.stat().st_size
        # Another run may have the file mapped, which on a network disk would not survive replacing it.
        if not path.exists() or path.stat().st_size != size:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    stored = {"file": path.name, "bytes": size, "fingerprint": digest.hexdigest()[:32]}
    return stored | {"name": name, "skipped": dict(skipped), "origins": starts}
