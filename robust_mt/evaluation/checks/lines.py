"""Which checks apply to a line, and which of them its translation fails."""

from collections.abc import Sequence
from functools import lru_cache

import regex
from sacrebleu.metrics import CHRF

from robust_mt.text import errors
from robust_mt.text.identification import is_identifiable
from robust_mt.text.sentences import count_sentences
from robust_mt.text.spans import KINDS, prose, protected_spans

# Each check, and what a line that fails it has.
ERRORS = {
    **{"spans": "lost span", **{kind: f"lost {kind}" for kind in KINDS}, "numbers": "lost number"},
    **{"dropped_sentences": "dropped sentence", "added_sentences": "added sentence", "loops": "loop"},
    **{"empty": "empty output", "copied": "copied source", "wrong_language": "wrong language"},
    **{"capitals": "misread capitals", "drift": "drift"},
}
# Translators join and part sentences, so another count is an error only with this much less or more text.
LESS_TEXT, MORE_TEXT = 0.8, 1.4
# Under this chrF, the output for capitals no longer says what the output for ordinary case says.
ALIKE = 50

_PUNCTUATION = regex.compile(r"\p{P}")

Errors = dict[str, bool]


@lru_cache(maxsize=4096)
def line_errors(source: str, output: str, source_lang: str, target_lang: str) -> Errors:
    """For each check that the source calls for, whether the output fails it."""
    lost = {span.kind for span in errors.lost_spans(source, output)}
    found = {span.kind: span.kind in lost for span in protected_spans(source)}
    if found:
        found["spans"] = bool(lost)
    if errors.checked_numbers(source):
        found["numbers"] = bool(errors.lost_numbers(source, output))
    found["loops"] = errors.loops(source, output)
    if not any(map(str.isalpha, prose(source))):
        return found | {"added_sentences": any(map(str.isalpha, prose(output)))}

    line = (source, output, source_lang, target_lang)
    more = count_sentences(output, target_lang) - count_sentences(source, source_lang)
    length = errors.text_length(output, target_lang) / errors.text_length(source, source_lang)
    found["dropped_sentences"] = errors.stops_short(*line) or (more < 0 and length < LESS_TEXT)
    found["added_sentences"] = errors.runs_long(*line) or (more > 0 and length > MORE_TEXT)
    found["empty"] = not any(map(str.isalnum, prose(output)))
    found["copied"] = errors.copies(source, output)
    if is_identifiable(target_lang):
        found["wrong_language"] = errors.is_in_another_language(output, target_lang)
    return found


def is_broken(line: Errors) -> bool:
    """Such output is no translation, so it earns nothing by passing another check."""
    return any(line.get(check) for check in ("empty", "loops", "added_sentences"))


def likeness(output: str, others: Sequence[str]) -> float:
    """chrF against the nearest of `others`, letter case and punctuation aside."""
    text, *references = (_PUNCTUATION.sub(" ", each.casefold()) for each in (output, *others))
    return 100.0 if text in references else CHRF().sentence_score(text, references).score
