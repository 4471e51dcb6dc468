"""What else a model translates its source language into, and so must not forget."""

from dataclasses import replace

from robust_mt.models.translator import Translator

# Directions share one encoder, so a few of them stand for all.
MOST_DIRECTIONS = 3
# Of many targets, these come first: widely used, and of different families and scripts.
PREFERRED = ("fr", "zh", "ru", "es", "de", "en", "ar", "hi", "ja", "pt", "it", "nl")


def other_directions(translator: Translator) -> list[Translator]:
    """The same weights and source language with other targets. Empty for a model of one pair."""
    targets = translator.codec.other_targets()
    order = sorted(targets, key=lambda base: (PREFERRED.index(base) if base in PREFERRED else 99, base))
    codecs = (translator.codec.towards(targets[base]) for base in order[:MOST_DIRECTIONS])
    return [replace(translator, codec=codec) for codec in codecs]
