"""What a column holds, judged by a sample of its cells: text, or something about the text."""

from collections.abc import Callable, Sequence
from statistics import fmean

import regex

from robust_mt.text.scripts import is_unspaced

Sample = Sequence[Sequence[str]]

_ends_sentence = regex.compile(r"""[\p{Sentence_Terminal}…]["”“'’»」]?$""").search
_is_time = regex.compile(r"(?=.*\d\d?:\d\d|.*\b\d{4}\b)(?:\P{L}++|\p{L}{1,9}+\b|[TZ]){1,16}").fullmatch
_DENSE = regex.compile(r"[\p{Han}\p{Hangul}]").findall


def values(sample: Sample, column: int) -> list[str]:
    return [row[column].strip() for row in sample if column < len(row) and row[column].strip()]


def _nearly_all(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    """A column of numbers may have an n/a."""
    return bool(cells) and sum(bool(test(cell)) for cell in cells) >= 0.8 * len(cells)


def _is_id(cell: str) -> bool:
    digits, letters = sum(map(str.isdigit, cell)), sum(map(str.isalpha, cell))
    if not digits or (cell.isascii() and " " not in cell):
        return digits > 0
    return not letters or (len(cell) < 40 and digits >= max(6, letters - 2) and bool(_is_time(cell)))


def holds_ids(sample: Sample, column: int) -> bool:
    """Whether a column has ids, scores, dates or times."""
    return _nearly_all(_is_id, values(sample, column))


def is_sentence(cell: str) -> bool:
    return bool(_ends_sentence(cell.strip())) or (len(cell.split()) > 3 and not _is_id(cell))


def _size(cell: str) -> float:
    """About as many characters as the same text has in English."""
    return len(cell) + (0 if cell.isascii() else 2 * len(_DENSE(cell)))


def holds_labels(sample: Sample, column: int) -> bool:
    """Whether a column has users, classes, links or the like: words that translate no other column."""
    cells = values(sample, column)
    if len(cells) < 2 or not _nearly_all(lambda cell: not is_sentence(cell), cells):
        return False
    unspaced = any(map(is_unspaced, cells))
    size, words = fmean(map(_size, cells)), fmean(len(cell.split()) for cell in cells)
    for other in range(max(map(len, sample))):
        if other == column or not (texts := values(sample, other)) or holds_ids(sample, other):
            continue
        much_shorter = 2.2 * size <= fmean(map(_size, texts))
        fewer_words = not unspaced and 2.5 * words <= fmean(len(text.split()) for text in texts)
        recurring = not unspaced and 10 * len(set(cells)) <= len(set(texts))
        if recurring or (any(map(is_sentence, texts)) and (much_shorter or fewer_words)):
            return True
    return False
