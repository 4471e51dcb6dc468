"""TSV and CSV, as corpora and spreadsheets have them: the dialect, the header, the rows. Cells are text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from robust_mt.corpus.columns import ROLE_WORDS, SAMPLE_ROWS, Wanted
from robust_mt.corpus.contents import Sample, holds_ids, is_sentence
from robust_mt.corpus.layout import Layout, code_columns
from robust_mt.corpus.rows import Numbered, Skipped
from robust_mt.errors import RobustMTError
from robust_mt.text.languages import base_language

# A header is looked for this far down, below any titles.
HEADER_ROWS = 20
# Rarest in prose first, which settles ties.
SEPARATORS = "\t;,"
ESCAPED_CELL = re.compile(r'"[^"]*(?:""[^"]*)+"')


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool

    def split(self, where: str, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line number and cells."""
        if not self.quoted:
            for number, line in enumerate(lines, 1):
                cells = line.split(self.separator)
                yield number, [_unescape(cell) for cell in cells] if '""' in line else cells
            return
        ended = (line.replace("\r", " ") + "\n" for line in lines)
        reader = csv.reader(ended, delimiter=self.separator, skipinitialspace=True, strict=True)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise RobustMTError(
                f"{where}, line {number}: a quoted cell does not end properly ({error}). "
                'Close the quote, and write a quote inside a cell as "".'
            ) from None

    def sample(self, lines: Sequence[str]) -> list[list[str]]:
        """The rows before the first error: the lines may end inside a cell, or be of another dialect."""
        rows: list[list[str]] = []
        with suppress(RobustMTError):
            rows.extend(cells for _, cells in self.split("", lines))
        return rows


def read_delimited(where: str, lines: Iterator[str], separator: str, wanted: Wanted) -> Iterator[Numbered]:
    """Yield the wanted cells of each row. `separator` is the one that the file's name promises."""
    head = list(islice(lines, SAMPLE_ROWS))
    dialect = _choose_dialect(where, head, separator, wanted)
    rows = dialect.split(where, chain(head, lines))
    first = list(islice(rows, SAMPLE_ROWS))
    sample = [cells for _, cells in first]
    width, names = _usual_width(sample), None
    if (header := _find_header(where, sample, width, wanted)) is None:
        layout = Layout(where, None, width, sample, wanted)
    else:
        names, width = sample[header], len(sample[header])
        layout = Layout(where, [name.strip() for name in names], width, sample[header + 1 :], wanted)
        titles = [] if wanted.one_side else [number for number, cells in first[:header] if _filled(cells)]
        yield from ((number, Skipped(0, "above the header")) for number in titles)
        del first[: header + 1]
    # A separator after the header's last name must not hide a row that has slipped to the right.
    named = [i for i, name in enumerate(names or ()) if name.strip()]
    limit = max(*layout.columns, *named) + 1 if names else width
    for number, cells in chain(first, rows):
        if not "".join(cells).strip() or cells == names:
            yield number, layout.blank
            continue
        if len(cells) > limit and _filled(cells[limit:]):
            raise RobustMTError(
                f"{where}, line {number}: {len(cells)} cells in a table of {limit} columns. "
                f"If a text holds {dialect.separator!r}, remove that or save the table as CSV with quotes."
            )
        if len(cells) < limit:
            if not dialect.quoted and "".join(cells).count('"') % 2:
                raise RobustMTError(
                    f"{where}, line {number}: a quoted cell seems to run over several lines. "
                    "Join them, or save the table as CSV."
                )
            if names is None and dialect.separator != "\t":
                raise RobustMTError(
                    f"{where}, line {number}: fewer cells than the other rows. Mend or remove the line. "
                    "If each line is one source text, name the file .txt."
                )
            cells += [""] * (limit - len(cells))
        yield number, layout.texts(cells)


def _unescape(cell: str) -> str:
    """Undo a spreadsheet's quoting of a cell that holds a quote. Nobody types text of that shape."""
    return cell[1:-1].replace('""', '"') if ESCAPED_CELL.fullmatch(cell) else cell


def _usual_width(sample: Sample) -> int:
    widths = Counter(len(cells) for cells in sample if _filled(cells))
    return max(widths, key=lambda width: (widths[width], width > 1, -width), default=1)


def _fit(sample: Sample, head: Sequence[str]) -> float:
    """How well a dialect suits the lines: 1 if it parses them all, into rows of one width."""
    width, rows = _usual_width(sample), [cells for cells in sample if _filled(cells)]
    regular = sum(len(cells) >= width and not _filled(cells[width:]) for cells in rows)
    parsed = sum("".join(cells).count("\n") + 1 for cells in sample)
    return regular * parsed / max(len(rows) * len(head), 1)


def _tab_dialect(head: Sequence[str]) -> Dialect:
    """In a corpus's TSV a quote is text. It is syntax only where the file makes no sense otherwise."""
    plain, quoted = Dialect("\t", quoted=False), Dialect("\t", quoted=True)
    cells = [cell for line in head for cell in line.split("\t") if cell.strip()]
    if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):
        return quoted
    return quoted if _fit(plain.sample(head), head) < _fit(quoted.sample(head), head) == 1 else plain


