"""A file's format, by its name. Those that hold markup are refused, by their name or by their first lines."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from robust_mt.errors import RobustMTError

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}

_TMX, _XLIFF, _PO = "a translation memory (TMX)", "a translation memory (XLIFF)", "a gettext catalogue (PO)"
_SUBTITLES, _MARKUP, _DOCUMENT = "a subtitle file", "markup (XML, SGML or HTML)", "a formatted document"
_STRINGS, _ARCHIVE = "a file of resource strings", "an archive or a workbook"
_SUFFIXES = {
    _TMX: "tmx",
    _XLIFF: "xlf xliff sdlxliff mqxliff mqxlz mxliff txlf",
    "a translation memory or a term base": "sdltm sdltb tbx ttx",
    _PO: "po pot",
    "a workbook": "xlsx xlsm xlsb xls ods numbers",
    _SUBTITLES: "srt vtt",
    _MARKUP: "xml sgm sgml html htm xhtml resx",
    _STRINGS: "properties strings xcstrings yaml yml",
    _DOCUMENT: "docx doc odt rtf pdf pptx epub",
    "an archive": "zip tar tgz 7z rar sdlppx sdlrpx",
}
UNREADABLE = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# What no file of sentences has among its first lines.
_SIGNS = {
    _TMX: r"\A(?:<[?!][^<]*+)*+<tmx\b|^<tuv\s",
    _XLIFF: r"\A(?:<[?!][^<]*+)*+<xliff\b|^<trans-unit\s",
    _MARKUP: r"\A<(?:\?xml|!doctype|html)\b|"
    r"^<(?:seg|doc|chapter|speaker|(?:src|ref|tst)set)\s+\w+=|^<talkid>",
    _PO: r'^msgstr(?:\[\d\])? "',
    _SUBTITLES: r"^[\d:]{5,8}[,.]\d{3} --> \d",
    _STRINGS: r'^"[^"\n]++" ?= ?".*";$',
    _DOCUMENT: r"\A(?:%PDF-|\{\\rtf)|^\|(?: ?:?-{3,}+:? ?\|){2,}$",
    _ARCHIVE: r"\APK\x03\x04",
}
# Tags alone, or one element. Those that format text are no structure: strings to translate hold them.
_STRUCTURE = re.compile(
    r"(?:</?[a-z][^<>]*+>\s*+)++"
    r"|<(?!(?:[abgiupq]|em|strong|span|font|li|h\d|div|td|label|code|link|bold)\b)([a-z][\w:-]*+)[^\t]*</\1>",
    re.IGNORECASE,
).fullmatch


def uncompressed_name(path: str | Path) -> str:
    file = PurePath(path)
    return file.stem if file.suffix.lower() in DECOMPRESSORS else file.name


def file_format(path: str | Path) -> str:
    """The suffix that names the format: `.tsv` for `a.TSV.gz`."""
    return PurePath(uncompressed_name(path)).suffix.lower()


def check_content(path: str, lines: Sequence[str]) -> None:
    """`lines` are the file's first, stripped and not empty."""
    start = "\n".join(lines)
    kind = next((kind for kind, sign in _SIGNS.items() if re.search(sign, start, re.I | re.M)), None)
    structure = [_STRUCTURE(line) is not None for line in lines]
    if kind or 2 * sum(structure) > len(lines) or (sum(structure) > 1 and structure[0]):
        raise refusal(path, kind or _MARKUP, "its lines are no sentences")


def refusal(path: str, kind: str, reason: str) -> RobustMTError:
    return RobustMTError(
        f"{path} is {kind}, and {reason}. Unpack or export its texts as plain text, TSV, CSV or JSON Lines."
    )
