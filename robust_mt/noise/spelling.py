"""Slips inside a word. Each function takes a word and a generator, and may return the word as it is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from random import Random

import regex

from robust_mt.noise.protect import MASK
from robust_mt.text.scripts import UNSPACED, graphemes, is_unspaced, split_letters

WordFunction = Callable[[str, Random], str]

VOWELS = frozenset("aeiouäöüàâéèêáíóúаеиоуыэюяαεηιουω")

QWERTY = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
QWERTZ = ("qwertzuiop", "asdfghjkl", "yxcvbnm")
LATIN_LAYOUTS = {
    "de": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "fr": ("azertyuiop", "qsdfghjklm", "wxcvbn"),
    **dict.fromkeys(["bs", "cs", "hr", "hu", "sk", "sl"], QWERTZ),
}
OTHER_LAYOUTS = [
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    (" ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
    ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
]


@dataclass(frozen=True)
class EachWord:
    """Passes each word through a function, with the chance `rate`."""

    change: WordFunction

    def __call__(self, text: str, rate: float, rng: Random) -> str:
        pieces = split_letters(text)
        for index in range(1, len(pieces), 2):
            if rng.random() < rate:
                pieces[index] = self.change(pieces[index], rng).replace(MASK, "")
        return "".join(pieces)


@cache
def neighbouring_keys(language: str | None) -> dict[str, str]:
    """The keys around each letter. Those in its own row come twice, since fingers slip sideways most."""
    near = {}
    for rows in (LATIN_LAYOUTS.get(language or "", QWERTY), *OTHER_LAYOUTS):
        for y, row in enumerate(rows):
            above, below = ("", *rows, "")[y : y + 3 : 2]
            for x, key in enumerate(row):
                beside = row[max(x - 1, 0) : x] + row[x + 1 : x + 2]
                near[key] = (beside * 2 + above[x : x + 2] + below[max(x - 1, 0) : x + 1]).replace(" ", "")
    return near


def _inner(letters: list[str], rng: Random, spare_end: int = 0) -> int:
    """A place after the first letter, which people seldom get wrong."""
    return rng.randrange(1, len(letters) - spare_end)


def keyboard(near: dict[str, str], word: str, rng: Random) -> str:
    letters = graphemes(word)
    if len(letters) < 2:
        return word
    at = _inner(letters, rng) if rng.random() < 0.9 else 0
    old = letters[at]
    if keys := near.get(old.lower()):
        key = rng.choice(keys).upper() if old.isupper() else rng.choice(keys)
        letters[at] = rng.choice([key, key, key, key, old + key, key + old])
    return "".join(letters)


def transposition(word: str, rng: Random) -> str:
    letters = graphemes(word)
    if len(letters) < 3:
        return word
    at = _inner(letters, rng, spare_end=1)
    letters[at], letters[at + 1] = letters[at + 1], letters[at]
    return "".join(letters)


def dropped_letter(word: str, rng: Random) -> str:
    letters = graphemes(word)
    if len(letters) < 4:
        return word
    del letters[_inner(letters, rng)]
    return "".join(letters)


def doubled_letter(word: str, rng: Random) -> str:
    letters = graphemes(word)
    if len(letters) < 3:
        return word
    letters[_inner(letters, rng)] *= 2
    return "".join(letters)


def dropped_vowels(word: str, rng: Random) -> str:
    first, *rest = graphemes(word)
    thorough = rng.random() < 0.65
    kept = [letter for letter in rest if letter not in VOWELS or (not thorough and rng.random() < 0.5)]
    # Two letters are too few to tell the word by, and a name cannot be guessed at all.
    return first + "".join(kept) if len(kept) >= 2 and word.islower() else word


def elongation(word: str, rng: Random) -> str:
    letters = graphemes(word)
    if len(letters) < 2:
        return word
    vowels = [at for at, letter in enumerate(letters) if letter in VOWELS]
    at = rng.choice(vowels) if vowels and rng.random() < 0.45 else -1
    letters[at] *= rng.choice([2, 3, 3, 3, 4, 4, 5, 7])
    return "".join(letters)


def truncation(word: str, rng: Random) -> str:
    """Cut a long word after a consonant, as "prob" and "esp" were made."""
    letters = graphemes(word)
    cuts = [at for at in range(4, min(len(letters) - 2, 8)) if letters[at - 1] not in VOWELS]
    return "".join(letters[: rng.choice(cuts)]) if cuts and len(letters) >= 8 and word.islower() else word


def split_word(word: str, rng: Random) -> str:
    letters = graphemes(word)
    if len(letters) < 5:
        return word
    letters.insert(rng.randrange(2, len(letters) - 1), " ")
    return "".join(letters)


def repeat(word: str, rng: Random) -> str:
    if is_unspaced(word):
        return word * 2
    # A lone letter may be the end of "it's".
    return f"{word} {word.lower() if word.istitle() else word}" if len(word) > 1 else word


_UNSPACED_LETTER = regex.compile(rf"[\p{{L}}&&[{UNSPACED}]]\p{{M}}*", regex.V1)
_OTHER_KANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}
_OTHER_KANA |= {katakana: hiragana for hiragana, katakana in _OTHER_KANA.items()}
_NO_THAI_TONES = dict.fromkeys(range(0x0E47, 0x0E4D))


def characters(text: str, rate: float, rng: Random) -> str:
    """Slips in scripts without spaces: a character is lost, doubled, or loses its tone or kind of kana."""

    def slip(found: regex.Match[str]) -> str:
        old = found[0]
        if rng.random() >= rate:
            return old
        respelled = old.translate(_OTHER_KANA).translate(_NO_THAI_TONES)
        return respelled if respelled != old and rng.random() < 0.7 else rng.choice(["", "", old * 2])

    return _UNSPACED_LETTER.sub(slip, text) if is_unspaced(text) else text
