"""Rows that come as values: from JSON, Parquet, Arrow or Python."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from robust_mt.corpus.columns import SAMPLE_ROWS, Wanted
from robust_mt.corpus.layout import Layout
from robust_mt.corpus.rows import Numbered
from robust_mt.errors import RobustMTError

# Numbers stay as they were written: 1.50 is not 1.5.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
NEXT_ITEM = re.compile(r"[^\s,]")


def parse_json(where: str, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """The values of JSON Lines, or the items of one JSON array, each with the line on which it starts."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number, line = next(numbered, (1, "[]"))
    try:
        if line.strip() == "[" or line.replace(" ", "").startswith(("[{", "[[", "[]")):
            yield from _items("\n".join(chain([line], lines)), number)
            return
        for number, line in chain([(number, line)], numbered):  # noqa: B020
            yield number, DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise RobustMTError(
            f"{where}, line {number + error.lineno - 1}: not valid JSON ({error.msg}: column {error.colno}). "
            "Mend or remove the line. Each line must be one whole record, ending in LF or CRLF."
        ) from None


def _items(array: str, number: int) -> Iterator[tuple[int, Any]]:
    start = end = array.index("[") + 1
    for _ in range(len(DECODER.decode(array))):
        last, start = start, next(NEXT_ITEM.finditer(array, end)).start()
        number += array.count("\n", last, start)
        item, end = DECODER.raw_decode(array, start)
        yield number, item


def read_records(where: str, records: Iterable[tuple[int, Any]], wanted: Wanted) -> Iterator[Numbered]:
    """Yield the wanted texts of each record: a mapping (perhaps nested), a sequence of texts, or one text."""
    rest = ((number, _fields(record)) for number, record in records)
    head = list(islice(rest, SAMPLE_ROWS))
    if not head:
        return
    keys = list(dict.fromkeys(key for _, fields in head for key in fields))
    sample = [[_cell(fields.get(key)) for key in keys] for _, fields in head]
    names = [str(key) for key in keys] if any(isinstance(key, str) for key in keys) else None
    layout = Layout(where, names, len(keys), sample, wanted)
    about = {i for columns in layout.about.values() for i in columns}
    cells = [""] * len(keys)
    for number, fields in chain(head, rest):
        if not names and len(fields) != len(keys):
            raise RobustMTError(f"{where}, record {number}: it has {len(fields)} texts, others {len(keys)}.")
        for i in layout.columns:
            cells[i] = as_text(fields.get(keys[i]), where, number)
        for i in about:
            cells[i] = _cell(fields.get(keys[i]))
        yield number, layout.texts(cells)


def read_batches(where: str, batches: Iterable[pa.RecordBatch], wanted: Wanted) -> Iterator[Numbered]:
    parts = (batch.slice(at, SAMPLE_ROWS) for batch in batches for at in range(0, len(batch), SAMPLE_ROWS))
    return read_records(where, enumerate(chain.from_iterable(part.to_pylist() for part in parts), 1), wanted)


def _cell(value: Any) -> str:
    return "" if value is None else str(value)


def as_text(value: Any, where: str, number: int) -> str:
    if isinstance(value, str):
        return value
    # NaN, unequal to itself, is how pandas writes an empty cell.
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, int | float):
        return str(value)
    raise RobustMTError(f"{where}, record {number}: expected text, but found a {type(value).__name__}.")


def _fields(record: Any) -> dict[Any, Any]:
    """Flatten a record: the Hub's `{"translation": {"de": ...}}` has the field `translation.de`."""
    if not isinstance(record, dict):
        return dict(enumerate(record if isinstance(record, list | tuple) else [record]))
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update({f"{key}.{inner}": item for inner, item in _fields(value).items()})
        else:
            fields[str(key)] = value
    return fields
