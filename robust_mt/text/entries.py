"""The rows of a word list, such as a lexicon or a glossary: a phrase, and what stands for it."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from robust_mt.errors import RobustMTError
from robust_mt.text.languages import base_language, language_name

HEADER_ROWS = 20
# What a header may call the first column and the second.
HEADINGS = (
    r"clean|phrase|word|term|source|src|standard|correct(?:ed)?|normali[sz]ed|original",
    r"variant|noisy|typed|slang|typo|misspelling|replacement|target|tgt|translation",
)
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*').fullmatch
_OPEN_QUOTE = re.compile(r'(?:^|[\t,;]) *+"[^"\t]*+(?:\t|$)').search
# Some glossaries end each row with its two languages.
_DIRECTION = re.compile(r"[a-z]{2}(?:-\w+)? [a-z]{2}(?:-\w+)?", re.IGNORECASE).fullmatch
# After a lone #, the rest of a cell is a comment.
_COMMENT = re.compile(r"(?<!\S)#\s++[^|=].*")

Rows = list[tuple[int, list[str]]]


class Entry(NamedTuple):
    place: str
    phrase: str
    # The second column, and any other that a header gives the same name. Empty cells are left out.
    values: list[str]
    # The cells of further columns that no header names.
    unnamed: list[str]


def read_entries(path: Path, kind: str, languages: Sequence[str] = ()) -> list[Entry]:
    """Read tab-separated or `.csv` rows, without titles, header, blank rows and comments after `#`.

    `kind` is the list's name in messages. A header may name the columns for the two `languages`.
    """
    rows = _rows(path, kind)
    if languages and all(_DIRECTION(" ".join(cells[2:])) for _, cells in rows):
        rows = [(n, cells[:2]) for n, cells in rows if [_side(c, languages) for c in cells[2:]] == [0, 1]]
    first, seconds, named = 0, [1], False
    for at, (number, cells) in enumerate(rows[:HEADER_ROWS]):
        sides = [_side(cell, languages) for cell in cells]
        if 0 not in sides or 1 not in sides:
            continue
        if all(sum(map(bool, above)) == 1 for _, above in rows[:at]):
            first, seconds = sides.index(0), [i for i, side in enumerate(sides) if side == 1]
            rows, named = rows[at + 1 :], True
        elif _side(cells[sides.index(0)], ()) == 0:
            raise RobustMTError(
                f"{path}, line {number}: this seems to be a header. Remove the rows above it."
            )
        break
    if languages and rows and not named:
        rows = rows[_half_header(path, *rows[0], languages) :]
    return [
        Entry(
            f"{path}, line {number}",
            "".join(cells[first : first + 1]),
            [cells[i] for i in seconds if i < len(cells) and cells[i]],
            [] if named else list(filter(None, cells[2:])),
        )
        for number, cells in rows
    ]


def _half_header(path: Path, number: int, cells: list[str], languages: Sequence[str]) -> bool:
    """Whether a first row heads a list of bare terms. One like `en, fr` may head the wrong translations."""
    sides = [_side(cell, languages) for cell in cells if cell]
    if len(sides) == 1:
        return bool(re.fullmatch(r"(?:source )?terms?", cells[0].lower()))
    if None in sides[:2] and set(sides[:2]) != {None}:
        raise RobustMTError(
            f"{path}, line {number}: this may be a header, but not for {' and '.join(languages)}. "
            "Give the columns the headings term and translation."
        )
    return False


def _side(cell: str, languages: Sequence[str]) -> int | None:
    for side, heading in enumerate(HEADINGS):
        if re.fullmatch(rf"(?:{heading})s?(?:[ _](?:phrase|term|text|word)s?)?[ _]?\d*", cell.lower()):
            return side
    for side, code in enumerate(map(base_language, languages)):
        names = [language_name(code, other).lower() for other in ("en", *languages)]
        if cell.lower() in names or (len(cell) < 9 and base_language(cell) == code):
            return side
    return None


def _rows(path: Path, kind: str) -> Rows:
    if not path.exists() or path.is_dir():
        raise RobustMTError(f"There is no {kind} file {path}.")
    try:
        # A phrase pasted from a page or a Mac's file name must match the text that people type.
        text = normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        text = "\0"
    # UTF-16 with no byte-order mark decodes, but is full of NULs.
    if "\0" in text or text.startswith("<?xml"):
        raise RobustMTError(f"The {kind} {path} is not plain UTF-8 text. Save it as UTF-8, in TSV or CSV.")
    numbered = enumerate((line.removeprefix("\ufeff") for line in text.split("\n")), 1)
    lines = [(n, line) for n, line in numbered if not line.lstrip(' "').startswith(("#", "```", "sep="))]
    for number, line in lines:
        if any(cell.count('"') % 2 for cell in line.split("\t")) and _OPEN_QUOTE(line):
            raise RobustMTError(f"{path}, line {number}: a quote is not closed. Keep each entry on one line.")
    if path.suffix.lower() == ".csv" and "\t" not in text:
        rows = max((_split(path, lines, separator) for separator in ";,"), key=_rows_in_columns)
        _check_commas(path, lines, rows)
    else:
        rows = [(n, [_unquote(cell) for cell in line.split("\t")]) for n, line in lines]
    rows = [(n, [_COMMENT.sub("", cell).strip() for cell in cells]) for n, cells in rows]
    return [(n, cells) for n, cells in rows if any(cells)]


def _split(path: Path, lines: list[tuple[int, str]], separator: str) -> Rows:
    """Line by line, so that an open quote swallows no entry."""
    try:
        return [
            (n, next(csv.reader([line], delimiter=separator, skipinitialspace=True))) for n, line in lines
        ]
    except csv.Error as error:
        raise RobustMTError(f"{path} is not a list of phrases: {error}.") from None


def _check_commas(path: Path, lines: list[tuple[int, str]], rows: Rows) -> None:
    """Where semicolons separate columns, a spreadsheet saves one column with no quotes round `Acme, Inc.`."""
    split = [(n, line) for (n, line), (_, cells) in zip(lines, rows, strict=True) if len(cells) > 1]
    if 0 < len(split) <= sum(len(cells) == 1 for _, cells in rows) and all(", " in line for _, line in split):
        raise RobustMTError(
            f"{path}, line {split[0][0]}: the comma may end a cell or be a part of it. "
            "Save the list as .tsv, with tabs between its columns."
        )


def _rows_in_columns(rows: Rows) -> int:
    return sum(len(cells) > 1 for _, cells in rows)


def _unquote(cell: str) -> str:
    """Spreadsheets put quotes round a cell that holds a comma or a quote."""
    return quoted[1].replace('""', '"') if (quoted := _QUOTED(cell)) else cell
