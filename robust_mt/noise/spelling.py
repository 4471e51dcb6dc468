"""Slips inside a word. Most spare its first letter, which people seldom get wrong."""

from collections.abc import Callable
from functools import cache, partial
from random import Random

import regex

from robust_mt.noise.rewriting import EachWord
from robust_mt.text.case import lower, upper
from robust_mt.text.scripts import UNSPACED, graphemes, is_unspaced

# Changes a word's letters in place.
Slip = Callable[[list[str], Random], None]

VOWELS = frozenset("aeiouäöüàâéèêáíóúаеиоуыэюяαεηιουω")

QWERTY = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
QWERTZ = ("qwertzuiop", "asdfghjkl", "yxcvbnm")
LATIN_LAYOUTS = {
    "de": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "fr": ("azertyuiop", "qsdfghjklm", "wxcvbn"),
    "tr": ("qwertyuıopğü", "asdfghjklşi", "zxcvbnmöç"),
    **dict.fromkeys(["bs", "cs", "hr", "hu", "sk", "sl"], QWERTZ),
}
OTHER_LAYOUTS = [
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    (" ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
    ("  קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
]


def in_words(slip: Slip, fewest_letters: int) -> EachWord:
    return EachWord(partial(_slipped, slip, fewest_letters))


def _slipped(slip: Slip, fewest_letters: int, word: str, rng: Random) -> str:
    if len(letters := graphemes(word)) >= fewest_letters:
        slip(letters, rng)
    return "".join(letters)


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


def keyboard(language: str | None, letters: list[str], rng: Random) -> None:
    at = rng.randrange(1, len(letters)) if rng.random() < 0.9 else 0
    old = letters[at]
    if keys := neighbouring_keys(language).get(lower(old, language)):
        key = upper(rng.choice(keys), language) if old.isupper() else rng.choice(keys)
        letters[at] = rng.choice([key, key, key, key, old + key, key + old])


def transposition(letters: list[str], rng: Random) -> None:
    at = rng.randrange(1, len(letters) - 1)
    letters[at], letters[at + 1] = letters[at + 1], letters[at]


def dropped_letter(letters: list[str], rng: Random) -> None:
    del letters[rng.randrange(1, len(letters))]


def doubled_letter(letters: list[str], rng: Random) -> None:
    letters[rng.randrange(1, len(letters))] *= 2


def elongation(letters: list[str], rng: Random) -> None:
    vowels = [at for at, letter in enumerate(letters) if letter in VOWELS]
    at = rng.choice(vowels) if vowels and rng.random() < 0.45 else -1
    letters[at] *= rng.choice([2, 3, 3, 3, 4, 4, 5, 7])


def split_word(letters: list[str], rng: Random) -> None:
    letters.insert(rng.randrange(2, len(letters) - 1), " ")


def dropped_vowels(word: str, rng: Random) -> str:
    first, *rest = graphemes(word)
    thorough = rng.random() < 0.65
    kept = [letter for letter in rest if letter not in VOWELS or (not thorough and rng.random() < 0.5)]
    # Two letters are too few to tell the word by, and a name cannot be guessed at all.
    return first + "".join(kept) if len(kept) >= 2 and word.islower() else word


def truncation(word: str, rng: Random) -> str:
    """Cut a long word after a consonant, as "prob" and "esp" were made."""
    letters = graphemes(word)
    cuts = [at for at in range(4, min(len(letters) - 2, 8)) if letters[at - 1] not in VOWELS]
    return "".join(letters[: rng.choice(cuts)]) if cuts and len(letters) >= 8 and word.islower() else word


def repeat(language: str | None, word: str, rng: Random) -> str:
    if is_unspaced(word):
        return word * 2
    # A lone letter may be the end of "it's".
    return f"{word} {lower(word, language) if word.istitle() else word}" if len(word) > 1 else word


_UNSPACED_LETTER = regex.compile(rf"[\p{{L}}&&[{UNSPACED}]]\p{{M}}*", regex.V1)
_OTHER_KANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}
_OTHER_KANA |= {katakana: hiragana for hiragana, katakana in _OTHER_KANA.items()}
_NO_THAI_TONES = dict.fromkeys(range(0x0E47, 0x0E4D))


def characters(text: str, rate: float, rng: Random, language: str | None) -> str:
    """Slips in scripts without spaces: a character is lost, doubled, or loses its tone or kind of kana."""

    def slip(found: regex.Match[str]) -> str:
        old = found[0]
        if rng.random() >= rate:
            return old
        respelled = old.translate(_OTHER_KANA).translate(_NO_THAI_TONES)
        return respelled if respelled != old and rng.random() < 0.7 else rng.choice(["", "", old * 2])

    return _UNSPACED_LETTER.sub(slip, text) if is_unspaced(text) else text
