"""A team's terms: those to keep as they are, and those to translate in a fixed way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import regex

from robust_mt.errors import RobustMTError
from robust_mt.text.entries import Entry, read_entries
from robust_mt.text.scripts import UNSPACED
from robust_mt.text.spans import Span

MAX_TERM_PIECES = 32

_pieces = regex.compile(rf"[\w--[{UNSPACED}]]+|\S", regex.V1).finditer
# What people type where a tab belongs, or between two translations.
_SEPARATOR = regex.compile(r"[;|→=]|->|\s{2}").search
_MAYBE_SEPARATOR = regex.compile(r",|:\s|\s[-–—]\s").search


def _key(text: str) -> tuple[str, ...]:
    return tuple(piece[0].casefold().replace("’", "'") for piece in _pieces(text))


class Glossary:
    """Terms, each with its translation, or with None if it is to be kept.

    A term matches whole words in any letter case. One in capitals alone, such as IT, matches only capitals.
    One that is told from a common word by its case alone, as Apple and US are, needs that case to show.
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

    def find(
        self, text: str, is_common: Callable[[str], bool] = lambda word: False
    ) -> Iterator[tuple[Span, str]]:
        """The terms in `text`, the longest at each place, each with what to write for it."""
        pieces = list(_pieces(text))
        keys, first = _key(text), 0
        shouted = text.isupper() and len(pieces) > 2
        while first < len(pieces):
            found, last, after = None, first + 1, first + 1
            while last <= len(pieces) and keys[first:last] in self.starts:
                left, right = pieces[first].start(), pieces[last - 1].end()
                if written := self._written(keys[first:last], text[left:right], shouted, is_common):
                    found, after = (Span("term", left, right, text[left:right]), written), last
                last += 1
            if found:
                yield found
            first = after

    def _written(
        self, key: tuple[str, ...], typed: str, shouted: bool, is_common: Callable[[str], bool]
    ) -> str | None:
        spellings = self.terms.get(key, {})
        fitting = [typed] if typed in spellings else [term for term in spellings if not term.isupper()]
        if not fitting:
            return None
        term, translation = fitting[0], spellings[fitting[0]]
        shows_no_case = (shouted and term.isupper()) or (typed.islower() and not term.islower())
        if shows_no_case and is_common(typed.lower()):
            return None
        if translation and typed[0].isupper() and term[0].islower():
            return translation[0].upper() + translation[1:]
        return translation or typed


def read_glossary(path: str | Path, languages: Sequence[str]) -> Glossary:
    """A word list with a term in each row, and its translation if it is not to be kept."""
    entries = read_entries(Path(path), "glossary", languages)
    if not entries:
        raise RobustMTError(f"The glossary {path} has no terms for {' to '.join(languages)}.")
    _check_columns(entries)
    terms: dict[str, str | None] = {}
    for place, phrase, values, _ in entries:
        term = " ".join(phrase.split())
        for translation in [None if value == phrase else value for value in values] or [None]:
            if (first := terms.setdefault(term, translation)) != translation:
                raise RobustMTError(
                    f"{place}: {term!r} is to be written as {first or term!r} and as "
                    f"{translation or term!r}. Keep one of them."
                )
    return Glossary(terms)


def _check_columns(entries: list[Entry]) -> None:
    """A row that was not split would be a term to keep, which never matches."""
    doubtful = [entry for entry in entries if not entry.values and _MAYBE_SEPARATOR(entry.phrase)]
    for entry in entries:
        place, phrase, values, unnamed = entry
        if not phrase or (phrase.isdecimal() and unnamed):
            raise RobustMTError(f"{place}: the first column, or the one headed `term`, must hold the term.")
        if values and _SEPARATOR(values[0]) and not _SEPARATOR(phrase):
            raise RobustMTError(f"{place}: {values[0][:60]!r} seems to be several translations. Keep one.")
        if not values and (_SEPARATOR(phrase) or (2 * len(doubtful) > len(entries) and entry is doubtful[0])):
            raise RobustMTError(
                f"{place}: {phrase[:60]!r} may be a term and its translation. Put a tab between them, or "
                "name a file with commas or semicolons .csv. If it is one term, repeat it after a tab."
            )


def as_glossary(
    glossary: Glossary | Mapping[str, str | None] | str | Path | None, *, languages: Sequence[str]
) -> Glossary | None:
    if isinstance(glossary, str | Path):
        return read_glossary(glossary, languages)
    return Glossary(glossary) if isinstance(glossary, Mapping) else glossary
