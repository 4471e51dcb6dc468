"""The noise of Miao et al. (2022): delete, replace or swap ceil(ratio * words) words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from random import Random

from robust_mt.noise.base import Noise, count_at
from robust_mt.text.scripts import graphemes, split_words

EDITS = {
    "delete": "a word is left out",
    "replace": "a word gives way to a random one",
    "swap": "a word changes places with a neighbour",
}
# The commonest words are settled long before the end of a large corpus.
VOCABULARY_TEXTS = 200_000
VOCABULARY_WORDS = 50_000


def common_words(texts: Iterable[str]) -> list[str]:
    counts = Counter(word for text in islice(texts, VOCABULARY_TEXTS) for word in split_words(text)[1::2])
    return sorted(counts, key=lambda word: (-counts[word], word))[:VOCABULARY_WORDS]


class PaperNoise(Noise):
    """Each chosen word gets one of `edits`, with equal probability."""

    def __init__(self, name: str, edits: Sequence[str], words: Sequence[str] = ()) -> None:
        self.name = name
        self.edits = edits
        self.words = words

    def apply(self, text: str, ratio: float, rng: Random) -> str:
        pieces = split_words(text)
        gaps, original = pieces[::2], pieces[1::2]
        if not original:
            return text
        words = original.copy()
        count = max(1, count_at(ratio, len(words)))
        # A lone word has no neighbour, and deleting it would empty the text.
        edits = ["replace"] if len(words) == 1 and "replace" in self.edits else self.edits
        left = len(words)
        to_swap = []
        for index in rng.sample(range(len(words)), count):
            edit = rng.choice(edits)
            if edit == "swap":
                to_swap.append(index)
            elif edit == "delete" and left > 1:
                words[index] = ""
                left -= 1
            elif "replace" in edits:
                words[index] = self._other_word(original[index], original, rng)
        kept = [index for index, word in enumerate(words) if word]
        if to_swap:
            _swap(words, kept, to_swap, rng)
        inner = (gaps[index] + words[index] for index in kept[1:])
        return gaps[0] + words[kept[0]] + "".join(inner) + gaps[-1]

    def _other_word(self, word: str, sentence: Sequence[str], rng: Random) -> str:
        """A word of the vocabulary; failing that, of the sentence; failing that, a made-up one."""
        for pool in (self.words, sentence):
            for _ in range(8 if pool else 0):
                if (other := rng.choice(pool)) != word:
                    return other
        letters = graphemes(word)
        return "".join(rng.choices(letters, k=len(letters) + 1))


def _swap(words: list[str], kept: list[int], chosen: list[int], rng: Random) -> None:
    """Exchange each chosen word with a neighbour that was not deleted. No swap undoes another."""
    places = {index: place for place, index in enumerate(kept)}
    used: set[tuple[int, int]] = set()
    for index in chosen:
        place = places[index]
        pairs = [(kept[left], kept[left + 1]) for left in (place - 1, place) if 0 <= left < len(kept) - 1]
        if pairs := [(a, b) for a, b in pairs if (a, b) not in used and words[a] != words[b]]:
            a, b = rng.choice(pairs)
            used.add((a, b))
            words[a], words[b] = words[b], words[a]
