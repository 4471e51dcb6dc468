"""Leaving the scattered bad pairs out of a corpus that is sound as a whole."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from robust_mt.corpus.reading import Corpus
from robust_mt.data.audit import lines
from robust_mt.data.audit.refusals import OVERRULE
from robust_mt.data.audit.stretches import FEWEST, spread
from robust_mt.data.lengths import read_texts, table_rows, where
from robust_mt.errors import RobustMTError

if TYPE_CHECKING:
    from robust_mt.models import Codec

# No translation is this many times as long as its source, or as short, with this many bytes to spare.
RATIO, SLACK = 3, 30
# A single line is left out only if the identifier is this sure, of its own language and of another.
IMPOSSIBLE, SURE, FEWEST_WORDS = 0.005, 0.8, 3

Rule = Callable[[str, str], bool | None]


def screen(
    corpus: Corpus, source_lang: str | None, target_lang: str | None, codec: "Codec | None" = None
) -> Corpus:
    """The corpus without its bad pairs, which `skipped` counts. It is refused if most of them are bad."""
    column = "target" if corpus.references else "source"
    rules = dict(_rules(corpus, source_lang, target_lang, codec))
    pairs = zip(read_texts(corpus.pairs, "source"), read_texts(corpus.pairs, column), strict=True)
    reasons = [next((reason for reason, rule in rules.items() if rule(*pair)), None) for pair in pairs]
    counts = Counter(filter(None, reasons))
    if counts.total() == len(reasons) or counts.total() > max(FEWEST, len(reasons) / 2):
        reason, count = counts.most_common(1)[0]
        row = reasons.index(reason)
        # Lines are known by the rows as read, of which some may have been left out since.
        place = corpus.where(int(table_rows(corpus.pairs)[row]), column)
        raise RobustMTError(
            f"{place}: this and {count - 1:,} more of the {len(reasons):,} would be skipped {reason}.\n"
            f"  {corpus.pairs[row][column][:120]!r}\n"
            f"Check the files, the columns, and that the model is one for these languages.\n{OVERRULE}"
        )
    kept = np.array([reason is None for reason in reasons])
    return replace(corpus, pairs=where(corpus.pairs, kept), skipped=corpus.skipped | counts)


def _rules(
    corpus: Corpus, source_lang: str | None, target_lang: str | None, codec: "Codec | None"
) -> Iterator[tuple[str, Rule]]:
    """Each reason to leave a pair out, with its test of a source and a target."""
    rows = spread(0, len(corpus.pairs))
    sources = list(read_texts(corpus.pairs, "source", rows))
    left = _Side(source_lang, sources)
    yield "as tokenized", lambda *pair: any(map(lines.tokenization, pair))
    if not corpus.references:
        yield "in another language", lambda source, _: left.is_foreign(source)
        return
    targets = list(read_texts(corpus.pairs, "target", rows))
    right = _Side(target_lang, targets)

    def is_untranslated(source: str, target: str) -> bool:
        if (found := lines.is_copy(source, target, left.language, right.language)) is not None:
            return found
        # "Thank you." is too short for the identifier, but its words are those of one side alone.
        own = set(lines.words(target.lower()))
        is_left = len(own) > 1 and own <= left.known and own.isdisjoint(right.known)
        return is_left and lines.has_plain_words(target, 1)

    if source_lang and target_lang and lines.alike(source_lang) != lines.alike(target_lang):
        yield "as untranslated copies", is_untranslated
    yield "with sides of very unequal length", _unequal(sources, targets)
    yield "in another language", lambda source, target: left.is_foreign(source) or right.is_foreign(target)
    if codec:
        yield "with a target that the model's tokenizer cannot write", _unwritable(codec)


class _Side:
    """One side's language, and the words that its lines in that language have had so far.

    The identifier is slow, and misled by names and slang. It sees only lines of mostly unknown words.
    """

    def __init__(self, language: str | None, sample: list[str]) -> None:
        self.language = language or "und"
        self.can_tell = lines.is_known(self.language)
        self.known: set[str] = set()
        for text in sample:
            self.is_foreign(text)

    def is_foreign(self, text: str) -> bool:
        found = lines.words(text[:300].lower()) if self.can_tell else []
        if len(found) < FEWEST_WORDS or 2 * sum(map(self.known.__contains__, found)) > len(found):
            return False
        if (p := lines.probability(text, self.language)) is None:
            return False
        if p > lines.RECOGNISED:
            self.known.update(found)
        return p < IMPOSSIBLE and bool(lines.language_of(text, SURE)) and lines.has_plain_words(text, 2)


def _unequal(sources: list[str], targets: list[str]) -> Rule:
    """Scripts differ in their bytes a letter, so lengths are compared by the corpus's own usual ratio."""
    ratios = [len(t.encode()) / len(s.encode()) for s, t in zip(sources, targets, strict=True)]
    scale = float(np.clip(np.median(ratios), 1 / RATIO, RATIO)) ** 0.5

    def is_unequal(source: str, target: str) -> bool:
        shorter, longer = sorted((len(source.encode()) * scale, len(target.encode()) / scale))
        return longer > RATIO * shorter + SLACK

    return is_unequal


def _unwritable(codec: "Codec") -> Rule:
    """`<unk>` in a target teaches the model to drop letters. Only a new character is worth tokenizing for."""
    written: set[str] = set()

    def is_unwritable(_: str, target: str) -> bool:
        if written.issuperset(target):
            return False
        if codec.target_unk_id in codec.encode_target([target])[0]:
            return True
        written.update(target)
        return False

    return is_unwritable
