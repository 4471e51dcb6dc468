"""Cutting text into sentences, and a sentence that is too long into parts."""

from collections.abc import Callable
from itertools import pairwise

import regex
import sentencex

from robust_mt.text.languages import base_language, is_unspaced_language
from robust_mt.text.spans import Span, between, protected_spans

# No model takes a longer sentence. Measuring one again after each cut would take more than linear time.
LONGEST_PART = 8000

# sentencex keeps a quotation or an aside whole, but a model drops its second sentence like any other.
_ENCLOSING = regex.compile(r"""["“”„«»()\[\]「」『』]|(?<!\w)['‘]|['’](?!\w)""")
# Ends that it passes over: people go on in lower case, and it takes `no.` for an abbreviation.
_FURTHER_END = regex.compile(
    r"""(?: [!?](?<!(?:Yahoo|Jeopardy)!) (?=[ ]++\p{L})
          | (?<=\b(?:no|am|is|ok|it|me|us|so|do|go))\. (?=[ ]++\p{Lu})
          | (?<=\p{L})(?:\.{2,9}|…) (?=[ ]++\p{Lu})
          | (?<=\p{Ll}{2})[.!?] (?=(?:i|please|pls|thanks|\p{Lu}\p{Ll}*+)[ ]\p{Ll})
          | [。！？](?![。！？]) ) \K | [\n\r\t\v\f\x85\u2028\u2029]""",
    regex.VERBOSE,
)
_CLOSING = regex.compile(r"""[\p{Sentence_Terminal}…"”“’'»«)\]」』]*+(?=\s|$)|[」』）”]*+""")
# After these marks a sentence goes on: "Why?" he said.
_GOES_ON = regex.compile(r"""(?<=["”“’'»)\]]),?[ ]++\p{Ll}|(?<=\b(?:Mr|Mrs|Ms|Dr|Prof|St)\.)[ ]""")

# From the best place to cut a sentence to the worst: a clause, a word that tends to begin one, any word, a
# grapheme, a code point.
_CLAUSE_OPENERS = (
    "but|because|so|and then|and i|although|however|please|pls|thanks|also|aber|weil|denn|und ich|bitte|"
    "mais|parce|donc|et je|pero|porque|mas|ma|perché|maar|omdat|но"
)
_SUBJECTS = "and|i|im|we|they|he|she|when|if|which|und|ich|wir|et|je|y|e|en|ik|и"
_BOUNDARIES = [
    regex.compile(pattern, regex.IGNORECASE)
    for pattern in (
        r"[.!?;:…]\s|\s[-–—]\s|[；。]",
        r",\s|[、，]",
        rf"\s(?=(?:{_CLAUSE_OPENERS})\b)",
        rf"\s(?<!\b(?:{_SUBJECTS}|{_CLAUSE_OPENERS}|that)\s)(?=(?:{_SUBJECTS})\b)",
        r"\s",
        r"\X",
        r"(?s).",
    )
]


def _hiding(text: str, spans: list[Span]) -> str:
    """A text of the same length in which no span has a place to cut."""
    fillers = [(" " if span.kind in ("tag", "emoji") else "X") * len(span.text) for span in spans]
    return "".join(piece + filler for piece, filler in zip(between(text, spans), [*fillers, ""], strict=True))


def sentence_ends(text: str, language: str, spans: list[Span] | None = None) -> list[int]:
    """Where each sentence but the last ends, before the space that follows it. None ends inside a span."""
    plain = _hiding(text, protected_spans(text) if spans is None else spans)
    bare = _ENCLOSING.sub(" ", plain)
    found = sentencex.get_sentence_boundaries(base_language(language), bare)
    ends = {each["start_index"] + len(each["text"].rstrip()) for each in found}
    ends |= {end.start() for end in _FURTHER_END.finditer(bare)}
    closed = {closing.end() for end in ends if (closing := _CLOSING.match(plain, end))}
    return sorted(end for end in closed if 0 < end < len(text) and not _GOES_ON.match(plain, end))


def split_sentences(text: str, language: str) -> list[str]:
    """The sentences, without the space around them."""
    cuts = pairwise([0, *sentence_ends(text, language), len(text)])
    return [sentence for start, end in cuts if (sentence := text[start:end].strip())]


def count_sentences(text: str, language: str) -> int:
    """The sentences that have a word in them. A trailing emoji or link is none."""
    spans = protected_spans(text)
    words = "".join(p + " " * len(s.text) for p, s in zip(between(text, spans), spans, strict=False))
    words += text[len(words) :]
    cuts = pairwise([0, *sentence_ends(text, language), len(text)])
    return sum(any(map(str.isalpha, words[start:end])) for start, end in cuts)


def halve(text: str) -> list[str]:
    """Cut near the middle, at the best kind of boundary that the middle half of the text has."""
    middle, reach = len(text) // 2, len(text) // 4
    if len(text) > LONGEST_PART:
        start = middle - LONGEST_PART // 2
        cut = start + len(halve(text[start : start + LONGEST_PART])[0])
        return [text[:cut], text[cut:]]
    for boundary in _BOUNDARIES:
        ends = (match.end() for match in boundary.finditer(text))
        if near := [end for end in ends if abs(end - middle) <= reach]:
            cut = min(near, key=lambda end: abs(end - middle))
            return [text[:cut], text[cut:]]
    return [text]


def split_text(text: str, language: str, fits: Callable[[str], bool]) -> list[str]:
    """Split into sentences, which is what models are trained on, and further until every part fits."""
    parts, pending = [], split_sentences(text, language)[::-1]
    while pending:
        part = pending.pop().strip()
        if len(part) > LONGEST_PART or (len(part) > 1 and not fits(part)):
            pending += halve(part)[::-1]
        elif part:
            parts.append(part)
    return parts


def join_parts(parts: list[str], language: str) -> str:
    return ("" if is_unspaced_language(language) else " ").join(filter(None, parts))
