"""Hiding spans from the noise, or a model would learn to invent numbers and links."""

from robust_mt.text.spans import Span, between, find_spans

MASK = "\0"


def mask(text: str) -> tuple[str, list[str]]:
    """Put `MASK` in the place of each protected span and number. No operation adds, moves or removes one."""
    spans = find_spans(text)
    if MASK in text:
        hidden = {place for span in spans for place in range(span.start, span.end)}
        own = [i for i, character in enumerate(text) if character == MASK and i not in hidden]
        spans = sorted([*spans, *(Span("code", i, i + 1, MASK) for i in own)], key=lambda span: span.start)
    return MASK.join(between(text, spans)), [span.text for span in spans]


def unmask(text: str, spans: list[str]) -> str:
    if not spans:
        return text
    return "".join(piece + span for piece, span in zip(text.split(MASK), [*spans, ""], strict=True))
