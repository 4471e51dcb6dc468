"""Words and characters as a reader sees them, in any script."""

import re

import regex

# Scripts that put no spaces between words. There a grapheme stands in for a word.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"ー、。「」『』《》，！？：；（）"
)

_HAS_UNSPACED = regex.compile(f"[{UNSPACED}]").search
_SPLIT_SPACED = re.compile(r"(\S+)").split
_SPLIT_ANY = regex.compile(rf"((?=[{UNSPACED}])\X|(?:(?![\s{UNSPACED}])\X)+)").split
_GRAPHEMES = regex.compile(r"\X").findall


def is_unspaced(text: str) -> bool:
    return not text.isascii() and _HAS_UNSPACED(text) is not None


def split_words(text: str) -> list[str]:
    """Cut a text into gap, word, gap, ..., word, gap. The pieces join to the same text."""
    return _SPLIT_ANY(text) if is_unspaced(text) else _SPLIT_SPACED(text)


def graphemes(text: str) -> list[str]:
    """The characters of a text, each with its accents or the rest of its emoji."""
    return list(text) if text.isascii() else _GRAPHEMES(text)
