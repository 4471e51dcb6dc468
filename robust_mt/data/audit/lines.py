"""What one line or one pair shows by itself. Each test answers None where the text is too short to tell."""

import re
from functools import lru_cache

from robust_mt.text.identification import is_identifiable, language_probabilities
from robust_mt.text.languages import base_language
from robust_mt.text.scripts import split_letters
from robust_mt.text.spans import prose

# Languages that the identifier takes for each other, or that share most of their written sentences.
ALIKE = [
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"da", "nb", "nn", "no"},
    {"zh", "yue", "wuu"},
    {"ar", "ary", "arz"},
    {"en", "pcm"},
    {"he", "hbo"},
    {"el", "grc"},
    {"xh", "zu"},
    {"uz", "uzs"},
    {"ku", "sdh"},
    {"es", "ext", "an"},
]
NO_LANGUAGE = "zxx"
# Probabilities of a line's language.
RULED_OUT, PLAUSIBLE, RECOGNISED = 0.02, 0.2, 0.5

# What a tool leaves behind, and how to undo it. Spaces before punctuation alone are how some people type.
_TOKENIZED = {
    r"@@(?<=\w@@) \w": ("cut into subwords by BPE, with @@", "sed -E 's/@@( |$)//g'"),
    r"▁(?<= ▁)\w": ("cut into subwords by SentencePiece, with ▁", "sed 's/ //g; s/▁/ /g'"),
    r"##(?<=\w ##)[^\W\d]": ("cut into subwords by WordPiece, with ##", "sed 's/ ##//g'"),
    r" @-@ | &apos;[a-z]{1,2} |&(?:quot|apos|#91|#93|#124); (?:.* )?[.?!](?: &quot;)?$": (
        "tokenized and escaped by Moses",
        "sacremoses detokenize",
    ),
}


def words(text: str) -> list[str]:
    return split_letters(text)[1::2]


def alike(language: str) -> set[str]:
    return next((group for group in ALIKE if base_language(language) in group), {base_language(language)})


def is_known(language: str) -> bool:
    return any(map(is_identifiable, alike(language)))


@lru_cache(maxsize=4096)
def _probabilities(text: str) -> dict[str, float]:
    return {code: p for code, p in language_probabilities(text[:300]).items() if p > 1e-4}


def probability(text: str, language: str) -> float | None:
    found = _probabilities(text)
    return sum(found.get(code, 0.0) for code in alike(language)) if found else None


def language_of(text: str, least: float = RECOGNISED) -> str | None:
    code, p = next(iter(_probabilities(text).items()), (NO_LANGUAGE, 0.0))
    return code if p > least and code != NO_LANGUAGE else None


def is_foreign(text: str, language: str) -> bool | None:
    """Whether the text is clearly in another language."""
    if (p := probability(text, language)) is None:
        return None
    if language_of(text) in {None, *alike(language)}:
        return False
    return p < RULED_OUT or None


def has_plain_words(text: str, count: int) -> bool:
    """Whether this many words are neither names, which are capitalised, nor single letters."""
    found = words(prose(text[:300]))
    return sum(word == word.lower() and (len(word) > 1 or not word.isascii()) for word in found) >= count


def is_copy(source: str, target: str, source_lang: str, target_lang: str) -> bool | None:
    """Whether the target is the source, left untranslated. Names, titles and codes rightly stay the same."""
    if abs(len(source) - len(target)) > 4 or words(source.lower()) != words(target.lower()):
        return False
    low, high = sorted(probability(target, language) or 0 for language in (source_lang, target_lang))
    # Related languages do have sentences in common, and then neither is ruled out.
    return (low < RULED_OUT and high > PLAUSIBLE and has_plain_words(target, 2)) or None


def tokenization(text: str) -> tuple[str, str] | None:
    """What has been done to the text, and the command that undoes it."""
    if not ("@" in text or "&" in text or "#" in text or "▁" in text):
        return None
    return next((found for pattern, found in _TOKENIZED.items() if re.search(pattern, text[:2000])), None)
