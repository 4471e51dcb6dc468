"""Cutting a line that is too long for the model into parts, and joining their translations."""

from collections.abc import Callable

import regex

from robust_mt.languages import base_language

UNSPACED_LANGUAGES = {"zh", "yue", "ja", "th", "lo", "km", "my", "bo"}

# A full stop ends no sentence after an initial or a short title, or before a lower-case word.
SENTENCE_END = regex.compile(
    r"""(?: (?<!\b\p{Lu}\p{Ll}{0,2}|\b\d{1,2}) \. | [!?…؟।] ) ["'”’»)\]]*+ \K \s++ (?!\p{Ll})
      | [。！？] [”」』）]*+ \K (?![。！？])
      | \n""",
    regex.VERBOSE,
)
# From the best place to cut a sentence to the worst: a clause, a word, a grapheme, a code point.
BOUNDARIES = [regex.compile(p) for p in (r"[.!?,;:]\s|[、，；]", r"\s", r"\X", r"(?s).")]


def halve(text: str) -> list[str]:
    """Cut near the middle, at the best kind of boundary that the middle half of the text has."""
    middle, reach = len(text) // 2, len(text) // 4
    for boundary in BOUNDARIES:
        ends = (match.end() for match in boundary.finditer(text))
        if near := [end for end in ends if abs(end - middle) <= reach]:
            cut = min(near, key=lambda end: abs(end - middle))
            return [text[:cut], text[cut:]]
    return [text]


def split_text(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Split into sentences, which is what models are trained on, and further until every part fits."""
    parts, pending = [], SENTENCE_END.split(text)[::-1]
    while pending:
        part = pending.pop().strip()
        if len(part) > 1 and not fits(part):
            pending += halve(part)[::-1]
        elif part:
            parts.append(part)
    return parts


def join_parts(parts: list[str], language: str) -> str:
    return ("" if base_language(language) in UNSPACED_LANGUAGES else " ").join(filter(None, parts))
