"""Reads word lists, ours and users': `clean<TAB>variant|variant=weight`, one entry a line."""

import logging
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from unicodedata import normalize

from robust_mt.errors import RobustMTError
from robust_mt.noise.protect import MASK, mask
from robust_mt.noise.rewriting import Lexicon, Rules
from robust_mt.text.scripts import split_letters

logger = logging.getLogger(__name__)

LISTS = Path(__file__).parent / "lists"
NOTHING = "∅"
_WEIGHTED = re.compile(r"(.+?)\s*=\s*(\d*\.?\d+)").fullmatch
_QUOTED = re.compile(r'^"(.*)"$')  # Spreadsheets put quotes round a cell that holds a comma.


def _rows(path: Path) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Each entry's place (for messages), clean side and variants."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise RobustMTError(f"The lexicon {path} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        place = f"{path}, line {number}"
        clean, *cells = (_QUOTED.sub(r"\1", cell) for cell in line.split("\t"))
        variants = {}
        for cell in filter(None, map(str.strip, "|".join(cells).split("|"))):
            text, weight = match.groups() if (match := _WEIGHTED(cell)) else (cell, "1")
            variants[text] = float(weight)
        if not variants or not all(variants.values()) or MASK in line:
            raise RobustMTError(
                f"{place}: expected a clean phrase, a tab, and variants with weights above 0, "
                f"as in 'tomorrow<TAB>tmrw=2|2moro', but found {line[:60]!r}."
            )
        yield place, clean, variants


def read_lexicon(path: Path, spare_names: bool = False) -> Lexicon:
    if not path.is_file():
        raise RobustMTError(f"There is no lexicon file {path}.")
    entries: dict[str, dict[str, float]] = {}
    for place, clean, variants in _rows(path):
        # A phrase pasted from a page or a Mac's file name must match the text that people type.
        for phrase in (" ".join(part.split()) for part in normalize("NFC", clean).split("|")):
            if len(split_letters(phrase)) == 1:
                raise RobustMTError(f"{place}: the clean phrase {phrase!r} must hold a letter.")
            if spans := mask(phrase)[1]:
                logger.warning(f"{place}: {phrase!r} will not be rewritten: noise leaves {spans[0]!r} alone.")
            entries.setdefault(phrase, {}).update(variants)
    if not entries:
        raise RobustMTError(f"The lexicon {path} is empty. Give it lines such as 'tomorrow<TAB>tmrw|2moro'.")
    return Lexicon(entries, spare_names)


def as_lexicon(lexicon: str | Path | Lexicon | None) -> Lexicon | None:
    return read_lexicon(Path(lexicon)) if isinstance(lexicon, str | Path) else lexicon


@cache
def built_in(name: str, language: str | None) -> Lexicon | Rules | None:
    """A language's list for an operation. Files named `*.rules.tsv` hold regular expressions, not phrases."""
    for folder in (LISTS / (language or "any"), LISTS / "any"):
        if (path := folder / f"{name}.tsv").is_file():
            return read_lexicon(path, spare_names=True)
        if (path := folder / f"{name}.rules.tsv").is_file():
            return Rules(
                {
                    pattern: {text.replace(NOTHING, ""): weight for text, weight in variants.items()}
                    for _, pattern, variants in _rows(path)
                }
            )
    return None


def listed_languages() -> list[str]:
    return sorted(folder.name for folder in LISTS.iterdir() if folder.is_dir() and folder.name != "any")
