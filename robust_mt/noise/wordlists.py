"""Reads word lists, ours and users': `clean<TAB>variant|variant=weight`, one entry a line."""

import re
from functools import cache
from math import inf
from pathlib import Path

from robust_mt.errors import RobustMTError
from robust_mt.noise.base import warn_once
from robust_mt.noise.rewriting import Lexicon, Rules, mask
from robust_mt.text.entries import Entry, read_entries
from robust_mt.text.scripts import split_letters

LISTS = Path(__file__).parent / "lists"
NOTHING = "∅"
# With a decimal point or comma. 1,000 could be either one or a thousand.
_WEIGHT = re.compile(r"(?![1-9]\d*,\d{3}$)(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][-+]?\d++)?").fullmatch
_SEVERAL = re.compile(r"\w ?[,;] ?\w").search


def _variants(place: str, clean: str, cells: list[str]) -> dict[str, float]:
    variants = {}
    for cell in filter(None, map(str.strip, "|".join(cells).split("|"))):
        text, _, number = map(str.strip, cell.rpartition("="))
        # The = of `=)` and of `>=` starts no weight.
        weighted = bool(text) and (text[-1].isalnum() or any(map(str.isdigit, number)))
        weight = 1.0 if not weighted else float(number.replace(",", ".")) if _WEIGHT(number) else 0.0
        if not 0 < weight < inf:
            raise RobustMTError(
                f"{place}: the weight in {cell[:60]!r} must be a number above 0, as in tmrw=0.5. "
                "A variant that holds = needs a weight after it."
            )
        if re.search(r"=\d", text) if weighted else _SEVERAL(cell) and not _SEVERAL(clean):
            raise RobustMTError(
                f"{place}: {cell[:60]!r} seems to be several variants. Separate them with |, "
                "or put =1 after a variant that holds a comma or a semicolon."
            )
        variants[text if weighted else cell] = weight
    if not variants:
        raise RobustMTError(
            f"{place}: expected a clean phrase, a tab, and variants, as in 'tomorrow<TAB>tmrw=2|2moro', but "
            f"found {clean[:60]!r}. If commas or semicolons separate the columns, name the file .csv."
        )
    return variants


def _check_comments(rows: list[Entry]) -> None:
    """Further columns are comments. Under no header, single words or numbers there may be meant otherwise."""
    cells = [(row.place, row.unnamed[0]) for row in rows if row.unnamed and row.unnamed[0][0] != "#"]
    doubtful = [(place, cell) for place, cell in cells if re.search(r"^\S*$|\||=\s*[\d.]", cell)]
    if 2 * len(doubtful) > len(cells):
        place, cell = doubtful[0]
        raise RobustMTError(
            f"{place}: {cell[:60]!r} in the third column may be a comment, a variant or a weight. Put all "
            "variants in the second column, as in tmrw=2|2moro. Begin a comment with #, or give the columns "
            "the headings clean, variants and comment."
        )


def read_lexicon(path: Path, language: str | None = None, spare_names: bool = False) -> Lexicon:
    rows = read_entries(path, "lexicon")
    entries: dict[str, dict[str, float]] = {}
    protected = []
    for place, clean, cells, _ in rows:
        variants = _variants(place, clean, cells)
        for phrase in (" ".join(part.split()) for part in clean.split("|")):
            if len(split_letters(phrase)) == 1 or re.search(r"=\s*[\d.,]+$", phrase):
                raise RobustMTError(
                    f"{place}: the clean phrase {phrase!r} must hold a letter and no weight. "
                    "It comes first, as in 'tomorrow<TAB>tmrw=2'."
                )
            if spans := mask(phrase)[1]:
                protected.append(
                    f"{place}: {phrase!r} will not be rewritten: noise leaves {spans[0]!r} alone."
                )
            entries.setdefault(phrase, {}).update(variants)
    _check_comments(rows)
    if not entries:
        raise RobustMTError(f"The lexicon {path} is empty. Give it lines such as 'tomorrow<TAB>tmrw|2moro'.")
    if protected:
        warn_once(protected[0] + f" Nor will {len(protected) - 1:,} more." * (len(protected) > 1))
    return Lexicon(entries, language, spare_names)


def _read_rules(path: Path) -> Rules:
    """Spaces and quotes belong to a pattern, so these files are no word lists."""
    rows = (line.split("\t") for line in path.read_text("utf-8").split("\n") if line and line[0] != "#")
    rules = {pattern: _variants(str(path), pattern, cells) for pattern, *cells in rows}
    return Rules(
        {p: {text.replace(NOTHING, ""): w for text, w in found.items()} for p, found in rules.items()}
    )


def as_lexicon(lexicon: str | Path | Lexicon | None, language: str | None) -> Lexicon | None:
    return read_lexicon(Path(lexicon), language) if isinstance(lexicon, str | Path) else lexicon


@cache
def built_in(name: str, language: str | None) -> Lexicon | Rules | None:
    """A language's list for an operation. Files named `*.rules.tsv` hold regular expressions, not phrases."""
    for folder in (LISTS / (language or "any"), LISTS / "any"):
        if (path := folder / f"{name}.tsv").is_file():
            return read_lexicon(path, language, spare_names=True)
        if (path := folder / f"{name}.rules.tsv").is_file():
            return _read_rules(path)
    return None


def listed_languages() -> list[str]:
    return sorted(folder.name for folder in LISTS.iterdir() if folder.is_dir() and folder.name != "any")
