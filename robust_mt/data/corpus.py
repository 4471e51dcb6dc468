"""One reader for every form of corpus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import Dataset

from robust_mt.data.cache import Row, cached_pairs
from robust_mt.data.lines import read_lines
from robust_mt.errors import RobustMTError


@dataclass(frozen=True)
class Corpus:
    """Memory-mapped texts: `source`, then `target` unless source-only, then `target_2` and so on."""

    name: str
    pairs: Dataset
    skipped: dict[str, int]

    @property
    def references(self) -> list[str]:
        return [name for name in self.pairs.column_names if name.startswith("target")]

    @property
    def fingerprint(self) -> str:
        return self.pairs._fingerprint

    def describe(self) -> str:
        return f"{self.name}: {len(self.pairs):,} pairs"


def read_corpus(
    data: Any,
    source_lang: str | None = None,
    target_lang: str | None = None,
    *,
    columns: Any = None,
    encoding: str = "utf-8",
    streaming: bool = False,
    max_pairs: int | None = None,
    split: str = "train",
) -> Corpus:
    if isinstance(data, Corpus):
        return data
    name, rows = "data", data
    if isinstance(data, str | Path):
        name, paths = Path(data).name, str(data).split(",")
        if not Path(paths[0]).is_file():
            paths = [f"{data}.{source_lang}", f"{data}.{target_lang}"]
        rows = zip(*(read_lines(Path(p).open("rb"), p, encoding) for p in paths), strict=True)
    elif isinstance(data, Dataset):
        rows = (list(row.values()) for row in data)

    def read(skipped: Counter[str]) -> Iterator[Row]:
        kept = False
        for row in islice(rows, max_pairs):
            texts = [text.strip() for text in ([row] if isinstance(row, str) else row)]
            if all(texts):
                kept = True
                yield texts
            else:
                skipped["empty"] += 1
        if not kept:
            raise RobustMTError(f"{name} has no text.")

    return Corpus(name, *cached_pairs(None, read))
