"""Augmentation: unusual spellings that mean something, put into the clean text.

Corpora have few curly quotes, ellipses, acronyms and unheard-of names. A model that met such things only as
noise would learn to correct them away, so some pairs get them on both sides.
"""

import random
from collections.abc import Mapping

import regex
from datasets import Dataset

from robust_mt.data.made_up import made_up_name

TYPESET_CHANCE, NAME_CHANCE, FINAL_ELLIPSIS_CHANCE, INNER_ELLIPSIS_CHANCE = 0.6, 0.5, 0.05, 0.15
NAME_SAMPLE = 100_000

_APOSTROPHE = regex.compile(r"(?<=\p{L})'(?=\p{L})")
_QUOTATION = regex.compile(r'(?<!\w)"(\w[^"]*)"(?!\w)')
_NAME = regex.compile(r"(?<![\w./@<{-])[A-Z][a-z]{2,}(?![\w/@>}-]|\.\w)")
_INNER_NAME = regex.compile(rf"(?<=[\p{{Ll}},] ){_NAME.pattern}")
_SMALL_WORD = regex.compile(r"(?<![\w./@])[a-z]{3,}(?![\w@]|\.\w)")
_INNER_STOP, _FINAL_STOP = regex.compile(r"(?<=\w{3})\.(?= \p{Lu})"), regex.compile(r"(?<=\w)\.$")


def typeset_some(pairs: Dataset, language: str, seed: int) -> Dataset:
    """Give some sources curly apostrophes and, in English, quotes, as phones and word processors do."""

    def typeset(row: Mapping[str, str]) -> dict[str, str]:
        source, target = row["source"], row.get("target", "")
        if random.Random(f"{seed} typeset {source}").random() < TYPESET_CHANCE:
            # A reference with the straight kind would teach the model to straighten them.
            if "'" not in target:
                source = _APOSTROPHE.sub("’", source)
            if '"' not in target and language == "en":
                source = _QUOTATION.sub(r"“\1”", source)
        return {"source": source}

    return pairs.map(typeset)


def find_names(pairs: Dataset) -> set[str]:
    """Words that both sides of a pair capitalise inside a sentence, and that no text has in lower case.

    A shared capital alone proves nothing: German gives every noun one, and so does the start of a sentence.
    """
    names: set[str] = set()
    small: set[str] = set()
    sample = pairs[:: len(pairs) // NAME_SAMPLE + 1]
    for sides in zip(sample["source"], sample["target"], strict=True):
        names |= set.intersection(*(set(_INNER_NAME.findall(text)) for text in sides))
        small.update(word for text in sides for word in _SMALL_WORD.findall(text))
    return {name for name in names if name.lower() not in small}


def _can_swap(name: str, source: str, target: str) -> bool:
    """Not if one side also has it inflected or in a compound, which would keep the old name."""
    counts = {
        count for text in (source, target) for count in (text.count(name), _NAME.findall(text).count(name))
    }
    return len(counts) == 1


def augment(pairs: Dataset, seed: int) -> Dataset:
    """Swap some names that both sides share for made-up ones, and let some sentences trail off."""
    names = find_names(pairs)

    def vary(source: str, target: str) -> dict[str, str]:
        rng = random.Random(f"{seed} oddities {source}")
        shared = sorted(n for n in names.intersection(_NAME.findall(source)) if _can_swap(n, source, target))
        if shared and rng.random() < NAME_CHANCE:
            swap = {rng.choice(shared): made_up_name(rng)}
            source, target = (_NAME.sub(lambda m: swap.get(m[0], m[0]), text) for text in (source, target))
        for stop, chance in (_INNER_STOP, INNER_ELLIPSIS_CHANCE), (_FINAL_STOP, FINAL_ELLIPSIS_CHANCE):
            if len(stop.findall(source)) == len(stop.findall(target)) == 1 and rng.random() < chance:
                source, target = stop.sub(rng.choice(["...", "…"]), source), stop.sub("...", target)
        return {"source": source, "target": target}

    return pairs.map(vary, input_columns=["source", "target"])
