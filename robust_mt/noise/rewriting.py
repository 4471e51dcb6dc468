"""Two ways to find places in a text and rewrite some of them: by phrase and by pattern."""

import re
from collections.abc import Iterable, Iterator, Mapping
from random import Random

import regex

from robust_mt.text.scripts import capitalise, is_unspaced, split_letters

Edit = tuple[int, int, str]

_SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:])[\s\"“„«(]{0,4})").match
# The "can" of "can't" is no word of its own, but the "mother" of "mother's" is.
_WORD_GOES_ON = re.compile(r"[^\W_]|[\u0300-\u036f]|'(?!s\b)[^\W\d_]").match


class Variants:
    """What may stand in for something. A weight of 1 is ordinary; 2 is like two chances at it."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.texts = list(weights)
        self.weights = list(weights.values())
        self.total = sum(self.weights)

    def chance(self, rate: float) -> float:
        return 1 - (1 - rate) ** self.total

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

    def __init__(self, rules: Mapping[str, Mapping[str, float]], consistent: bool = False) -> None:
        self.rules = [(regex.compile(pattern), Variants(variants)) for pattern, variants in rules.items()]
        self.consistent = consistent

    def __call__(self, text: str, rate: float, rng: Random) -> str:
        edits = []
        for pattern, variants in self.rules:
            new = None
            for match in pattern.finditer(text):
                if rng.random() < variants.chance(rate):
                    if new is None or not self.consistent:
                        new = variants.choose(rng)
                    start, end = match.span()
                    if not new and text[start].isupper():
                        # The first word of a sentence has gone, and the next takes its capital.
                        edits.append((start, end + 1, text[end : end + 1].upper()))
                    else:
                        edits.append((start, end, match.expand(new) if "\\" in new else new))
        return splice(text, sorted(edits)) if edits else text


def fold(text: str) -> str:
    """Lower case with straight apostrophes, at the same offsets: only İ would grow in lower case."""
    return text.replace("İ", "I").lower().replace("’", "'")


class Lexicon:
    """Phrases and their variants. A writer who rewrites a phrase does so in the same way all through a text.

    With `spare_names`, an entry such as "will" or "us" leaves "Will" and "US" alone inside a sentence.
    """

    def __init__(self, entries: Mapping[str, Mapping[str, float]], spare_names: bool = False) -> None:
        self.entries = {phrase: Variants(variants) for phrase, variants in entries.items()}
        self.spare_names = spare_names
        # First word -> (folded phrase, where that word starts in it, phrase), longest first.
        self._index: dict[str, list[tuple[str, int, str]]] = {}
        for phrase in sorted(entries, key=len, reverse=True):
            lead, first, *_ = split_letters(fold(phrase))
            self._index.setdefault(first, []).append((fold(phrase), len(lead), phrase))

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The longest listed phrase at each word: start, end, and the phrase as listed."""
        folded = fold(text)
        position = 0
        for piece in split_letters(folded):
            for key, lead, phrase in self._index.get(piece, ()):
                if folded.startswith(key, start := position - lead) and start >= 0:
                    end = start + len(key)
                    if not _WORD_GOES_ON(folded, end) or is_unspaced(folded[end - 1 : end + 1]):
                        yield start, end, phrase
                        break
            position += len(piece)

    def __call__(self, text: str, rate: float, rng: Random) -> str:
        edits = []
        chosen: dict[str, str | None] = {}
        for start, end, phrase in self.find(text):
            if phrase not in chosen:
                variants = self.entries[phrase]
                chosen[phrase] = variants.choose(rng) if rng.random() < variants.chance(rate) else None
            if (new := chosen[phrase]) is None:
                continue
            old = text[start:end]
            if old[0].isupper():
                opens = _SENTENCE_START(text, start)
                if self.spare_names and phrase.islower() and " " not in old and (old.isupper() or not opens):
                    continue
                if opens or phrase[0].islower():
                    new = capitalise(new)
            edits.append((start, end, new))
        return splice(text, edits) if edits else text
