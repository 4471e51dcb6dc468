"""Where a corpus's lines do not belong together, found from their lengths and what they share.

Each target is scored against the sources around it. The best path through those scores, with a price on
each change of offset, follows the lines that translate each other.
"""

import re
from collections import defaultdict
from itertools import chain, count, pairwise
from typing import NamedTuple

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from robust_mt.data.lengths import read_texts

FARTHEST = 10
OFFSETS = range(-FARTHEST, FARTHEST + 1)
# A larger corpus is read in this many evenly spaced windows.
WINDOWS, WINDOW = 1000, 120
# In nats: for a change of offset, and for each line at an offset or with no source nearby.
SWITCH, SLIPPED, UNRELATED = 16.0, 0.05, 0.35
# The mean evidence a line that an offset needs to be named.
SUPPORT = 0.2
# The share of a sound corpus's pairs that may look nothing alike.
OUTLIERS = 0.15
# The spread of a translation's log length, and the bytes added first so that short lines vary no more.
SPREAD, PADDING = 0.11, 12
# How often a translation keeps a mark that both languages use equally.
KEPT = 0.6

# Digits, punctuation, and the starts of words, which names and cognates share.
_marks = re.compile(r"\d+|[?!,.:;(%]|\b[^\W\d]{4}").findall
_ALIKE = str.maketrans("？！，、。：（؟،", "?!,,.:(?,")


class Slip(NamedTuple):
    """Rows whose translations stand `offset` rows further down; or nowhere near, if that is None."""

    start: int
    stop: int
    offset: int | None


def find_slips(pairs: Dataset, column: str, start: int, stop: int) -> list[Slip]:
    """The slips between two rows, in order. In a range that is sampled, their ends are approximate."""
    rows = np.arange(start, min(stop, start + WINDOWS * WINDOW))
    if len(rows) < stop - start:
        rows = (np.linspace(start, stop - WINDOW, WINDOWS).astype(int)[:, None] + np.arange(WINDOW)).ravel()
    evidence = _evidence(*(list(read_texts(pairs, side, rows)) for side in ("source", column)))
    path, slips = _best_path(evidence), []
    for first, end in _runs(path):
        # Among unrelated lines some offset is always the least bad.
        if path[first] not in (FARTHEST, len(OFFSETS)) and evidence[first:end, path[first]].mean() < SUPPORT:
            path[first:end] = len(OFFSETS)
    for first, end in _runs(path):
        offset = OFFSETS[path[first]] if path[first] < len(OFFSETS) else None
        if offset != 0:
            # The path runs over targets, and extra ones come before the first that it can place.
            row = max(start, int(rows[first]) - max(offset or 0, 0))
            slips.append(Slip(row, int(rows[end - 1]) + 1, offset))
    return slips


def _runs(path: NDArray[np.int64]) -> list[tuple[int, int]]:
    return list(pairwise([0, *np.flatnonzero(np.diff(path)) + 1, len(path)]))


def exact_start(pairs: Dataset, column: str, slip: Slip) -> Slip:
    """Read the rows between the windows, where the slip began."""
    if len(pairs) <= WINDOWS * WINDOW:
        return slip
    start = max(0, slip.start - 2 * len(pairs) // WINDOWS)
    found = find_slips(pairs, column, start, min(len(pairs), slip.start + 2 * WINDOW))
    return found[0]._replace(stop=slip.stop) if found else slip


def _evidence(sources: list[str], targets: list[str]) -> NDArray[np.float32]:
    """For each target and offset, the log odds that this source is its own rather than any nearby."""
    source, target = (np.log([len(text.encode()) + PADDING for text in side]) for side in (sources, targets))
    expected = source + target.mean() - source.mean()
    scores = _shared_marks(sources, targets)
    for k, offset in enumerate(OFFSETS):
        # Student's t with four degrees of freedom.
        scores[:, k] -= 2.5 * np.log1p(((target - np.roll(expected, offset)) / SPREAD) ** 2 / 4)
    odds = np.exp(scores - scores.max(1, keepdims=True))
    return np.log(OUTLIERS + (1 - OUTLIERS) * odds / odds.mean(1, keepdims=True))


def _shared_marks(sources: list[str], targets: list[str]) -> NDArray[np.float32]:
    """The log likelihood ratio of the source's marks that a target has and lacks, at each offset."""
    size, numbers = len(sources), defaultdict[str, int](count().__next__)

    def occurrences(texts: list[str]) -> NDArray[np.int64]:
        plain = (text[:1000].lower().translate(_ALIKE) for text in texts)
        found = [list(map(numbers.__getitem__, dict.fromkeys(_marks(text)))) for text in plain]
        rows = np.repeat(np.arange(size), list(map(len, found)))
        return np.sort(np.fromiter(chain.from_iterable(found), np.int64) * size + rows)

    source, target = occurrences(sources), occurrences(targets)
    counts = np.array([np.bincount(side // size, minlength=len(numbers)) for side in (source, target)])
    # A mark that one side uses far more often is a word of that language.
    kept = KEPT * counts.min(0) / counts.max(0)
    source = source[kept[source // size] > KEPT / 4]
    marks, rows = np.divmod(source, size)
    lacking = np.bincount(rows, np.log1p(-kept[marks]), size)
    found = np.log1p(kept[marks] / (1 - kept[marks]) * size / counts[1, marks])
    scores = np.zeros((size, len(OFFSETS)), np.float32)
    for k, offset in enumerate(OFFSETS):
        wanted = marks * size + (rows + offset) % size
        has = target.take(np.searchsorted(target, wanted), mode="clip") == wanted
        scores[:, k] = np.roll(lacking + np.bincount(rows, found * has, size), offset)
    return scores


def _best_path(evidence: NDArray[np.float32]) -> NDArray[np.int64]:
    """Viterbi's path through the offsets and one last state, for lines with no source nearby."""
    slipped = np.array([*OFFSETS, 1]) != 0
    gains = np.column_stack([evidence - SLIPPED * slipped[:-1], np.full(len(evidence), -UNRELATED)])
    score, stayed, leaders = -SWITCH * slipped, np.empty(gains.shape, bool), []
    for gain, stays in zip(gains, stayed, strict=True):
        leaders.append(score.argmax())
        switched = score[leaders[-1]] - SWITCH
        np.greater_equal(score, switched, out=stays)
        score = np.maximum(score, switched) + gain
    path, state = np.empty(len(gains), int), (score - SWITCH / 4 * slipped).argmax()
    for row in reversed(range(len(gains))):
        path[row] = state
        state = state if stayed[row, state] else leaders[row]
    return path
