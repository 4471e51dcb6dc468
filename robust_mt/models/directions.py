"""What else a model translates its source language into, and so must not forget."""

from dataclasses import replace

from robust_mt.models.codes import is_one_language
from robust_mt.models.direction import known_targets
from robust_mt.models.translator import Translator
from robust_mt.text.languages import base_language

# Directions share one encoder, so a few of them stand for all.
MOST_DIRECTIONS = 3
# Of many targets, these come first: widely used, and of different families and scripts.
PREFERRED = ("fr", "zh", "ru", "es", "de", "en", "ar", "hi", "ja", "pt", "it", "nl")


def other_directions(translator: Translator) -> list[Translator]:
    """The same weights and source language with other targets. Empty for a model of one pair."""
    codec = translator.codec
    codes = known_targets(codec.config, codec.tokenizer, codec.source_lang)
    targets = {base_language(code): code for code in reversed(codes) if is_one_language(code)}
    others = targets.keys() - {codec.source_lang, codec.target_lang}
    order = sorted(others, key=lambda base: (PREFERRED.index(base) if base in PREFERRED else 99, base))
    return [replace(translator, codec=codec.towards(targets[base])) for base in order[:MOST_DIRECTIONS]]
