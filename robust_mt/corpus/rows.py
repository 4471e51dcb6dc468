"""A row of a corpus, with the place that it was read from."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

# The place of each text but for its number, as in ("c.en, line", "c.de, line"). One may stand for all.
Origin = tuple[str, ...]
Numbered = tuple[int, Sequence[str]]
Row = tuple[Origin, int, Sequence[str]]


class Blank(list[str]):
    """The empty texts of a table's line that is no row, such as a blank one, or that is already counted."""


def placed(paths: Sequence[str], unit: str, rows: Iterable[Numbered]) -> Iterator[Row]:
    origin = tuple(f"{PurePath(path).name}, {unit}" for path in paths)
    return ((origin, number, texts) for number, texts in rows)
