"""Which columns of a table hold the source and the references."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

import langcodes

from robust_mt.corpus.contents import Sample, holds_ids, holds_labels, values
from robust_mt.errors import RobustMTError, unknown
from robust_mt.text.languages import base_language, language_name

# Rows that are looked at to work out a table's layout.
SAMPLE_ROWS = 1000

# Within a role, an earlier word wins: `source` over `text`.
SOURCE_WORDS = ("source", "src", "original", "input", "text", "sentence", "segment", "message")
TARGET_WORDS = ("target", "tgt", "trg", "reference", "ref", "translation", "output")
ROLE_WORDS = SOURCE_WORDS + TARGET_WORDS
# Columns that hold something about a text. They all have the label `id`.
ID_WORDS = {"id", "idx", "index", "key", "url", "user", "username", "author", "date", "time", "timestamp"}
ID_WORDS |= {"label", "class", "category", "intent", "sentiment", "score", "lang", "language"}


@dataclass(frozen=True)
class Wanted:
    """What the user asked for: the languages, perhaps columns by name or by number from 1, the encoding."""

    source_lang: str | None = None
    target_lang: str | None = None
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    # The file is one side of a corpus, or a sample of messages: it has one column of text.
    one_side: bool = False

    @property
    def has_names(self) -> bool:
        return any(not column.isdecimal() for column in self.columns)

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(code for code in (self.source_lang, self.target_lang) if code)

    @property
    def bases(self) -> tuple[str | None, str | None]:
        """The source's language and the target's, without region or script."""
        source, target = (code and base_language(code) for code in (self.source_lang, self.target_lang))
        return source, target

    def label(self, name: str) -> str | None:
        """The language or role word that a column's name stands for: `de` for `German`, `ref` for `ref2`."""
        return _label(name, self.languages) if len(name) <= 40 else None

    def is_pair(self, first: str, second: str) -> bool:
        """Whether two parts of a name are our source language and our target language."""
        return (self.label(first), self.label(second)) == self.bases and len(set(self.bases) - {None}) == 2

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
        if self.has_names:
            found = [_find(column, names) for column in self.columns]
            return None if None in found else [i for i in found if i is not None]
        sources = self.matches(names, self.source_lang, SOURCE_WORDS)
        targets = self.matches(names, self.target_lang, TARGET_WORDS)
        # Several references are numbered (`ref1`, `ref2`); `pt_BR` and `pt_PT` are for the user to choose.
        if len(sources) == 1 and len({_core(names[i]) for i in targets}) == 1 and sources[0] not in targets:
            return sources + targets
        return None


def find_columns(
    where: str, names: Sequence[str] | None, width: int, sample: Sample, wanted: Wanted
) -> list[int]:
    """The positions of the source and the references."""
    if wanted.columns:
        return [_asked_for(where, column, names or [""] * width, wanted) for column in wanted.columns]
    return _named(where, names, sample, wanted) if names else _unnamed(where, width, sample, wanted)


def _named(where: str, names: Sequence[str], sample: Sample, wanted: Wanted) -> list[int]:
    labels = [wanted.label(name) for name in names]
    # Only a language's name is taken on trust: `source` may say where a text is from, and `target` its class.
    doubtful = [i for i, label in enumerate(labels) if label in (None, *ROLE_WORDS)]
    ids = [i for i in doubtful if holds_ids(sample, i)]
    others = {*ids, *(i for i in doubtful if holds_labels(sample, i))}
    if found := wanted.by_name([name if i not in others else "" for i, name in enumerate(names)]):
        return found
    texts = [i for i, name in enumerate(names) if name and labels[i] != "id" and i not in others]
    if (found := wanted.by_name(names)) and not wanted.one_side:
        # Short strings may stand beside a long comment, so these are judged against each other alone.
        chosen = [[cell if i in found else "" for i, cell in enumerate(row)] for row in sample]
        if odd := [i for i in found if i in ids or (i in others and holds_labels(chosen, i))]:
            raise _no_translations(where, names, sample, odd, texts)
        return found
    if wanted.one_side and len(sources := wanted.matches(names, wanted.source_lang, SOURCE_WORDS)) == 1:
        known = [i for i in texts if labels[i]]
        texts = sources if known in (sources, []) else texts
    if len(texts) == 1:
        source = wanted.bases[0] or labels[texts[0]]
        if labels[texts[0]] in (None, source, *SOURCE_WORDS, *TARGET_WORDS * wanted.one_side):
            return texts
    if wanted.one_side and len(texts) > 1:
        return texts
    if len(wanted.languages) < 2 and set(labels) - {None, *ROLE_WORDS, "id"}:
        problem = "They are named for languages, so give --source-lang and --target-lang, or --columns"
    else:
        sides = f"{wanted.source_lang or 'the source'} and {wanted.target_lang or 'the target'}"
        problem = f"It is not clear which hold {sides}. Give --columns"
    listed = ", ".join(repr(name) for name in names[:30] if name) or "none"
    raise RobustMTError(
        f"{where} has the columns {listed}. {problem} SOURCE,TARGET (or one column, for source text alone)."
    )


def _unnamed(where: str, width: int, sample: Sample, wanted: Wanted) -> list[int]:
    """With no header: the one or two columns of text, in order."""
    filled = [i for i in range(width) if width <= 2 or values(sample, i)]
    texts = [i for i in filled if not holds_ids(sample, i)] or filled
    labels = [i for i in texts if holds_labels(sample, i)]
    texts = [i for i in texts if i not in labels] or texts
    if wanted.one_side:
        return [i for i in texts if values(sample, i)] or texts[:1]
    if len(texts) > 2:
        raise RobustMTError(
            f"{where} has {len(texts)} columns of text and no header that names the languages. "
            f"Say which are source and target, as in --columns {texts[0] + 1},{texts[1] + 1}."
        )
    if labels and len(texts) == 1:
        raise _no_translations(where, [str(i + 1) for i in range(width)], sample, labels, texts)
    words = re.split(r"[\W_]+", PurePath(where).name)
    if len(texts) == 2 and any(map(wanted.is_pair, words[1:], words)):
        raise RobustMTError(
            f"{where} has no header, and its name puts {wanted.target_lang} before {wanted.source_lang}. "
            f"Say which columns are source and target, as in --columns {texts[1] + 1},{texts[0] + 1}."
        )
    return texts


def _no_translations(
    where: str, names: Sequence[str], sample: Sample, labels: list[int], texts: list[int]
) -> RobustMTError:
    examples = ", ".join(repr(value[:30]) for value in list(dict.fromkeys(values(sample, labels[0])))[:3])
    example = ",".join(names[i] for i in texts[:2]) or "SOURCE,TARGET"
    return RobustMTError(
        f"{where}: column {names[labels[0]]} seems to hold labels or names ({examples}), and no sentences. "
        f"Say which columns to read, as in --columns {example}. One column is source text alone."
    )


def _asked_for(where: str, column: str, names: Sequence[str], wanted: Wanted) -> int:
    if (position := _find(column, names)) is not None:
        return position
    if column.isdecimal():
        raise RobustMTError(f"{where} has no column {column}: --columns counts from 1 to {len(names)}.")
    if any(names):
        raise RobustMTError(f"{where}: {unknown('column', column, filter(None, names))}")
    raise RobustMTError(
        f"{where} has no header with the names {', '.join(wanted.columns)}. "
        "Check their spelling, or give numbers, as in --columns 1,2."
    )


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
        return min(words, key=lambda word: word in ("text", "sentence", "segment", "message"), default=None)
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