def _choose_dialect(where: str, head: Sequence[str], promised: str, wanted: Wanted) -> Dialect:
    dialects = {s: _tab_dialect(head) if s == "\t" else Dialect(s, quoted=True) for s in SEPARATORS}
    if promised == "\t" and any("\t" in line for line in head):
        return dialects["\t"]
    samples = {s: dialect.sample(head) for s, dialect in dialects.items()}
    for separator, sample in samples.items():
        if any(len(cells) > 1 and wanted.by_name(cells) for cells in sample[:HEADER_ROWS]):
            return dialects[separator]
    fits = {s: _fit(sample, head) for s, sample in samples.items() if _usual_width(sample) > 1}
    best = max(fits, key=fits.__getitem__, default=promised)
    if promised == "\t":
        if fits.get(best) == 1 and len(samples[best]) > 1 and wanted.columns != ("1",):
            raise RobustMTError(
                f"{where} has no tabs, but {best!r} in every row. If that separates columns, name the file "
                ".csv. If each line is one source text, give --columns 1."
            )
        return dialects["\t"]
    # Under a header of one name, commas are text: spreadsheets that separate with `;` do not quote them.
    if head and _names_one_column(head[0], wanted) and not set(head[0]) & set(SEPARATORS):
        return Dialect("\t", quoted=True) if fits.get(best, 0) < 1 else dialects[best]
    return dialects[best]


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _names_one_column(cell: str, wanted: Wanted) -> bool:
    # Not just any language: a first row of `hi` or `no` is text.
    ours = map(base_language, wanted.languages or ["en"])
    return cell.strip() in wanted.columns or wanted.label(cell) in (*ours, *ROLE_WORDS)


def _find_header(where: str, sample: Sample, width: int, wanted: Wanted) -> int | None:
    top = sample[:HEADER_ROWS]
    start = next((row for row, cells in enumerate(top) if _filled(cells)), None)
    if start is None or code_columns(sample, wanted):
        return None
    for row, cells in enumerate(top):
        if (columns := wanted.by_name(cells)) is None:
            continue
        if wanted.has_names:
            return row
        if not _only_titles_above(where, top[: row + 1], columns, wanted):
            break
        # `Source, Target` may stand above `en, de`.
        below = top[row + 1] if row + 1 < len(top) else []
        roles = [wanted.label(cells[i]) in ROLE_WORDS for i in columns]
        if all(roles) and sorted(wanted.by_name(below) or ()) == sorted(columns):
            return row + all(wanted.label(below[i]) not in ROLE_WORDS for i in columns)
        return row
    if width == 1:
        return start if _names_one_column(top[start][0], wanted) else None
    for row, cells in enumerate(top):
        if row > start and any(_filled(above) >= _filled(cells) for above in top[:row]):
            continue
        if _has_headings(cells, wanted):
            return row
    # A word above a column of ids is a header, whatever it says.
    body = sample[start + 1 :]
    ids = [i for i in range(len(top[start])) if holds_ids(body, i)]
    if len(body) > 1 and 0 < len(ids) < len(top[start]) and not holds_ids([top[start]], ids[0]):
        return None if any(map(is_sentence, top[start])) and _filled(top[start]) > 2 else start
    return None


def _has_headings(cells: Sequence[str], wanted: Wanted) -> bool:
    labels = {wanted.label(cell) for cell in cells} - {None}
    # Many short words are also codes: `it` and `es` are a pair.
    ours = {*wanted.bases, *ROLE_WORDS, "id"}
    if len(labels) > 1 and (labels & ours or len(wanted.languages) < 2 or len("".join(cells)) > 8):
        return True
    return any(cell.strip().lower() in wanted.languages for cell in cells)


def _only_titles_above(where: str, rows: Sample, columns: list[int], wanted: Wanted) -> bool:
    """Whether the last row is a header. Below other pairs, `Input, Output` is a pair like them."""
    *above, last = rows
    if wanted.columns:
        columns = [int(column) - 1 for column in wanted.columns]
    cells = [[row[i] for i in columns if i < len(row)] for row in above]
    pairs = [row for row in cells if _filled(row) == len(columns) and not holds_ids([row], len(row) - 1)]
    if not pairs or (len(columns) == 1 and not any(_filled(row) > 1 for row in above)):
        return True
    are_codes = all(cell.strip().lower() in wanted.bases for i, cell in enumerate(last) if i in columns)
    if any(all(map(is_sentence, row)) for row in pairs):
        if not are_codes or wanted.columns:
            return False
    elif are_codes or not _filled(above[-1]):
        return True
    elif wanted.columns:
        return False
    names = ",".join(last[i].strip() for i in columns)
    raise RobustMTError(
        f"{where}, row {len(rows)}: {names} may be a header or a pair. To leave out the rows above it, give "
        f"--columns {names!r}. To read every row, give numbers, as in --columns 1,2."
    )
