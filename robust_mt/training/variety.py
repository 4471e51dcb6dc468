"""Oddities that mean something, put into the clean text.

Corpora have few curly quotes, ellipses, acronyms and unheard-of names. A model that met such things only as
noise would learn to correct them away, so some pairs get them on both sides.
"""

import random
import string
from collections.abc import Mapping

import regex
from datasets import Dataset

TYPESET_CHANCE, NAME_CHANCE, FINAL_ELLIPSIS_CHANCE, INNER_ELLIPSIS_CHANCE = 0.6, 0.5, 0.05, 0.15

_ONSETS = ["b", "br", *"cdfg", "gr", *"hjklmnprs", "sh", "st", *"tvwz"]
_APOSTROPHE = regex.compile(r"(?<=\p{L})'(?=\p{L})")
_QUOTATION = regex.compile(r'(?<!\w)"(\w[^"]*)"(?!\w)')
_NAME = regex.compile(r"(?<![\w./@<{-])[A-Z][a-z]{2,}(?![\w/@>}-]|\.\w)")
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


def made_up_name(rng: random.Random) -> str:
    if rng.random() < 0.35:
        return "".join(rng.choices(string.ascii_uppercase, k=rng.randint(2, 4))) + rng.choice(
            ["", "", "", "2"]
        )
    syllables = [
        rng.choice(_ONSETS) + rng.choice("aeiouy") + rng.choice(["", "", "", *"klmnrstx"])
        for _ in range(rng.randint(2, 3))
    ]
    name = "".join(syllables)
    return rng.choice([name, name.title(), name.title(), "".join(map(str.title, syllables))])


def add_oddities(pairs: Dataset, seed: int) -> Dataset:
    """Swap some names that both sides share for made-up ones, and let some sentences trail off."""

    def vary(source: str, target: str) -> dict[str, str]:
        rng = random.Random(f"{seed} oddities {source}")
        shared = sorted(set(_NAME.findall(source)) & set(_NAME.findall(target)))
        if shared and rng.random() < NAME_CHANCE:
            swap = {rng.choice(shared): made_up_name(rng)}
            source, target = (_NAME.sub(lambda m: swap.get(m[0], m[0]), text) for text in (source, target))
        for stop, chance in (_INNER_STOP, INNER_ELLIPSIS_CHANCE), (_FINAL_STOP, FINAL_ELLIPSIS_CHANCE):
            if len(stop.findall(source)) == len(stop.findall(target)) == 1 and rng.random() < chance:
                source, target = stop.sub(rng.choice(["...", "…"]), source), stop.sub("...", target)
        return {"source": source, "target": target}

    return pairs.map(vary, input_columns=["source", "target"])
