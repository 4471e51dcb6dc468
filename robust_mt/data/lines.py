"""Bytes to lines of text. Imports nothing heavy, so that commands which read standard input start at once."""

import io
from collections.abc import Iterator
from typing import IO

from robust_mt.errors import RobustMTError


def read_lines(stream: IO[bytes], name: str, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of a binary stream as they arrive, without their ends or byte-order marks.

    Only LF and CRLF end a line: taking U+2028, U+0085 or a lone CR for one would shift one side of a corpus.
    The stream is left open.
    """
    try:
        text = io.TextIOWrapper(stream, encoding=encoding, newline="\n")
    except LookupError:
        raise RobustMTError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    done = 0
    try:
        for line in text:
            done += 1
            # Files joined with `cat` have a mark wherever one of them began.
            yield line.removesuffix("\n").removesuffix("\r").removeprefix("\ufeff")
    except UnicodeError as error:
        # The decoder works a block ahead of the lines that it has handed over.
        ahead = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
        raise RobustMTError(
            f"{name}, line {done + ahead + 1}: this is not {encoding} text. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    finally:
        if not stream.closed:
            text.detach()
