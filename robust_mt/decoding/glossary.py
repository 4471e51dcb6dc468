"""A team's terms: those to keep as they are, and those to translate in a fixed way."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import regex

from robust_mt.errors import RobustMTError
from robust_mt.text.scripts import UNSPACED
from robust_mt.text.spans import Span

MAX_TERM_PIECES = 32

_pieces = regex.compile(rf"[\w--[{UNSPACED}]]+|\S", regex.V1).finditer


def _key(text: str) -> tuple[str, ...]:
    return tuple(piece[0].casefold().replace("’", "'") for piece in _pieces(text))


class Glossary:
    """Terms, each with its translation, or with None if it is to be kept.

    A term matches whole words in any letter case. One in capitals alone, such as IT, matches only capitals.
    """

    def __init__(self, terms: Mapping[str, str | None]) -> None:
        self.terms: dict[tuple[str, ...], dict[str, str | None]] = {}
        for term, translation in terms.items():
            if not 0 < len(key := _key(term)) <= MAX_TERM_PIECES:
                raise RobustMTError(
                    f"A glossary term has 1 to {MAX_TERM_PIECES} words, unlike {term[:60]!r}."
                )
            self.terms.setdefault(key, {})[term.strip()] = translation or None
        self.starts = {key[:n] for key in self.terms for n in range(1, len(key) + 1)}

    def find(self, text: str, start: int, end: int) -> Iterator[tuple[Span, str]]:
        """The terms in a stretch of `text`, the longest at each place, each with what to write for it."""
        pieces = list(_pieces(text, start, end))
        keys, first = _key(text[start:end]), 0
        while first < len(pieces):
            found, last, after = None, first + 1, first + 1
            while last <= len(pieces) and keys[first:last] in self.starts:
                left, right = pieces[first].start(), pieces[last - 1].end()
                if written := self._written(keys[first:last], text[left:right]):
                    found, after = (Span("term", left, right, text[left:right]), written), last
                last += 1
            if found:
                yield found
            first = after

    def _written(self, key: tuple[str, ...], typed: str) -> str | None:
        spellings = self.terms.get(key, {})
        fitting = [typed] if typed in spellings else [term for term in spellings if not term.isupper()]
        return (spellings[fitting[0]] or typed) if fitting else None


def read_glossary(path: str | Path, encoding: str = "utf-8") -> Glossary:
    """A file with a term in each row and, after a tab, its translation if it is not to be kept."""
    from robust_mt.corpus.lines import read_lines

    with Path(path).open("rb") as stream:
        rows = [line.split("\t") for line in read_lines(stream, str(path), encoding) if line.strip()]
    return Glossary({row[0]: row[1].strip() if row[1:] else None for row in rows})


def as_glossary(
    glossary: "Glossary | Mapping[str, str | None] | str | Path | None", encoding: str = "utf-8"
) -> Glossary | None:
    if isinstance(glossary, str | Path):
        return read_glossary(glossary, encoding)
    return Glossary(glossary) if isinstance(glossary, Mapping) else glossary
