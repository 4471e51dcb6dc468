"""Bytes to lines of text. Imports nothing heavy, so that commands which read standard input start at once."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from robust_mt.errors import RobustMTError

# UTF-16 with no mark can pass for UTF-8. Every other byte is then 0, or 3 to 6 for Greek to Arabic.
_WIDE_LETTERS = re.compile(r"[^\0][\0\3-\6]").findall


def read_lines(stream: IO[bytes], name: str, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of a binary stream as they arrive, without their ends or byte-order marks.

    LF and CRLF end a line: taking U+2028, U+0085 or a stray CR for one would shift one side of a corpus.
    CR does so only in a text that has no other line ends. The stream is left open.
    """
    try:
        text = io.TextIOWrapper(stream, encoding=encoding, newline="\n")
    except LookupError:
        raise RobustMTError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    done = 0
    try:
        for line in _ended(text):
            if ("\0" in line or not done) and len(_WIDE_LETTERS(line)) >= max(2, len(line) // 4):
                raise UnicodeError
            done += 1
            # Files joined with `cat` have a mark wherever one of them began.
            yield line.rstrip("\r\n").removeprefix("\ufeff")
    except UnicodeError as error:
        # The decoder works a block ahead of the lines that it has handed over.
        ahead = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
        raise RobustMTError(
            f"{name}, line {done + ahead + 1}: this is not {encoding} text. Save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252, utf-16 or (with no byte-order mark) utf-16-le."
        ) from None
    finally:
        if not stream.closed:
            text.detach()


def _ended(text: io.TextIOWrapper) -> Iterator[str]:
    head = list(islice(text, 1))
    parts = "".join(head).removesuffix("\n").removesuffix("\r").split("\r")
    # For one stray CR, a pipe's second line is not waited for: its writer may be waiting for our answer.
    if len(parts) > 2 or (len(parts) == 2 and (text.seekable() or not head[0].endswith("\n"))):
        head = [*head, *second] if (second := list(islice(text, 1))) else parts
    return chain(head, text)
