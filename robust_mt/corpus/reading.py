"""One reader for every form of corpus."""

import logging
import os
import re
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset

from robust_mt.corpus.cache import cached_pairs, recall
from robust_mt.corpus.columns import Wanted
from robust_mt.corpus.hub import HubUnreachable
from robust_mt.corpus.rows import Origin, Row, Skipped
from robust_mt.corpus.sides import is_file, is_named_for_target, join_sides
from robust_mt.corpus.sources import locate
from robust_mt.errors import RobustMTError

logger = logging.getLogger(__name__)

# NULs come from text in another encoding; half a surrogate pair from an emoji cut in two.
DAMAGED = re.compile("[\0\ud800-\udfff]")
MAX_ROW_TEXTS = 8


@dataclass(frozen=True)
class Corpus:
    """Memory-mapped texts: `source`, then `target` unless source-only, then `target_2` and so on.

    `skipped` counts the rows left out, by a reason that reads on from "3 skipped", such as "as too long".
    """

    name: str
    pairs: Dataset
    skipped: dict[str, int]
    # The line of each row, and the first row of each file. They hold for `pairs` as read, or for its start.
    lines: pa.ChunkedArray | None = field(default=None, compare=False, repr=False)
    origins: Sequence[tuple[int, Origin]] = field(default=(), compare=False, repr=False)

    @property
    def line_numbers(self) -> np.ndarray:
        """Each row's line in its file, from 1. In Parquet or a list, the number of its record."""
        count = len(self.pairs)
        return np.arange(1, count + 1) if self.lines is None else self.lines[:count].to_numpy()

    def where(self, row: int, side: str = "source") -> str:
        """The place of the text `pairs[row][side]`, such as "c.de, line 200"."""
        if self.lines is None:
            return f"{self.name}, row {row + 1}"
        _, origin = self.origins[bisect_right(self.origins, row, key=lambda each: each[0]) - 1]
        column = self.pairs.column_names.index(side) if len(origin) > 1 else 0
        return f"{origin[column]} {self.lines[row].as_py()}"

    @property
    def references(self) -> list[str]:
        return [name for name in self.pairs.column_names if name.startswith("target")]

    @property
    def fingerprint(self) -> str:
        """A hash of the texts and their order, whatever file or format they came from."""
        return self.pairs._fingerprint

    def describe(self) -> str:
        """The counts, in one line."""
        count, references = len(self.pairs), len(self.references)
        line = f"{self.name}: {count:,} {'pair' if references else 'source text'}{'s' * (count != 1)}"
        if references != 1:
            line += f" with {references or 'no'} references"
        return line + _skips(self.skipped)


def read_corpus(
    data: Any,
    source_lang: str | None = None,
    target_lang: str | None = None,
    *,
    columns: str | Sequence[str | int] | None = None,
    encoding: str = "utf-8",
    streaming: bool = False,
    max_pairs: int | None = None,
    split: str = "train",
    every_row: bool = False,
) -> Corpus:
    """Read a corpus into the cache, or find it there.

    Args:
        data: A prefix, `SOURCE,TARGET` paths, a file, a dataset's folder, a Hub dataset as
            `OWNER/NAME[:CONFIG[:SPLIT]]`, a `Dataset`, a list of pairs or of source texts, or a `Corpus`.
        source_lang: With `target_lang`, chooses a prefix's files, a table's columns and a dataset's config.
        columns: A table's source and reference columns, by name or by number from 1.
        encoding: The encoding of text files.
        streaming: Read a Hub dataset's files over the network, only as far as needed, and keep no copy.
        max_pairs: Take only this many pairs, from the start.
        split: The split to take from a dataset that has several, unless `data` names one.
        every_row: Skip nothing, for output that must line up with the input. Unusable texts become empty.
    """
    if max_pairs is not None and max_pairs < 1:
        raise RobustMTError(f"--max-pairs must be at least 1, not {max_pairs}.")
    if isinstance(data, Corpus):
        if max_pairs is None or max_pairs >= len(data.pairs):
            return data
        return replace(data, pairs=read_corpus(data.pairs, max_pairs=max_pairs).pairs)
    wanted = Wanted(source_lang, target_lang, _column_list(columns), encoding)
    settings = [asdict(wanted), max_pairs, every_row]
    request = [os.fspath(data), split, settings] if isinstance(data, str | os.PathLike) else None
    try:
        source = locate(data, wanted, split, streaming)
    except HubUnreachable:
        if (last := recall(request)) is None:
            raise
        logger.warning("The Hub cannot be reached, so %s is as it was when it was last read.", data)
        return Corpus(*last)
    version = source.version()
    skipped: Counter[str] = Counter()

    def read() -> Iterator[Row]:
        usable = islice(_usable(source.rows, skipped, every_row), max_pairs)
        if (first := next(usable, None)) is None:
            hint = " If it has source text alone, name that one column with --columns." * bool(skipped)
            raise RobustMTError(f"{source.name} has no text to read{_skips(skipped)}.{hint}")
        if len(first[2]) == 1 and not columns and is_named_for_target(source.name, wanted):
            raise RobustMTError(
                f"{source.name} is named for the target language, but would be read as source text. "
                f"Put it after its source with a comma and no space, as SOURCE,{source.name}. "
                "If it is source text, give it another name."
            )
        yield first
        yield from usable
        if source.aligned:
            deque(source.rows, maxlen=0)
        if source.version() != version:
            raise RobustMTError(f"{source.name} changed while it was read. Try again once it is complete.")

    key = None if version is None else [version, source.name, source.aligned, settings]
    return Corpus(*cached_pairs(source.name, read(), skipped, key, request if source.on_hub else None))


