"""Rows of text from files of each format, compressed or not, on disk or on the Hub."""

import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, repeat, zip_longest
from operator import itemgetter
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import HfFileSystem

from robust_mt.corpus.columns import SAMPLE_ROWS, Wanted
from robust_mt.corpus.delimited import read_delimited
from robust_mt.corpus.formats import DECOMPRESSORS, UNREADABLE, check_content, file_format, refusal
from robust_mt.corpus.lines import read_lines
from robust_mt.corpus.records import parse_json, read_batches, read_records
from robust_mt.corpus.rows import Numbered, Row, placed
from robust_mt.errors import RobustMTError

SEPARATED = {".tsv": "\t", ".tab": "\t", ".csv": ","}
JSON = (".jsonl", ".ndjson", ".json")
_STARTS_JSON = re.compile(r'(?:\[ *)?(?:\{ *"[^"]*" *:|\[ *"[^"]*" *, *")').match
# As fast_align and Moses write pairs.
BARS = " ||| "


def _text(path: str, stream: IO[bytes], wanted: Wanted) -> Iterator[Numbered]:
    """Where the name promises no table, as that of a pipe cannot, the first lines tell the format."""
    lines = read_lines(stream, path, wanted.encoding)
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
    return enumerate(zip(lines, repeat("")) if wanted.one_side else zip(lines), 1)


def _parquet(path: str, stream: IO[bytes], wanted: Wanted) -> Iterator[Numbered]:
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    return read_batches(path, file.iter_batches(SAMPLE_ROWS), wanted)


# The reader of each format of table. A file with any other suffix is read as text.
TABLES: dict[str, Callable[[str, IO[bytes], Wanted], Iterator[Numbered]]] = {
    **dict.fromkeys([*SEPARATED, *JSON], _text),
    ".parquet": _parquet,
    ".arrow": lambda path, stream, wanted: read_batches(path, pa.ipc.open_stream(stream), wanted),
}


def read_file(path: str, wanted: Wanted) -> Iterator[Row]:
    """Yield the rows of a table, or the lines of source text."""
    unit = "line" if TABLES.get(file_format(path), _text) is _text else "record"
    return placed([path], unit, _numbered(path, wanted))


def read_messages(path: str, language: str | None, encoding: str) -> Iterator[str]:
    """Yield a file's lines, or its one column of text."""
    return (texts[0] for _, texts in _numbered(path, Wanted(language, encoding=encoding, one_side=True)))


def _numbered(path: str, wanted: Wanted) -> Iterator[Numbered]:
    if (suffix := file_format(path)) in UNREADABLE and suffix not in TABLES:
        raise refusal(path, UNREADABLE[suffix], f"{suffix} files are not read")
    decompress = DECOMPRESSORS.get(PurePath(path).suffix.lower())
    try:
        with HfFileSystem().open(path, "rb") if path.startswith("hf://") else Path(path).open("rb") as stream:
            yield from TABLES.get(suffix, _text)(path, decompress(stream) if decompress else stream, wanted)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged, cut short or misnamed ({error})"
        raise RobustMTError(f"Cannot read {path}: {reason}.") from error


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
    rows = zip_longest(*(map(itemgetter(1), side) for side in sides))
    for done, row in enumerate(rows):
        if None in row:
            _check_surplus(paths, done, chain([row], rows))
            return
        texts, ids = zip(*row)  # noqa: B905 (each side has a text and an id, and `strict` is slow)
        if any(ids) and len(different := set(ids) - {""}) > 1:
            raise RobustMTError(
                f"{' and '.join(paths)} have different ids in record {done + 1}: "
                f"{', '.join(sorted(different))}. Put the same sentences in the same order in each."
            )
        yield done + 1, texts


def _check_surplus(paths: Sequence[str], done: int, rows: Iterator[Sequence[Sequence[str] | None]]) -> None:
    """Refuse the rows that only some files have, unless they are blank: at the end, those shift nothing."""
    counts, has_text = [done] * len(paths), False
    for row in rows:
        counts = [count + (cells is not None) for count, cells in zip(counts, row, strict=True)]
        has_text = has_text or any(cells and cells[0].strip() for cells in row)
    if has_text:
        sizes = ", ".join(f"{path} has {count}" for path, count in zip(paths, counts, strict=True))
        raise RobustMTError(
            f"The files differ in their number of lines: {sizes}. "
            "Each line must be the translation of the same line in the other file."
        )
