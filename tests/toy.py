"""A word-for-word translation task that a tiny model learns in a few hundred steps."""

import random

WORDS = {
    "the": "der",
    "and": "und",
    "with": "mit",
    "not": "nicht",
    "dog": "hund",
    "cat": "katze",
    "bird": "vogel",
    "horse": "pferd",
    "child": "kind",
    "house": "haus",
    "tree": "baum",
    "water": "wasser",
    "bread": "brot",
    "red": "rot",
    "green": "grün",
    "small": "klein",
    "old": "alt",
    "quick": "schnell",
    "sees": "sieht",
    "eats": "isst",
    "finds": "findet",
    "loves": "liebt",
    "jumps": "springt",
    "today": "heute",
}


def toy_pairs(n, seed=0):
    """`n` (English, German) pairs of three to seven different words."""
    rng = random.Random(seed)
    sentences = (rng.sample(list(WORDS), rng.randint(3, 7)) for _ in range(n))
    return [(" ".join(words), " ".join(WORDS[word] for word in words)) for words in sentences]
