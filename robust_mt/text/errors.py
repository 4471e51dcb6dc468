"""What can be seen to be wrong with a translation, from its source alone."""

import unicodedata
from collections import Counter

import regex

from robust_mt.text.identification import is_identifiable, language_probabilities
from robust_mt.text.languages import base_language
from robust_mt.text.spans import NUMBER, Span, find_spans, prose, protected_spans

LOOP_CHARACTERS = 10
LIKELY, UNLIKELY = 0.5, 0.01
# A translation with less than this share of its expected length has left something out.
SHORT = 0.65
# Below this length, good translations vary too much in length to tell.
FEWEST_CHARACTERS = 30
# Rough lengths of a text in some languages, over its length in English.
EXPANSION = dict.fromkeys(("de", "fr", "ro", "el", "tl"), 1.18)
EXPANSION |= dict.fromkeys(("es", "it", "pt", "nl", "ca", "ru", "pl", "hu", "fi", "id", "bg"), 1.1)
EXPANSION |= {"ar": 0.85, "he": 0.8, "am": 0.65}

_words = regex.compile(r"[\p{L}\p{M}]+").findall
_tokens = regex.compile(r"[A-Za-z0-9_]+|\S").finditer
_inside_token = regex.compile(r"(?<=[A-Za-z0-9])[A-Za-z0-9]").match
_DENSE = [
    (regex.compile(r"\p{Han}").findall, 2.0),
    (regex.compile(r"[\p{Hangul}\p{Kana}\p{Hira}]").findall, 0.8),
]
_STRETCHED = regex.compile(r"(.)\1{2,}")
_FIGURE = regex.compile(r"[-−]?\d++(?:[.,'’ \u00a0\u202f]\d{3}(?!\d))*+")
_CLOCK = regex.compile(r"\d\d?(?::\d\d|(?:\.\d\d)? ?(?:[ap]\.?m\b|uhr|h\b|h\d))", regex.IGNORECASE)
# How translations write each currency.
_CURRENCIES = {
    "$": regex.compile(r"(?i)\$|usd|d[oó]ll?[aá]r|долл?ар|[美元]|ドル|달러"),
    "€": regex.compile(r"(?i)€|eur|евро|ευρ|[欧歐]元|ユーロ|유로"),
    "£": regex.compile(r"(?i)£|gbp|p[fo]?o?u?nd|funt|li[bv]r|lir[eă]|sterl|фунт|[镑鎊]|ポンド|파운드"),
}
_has_myriads = regex.compile("[万萬亿億만억]").search


def _most_repeats(text: str) -> int:
    stretches = (text[i : i + LOOP_CHARACTERS] for i in range(len(text) - LOOP_CHARACTERS + 1))
    return max(Counter(stretches).values(), default=1)


def loops(source: str, output: str) -> bool:
    """Whether some ten characters recur at least three times more often than any do in the source."""
    repeats = _most_repeats(output)
    return repeats > 3 and repeats >= _most_repeats(source.lower()) + 3


def copies(source: str, text: str, share: float = 0.5) -> bool:
    """Whether over this share of a text's words are words of the source. Protected spans do not count."""
    words, known = _words(prose(text).casefold()), set(_words(source.casefold()))
    return sum(word in known for word in words) > share * len(words)


def is_in_another_language(output: str, language: str) -> bool:
    found = language_probabilities(output) if is_identifiable(language) else {}
    return bool(found) and found.get(base_language(language), 0.0) < UNLIKELY


def is_untranslated(source: str, output: str, source_lang: str, target_lang: str) -> bool:
    """Whether the output is a copy, or other text in the source's language. Names are rightly copied."""
    if source_lang == target_lang or sum(word.islower() for word in _words(source)[1:]) < 2:
        return False
    is_like_source = language_probabilities(output).get(source_lang, 0.0) > LIKELY
    return copies(source, output, 0.8) or (is_like_source and is_in_another_language(output, target_lang))


def text_length(text: str, language: str) -> float:
    """About how many characters the text's prose would take in English."""
    words = _STRETCHED.sub(r"\1", " ".join(prose(text).split()))
    extra = 0 if words.isascii() else sum(weight * len(find(words)) for find, weight in _DENSE)
    return (len(words) + extra) / EXPANSION.get(base_language(language), 1.0)


def stops_short(source: str, output: str, source_lang: str, target_lang: str, share: float = SHORT) -> bool:
    expected = text_length(source, source_lang)
    return expected >= FEWEST_CHARACTERS and text_length(output, target_lang) < share * expected


def runs_long(source: str, output: str, source_lang: str, target_lang: str) -> bool:
    """Whether the output is so long that a part of it must be invented."""
    return text_length(output, target_lang) > 2 * text_length(source, source_lang) + FEWEST_CHARACTERS


def lost_spans(source: str, output: str) -> list[Span]:
    """The source's protected spans that the output does not have exactly as often as the source does."""
    spans = protected_spans(source)
    texts = {span.text for span in spans}
    before, after = _occurrences(texts, source), _occurrences(texts, output)
    return [span for span in spans if before[span.text] != after[span.text]]


def _occurrences(spans: set[str], text: str) -> Counter[str]:
    """Count them all in one pass. Order 4471 has not come through as 44710."""
    sizes: dict[str, set[int]] = {}
    for span in spans:
        sizes.setdefault(next(_tokens(span))[0], set()).add(len(span))
    places = ((t.start(), t.start() + size) for t in _tokens(text) for size in sizes.get(t[0], ()))
    whole = (text[start:end] for start, end in places if end <= len(text) and not _inside_token(text, end))
    return Counter(found for found in whole if found in spans)


def _figures(text: str) -> list[str]:
    """Each figure's sign and digits, without its separators of thousands."""
    return [
        "-" * (found[0][0] in "-−") + "".join(str(unicodedata.digit(c)) for c in found[0] if c.isdecimal())
        for found in _FIGURE.finditer(text)
    ]


def checked_numbers(source: str) -> list[Span]:
    """The numbers that a translation writes in the same digits: not times of day, and not 0 to 12.

    An amount of money counts whatever its size, and includes its currency's sign.
    """
    found = []
    for span in find_spans(source):
        if span.kind != NUMBER or _CLOCK.match(source, span.start):
            continue
        if (sign := source[span.start - 1 : span.start]) in _CURRENCIES:
            found.append(span._replace(start=span.start - 1, text=sign + span.text))
        elif span.text[0] in "-−" or any(len(f) > 2 or int(f) > 12 for f in _figures(span.text)):
            found.append(span)
    return found


def lost_numbers(source: str, output: str) -> list[Span]:
    """Those of `checked_numbers` that the output lacks, or has without their sign or currency."""
    numbers = checked_numbers(source)
    if not numbers or _has_myriads(source + output):
        return []
    written = set(_figures(output.replace("–", "-"))) | set(regex.findall(r"\d+", output))

    def is_kept(span: Span) -> bool:
        if span.text[0] in _CURRENCIES and not _CURRENCIES[span.text[0]].search(output):
            return False
        # Only a leading minus is a sign: 2018-19 is a range.
        wanted = [
            f.lstrip("-") if i or span.text[0] not in "-−" else f for i, f in enumerate(_figures(span.text))
        ]
        return all(f in written or f"-{f}" in written or not f.strip("0") for f in wanted)

    return [span for span in numbers if not is_kept(span)]
