"""When two lines count as the same text."""

import string
import unicodedata

import regex
import xxhash

_ASCII_GAPS = (string.punctuation + string.whitespace).encode()
# Only the accents that people leave out. In Indic scripts and Thai, marks are vowels.
_OTHER_GAPS = regex.compile(r"[[^\p{L}\p{N}\p{M}]\u0300-\u036f\ufe0f]+", regex.V1)


def text_key(text: str) -> int:
    """A hash that ignores case, punctuation, spacing and accents, unless the text has nothing else."""
    folded = unicodedata.normalize("NFKD", text).casefold()
    letters = folded.encode().translate(None, _ASCII_GAPS)
    if not letters.isascii():
        letters = _OTHER_GAPS.sub("", letters.decode()).encode()
    return xxhash.xxh3_64_intdigest(letters or folded.encode())
