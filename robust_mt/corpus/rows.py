"""A row of a corpus, with the place that it was read from."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

# The place of each text but for its number, as in ("c.en, line", "c.de, line"). One may stand for all.
Origin = tuple[str, ...]
Numbered = tuple[int, Sequence[str]]
Row = tuple[Origin, int, Sequence[str]]


class Skipped(list[str]):
    """Stands for a row that is left out, and is counted if it has a reason.

    It has `width` empty texts, which hold its place in output that must line up with the input.
    """

    def __init__(self, width: int, reason: str = "") -> None:
        super().__init__([""] * width)
        self.reason = reason


def placed(paths: Sequence[str], unit: str, rows: Iterable[Numbered]) -> Iterator[Row]:
    origin = tuple(f"{PurePath(path).name}, {unit}" for path in paths)
    return ((origin, number, texts) for number, texts in rows)
