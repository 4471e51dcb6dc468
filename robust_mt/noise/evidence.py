"""Signs of each habit in noisy text that comes without a clean version."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from robust_mt.noise.profile import Habit
from robust_mt.noise.rewriting import Lexicon, fold
from robust_mt.noise.spelling import neighbouring_keys
from robust_mt.noise.wordlists import built_in
from robust_mt.text.scripts import split_letters


class Evidence(NamedTuple):
    seen: float
    expected: float  # What would be seen if every writer had the habit, at its usual rate.


_MIXED_CASE = r"^(?=.*\p{Lu})(?=.*\p{Ll})"
_CONTRACTED = (
    r"(?i)\b(?:(?:do|does|did|is|was|ca|could|would|have)n{0}t|i{0}m|i{0}ve|that{0}s|c{0}est|j{0}ai)\b"
)
# operation: (a place where the habit shows, any place where it could)
SIGNS = {
    "lowercase": (r"^(?=.*\p{Ll})\P{Lu}*$", r"^.*?[\p{Lu}\p{Ll}]"),
    "shout": (r"^(?=.*?\p{Lu}{3})\P{Ll}*$", r"^.*?[\p{Lu}\p{Ll}]{3}"),
    "title-case": (r"^(?:\p{Lu}\p{Ll}\S* ){4,}+\p{Lu}\S*$", r"^(?:\S+ ){4}"),
    "lowercase-start": (rf"{_MIXED_CASE}\p{{Ll}}", rf"{_MIXED_CASE}\p{{L}}"),
    "final-stop": (r"[\p{L}\p{M}\x00]$", r"(?:[\p{L}\p{M}\x00]|(?<!\.)[.。।])$"),
    # Edited text has a comma before most of these words.
    "commas": (
        r"(?<=\p{L}) (?:but|dass|weil|sondern|mais|pero|но|что) ",
        r" (?:but|dass|weil|sondern|mais|pero|но|что) ",
    ),
    "apostrophes": (_CONTRACTED.format(""), _CONTRACTED.format("['’]?")),
    "repeated-marks": (r"[!?！？]{2,}", r"[!?！？]+"),
    "ellipses": (r"\.{2,}|…+", r"\.+|…+"),
    "quote-style": (r"(?<=\p{L})’", r"(?<=\p{L})['’]"),
    "space-before": (r"(?<=\p{L}) [,.](?!\S)", r"(?<=\p{L}) ?[,.](?!\S)"),
    "no-space-after": (r"(?<=\p{L}{2})[,?!](?=\p{L})", r"(?<=\p{L}{2})[,?!] ?(?=\p{L})"),
    "elongation": (r"(\p{L})\1\1+", r"\p{L}{2,}"),
}
# The share of places where edited text seems to show the habit too, as "though" beside "through".
BASELINES = {"commas": 0.15, "keyboard": 0.003, "dropped-letter": 0.005}
# In the other lists most variants are ordinary words, which prove nothing.
TELLING_LISTS = ["texting", "acronym", "reduction", "abbreviation", "respelling", "digits", "misspelling"]
OTHER_LISTS = ["clipping", "compound", "contraction", "grammar", "homophone", "interjection"]
# Variants in the telling lists that are words in their own right.
ORDINARY = (
    "behaviour bout bucks canceled cause chap cos doc docs etc exited exiting favourite ft goat gov "
    "judgement kg kilos km lbs learnt licence lite mal med mil min mph ne neighbour neighbours oz pm "
    "practise pub raus realise realised recognise rein rip rite runter sat sob son sum till tv vs wed "
    "3rd 4th 5th bzw ca certain cm dran drauf fin fürs gross la tel télé usw weiss"
)
SLIPS = ["keyboard", "transposition", "dropped-letter", "doubled-letter"]


def surface_evidence(lines: Sequence[str], habits: dict[str, Habit]) -> Iterator[tuple[str, Evidence]]:
    for name, patterns in SIGNS.items():
        seen, places = (sum(len(found) for found in map(regex.compile(p).findall, lines)) for p in patterns)
        usual = BASELINES.get(name, 0) * places
        yield name, Evidence(max(seen - usual, 0), (places - usual) * habits[name].rate)


def list_evidence(
    lines: Sequence[str], words: Counter[str], habits: dict[str, Habit], language: str | None
) -> Iterator[tuple[str, Evidence]]:
    """Compare how often a list's variants occur with how often their clean phrases do."""
    lists = {
        name: found
        for name in TELLING_LISTS + OTHER_LISTS
        if isinstance(found := built_in(name, language), Lexicon)
    }
    # A variant counts for one list, and not at all if it is a word of some clean phrase.
    phrases = " ".join(phrase for each in lists.values() for phrase in each.entries)
    taken = {*split_letters(fold(phrases, language))[1::2], *ORDINARY.split()}
    for name in filter(lists.__contains__, TELLING_LISTS):
        lexicon = lists[name]
        clean = Counter(phrase for line in lines for _, _, phrase in lexicon.find(line))
        seen = expected = 0.0
        for phrase, variants in lexicon.entries.items():
            telling = {
                text: weight
                for text, weight in zip(variants.texts, variants.weights, strict=True)
                if weight >= 0.5 and text.isalnum() and text.islower() and text not in taken
            }
            taken.update(telling)
            count = sum(words[text] for text in telling)
            share = sum(telling.values()) / variants.total
            seen += count
            expected += (clean[phrase] + count) * share * variants.chance(habits[name].rate)
        yield name, Evidence(seen, expected)


def slip_evidence(
    words: Counter[str], habits: dict[str, Habit], language: str | None
) -> Iterator[tuple[str, Evidence]]:
    """Count rare words that are one slip from a common long word. The sample is its own dictionary."""
    common = {word: count for word, count in words.items() if count >= 3 and 6 <= len(word) <= 30}
    near = neighbouring_keys(language)
    seen: Counter[str] = Counter()
    for word, count in common.items():
        slips: dict[str, str] = {}
        # The last letter is left out: a change there is often an inflection.
        for at in range(1, len(word) - 1):
            head, letter, tail = word[:at], word[at], word[at + 1 :]
            slips |= {head + key + tail: "keyboard" for key in near.get(letter, "")}
            slips[head + tail[0] + letter + tail[1:]] = "transposition"
            slips[head + tail] = "dropped-letter"
            slips[head + letter * 2 + tail] = "doubled-letter"
        for slip, name in slips.items():
            if words[slip] * 3 <= count:
                seen[name] += words[slip]
    # About a quarter of slips fall on the letters that are left out above.
    places = 0.75 * (sum(common.values()) + seen.total())
    for name in SLIPS:
        yield name, Evidence(max(seen[name] - BASELINES.get(name, 0) * places, 0), places * habits[name].rate)
