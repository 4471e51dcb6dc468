"""Which texts a table's row gives: its columns, its own languages, and whether it is marked as bad."""

import re
from collections.abc import Sequence
from functools import lru_cache

import langcodes

from robust_mt.corpus.columns import SOURCE_WORDS, TARGET_WORDS, Wanted, find_columns
from robust_mt.corpus.contents import Sample, holds_ids, is_sentence, values
from robust_mt.corpus.rows import Skipped
from robust_mt.errors import RobustMTError
from robust_mt.text.languages import base_language

_LANGUAGE = r"(?:lang|language|locale|lng)(?:code|id)?"
# Columns that say something about their row, by their names without case or punctuation.
_ABOUT = {
    "from": rf"(?:src|source|from){_LANGUAGE}|{_LANGUAGE}(?:src|source|from|1)|sl",
    "to": rf"(?:tgt|trg|target|to|dest){_LANGUAGE}|{_LANGUAGE}(?:tgt|trg|target|to|2)|tl",
    "pair": r"lp|(?:lang|language)?pair|langs|languages|(?:translation)?direction",
    "language": rf"{_LANGUAGE}|iso639\d",
    "bad": r"(?:is)?(?:bad|canary|invalid|rejected|excluded?|skip|fuzzy|obsolete)"
    r"(?:source|src|target|tgt|translation|reference|pair|row|segment)?",
    "id": r"(?:seg|segment|sentence)?id",
}
_CODE = r"[a-zA-Z]{2,3}(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*"
_is_code = re.compile(_CODE).fullmatch
_PAIR = re.compile(rf"({_CODE}|[A-Z][a-z]+) ?(?:-?>|→|to|[-_2:/]) ?({_CODE}|[A-Z][a-z]+)").fullmatch
_TRUE = {"true", "1", "1.0", "yes", "y", "x"}


def code_columns(sample: Sample, wanted: Wanted) -> list[int]:
    """The columns that have a language's code in every row, one of ours among them."""
    rows = [row for row in sample if "".join(row).strip()]
    ours = set(map(base_language, wanted.languages or ["en"]))
    cells = (values(rows, column) for column in range(min(map(len, rows), default=0)))
    found = {
        i: codes for i, codes in enumerate(cells) if len(codes) == len(rows) and all(map(_is_code, codes))
    }
    found = {i: codes for i, codes in found.items() if all(langcodes.tag_is_valid(c) for c in set(codes))}
    # A header has our codes in one row only, and many short words are codes too.
    with_ours = sum(any(base_language(row[i].strip()) in ours for i in found) for row in rows)
    has_text = any(is_sentence(cell) for row in rows for cell in row)
    return list(found) if has_text and with_ours >= min(2, len(rows)) else []


@lru_cache(maxsize=4096)
def _fits(cell: str, code: str | None, wanted: Wanted) -> bool:
    """Whether a cell names this language, or none at all. `pt_PT` is not `pt_BR`, but either is `pt`."""
    is_code = bool(_is_code(cell)) and langcodes.tag_is_valid(cell) and cell.lower() not in ("und", "unk")
    language = base_language(cell) if is_code else wanted.label(cell)
    if not code or language is None or not (is_code or len(language) == 2):
        return True
    if language != base_language(code) or not (is_code and langcodes.tag_is_valid(code)):
        return language == base_language(code)
    given, asked = langcodes.Language.get(cell), langcodes.Language.get(code)
    regions = {given.territory, asked.territory} - {None, "XX"}
    return code == wanted.source_lang or len(regions) < 2 > len({given.script, asked.script} - {None})


class Layout:
    """A table's layout, from its column names (None if it has none) and a sample of its rows."""

    def __init__(self, where: str, names: Sequence[str] | None, width: int, sample: Sample, wanted: Wanted):
        self.where, self.wanted = where, wanted
        names = names or _implied_names(width, sample, wanted)
        self.columns = find_columns(where, names, width, sample, wanted)
        plain = [re.sub(r"[\W_]", "", name.lower()) for name in names or ()]
        self.about = {
            role: found
            for role, form in _ABOUT.items()
            if (found := [i for i, n in enumerate(plain) if i not in self.columns and re.fullmatch(form, n)])
        }
        if wanted.one_side and len(self.columns) > 1:
            raise RobustMTError(
                f"{where} has several columns of text, where one is wanted. Save that one alone. "
                "SOURCE,TARGET takes the two sides of one corpus: separate corpora with spaces."
            )
        if wanted.one_side and not names:
            self.about["id"] = [i for i in range(width) if i not in self.columns and holds_ids(sample, i)]
        first = wanted.label(names[self.columns[0]]) if names else None
        # A column that is named for its language has that language in every row.
        self.has_directions = first in (None, *SOURCE_WORDS, *TARGET_WORDS) and bool(
            self.about.keys() & {"from", "to", "pair", "language"}
        )
        self.blank = ["", ""] if wanted.one_side else Skipped(len(self.columns))
        self.step = -1 if first in TARGET_WORDS else 1
        self.direction: tuple[str, ...] | None = None

    def texts(self, cells: Sequence[str]) -> list[str]:
        """The source and references, or `Skipped`. For one side: its text, perhaps empty, and its id."""
        texts = [cells[i] for i in self.columns]
        bad = "bad" in self.about and any(cells[i].strip().lower() in _TRUE for i in self.about["bad"])
        if self.wanted.one_side:
            return ["" if bad else texts[0], self._cell(cells, "id")]
        if bad:
            return Skipped(len(texts), "as marked bad")
        return self._directed(cells, texts) if self.has_directions else texts

    def _cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self.about[role][0]].strip() if self.about.get(role) else ""

    def _directed(self, cells: Sequence[str], texts: list[str]) -> list[str]:
        wanted, pair = self.wanted, _PAIR(self._cell(cells, "pair"))
        named = pair.groups() if pair else (self._cell(cells, "from"), self._cell(cells, "to"))
        source, target = named[:: self.step]
        ours = wanted.source_lang, wanted.target_lang if texts[1:] else None
        if len(wanted.languages) < 2 and texts[1:] and source and target:
            self._check_direction(source, target)
        # A lone language may be that of either side.
        language = self._cell(cells, "language")
        if _fits(language, ours[0], wanted) or (texts[1:] and _fits(language, ours[1], wanted)):
            if _fits(source, ours[0], wanted) and _fits(target, ours[1], wanted):
                return texts
            if len(texts) == 2 and _fits(target, ours[0], wanted) and _fits(source, ours[1], wanted):
                return texts[::-1]
        return Skipped(len(texts), "in other languages")

    def _check_direction(self, *languages: str) -> None:
        direction = tuple(map(base_language, languages))
        self.direction = self.direction or direction
        if direction != self.direction:
            raise RobustMTError(
                f"{self.where} has rows in {'-'.join(self.direction)} and in {'-'.join(direction)}. "
                "Choose with --source-lang and --target-lang."
            )


def _implied_names(width: int, sample: Sample, wanted: Wanted) -> list[str] | None:
    """Names for rows that give each text's language, as `deu eng TEXT TEXT` or `1 deu TEXT 2 eng TEXT` do."""
    codes = [] if wanted.columns else code_columns(sample, wanted)
    texts = [i for i in range(width) if codes and i not in codes and values(sample, i)]
    texts = [i for i in texts if not holds_ids(sample, i)]
    if not 0 < len(codes) == len(texts) <= 2:
        return None
    names = dict(zip(codes, ["src_lang", "tgt_lang"], strict=False))
    names |= zip(texts, ["source", "target"], strict=False)
    return [names.get(i, "") for i in range(width)]
