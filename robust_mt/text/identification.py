"""Which language a text is in."""

from functools import cache
from typing import Any

from robust_mt.text.languages import base_language
from robust_mt.text.spans import prose

# With fewer letters than this, a guess is little better than chance.
FEWEST_LETTERS = 12


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def _code(label: str) -> str:
    return base_language(label)


def is_identifiable(language: str) -> bool:
    return base_language(language) in map(_code, _identifier().labels)


def language_probabilities(text: str) -> dict[str, float]:
    """By `base_language` code, the likeliest first. Empty for a text that is too short to tell."""
    words = prose(text[:2000])
    if sum(character.isalpha() for character in words) < FEWEST_LETTERS:
        return {}
    found: dict[str, float] = {}
    for label, probability in _identifier().rank(words):
        found[_code(label)] = found.get(_code(label), 0.0) + probability
    return found
