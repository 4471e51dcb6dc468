"""Ways to find places in a text and rewrite some of them: by word, by pattern and by phrase."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from random import Random

import regex

from robust_mt.text.case import capitalise, lower
from robust_mt.text.scripts import is_unspaced, split_letters
from robust_mt.text.spans import between, find_spans

# Stands for a protected span while a text is noised. No operation adds, moves or removes one.
MASK = "\0"
# (text, chance at each place where it applies, generator, language) -> text
Change = Callable[[str, float, Random, str | None], str]
WordFunction = Callable[[str, Random], str]
Edit = tuple[int, int, str]
# The variants of each phrase or pattern, with their weights.
Weights = Mapping[str, Mapping[str, float]]

_SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:])[\s\"“„«(]{0,4})").match
# The "can" of "can't" is no word of its own, but the "mother" of "mother's" is.
_WORD_GOES_ON = re.compile(r"[^\W_]|[\u0300-\u036f]|'(?!s\b)[^\W\d_]").match


def mask(text: str) -> tuple[str, list[str]]:
    """Hide protected spans and numbers from the noise, or a model would learn to invent them."""
    spans = find_spans(text)
    return MASK.join(between(text, spans)) if spans else text, [span.text for span in spans]


def unmask(text: str, spans: list[str]) -> str:
    return "".join(piece + span for piece, span in zip(text.split(MASK), [*spans, ""], strict=True))


@dataclass(frozen=True)
class EachWord:
    """Passes some of the words through a function."""

    change: WordFunction

    def __call__(self, text: str, rate: float, rng: Random, language: str | None) -> str:
        pieces = split_letters(text)
        for index in range(1, len(pieces), 2):
            if rng.random() < rate:
                pieces[index] = self.change(pieces[index], rng).replace(MASK, "")
        return "".join(pieces)


def scale(chance: float, tries: float) -> float:
    """The chance of at least one success: near `chance * tries`, but never above 1."""
    return 1 - (1 - chance) ** tries


class Variants:
    """What may stand in for something. A weight of 1 is ordinary; 2 is like two chances at it."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.texts = list(weights)
        self.weights = list(weights.values())
        self.total = sum(self.weights)

    def choose(self, rng: Random) -> str:
        return self.texts[0] if len(self.texts) == 1 else rng.choices(self.texts, self.weights)[0]


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that come in the order of the text. One that overlaps the one before is left out."""
    pieces, done = [], 0
    for start, end, new in edits:
        if start >= done:
            pieces += [text[done:start], new]
            done = end
    return "".join(pieces) + text[done:]


class Rules:
    """Regular expressions and their variants. A `consistent` writer keeps to one variant in a text."""

    def __init__(self, rules: Weights, consistent: bool = False) -> None:
        self.rules = [(regex.compile(pattern), Variants(variants)) for pattern, variants in rules.items()]
        self.consistent = consistent

    def __call__(self, text: str, rate: float, rng: Random, language: str | None) -> str:
        edits = []
        for pattern, variants in self.rules:
            new = None
            for match in pattern.finditer(text):
                if rng.random() < scale(rate, variants.total):
                    if new is None or not self.consistent:
                        new = variants.choose(rng)
                    start, end = match.span()
                    if not new and text[start].isupper():
                        # The first word of a sentence has gone, and the next takes its capital.
                        edits.append((start, end + 1, capitalise(text[end : end + 1], language)))
                    else:
                        edits.append((start, end, match.expand(new) if "\\" in new else new))
        return splice(text, sorted(edits)) if edits else text


def fold(text: str, language: str | None) -> str:
    """Lower case with straight apostrophes, at the same offsets."""
    return lower(text.replace("I\u0307", "i\u0307"), language).replace("’", "'")


class Lexicon:
    """Phrases and their variants. A writer who rewrites a phrase does so in the same way all through a text.

    With `spare_names`, an entry such as "will" or "us" leaves "Will" and "US" alone inside a sentence.
    """

    def __init__(self, entries: Weights, language: str | None = None, spare_names: bool = False) -> None:
        self.entries = {phrase: Variants(variants) for phrase, variants in entries.items()}
        self.language, self.spare_names = language, spare_names
        self._phrases = {fold(phrase, language): phrase for phrase in reversed(list(entries))}
        # First word -> (length, that word's offset), longest first. Any number of phrases share few of these.
        shapes: dict[str, set[tuple[int, int]]] = {}
        for key in self._phrases:
            lead, first, *_ = split_letters(key)
            shapes.setdefault(first, set()).add((len(key), len(lead)))
        self._shapes = {first: sorted(found, reverse=True) for first, found in shapes.items()}

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The longest listed phrase at each word: start, end, and the phrase as listed."""
        folded = fold(text, self.language)
        position = 0
        for piece in split_letters(folded):
            for size, lead in self._shapes.get(piece, ()):
                start, end = position - lead, position - lead + size
                phrase = self._phrases.get(folded[start:end]) if start >= 0 and end <= len(folded) else None
                if phrase and (not _WORD_GOES_ON(folded, end) or is_unspaced(folded[end - 1 : end + 1])):
                    yield start, end, phrase
                    break
            position += len(piece)

    def __call__(self, text: str, rate: float, rng: Random, language: str | None) -> str:
        edits = []
        chosen: dict[str, str | None] = {}
        for start, end, phrase in self.find(text):
            if phrase not in chosen:
                variants = self.entries[phrase]
                chosen[phrase] = variants.choose(rng) if rng.random() < scale(rate, variants.total) else None
            if (new := chosen[phrase]) is None:
                continue
            old = text[start:end]
            if old[0].isupper():
                opens = _SENTENCE_START(text, start)
                if self.spare_names and phrase.islower() and " " not in old and (old.isupper() or not opens):
                    continue
                if opens or phrase[0].islower():
                    new = capitalise(new, language)
            edits.append((start, end, new))
        return splice(text, edits) if edits else text
