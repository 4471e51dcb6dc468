"""Fits the habits of `realistic` to a sample of the user's own noisy text, by the signs that each leaves."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import regex

from robust_mt.errors import RobustMTError
from robust_mt.noise.base import Noise
from robust_mt.noise.loading import writer_noise
from robust_mt.noise.profile import PRESETS, Habit, Profile, read_profile
from robust_mt.noise.rewriting import Lexicon, fold, mask, scale
from robust_mt.noise.spelling import neighbouring_keys
from robust_mt.noise.wordlists import as_lexicon, built_in
from robust_mt.noise.writer import WriterNoise
from robust_mt.text.case import capitalise
from robust_mt.text.languages import base_language
from robust_mt.text.scripts import split_letters, split_words

logger = logging.getLogger(__name__)

FEWEST_LINES = 20
MOST_LINES = 20_000
# How many observations the starting guess is worth, so that two chance signs do not set a habit.
PRIOR_WEIGHT = 3

_WORDS = regex.compile(r"[\w'’]+").findall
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


class Evidence(NamedTuple):
    seen: float
    expected: float  # What would be seen if every writer had the habit, at its usual rate.


def fit_noise(
    lines: Iterable[str],
    language: str | None = None,
    *,
    lexicon: str | Path | Lexicon | None = None,
    name: str = "fitted",
) -> Noise:
    """A noise that, at its default ratio, makes clean text look like `lines`."""
    language = base_language(language) if language else None
    sample = list(islice(filter(None, map(str.strip, lines)), MOST_LINES))
    if len(sample) < FEWEST_LINES:
        raise RobustMTError(
            f"The sample of noisy text has {len(sample)} lines. Fitting needs at least {FEWEST_LINES}, "
            "one message a line, and does better with a few hundred."
        )
    if len(sample) == MOST_LINES:
        logger.info(f"Fitting the noise to the first {MOST_LINES:,} lines of the sample, which are enough.")
    usual = read_profile(PRESETS["realistic"]).operations
    masked = [mask(line)[0] for line in sample]
    # Case is kept, so that the "U" of "U.S." is not taken for "you".
    words = Counter(word for line in masked for word in _WORDS(line))
    evidence = dict(_surface_evidence(masked, usual))
    evidence.update(_list_evidence(masked, words, usual, language))
    evidence.update(_slip_evidence(words, usual, language))

    habits = {key: _fit_habit(key, usual, evidence) for key in usual}
    profile = Profile({key: habit for key, habit in habits.items() if habit.writers}, spread=0.3)
    ratio = _changed_share(WriterNoise(name, profile, language, None), sample)
    profile = replace(profile, ratio=ratio, summary=f"fitted to {len(sample)} lines")
    return writer_noise(name, profile, language, as_lexicon(lexicon, language))


def _fit_habit(name: str, usual: dict[str, Habit], evidence: dict[str, Evidence]) -> Habit:
    """A habit that leaves no sign of its own follows the others of its trait."""
    habit = usual[name]
    kin = [key for key in evidence if usual[key].trait == habit.trait]
    as_usual = sum(evidence[key].expected * usual[key].writers for key in kin)
    level = sum(evidence[key].seen for key in kin) / (as_usual + PRIOR_WEIGHT)
    if habit.writers == 1:
        return replace(habit, rate=round(scale(habit.rate, level), 3))
    # Twice the usual at most: a sample full of one habit is weak proof of another.
    guess = scale(habit.writers, min(level, 2))
    seen, expected = evidence.get(name, (0, 0))
    writers = (seen + PRIOR_WEIGHT * guess) / (expected + PRIOR_WEIGHT)
    # Where all writers together fall short of what was seen, each must do it more often.
    rate = min(habit.rate * max(writers, 1), 1)
    return Habit(round(min(writers, 1), 3), round(rate, 3), habit.trait)


def _changed_share(noise: WriterNoise, sample: Sequence[str]) -> float:
    """The share of words that the noise changes in the sample, once that has its capitals and stops back."""
    changed = total = 0
    for line in sample[:1000]:
        clean = capitalise(line, noise.language) + "." * line[-1].isalnum()
        before, after = (Counter(split_words(text)[1::2]) for text in (clean, noise(clean)))
        changed += (before - after).total()
        total += before.total()
    return min(max(round(changed / max(total, 1), 2), 0.01), 0.9)


def _surface_evidence(lines: Sequence[str], habits: dict[str, Habit]) -> Iterator[tuple[str, Evidence]]:
    for name, patterns in SIGNS.items():
        seen, places = (sum(len(found) for found in map(regex.compile(p).findall, lines)) for p in patterns)
        usual = BASELINES.get(name, 0) * places
        yield name, Evidence(max(seen - usual, 0), (places - usual) * habits[name].rate)


def _list_evidence(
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
            expected += (clean[phrase] + count) * share * scale(habits[name].rate, variants.total)
        yield name, Evidence(seen, expected)


def _slip_evidence(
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
