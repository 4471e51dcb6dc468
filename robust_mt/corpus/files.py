"""Rows of text from files of each format, compressed or not, on disk or on the Hub."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import HfFileSystem

from robust_mt.corpus.columns import SAMPLE_ROWS, Wanted
from robust_mt.corpus.delimited import read_delimited
from robust_mt.corpus.formats import ARROW, JSON, SEPARATED, TABLES, check_content, check_name, file_format
from robust_mt.corpus.lines import read_lines
from robust_mt.corpus.records import parse_json, read_records
from robust_mt.corpus.rows import Numbered, Row, placed
from robust_mt.errors import RobustMTError

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_STARTS_JSON = re.compile(r'(?:\[ *)?(?:\{ *"[^"]*" *:|\[ *"[^"]*" *, *")').match
# As fast_align and Moses write pairs.
BARS = " ||| "


def read_file(path: str, wanted: Wanted) -> Iterator[Row]:
    """Yield the rows of a table, or the lines of source text."""
    return placed([path], "record" if file_format(path) in ARROW else "line", _numbered(path, wanted))


def read_messages(path: str, language: str | None, encoding: str) -> Iterator[str]:
    """Yield a file's lines, or its one column of text."""
    return (texts[0] for _, texts in _numbered(path, Wanted(language, encoding=encoding, one_side=True)))


def _numbered(path: str, wanted: Wanted) -> Iterator[Numbered]:
    with _open(path) as stream:
        if file_format(path) == ".parquet":
            batches = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20).iter_batches(SAMPLE_ROWS)
            yield from read_records(path, arrow_records(batches), wanted)
        elif file_format(path) == ".arrow":
            yield from read_records(path, arrow_records(pa.ipc.open_stream(stream)), wanted)
        else:
            yield from _parsed(path, read_lines(stream, path, wanted.encoding), wanted)


def _parsed(path: str, lines: Iterator[str], wanted: Wanted) -> Iterator[Numbered]:
    """Where the name promises no table, as that of a pipe cannot, the first lines tell the format."""
    suffix, head = file_format(path), list(islice(lines, SAMPLE_ROWS))
    lines, texts = chain(head, lines), list(filter(None, map(str.strip, head)))
    if suffix in JSON or _STARTS_JSON("".join(texts[:3])):
        return read_records(path, parse_json(path, lines), wanted)
    check_content(path, texts)
    if suffix in SEPARATED:
        return read_delimited(path, lines, SEPARATED[suffix], wanted)
    # Spreadsheets and flash-card programs save tab-separated pairs as `.txt`.
    for separator in "\t", BARS:
        if 2 * sum(separator in text for text in texts) > len(texts):
            return read_delimited(path, (line.replace(separator, "\t") for line in lines), "\t", wanted)
    for separator in ",;":
        names = [name.strip(' "') for name in "".join(texts[:1]).split(separator)]
        if len(names) > 1 and wanted.by_name(names) and all(separator in text for text in texts[:3]):
            return read_delimited(path, lines, ",", wanted)
    return enumerate(zip(lines), 1)


def read_aligned(paths: Sequence[str], wanted: Wanted) -> Iterator[Row]:
    """Yield line or record n of every file as row n."""
    tables = [file_format(path) in TABLES for path in paths]
    # --columns has one name for all tables, or one for each file. It may be meant for another corpus.
    names = wanted.columns * len(paths) if len(wanted.columns) == 1 else wanted.columns
    sides = []
    for side, path in enumerate(paths):
        columns = names[side : side + 1] if tables[side] and len(names) == len(paths) else ()
        language = wanted.target_lang if side else wanted.source_lang
        sides.append(_numbered(path, Wanted(language, None, columns, wanted.encoding, one_side=True)))
    return placed(paths, "record" if any(tables) else "line", _side_by_side(paths, sides))


def _side_by_side(paths: Sequence[str], sides: list[Iterator[Numbered]]) -> Iterator[Numbered]:
    rows = zip_longest(*sides)
    for done, row in enumerate(rows):
        if None not in row:
            if len(row[0][1]) > 1 and len(ids := {"".join(cells[1:]) for _, cells in row} - {""}) > 1:
                raise RobustMTError(
                    f"{' and '.join(paths)} have different ids in record {done + 1}: "
                    f"{', '.join(sorted(ids))}. Put the same sentences in the same order in each."
                )
            yield done + 1, [cells[0] for _, cells in row]
            continue
        counts, has_text = [done] * len(paths), False
        for surplus in chain([row], rows):
            counts = [count + (line is not None) for count, line in zip(counts, surplus, strict=True)]
            has_text = has_text or any(line and line[1][0].strip() for line in surplus)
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


@contextmanager
def _open(path: str) -> Iterator[IO[bytes]]:
    check_name(path)
    decompress = DECOMPRESSORS.get(PurePath(path).suffix.lower())
    try:
        with HfFileSystem().open(path, "rb") if path.startswith("hf://") else Path(path).open("rb") as stream:
            yield decompress(stream) if decompress else stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged, cut short or misnamed ({error})"
        raise RobustMTError(f"Cannot read {path}: {reason}.") from error
