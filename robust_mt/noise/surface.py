"""Case, punctuation and spacing: two thirds of what sets typed text apart from edited text."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import regex

from robust_mt.noise.rewriting import Rules
from robust_mt.text.case import capitalise, decapitalise, lower, upper
from robust_mt.text.scripts import UNSPACED

LETTER = r"[\p{L}\p{M}]"
CLOSERS = r"[\"'”’»)」』]*"
TITLES = r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|etc|Inc|Ltd|Mme|Nr|bzw|usw|ca)"
# A full stop that does not close an initial, a title or an ellipsis.
STOP = rf"(?<!\.|\b\p{{Lu}}|\.\p{{L}}|{TITLES})\.(?!\.)"
OPENING = r"(?:^|[.!?…] |[\"“„«¿¡])[\s\"“„«(¿¡]{0,3}"
# French sets a space before ! ? ; and :, which goes when they go.
PAD = r"[ \u00a0\u202f]?"


@dataclass(frozen=True)
class Recase:
    """Passes some of the matches of a pattern, with the language, through a function."""

    pattern: regex.Pattern[str]
    change: Callable[[str, str | None], str]

    def __call__(self, text: str, rate: float, rng: Random, language: str | None) -> str:
        def recase(found: regex.Match[str]) -> str:
            return self.change(found[0], language) if rng.random() < rate else found[0]

        return self.pattern.sub(recase, text)


def _without_accents(word: str, _: str | None) -> str:
    letters = unicodedata.normalize("NFD", word).translate(_STROKES)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _narrow(mark: str, _: str | None) -> str:
    return {"。": ".", "、": ","}.get(mark) or unicodedata.normalize("NFKC", mark)


_STROKES = str.maketrans({"ß": "ss", "œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "Ł": "L", "đ": "d", "ı": "i"})
_WORD = regex.compile(rf"\p{{L}}{LETTER}*(?:['’]{LETTER}+)?")

# U+0307 is the dot of an İ that is stored in two parts.
lowercase = Recase(regex.compile(r"\p{Lu}+\u0307?"), lower)
lowercase_start = Recase(regex.compile(rf"\p{{Lu}}(?<={OPENING}.)\u0307?+(?!\p{{Lu}})"), lower)
lowercase_names = Recase(regex.compile(rf"\p{{Lu}}(?<!{OPENING}.){LETTER}+"), lower)
lowercase_i = Recase(regex.compile(r"I\b(?<!\w.)"), lower)
capitals = Recase(_WORD, capitalise)
shout = Recase(_WORD, upper)
# Only where the marks are accents: in Thai, Devanagari or kana they are vowels or other sounds.
accents = Recase(
    regex.compile(r"[\p{Latin}\p{Greek}]\p{M}+|[[\p{Latin}\p{Greek}ёЁ]--[A-Za-z]]", regex.V1),
    _without_accents,
)
narrow_punctuation = Recase(regex.compile("[。、，！？：；（）]"), _narrow)

_BOUNDARY = regex.compile(rf"(?:{STOP}|{PAD}!(?<!!!)) +(\p{{L}}{LETTER}*)|[。！](?=\w)")
_JOINTS = {" ": 5, ", ": 3, "... ": 0.5, ".. ": 0.4, " - ": 0.2}


def run_on(text: str, rate: float, rng: Random, language: str | None) -> str:
    joint = rng.choices(list(_JOINTS), list(_JOINTS.values()))[0]
    keeps_capital = joint == " " and rng.random() < 0.15

    def join(found: regex.Match[str]) -> str:
        word = found[1]
        if rng.random() >= rate:
            return found[0]
        if word is None:
            return "，" if joint == ", " else " "
        return joint + (word if keeps_capital or word.isupper() else decapitalise(word, language))

    return _BOUNDARY.sub(join, text)


def _dropped(*patterns: str) -> Rules:
    return Rules({pattern: {"": 1} for pattern in patterns})


final_stop = Rules({rf"(?:{STOP}|[。।۔։።])(?={CLOSERS}\s*$)": {"": 1}, rf"{PAD}[!！]$": {"": 0.3}})
commas = Rules({r"[,،](?=[\s\"”])": {"": 1}, rf"{PAD}[;:](?= )": {"": 0.4}, "[，、]": {" ": 0.7, "": 0.3}})
question_marks = _dropped(rf"{PAD}[?؟](?={CLOSERS}(?:\s|$))|？|[¿¡]")
apostrophes = Rules({r"['’](?<=\p{L}.)(?=\p{L})|['’](?<=s.)(?= )": {"": 1}})
quotes = _dropped(rf"[\"“”„「」『』]|«{PAD}|{PAD}»")
hyphens = Rules({r"-(?<=\p{L}{2}.)(?=\p{L})": {" ": 0.8, "": 0.2}, r"-(?<=\b\p{L}.)(?=\p{L})": {"": 1}})
dots = _dropped(rf"\.(?<={TITLES}.)(?= )|\.(?<=\b\p{{L}}.)(?=\p{{L}}\.)|\.(?<=\.\p{{L}}.)(?!\w)")
all_punctuation = Rules(
    {
        rf"{PAD}[.,;:!?…،؟।]{{1,8}}(?={CLOSERS}(?:\s|$))|[\"“”„«»()¿¡。、，！？：；「」『』（）]": {"": 1},
        r" [-–—]+ |[-–—](?<=\p{L}.)(?=\p{L})": {" ": 1},
    }
)

repeated_marks = Rules(
    {
        r"!(?<![!?].)(?![!?])": {"!!": 0.4, "!!!": 0.4, "!!!!": 0.15, "!!!!!!": 0.05},
        r"\?(?<![!?].)(?![!?])": {"??": 0.4, "???": 0.3, "?!": 0.15, "????": 0.08, "?!?": 0.07},
        "！": {"！！": 0.5, "！！！": 0.5},
        "？": {"？？": 0.5, "？？？": 0.5},
    }
)
ellipses = Rules(
    {
        rf"{STOP}(?=\s|$)": {"...": 0.45, "..": 0.35, "....": 0.12, "…": 0.08},
        ",(?= )": {"...": 0.15, "..": 0.15},
        r"\.\.\.|…": {"..": 1, "....": 1, ".....": 0.3},
        "。": {"。。。": 0.6, "…": 0.4},
    },
    consistent=True,
)
wrong_marks = Rules(
    {
        ",(?= )": {".": 0.4, " -": 0.3, ",,": 0.15, ";": 0.1},
        rf"{STOP}$": {",": 0.5},
        r"\?$": {".": 1},
        "[;:](?= )": {",": 2, " -": 1, ".": 0.5},
        " ?[–—] ?| - ": {" - ": 1, "- ": 1, "-": 0.6, "--": 0.5, ", ": 1, " ": 1},
        r" (?<=\p{L}{3}.)(?=\p{Ll})": {", ": 0.04},
    },
    consistent=True,
)
quote_style = Rules(
    {
        r"'(?<=\p{L}.)": {"’": 4, "´": 0.15, "`": 0.1},
        "[’‘]": {"'": 4},
        r"\"([^\"\x00]*)\"": {r"“\1”": 3, r"'\1'": 1.5, r"''\1''": 0.2},
        rf"[“”„]|«{PAD}|{PAD}»": {'"': 4},
    },
    consistent=True,
)

# Letters on both sides: "1, 2" must not become "1,2", and nothing may run into a link.
space_before = Rules({rf"[,.!?:](?<={LETTER}.)(?=[.!?]*(?:\s|$))": {r" \g<0>": 1}})
no_space_after = _dropped(rf" (?<={LETTER} ?[,.!?;:]{{1,4}} )(?=\p{{L}})")
join_words = _dropped(rf" (?<={LETTER}.)(?=\p{{L}})")
extra_spaces = Rules({r" (?<=\S.)(?=\S)": {"  ": 1}, rf"(?<=[{UNSPACED}])(?=\p{{L}})": {" ": 0.5}})