def several(data: Any, source_lang: str | None = None, target_lang: str | None = None) -> list[Any]:
    """Tell a list of corpora from one that is itself a list, of pairs. Strings always name corpora.

    Files that are named as the sides of one corpus, such as `c.en` and `c.de`, come back as one.
    """
    if not isinstance(data, list | tuple):
        return [] if data is None else [data]

    def is_row(item: Any) -> bool:
        # A long list of strings, or one alone, is a corpus of source text.
        if isinstance(item, tuple) or (isinstance(item, list) and len(data) > 1):
            return len(item) <= MAX_ROW_TEXTS and all(isinstance(cell, str) for cell in item)
        return type(item) is dict

    if data and _all_of(is_file, data[0]):
        data = [",".join(map(os.fspath, item)) if _all_of(is_file, item) else item for item in data]
    if data and all(map(is_row, data)):
        return [data]
    if len(data) == 2 and all(_all_of(_is_text, item) for item in data) and len(data[0]) == len(data[1]):
        raise RobustMTError(
            "Two lists of as many texts would be read as two corpora of source text. For pairs, give "
            "list(zip(sources, targets)). For source text alone, give one list inside the list."
        )
    return join_sides(list(data), Wanted(source_lang, target_lang))


def _all_of(test: Callable[[Any], bool], items: Any) -> bool:
    return isinstance(items, list | tuple) and len(items) > 1 and all(map(test, items))


def _is_text(item: Any) -> bool:
    return isinstance(item, str)


def _column_list(columns: str | Sequence[str | int] | None) -> tuple[str, ...]:
    if columns is None:
        return ()
    parts = columns if isinstance(columns, list | tuple) else str(columns).split(",")
    names = tuple(str(part).strip() for part in parts)
    if not all(names) or len(set(names)) < len(names):
        raise RobustMTError(f"--columns takes different names or numbers, as in 2,3, not {columns!r}.")
    return names


def _usable(rows: Iterable[Row], skipped: Counter[str], every_row: bool) -> Iterator[Row]:
    """Make each text one line with no space at its ends, and leave out the rows that cannot be used."""
    width = None
    for origin, number, row in rows:
        if isinstance(row, Skipped):
            skipped.update(filter(None, [row.reason]))
            if not (every_row and row):
                continue
        width = width or len(row)
        if len(row) != width or not width:
            raise RobustMTError(f"{origin[0]} {number}: it has {len(row)} texts, but the first has {width}.")
        # Tuples, which the garbage collector soon stops visiting.
        texts = tuple(map(str.strip, row))
        if not "".join(texts).isprintable():
            texts = tuple(" ".join(text.strip("\0").splitlines()).strip() for text in texts)
            if every_row:
                texts = tuple("" if DAMAGED.search(text) else text for text in texts)
            elif any(map(DAMAGED.search, texts)):
                skipped["with a NUL or broken Unicode"] += 1
                continue
        if every_row or all(texts):
            yield origin, number, texts
        else:
            skipped["with an empty side" if width > 1 else "as empty"] += 1


def _skips(skipped: dict[str, int]) -> str:
    return "".join(f"; {count:,} skipped {reason}" for reason, count in skipped.items())
