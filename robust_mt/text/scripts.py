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
_SPLIT_ASCII_LETTERS = re.compile(r"([A-Za-z]+)").split
_SPLIT_LETTERS = regex.compile(
    rf"([\p{{L}}&&[{UNSPACED}]]\p{{M}}*|(?:[\p{{L}}--[{UNSPACED}]]\p{{M}}*)+)", regex.V1
).split
_GRAPHEMES = regex.compile(r"\X").findall


def is_unspaced(text: str) -> bool:
    return not text.isascii() and _HAS_UNSPACED(text) is not None


def split_words(text: str) -> list[str]:
    """Cut a text into gap, word, gap, ..., word, gap. The pieces join to the same text."""
    return _SPLIT_ANY(text) if is_unspaced(text) else _SPLIT_SPACED(text)


def graphemes(text: str) -> list[str]:
    """The characters of a text, each with its accents or the rest of its emoji."""
    return list(text) if text.isascii() else _GRAPHEMES(text)


def split_letters(text: str) -> list[str]:
    """As `split_words`, but a word is a run of letters: punctuation, digits and emoji go with the gaps."""
    return _SPLIT_ASCII_LETTERS(text) if text.isascii() else _SPLIT_LETTERS(text)
