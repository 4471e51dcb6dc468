"""Rows of text from files of each format, compressed or not, on disk or on the Hub."""

import bz2
import gzip
import lzma
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import HfFileSystem

from robust_mt.data.columns import SAMPLE_ROWS, Wanted
from robust_mt.data.delimited import read_delimited
from robust_mt.data.lines import read_lines
from robust_mt.data.records import parse_json, read_records
from robust_mt.data.rows import Numbered, Row, placed
from robust_mt.errors import RobustMTError

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
SEPARATED = {".tsv": "\t", ".tab": "\t", ".csv": ","}
JSON = {".jsonl", ".ndjson", ".json"}
TABLES = {*SEPARATED, *JSON, ".parquet", ".arrow"}
# Read as plain text, these would give markup or noise for sentences.
UNREADABLE = {".xlsx", ".xls", ".ods", ".docx", ".pdf", ".zip", ".tar", ".tgz", ".7z"}
UNREADABLE |= {".tmx", ".xlf", ".xliff", ".xml", ".sgm", ".html", ".po", ".srt"}


def uncompressed_name(path: str | Path) -> str:
    file = PurePath(path)
    return file.stem if file.suffix.lower() in DECOMPRESSORS else file.name


def file_format(path: str | Path) -> str:
    """The suffix that names the format: `.tsv` for `a.TSV.gz`."""
    return PurePath(uncompressed_name(path)).suffix.lower()


def read_file(path: str, wanted: Wanted, encoding: str, skipped: Counter[str]) -> Iterator[Row]:
    """Yield the rows of a table, or the lines of source text."""
    unit = "record" if file_format(path) in (".parquet", ".arrow") else "line"
    return placed([path], unit, _numbered(path, wanted, encoding, skipped))


def _numbered(path: str, wanted: Wanted, encoding: str, skipped: Counter[str]) -> Iterator[Numbered]:
    suffix = file_format(path)
    with _open(path) as stream:
        if suffix == ".parquet":
            batches = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20).iter_batches(SAMPLE_ROWS)
            yield from read_records(path, arrow_records(batches), wanted)
        elif suffix == ".arrow":
            yield from read_records(path, arrow_records(pa.ipc.open_stream(stream)), wanted)
        elif suffix in JSON:
            yield from read_records(path, parse_json(path, read_lines(stream, path, encoding)), wanted)
        elif suffix in SEPARATED:
            lines = read_lines(stream, path, encoding)
            yield from read_delimited(path, lines, SEPARATED[suffix], wanted, skipped)
        else:
            lines = _text_lines(stream, path, encoding)
            head = list(islice(lines, SAMPLE_ROWS))
            lines = chain(head, lines)
            # Spreadsheets and flash-card programs save tab-separated pairs as `.txt`.
            if 2 * sum("\t" in line.strip() for line in head) > sum(bool(line.strip()) for line in head):
                yield from read_delimited(path, lines, "\t", wanted, skipped)
            else:
                yield from enumerate(zip(lines), 1)


def read_aligned(paths: Sequence[str], encoding: str) -> Iterator[Numbered]:
    """Yield line n of every file as row n."""

    def lines(path: str) -> Iterator[str]:
        with _open(path) as stream:
            yield from _text_lines(stream, path, encoding)

    rows = zip_longest(*map(lines, paths))
    for done, row in enumerate(rows):
        if None not in row:
            yield done + 1, row
            continue
        counts, has_text = [done] * len(paths), False
        for surplus in chain([row], rows):
            counts = [count + (line is not None) for count, line in zip(counts, surplus, strict=True)]
            has_text = has_text or any(line and line.strip() for line in surplus)
        # Blank lines at the end of a file shift nothing.
        if has_text:
            sizes = ", ".join(f"{path} has {count}" for path, count in zip(paths, counts, strict=True))
            raise RobustMTError(
                f"The files differ in their number of lines: {sizes}. "
                "Each line must be the translation of the same line in the other file."
            )


def arrow_records(batches: Iterator[pa.RecordBatch | pa.Table]) -> Iterator[tuple[int, dict[str, Any]]]:
    parts = (batch.slice(at, SAMPLE_ROWS) for batch in batches for at in range(0, len(batch), SAMPLE_ROWS))
    return enumerate((record for part in parts for record in part.to_pylist()), 1)


def _text_lines(stream: IO[bytes], path: str, encoding: str) -> Iterator[str]:
    lines = read_lines(stream, path, encoding)
    head = list(islice(lines, 2))
    if len(head) == 1 and "\r" in head[0].strip():
        raise RobustMTError(f"{path} has old Mac line ends (CR alone). Save it with LF or CRLF line ends.")
    return chain(head, lines)


@contextmanager
def _open(path: str) -> Iterator[IO[bytes]]:
    if (suffix := file_format(path)) in UNREADABLE:
        raise RobustMTError(
            f"{path}: {suffix} files are not read. Unpack or export it as plain text, TSV, CSV or JSON Lines."
        )
    decompress = DECOMPRESSORS.get(PurePath(path).suffix.lower())
    try:
        with HfFileSystem().open(path, "rb") if path.startswith("hf://") else Path(path).open("rb") as stream:
            yield decompress(stream) if decompress else stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged, cut short or misnamed ({error})"
        raise RobustMTError(f"Cannot read {path}: {reason}.") from error
