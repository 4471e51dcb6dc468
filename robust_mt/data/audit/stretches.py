"""Finding where a large part of a corpus fails a test, by testing a few hundred of its rows."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robust_mt.data.lengths import Rows

SAMPLE = 400
# A stretch counts if its failures outnumber its passes by this share of the sample, and by this many.
SMALLEST_SHARE, FEWEST = 0.04, 10
# A corpus too small for that counts if every row that can be judged fails, and there are this many.
FEWEST_OF_ALL = 3

Test = Callable[[Rows], Iterable[bool | None]]


class Stretch(NamedTuple):
    start: int
    stop: int
    failed: Rows


def spread(start: int, stop: int, count: int = SAMPLE) -> Rows:
    """A row from each of `count` equal parts. An even step could fall in with a period of the corpus."""
    edges = np.unique(np.linspace(start, stop, count + 1).astype(int))
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _votes(test: Test, rows: Rows) -> NDArray[np.int64]:
    return np.array([{True: 1, False: -1, None: 0}[failed] for failed in test(rows)])


def find_stretch(size: int, test: Test) -> Stretch | None:
    """The stretch in which failures most outnumber passes, if it is large."""
    rows = spread(0, size)
    votes = _votes(test, rows)
    total = np.cumsum([0, *votes])
    stop = (total - np.minimum.accumulate(total)).argmax()
    start = total[: stop + 1].argmin()
    needed = max(FEWEST, SMALLEST_SHARE * np.count_nonzero(votes)) if (votes < 0).any() else FEWEST_OF_ALL
    if total[stop] - total[start] < needed:
        return None
    failed = rows[start:stop][votes[start:stop] > 0]
    end = int(rows[stop - 1]) + 1 if (votes[stop:] < 0).any() else size
    return Stretch(_onset(test, size, int(failed[0]), size // SAMPLE + 1), end, failed)


def _onset(test: Test, size: int, row: int, step: int) -> int:
    """Close in on the row where passing turns to failing, from one that is a few steps off at most."""
    rows = spread(max(0, row - 12 * step), min(size, row + 4 * step), 64)
    votes = _votes(test, rows)
    turn = np.cumsum([0, *votes]).argmin()
    if not turn and rows[0] < step:
        return 0
    row = int(next(iter(rows[turn:][votes[turn:] > 0]), row))
    return row if step <= 4 else _onset(test, size, row, step // 4 + 1)
