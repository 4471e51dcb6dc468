"""Working round a model's vocabulary: the characters that it lacks, and words in capitals."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from robust_mt.models import Codec
from robust_mt.text.case import capitalise, lower
from robust_mt.text.scripts import UNSPACED
from robust_mt.text.spans import Span

UNWRITABLE = "\ufffd"

# What a model gets in place of a mark that it lacks.
PLAINER = dict.fromkeys("−‐‑‒–—―", "-") | dict.fromkeys("‘’‚‛´`′ʼ", "'") | dict.fromkeys("“”„‟«»″", '"')
PLAINER |= {"…": "..."}

# Capitals that small vocabularies lack, and how the words that begin with each go on.
INITIALS = {
    "de": {
        "Ä": r"nd|h[nr]|lte|mt|ng|pf|qu|r[gmz]|ra\b|sth|th|u[ßs]|g[yä]",
        "Ö": r"ff|l(?!te)|k[ou]|st(?:err|l|rog)|rt|d|f[et]|PNV",
        "Ü": r"b|pp",
    },
    "fr": {
        "À": " ",
        "Ç": r"a\b",
        "Ê": r"t(?:re|es)\b",
        "Î": r"les?\b",
        "Œ": "uvre|il|uf",
        "É": r"[cdglmpqtv]\w\w",
    },
    "ro": {"Î": "[nm]"},
}

_SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_WORD_OR_MARK = regex.compile(rf"{_SPACED_LETTER}++(?:[-'’]{_SPACED_LETTER}++)*+|(?!\s)\X", regex.V1)
_WORD = regex.compile(r"(\p{L}[\p{L}\p{M}]*+)((?:['’]\p{L}++)?)")
_CAPITALS = regex.compile(r"\b\p{Lu}[\p{Lu}\p{M}'’]*+\b(?:[ ,-]++\p{Lu}[\p{Lu}\p{M}'’]*+\b)*+")
# Shorter words in capitals are as often acronyms: WHO, AIDS.
SHORTEST_SHOUT = 5


class Vocabulary:
    def __init__(self, codec: Codec) -> None:
        self.codec, self.language = codec, codec.source_lang
        self._ids = lru_cache(maxsize=100_000)(self._encode)
        self._lacking = {
            initial: regex.compile(rf"(?<![\w{UNWRITABLE}]){UNWRITABLE}(?={rest})")
            for initial, rest in INITIALS.get(codec.target_lang, {}).items()
            if not self._writes(initial)
        }

    def _encode(self, text: str) -> list[int]:
        (ids,), (before, after) = self.codec.encode_source([text]), self.codec.source_specials
        return ids[before : len(ids) - after]

    def _writes(self, text: str) -> bool:
        return self.codec.target_unk_id not in self.codec.encode_target([text])[0]

    def reads(self, text: str) -> bool:
        """Whether the tokenizer has every character. Some drop those that they lack, and give no `<unk>`."""
        pieces = (self._ids(c) for c in set(unicodedata.normalize("NFC", text)) if not c.isspace())
        return all(ids and self.codec.source_unk_id not in ids for ids in pieces)

    def is_word(self, text: str) -> bool:
        return len(self._ids(text)) == 1

    def readable(self, text: str) -> str:
        """The text with the marks that the model lacks made plain, and `naïve` as `naive` if need be."""

        def plainer(found: regex.Match[str]) -> str:
            word = "".join(c if self.reads(c) else PLAINER.get(c, c) for c in found[0])
            bare = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
            return bare if word.islower() and not self.reads(word) and self.is_word(bare) else word

        return text if self.reads(text) else _WORD_OR_MARK.sub(plainer, text)

    def unreadable(self, text: str, start: int, end: int) -> Iterator[Span]:
        """The words and symbols in a stretch of `text` that would reach the model with a hole in them."""
        if not self.reads(text[start:end]):
            for found in _WORD_OR_MARK.finditer(text, start, end):
                if not self.reads(self.readable(found[0])):
                    yield Span("unknown", *found.span(), found[0])

    def mended(self, output: str) -> str:
        """T5 has no Ö, but what follows its `<unk>` tells that it meant `Österreich`."""
        for initial, pattern in self._lacking.items():
            output = pattern.sub(initial, output)
        return output

    def in_ordinary_case(self, text: str) -> str:
        """A model has few tokens in capitals, and so reads shouted words letter by letter."""
        if is_shouted(text):
            recased = _WORD.sub(self._truecase, text)
            return _WORD.sub(lambda word: capitalise(word[0], self.language), recased, count=1)
        return _CAPITALS.sub(self._calm, text)

    def _truecase(self, word: regex.Match[str]) -> str:
        """The spelling that is a single token, which tells `Berlin` and `USA` from `luggage`."""
        small = lower(word[1], self.language)
        if (word[1], self.language) == ("I", "en"):
            small = "I"
        spellings = (small, capitalise(small, self.language), *[word[1]] * (len(small) > 1))
        return next(filter(self.is_word, spellings), small) + lower(word[2], self.language)

    def _calm(self, run: regex.Match[str]) -> str:
        """Capitals among other text are shouting only if they spell common words."""
        words = [word[1] for word in _WORD.finditer(run[0]) if len(word[1]) > 1]
        common = [word for word in words if self.is_word(lower(word, self.language))]
        if len(words) == 1:
            common = [word for word in common if len(word) >= SHORTEST_SHOUT and not self.is_word(word)]
        if 2 * len(common) <= len(words):
            return run[0]
        calm = _WORD.sub(self._truecase, run[0])
        return calm if run.start() else capitalise(calm, self.language)


def is_shouted(text: str) -> bool:
    return text.isupper() and sum(map(str.isupper, text)) > 2
