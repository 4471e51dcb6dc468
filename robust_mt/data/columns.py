"""Which columns of a table hold the source and the references."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

import langcodes

from robust_mt.errors import RobustMTError, unknown
from robust_mt.text.languages import base_language, language_name

# Rows that are looked at to work out a table's layout.
SAMPLE_ROWS = 1000

# Within a role, an earlier word wins: `source` over `text`.
SOURCE_WORDS = ("source", "src", "original", "input", "text", "sentence", "segment")
TARGET_WORDS = ("target", "tgt", "trg", "reference", "ref", "translation", "output")
ROLE_WORDS = SOURCE_WORDS + TARGET_WORDS
ID_WORDS = ("id", "idx", "index", "key")

Sample = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Wanted:
    """What the user asked for: the languages and, perhaps, columns by name or by number from 1."""

    source_lang: str | None = None
    target_lang: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(code for code in (self.source_lang, self.target_lang) if code)

    def label(self, name: str) -> str | None:
        """The language or role word that a column's name stands for: `de` for `German`, `ref` for `ref2`."""
        return _label(name, self.languages) if len(name) <= 40 else None

    def is_pair(self, first: str, second: str) -> bool:
        """Whether two parts of a name are our source language and our target language."""
        found = [self.label(first), self.label(second)]
        return found[0] != found[1] and found == [base_language(code) for code in self.languages]

    def matches(self, names: Sequence[str], language: str | None, roles: Sequence[str] = ()) -> list[int]:
        """The positions of the names that best stand for a language or, failing that, for a role."""
        labels = [self.label(name) for name in names]
        for label in [base_language(language), *roles] if language else roles:
            if found := [i for i, other in enumerate(labels) if other == label]:
                exact = [i for i in found if language and _core(names[i]) == _core(language)]
                return exact or found
        return []

    def by_name(self, names: Sequence[str]) -> list[int] | None:
        """The columns, if these names say beyond doubt which they are."""
        if any(not column.isdecimal() for column in self.columns):
            found = [_find(column, names) for column in self.columns]
            return None if None in found else [i for i in found if i is not None]
        sources = self.matches(names, self.source_lang, SOURCE_WORDS)
        targets = self.matches(names, self.target_lang, TARGET_WORDS)
        # Several references are numbered (`ref1`, `ref2`); `pt_BR` and `pt_PT` are for the user to choose.
        if len(sources) == 1 and len({_core(names[i]) for i in targets}) == 1 and sources[0] not in targets:
            return sources + targets
        return None


def named_columns(where: str, names: Sequence[str], sample: Sample, wanted: Wanted) -> list[int]:
    """The positions of the source and the references in a table that has column names."""
    if wanted.columns:
        return _asked_for(where, names, wanted)
    if found := wanted.by_name(names):
        return found
    labels = [wanted.label(name) for name in names]
    texts = [i for i, name in enumerate(names) if name and labels[i] not in ID_WORDS]
    texts = [i for i in texts if labels[i] or not holds_ids(sample, i)]
    if len(texts) == 1:
        source = base_language(wanted.source_lang) if wanted.source_lang else labels[texts[0]]
        if labels[texts[0]] in (None, source, *SOURCE_WORDS):
            return texts
    if len(wanted.languages) < 2 and set(labels) - {None, *ROLE_WORDS, *ID_WORDS}:
        problem = "They are named for languages, so give --source-lang and --target-lang, or --columns"
    else:
        sides = f"{wanted.source_lang or 'the source'} and {wanted.target_lang or 'the target'}"
        problem = f"It is not clear which hold {sides}. Give --columns"
    listed = ", ".join(repr(name) for name in names[:30] if name) or "none"
    raise RobustMTError(
        f"{where} has the columns {listed}. {problem} SOURCE,TARGET (or one column, for source text alone)."
    )


