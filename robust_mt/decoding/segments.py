"""A line as segments for the model to translate, and the text between them that passes through."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import regex

from robust_mt.decoding.glossary import Glossary
from robust_mt.decoding.vocabulary import Vocabulary
from robust_mt.text.scripts import UNSPACED
from robust_mt.text.sentences import halve, sentence_ends
from robust_mt.text.spans import EMOJI, Span, between, protected_spans

# Marks the place of something that the model does not see. One in the user's text is such a thing itself.
SLOT = "\ufffc"

# Joiners spell words in the Arabic and Indic scripts, and make one emoji of several.
_INVISIBLE = regex.compile(
    rf"""(?:{EMOJI})++ (*SKIP)(*FAIL)
       | (?<=[\p{{L}}\p{{M}}]) (?<![\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\p{{Han}}])
         [\u200c\u200d] (*SKIP)(*FAIL)
       | [[\p{{Default_Ignorable_Code_Point}}\p{{Cc}}]--\s]""",
    regex.VERBOSE | regex.V1,
)
_LIKE_OURS = regex.compile(rf"{SLOT}|\ufffd|(?<![a-z0-9])x\d+(?![a-z0-9])", regex.IGNORECASE)
# A word in capitals that the reader has to type as it is.
_KEYWORD = regex.compile(
    r"""(?<=\b(?i:type|enter|reply|reply with|text|code|coupon|voucher|word)(?<=\p{Ll}):? ["“']?)"""
    r"\p{Lu}{3,}+(?![\w'’-]| \p{Lu}{2})"
)
_BLOCK_TAG = regex.compile(
    r"</?(?:p|br|hr|div|li|[uod]l|d[dt]|t[dhr]|table|h\d|title|option)\b|\\[nrt]", regex.I
)
_BULLET = regex.compile(r"\s*(?:(?:[-*•>#–]+|\d{1,2}[.)])\s+)*")
_STARTS_SENTENCE = regex.compile(r"\s+\p{Lu}")
_has_words = regex.compile(rf"\p{{L}}\p{{M}}*\p{{L}}|(?=\p{{L}})[{UNSPACED}\p{{Hangul}}]").search


class Kept(NamedTuple):
    """What fills a slot: how the source has it, and how the translation is to have it."""

    kind: str
    typed: str
    written: str


@dataclass(frozen=True)
class Segment:
    """A sentence or a part of one, with a `SLOT` for each of `kept`."""

    text: str
    kept: tuple[Kept, ...] = ()

    def __getitem__(self, part: slice) -> "Segment":
        start, stop, _ = part.indices(len(self.text))
        first = self.text.count(SLOT, 0, start)
        return Segment(self.text[part], self.kept[first : first + self.text.count(SLOT, start, stop)])

    def filled(self) -> str:
        """The segment untranslated."""
        return fill(self.text, [kept.written for kept in self.kept])

    def keeping(self, spans: list[Span]) -> "Segment":
        """With these further parts of its text in slots."""
        places = {
            found.start(): kept
            for found, kept in zip(regex.finditer(SLOT, self.text), self.kept, strict=True)
        }
        places |= {span.start: Kept(span.kind, span.text, span.text) for span in spans}
        return Segment(SLOT.join(between(self.text, spans)), tuple(places[place] for place in sorted(places)))


# A text in order: what passes through, and what is translated.
Plan = list[str | Segment]


def fill(text: str, fillings: list[str]) -> str:
    return "".join(piece + filling for piece, filling in zip(text.split(SLOT), [*fillings, ""], strict=True))


def visible(text: str) -> str:
    return text if text.isascii() and text.isprintable() else _INVISIBLE.sub("", text)


def _kept_in(text: str, vocabulary: Vocabulary, glossary: Glossary | None) -> list[tuple[Span, str]]:
    """Protected spans, then terms in what is left, then what the model could not read or would confuse."""
    found = [(span, span.text) for span in protected_spans(text)]

    def gaps() -> list[tuple[int, int]]:
        found.sort(key=lambda each: each[0].start)
        edges = [0, *(edge for span, _ in found for edge in (span.start, span.end)), len(text)]
        return list(zip(edges[::2], edges[1::2], strict=True))

    if glossary:
        # A term may hold a span, as `Acme X200 Pro` does, but is not looked for inside one.
        inner = {place for span, _ in found for place in range(span.start + 1, span.end)}
        terms = [
            each
            for each in glossary.find(text, vocabulary.is_word)
            if not {each[0].start, each[0].end} & inner
        ]
        taken = {place for span, _ in terms for place in range(span.start, span.end)}
        found[:] = [*terms, *(each for each in found if each[0].start not in taken)]
    for pattern in _LIKE_OURS, _KEYWORD:
        matches = (m for gap in gaps() for m in pattern.finditer(text, *gap))
        found += [(Span("identifier", *m.span(), m[0]), m[0]) for m in matches]
    found += [(span, span.text) for gap in gaps() for span in vocabulary.unreadable(text, *gap)]
    return sorted(found, key=lambda each: each[0].start)


def plan_line(text: str, vocabulary: Vocabulary, glossary: Glossary | None = None) -> Plan:
    """One segment for each sentence. Line breaks and paragraphs in markup end a sentence too."""
    text = visible(text)
    found = _kept_in(text, vocabulary, glossary)
    spans = [span for span, _ in found]
    cuts = {0, *sentence_ends(text, vocabulary.language, spans), len(text)}
    for span in spans:
        if _BLOCK_TAG.match(span.text):
            cuts |= {span.start, span.end}
        elif span.kind == "emoji" and _STARTS_SENTENCE.match(text, span.end):
            cuts.add(span.end)
    plan: Plan = []
    waiting = found[::-1]
    for start, end in pairwise(sorted(cuts)):
        own = []
        while waiting and waiting[-1][0].start < end:
            own.append(waiting.pop())
        moved = [span._replace(start=span.start - start, end=span.end - start) for span, _ in own]
        kept = tuple(Kept(span.kind, span.text, written) for span, written in own)
        plan += trimmed(Segment(SLOT.join(between(text[start:end], moved)), kept))
    return plan


def trimmed(segment: Segment) -> Plan:
    """Set apart what stands around a sentence without being a part of it: space, bullets, emoji, tags."""
    text, kinds = segment.text, [kept.kind for kept in segment.kept]
    if not _has_words(text):
        return [segment.filled()]
    start, end = _BULLET.match(text).end(), len(text)  # type: ignore[union-attr]
    first, last = 0, len(kinds)
    while text[start].isspace() or (text[start] == SLOT and kinds[first] in ("emoji", "tag", "mention")):
        first, start = first + (text[start] == SLOT), start + 1
    while text[end - 1].isspace() or (text[end - 1] == SLOT and kinds[last - 1] in ("emoji", "tag")):
        last, end = last - (text[end - 1] == SLOT), end - 1
    if "tag" in kinds[first:last] and "tag" in kinds[:first] + kinds[last:]:
        # `<b>Save</b> your work`: the translation may not start with the same word.
        inner = sum(
            -1 if kept.typed[1:2] == "/" else 1 for kept in segment.kept[first:last] if kept.kind == "tag"
        )
        if inner < 0 and first and kinds[first - 1] == "tag":
            start = text.rindex(SLOT, 0, start)
        elif inner > 0 and kinds[last:][:1] == ["tag"]:
            end = text.index(SLOT, end) + 1
    return [segment[:start].filled(), segment[start:end], segment[end:].filled()]


def in_halves(segment: Segment) -> Plan:
    cut = len(halve(segment.text)[0])
    return [*trimmed(segment[:cut]), *trimmed(segment[cut:])]


def between_slots(segment: Segment) -> Plan:
    """The words between the slots, each stretch alone. It reads badly, but nothing kept can be lost."""
    plan: Plan = []
    for piece, kept in zip(segment.text.split(SLOT), [*segment.kept, None], strict=True):
        marks = len(piece) - len(piece.lstrip(" ,.;:!?)"))
        plan += [
            piece[:marks],
            *trimmed(replace(segment, text=piece[marks:], kept=())),
            kept.written if kept else "",
        ]
    return plan
