"""Turning a corpus into the text that has most to teach about the noise."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import regex
import xxhash
from datasets import Dataset

from robust_mt.data.lengths import read_texts
from robust_mt.text.sentences import join_parts

# How sharply the choice favours sentences with many rare phrases for their length, and what one with none
# is still worth, since every sentence teaches case and punctuation.
SHARPNESS, BASE_WORTH = 1.5, 0.05

SHORT_LINE, JOIN_CHANCE = 60, 0.3

_words = regex.compile(r"[\w']+").findall
_is_sentence = regex.compile(r"\p{Sentence_Terminal}$").search


def _plain_words(text: str) -> tuple[str, ...]:
    return tuple(_words(text.lower().replace("’", "'")))


def choose(pairs: Dataset, share: float, phrases: Mapping[str, float], seed: int) -> Dataset:
    """Distinct sources that make up `share` of the text, drawn to cover the phrases that noise rewrites."""
    weights = {words: weight for phrase, weight in phrases.items() if (words := _plain_words(phrase))}
    starts = {words[:n] for words in weights for n in range(1, len(words) + 1)}

    def phrases_in(text: str) -> set[tuple[str, ...]]:
        words, found = _plain_words(text), set()
        for start in range(len(words)):
            end = start + 1
            while end <= len(words) and words[start:end] in starts:
                found.add(words[start:end])
                end += 1
        return found & weights.keys()

    sizes = np.fromiter(map(len, read_texts(pairs, "source")), np.float32)
    keys = (xxhash.xxh64_intdigest(text.lower().encode()) for text in read_texts(pairs, "source"))
    rows = np.sort(np.unique(np.fromiter(keys, np.uint64), return_index=True)[1])
    counts = Counter(phrase for text in read_texts(pairs, "source", rows) for phrase in phrases_in(text))
    worth = {phrase: min(weights[phrase], 3) / math.sqrt(count) for phrase, count in counts.items()}
    found = map(phrases_in, read_texts(pairs, "source", rows))
    value = np.fromiter((math.fsum(map(worth.__getitem__, each)) for each in found), float)
    # Adding Gumbel noise and sorting draws without replacement, in proportion to the weights.
    rng = np.random.default_rng(seed)
    # With no phrases to go by, that would only favour the shortest lines.
    preference = SHARPNESS * np.log((value + BASE_WORTH) / sizes[rows]) if counts else 0
    order = np.argsort(-preference - rng.gumbel(size=len(rows)))
    count = np.searchsorted(sizes[rows][order].cumsum(dtype=float), share * sizes.sum(dtype=float)) + 1
    return pairs.select(rng.permutation(rows[order[:count]]))


def join_short(pairs: Dataset, languages: Mapping[str, str], seed: int) -> Dataset:
    """Put some short sentences together. Corpora hold one a line, but people let theirs run on."""

    def join(batch: Mapping[str, list[str]], rows: list[int]) -> dict[str, Any]:
        rng, texts = random.Random(f"{seed} {rows[0]}"), batch["source"]
        groups: list[list[int]] = []
        open_group: list[int] = []
        for row, text in enumerate(texts):
            if len(text) > SHORT_LINE or not _is_sentence(text):
                groups.append([row])
                continue
            if len(open_group) in (0, 3) or rng.random() > JOIN_CHANCE:
                groups.append(open_group := [])
            open_group.append(row)
        return {
            name: [join_parts([column[row] for row in group], languages[name]) for group in groups]
            for name, column in batch.items()
        }

    return pairs.map(join, batched=True, with_indices=True)