def unnamed_columns(where: str, width: int, sample: Sample, wanted: Wanted) -> list[int]:
    """The same for a table with no header: its one or two columns of text, in order."""
    if wanted.columns:
        return _asked_for(where, [""] * width, wanted)
    filled = [i for i in range(width) if width <= 2 or any(_values(sample, i))]
    texts = [i for i in filled if not holds_ids(sample, i)] or filled
    if len(texts) > 2:
        raise RobustMTError(
            f"{where} has {len(texts)} columns of text and no header that names the languages. "
            f"Say which are source and target, as in --columns {texts[0] + 1},{texts[1] + 1}."
        )
    words = re.split(r"[\W_]+", PurePath(where).name)
    if len(texts) == 2 and any(map(wanted.is_pair, words[1:], words)):
        raise RobustMTError(
            f"{where} has no header, and its name puts {wanted.target_lang} before {wanted.source_lang}. "
            f"Say which columns are source and target, as in --columns {texts[1] + 1},{texts[0] + 1}."
        )
    return texts


def holds_ids(sample: Sample, column: int) -> bool:
    """Whether a column has only ids, scores or dates: single ASCII words with a digit in them."""
    values = _values(sample, column)
    return bool(values) and all(v.isascii() and " " not in v and re.search(r"\d", v) for v in values)


def _values(sample: Sample, column: int) -> list[str]:
    return [row[column].strip() for row in sample if column < len(row) and row[column].strip()]


def _asked_for(where: str, names: Sequence[str], wanted: Wanted) -> list[int]:
    found = []
    for column in wanted.columns:
        if (position := _find(column, names)) is not None:
            found.append(position)
        elif column.isdecimal():
            raise RobustMTError(f"{where} has no column {column}: --columns counts from 1 to {len(names)}.")
        elif any(names):
            raise RobustMTError(f"{where}: {unknown('column', column, filter(None, names))}")
        else:
            raise RobustMTError(
                f"{where} has no header with the names {', '.join(wanted.columns)}. "
                "Check their spelling, or give numbers, as in --columns 1,2."
            )
    return found


def _find(column: str, names: Sequence[str]) -> int | None:
    if column.isdecimal():
        return int(column) - 1 if 1 <= int(column) <= len(names) else None
    if names.count(column) == 1:
        return names.index(column)
    # `de` also finds the nested `translation.de`.
    found = [i for i, name in enumerate(names) if f".{name.strip()}".lower().endswith(f".{column.lower()}")]
    return found[0] if len(found) == 1 else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def _core(name: str) -> str:
    """A name without its numbers and role words: `pt-br` for `text_pt_BR`."""
    return "-".join(word for word in _words(name) if word not in ROLE_WORDS)


@lru_cache(maxsize=1024)
def _label(name: str, given: tuple[str, ...]) -> str | None:
    if re.search(r"[.!?]\s*$", name):
        return None
    words, core = _words(name), _core(name)
    if not core:
        return min(words, key=lambda word: word in ("text", "sentence", "segment"), default=None)
    ours = [base_language(code) for code in given]
    if core in ours:
        return core
    if words[-1] in ID_WORDS and len(words) <= 2:
        return "id"
    # Nearly every three-letter word is some language's code, so only the major languages count unasked.
    if re.fullmatch(r"[a-z]{2,3}(-[a-z]{2}|-[a-z]{4})?", core) and " " not in name.strip():
        code = base_language(core)
        if code in ours or (len(code) == 2 and langcodes.tag_is_valid(core)):
            return code
    return _language_called(_core(name.partition("(")[0]), ours)


def _language_called(name: str, ours: Sequence[str]) -> str | None:
    """The code for a language's name in English, or for one of our two in either of them."""
    languages = [langcodes.Language.get(code) for code in ours if langcodes.tag_is_valid(code)]
    for language in languages:
        if any(_core(language.display_name(other)) == name for other in languages):
            return language.language
    try:
        code = base_language(str(langcodes.find(name, "en")))
    except LookupError:
        return None
    return code if (code in ours or len(code) == 2) and _core(language_name(code)) == name else None
