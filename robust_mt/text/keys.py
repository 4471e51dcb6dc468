"""When two lines count as the same text."""

import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import regex
import xxhash

_ASCII_GAPS = (string.punctuation + string.whitespace).encode()
# Only the accents that people leave out. In Indic scripts and Thai, marks are vowels.
_OTHER_GAPS = regex.compile(r"[[^\p{L}\p{N}\p{M}]\u0300-\u036f\ufe0f]+", regex.V1)

# Texts are compared by their runs of this many letters, within their first letters.
RUN, FIRST_LETTERS = 6, 1000
# The runs that twins must share, and that a text must have to be recognised inside a longer one.
FEWEST_SHARED, FEWEST_INSIDE = 7, 25


def _letters(text: str) -> str:
    """The text without case, punctuation, spacing and accents, unless it has nothing else."""
    folded = unicodedata.normalize("NFKD", text).casefold()
    letters = folded.encode().translate(None, _ASCII_GAPS).decode()
    return (letters if letters.isascii() else _OTHER_GAPS.sub("", letters)) or folded


def text_key(text: str) -> int:
    """A hash that ignores case, punctuation, spacing and accents."""
    return xxhash.xxh3_64_intdigest(_letters(text).encode())


def _runs(text: str) -> list[str]:
    letters = _letters(text)[:FIRST_LETTERS]
    return [letters[start : start + RUN] for start in range(len(letters) - RUN + 1)]


def have_twins(texts: Iterable[str], others: Iterable[str]) -> Iterator[bool]:
    """Whether each text is one of `others` in another spelling, a sentence of one, or has one as a sentence.

    A text is compared only with the one that has most of its runs.
    """
    owners = {run: other for other in others for run in _runs(other)}
    for runs in (set(_runs(text)) for text in texts):
        votes = Counter(filter(None, map(owners.get, runs)))
        nearest = set(_runs(max(votes, key=lambda other: (votes[other], other), default="")))
        shared, (shorter, longer) = len(runs & nearest), sorted(map(len, (runs, nearest)))
        yield shared >= max(FEWEST_SHARED, longer / 2) or shared >= max(FEWEST_INSIDE, 0.8 * shorter)
