"""Which of a table's first rows, if any, names its columns."""

from collections.abc import Sequence

from robust_mt.corpus.columns import ROLE_WORDS, Wanted
from robust_mt.corpus.contents import Sample, holds_ids, is_sentence
from robust_mt.corpus.layout import code_columns
from robust_mt.errors import RobustMTError
from robust_mt.text.languages import base_language

# A header is looked for this far down, below any titles.
HEADER_ROWS = 20


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def names_one_column(cell: str, wanted: Wanted) -> bool:
    # Not just any language: a first row of `hi` or `no` is text.
    ours = map(base_language, wanted.languages or ["en"])
    return cell.strip() in wanted.columns or wanted.label(cell) in (*ours, *ROLE_WORDS)


def find_header(where: str, sample: Sample, width: int, wanted: Wanted) -> int | None:
    top = sample[:HEADER_ROWS]
    start = next((row for row, cells in enumerate(top) if filled(cells)), None)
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
        return start if names_one_column(top[start][0], wanted) else None
    for row, cells in enumerate(top):
        if row > start and any(filled(above) >= filled(cells) for above in top[:row]):
            continue
        if _has_headings(cells, wanted):
            return row
    # A word above a column of ids is a header, whatever it says.
    below = sample[start + 1 :]
    ids = [i for i in range(len(top[start])) if holds_ids(below, i)]
    if len(below) > 1 and 0 < len(ids) < len(top[start]) and not holds_ids([top[start]], ids[0]):
        return None if any(map(is_sentence, top[start])) and filled(top[start]) > 2 else start
    return None


def _has_headings(cells: Sequence[str], wanted: Wanted) -> bool:
    labels = {wanted.label(cell) for cell in cells} - {None}
    # Many short words are also codes: `it` and `es` are a pair.
    ours = {*map(base_language, wanted.languages), *ROLE_WORDS, "id"}
    if len(labels) > 1 and (labels & ours or len(wanted.languages) < 2 or len("".join(cells)) > 8):
        return True
    return any(cell.strip().lower() in wanted.languages for cell in cells)


def _only_titles_above(where: str, rows: Sample, columns: list[int], wanted: Wanted) -> bool:
    """Whether the last row is a header. Below other pairs, `Input, Output` is a pair like them."""
    *above, last = rows
    if wanted.columns:
        columns = [int(column) - 1 for column in wanted.columns]
    cells = [[row[i] for i in columns if i < len(row)] for row in above]
    pairs = [row for row in cells if filled(row) == len(columns) and not holds_ids([row], len(row) - 1)]
    if not pairs or (len(columns) == 1 and not any(filled(row) > 1 for row in above)):
        return True
    are_codes = any(cell.strip().lower() in map(base_language, wanted.languages) for cell in last)
    if any(all(map(is_sentence, row)) for row in pairs):
        if not are_codes or wanted.columns:
            return False
    elif are_codes or not filled(above[-1]):
        return True
    elif wanted.columns:
        return False
    names = ",".join(last[i].strip() for i in columns)
    raise RobustMTError(
        f"{where}, row {len(rows)}: {names} may be a header or a pair. To leave out the rows above it, give "
        f"--columns {names!r}. To read every row, give numbers, as in --columns 1,2."
    )
