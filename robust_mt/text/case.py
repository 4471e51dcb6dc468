"""Upper and lower case, by the rules of the language."""

import unicodedata

import regex

from robust_mt.text.languages import base_language

# These languages pair I with ı, and İ with i.
_TURKIC = {"tr", "az", "crh", "gag"}
# Greek capitals take no accent. Where it kept two vowels apart, a diaeresis does: Μάιος is ΜΑΪΟΣ.
_GREEK_HIATUS = regex.compile(r"(?<=[ΑΕΟ])\u0301([ΙΥ])")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")
_GREEK_WORD = regex.compile(r"\p{Greek}[\p{Greek}\p{M}]+")


def _base(language: str | None) -> str:
    return base_language(language) if language else ""


def lower(text: str, language: str | None) -> str:
    """As `str.lower`, which knows Greek's final sigma, but İ becomes a plain i and Turkish I becomes ı."""
    text = text.replace("İ", "i").replace("I\u0307", "i")
    return (text.replace("I", "ı") if _base(language) in _TURKIC else text).lower()


def upper(text: str, language: str | None) -> str:
    """As `str.upper`, which makes SS of ß, but Turkish i becomes İ and Greek loses its accents."""
    text = (text.replace("i", "İ") if _base(language) in _TURKIC else text).upper()
    return _GREEK_WORD.sub(_unaccented, text) if _base(language) == "el" else text


def _unaccented(word: regex.Match[str]) -> str:
    letters = _GREEK_HIATUS.sub("\\1\u0308", unicodedata.normalize("NFD", word[0]))
    return unicodedata.normalize("NFC", _GREEK_ACCENT.sub("", letters))


def _first_letter(text: str, language: str | None) -> int:
    """Its length: Dutch IJ is one letter."""
    return 2 if text[:2] in ("ij", "Ij", "IJ") and _base(language) == "nl" else 1


def capitalise(text: str, language: str | None) -> str:
    """Make the first letter a capital, and leave the rest as it is."""
    size = _first_letter(text, language)
    first = upper(text[:size], language) if text[:1] in ("i", "I") else text[:size].title()
    return first + text[size:]


def decapitalise(text: str, language: str | None) -> str:
    """Put the first letter in lower case, and leave the rest as it is."""
    size = 2 if text.startswith("I\u0307") else _first_letter(text, language)
    return lower(text[:size], language) + text[size:]
