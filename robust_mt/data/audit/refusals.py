"""The errors for which a whole corpus is refused, each with its place, an example and the likely cause."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from robust_mt.corpus.reading import Corpus
from robust_mt.data.audit.alignment import Slip, exact_start, find_slips
from robust_mt.data.audit.lines import alike, is_copy, is_foreign, is_known, language_of, tokenization
from robust_mt.data.audit.stretches import FEWEST_OF_ALL, Stretch, find_stretch, spread
from robust_mt.data.lengths import Rows, read_texts, where
from robust_mt.errors import RobustMTError
from robust_mt.text.keys import text_key
from robust_mt.text.languages import language_name

OVERRULE = "If the data is right as it is, --audit false switches the audit off."
# Only a few lines of a tokenized text show it.
TOKENIZED_SHARE, TOKENIZED_SAMPLE = 0.02, 5000
# Crawled corpora have short misaligned runs. They are only left out while each slip, and all of them
# together, have fewer lines than this or a smaller share of the corpus.
FEWEST, SLIPPED_SHARE, MISALIGNED_SHARE = 25, 0.001, 0.05


def audit(corpus: Corpus, source_lang: str | None, target_lang: str | None) -> Corpus:
    """Raise if the corpus is broken. Otherwise return it, less any short run of misaligned pairs."""
    checks = _Checks(corpus, source_lang, target_lang)
    for column in "source", *corpus.references:
        checks.tokenized(column)
    for column in corpus.references:
        checks.copies(column)
    for column in "source", *corpus.references:
        checks.language(column)
    kept = np.ones(len(corpus.pairs), bool)
    for column in corpus.references:
        for slip in checks.short_slips(column):
            kept[slip.start : slip.stop] = False
    skipped = Counter(corpus.skipped) + Counter({"as misaligned": int((~kept).sum())})
    return replace(corpus, pairs=where(corpus.pairs, kept), skipped=skipped)


@dataclass
class _Checks:
    corpus: Corpus
    source_lang: str | None
    target_lang: str | None

    @property
    def size(self) -> int:
        return len(self.corpus.pairs)

    def texts(self, column: str, rows: Rows) -> list[str]:
        return list(read_texts(self.corpus.pairs, column, rows))

    def refuse(self, place: tuple[int, str], error: str, shown: list[tuple[int, str]], fix: str) -> NoReturn:
        at, pairs = self.corpus.where, self.corpus.pairs
        examples = [f"  {at(row, column)}: {_short(pairs[int(row)][column])}" for row, column in shown]
        raise RobustMTError("\n".join([f"{at(*place)}: {error}", *examples, fix, OVERRULE]))

    def extent(self, stretch: Stretch | Slip) -> str:
        if stretch.stop == self.size:
            return "from here on"
        return f"from here to about line {self.corpus.line_numbers[stretch.stop - 1]}"

    def tokenized(self, column: str) -> None:
        rows = spread(0, self.size, TOKENIZED_SAMPLE)
        shown = list(map(tokenization, self.texts(column, rows)))
        counts = Counter(filter(None, shown))
        if counts.total() >= max(min(2, len(rows) / 3), TOKENIZED_SHARE * len(rows)):
            error, command = found = counts.most_common(1)[0][0]
            place = rows[shown.index(found)], column
            fix = f"The model's own tokenizer needs text as people write it. Undo that with: {command}"
            self.refuse(place, f"the text is {error}.", [place], fix)

    def copies(self, column: str) -> None:
        def pairs(rows: Rows) -> Iterator[tuple[str, str]]:
            return zip(self.texts("source", rows), self.texts(column, rows), strict=True)

        source, target, rows = self.source_lang, self.target_lang, spread(0, self.size)
        stretch = None
        # Within one language a good part of the pairs may be the same on both sides, but not all.
        differ = source and target and alike(source) != alike(target)
        same = text_key if differ else str
        if len(rows) >= FEWEST_OF_ALL and all(same(s) == same(t) for s, t in pairs(rows)):
            stretch = Stretch(0, self.size, rows)
        elif source and target and differ:
            stretch = find_stretch(self.size, lambda at: (is_copy(*p, source, target) for p in pairs(at)))
        if stretch:
            self.refuse(
                (stretch.start, column),
                f"{self.extent(stretch)}, the targets are copies of the sources.",
                [(stretch.failed[0], "source"), (stretch.failed[0], column)],
                "The same file or column was probably given twice, or this part was never translated. "
                "Give the translations, or give the sources alone and the model will translate them.",
            )

    def language(self, column: str) -> None:
        is_source = column == "source"
        wanted, other = (self.source_lang, self.target_lang)[:: 1 if is_source else -1]
        if not wanted or not is_known(wanted):
            return
        stretch = find_stretch(self.size, lambda at: (is_foreign(t, wanted) for t in self.texts(column, at)))
        if not stretch:
            return
        languages = list(map(language_of, self.texts(column, stretch.failed)))
        found = str(Counter(languages).most_common(1)[0][0])
        row = stretch.failed[languages.index(found)]
        error = f"the text is {language_name(found)}, not {language_name(wanted)}."
        fix = f"This is probably the wrong file or column, or --{column.split('_')[0]}-lang is wrong."
        shown = [(row, column)]
        if self.corpus.references and other:
            facing = "target" if is_source else "source"
            opposite = [language_of(text) in alike(wanted) for text in self.texts(facing, stretch.failed)]
            if 2 * sum(opposite) > len(opposite) and (found in alike(other) or not is_known(other)):
                error = f"the sides are swapped: {error}"
                fix = "Give the files or columns in the other order, or swap --source-lang and --target-lang."
                shown.append((row, facing))
        self.refuse((stretch.start, column), f"{self.extent(stretch)}, {error}", shown, fix)

    def short_slips(self, column: str) -> list[Slip]:
        slips = find_slips(self.corpus.pairs, column, 0, self.size)
        for slip in slips:
            length = slip.stop - slip.start
            if slip.offset and (slip.stop == self.size or length >= max(FEWEST, SLIPPED_SHARE * self.size)):
                self.refuse_slip(column, slip)
        if sum(slip.stop - slip.start for slip in slips) >= max(FEWEST, MISALIGNED_SHARE * self.size):
            self.refuse_slip(column, slips[0])
        return slips

    def refuse_slip(self, column: str, slip: Slip) -> NoReturn:
        slip = exact_start(self.corpus.pairs, column, slip)
        # The first rows of a slip may be the ones that caused it.
        row = min(slip.start + abs(slip.offset or 0) + 2, self.size - 1)
        shown = [(row, "source"), (row, column)]
        if slip.offset is None:
            error = "the targets do not translate their sources."
            fix = "One side was probably sorted or shuffled alone, lost many lines, or is of another corpus."
        else:
            lines = f"{abs(slip.offset)} line{'s' * (abs(slip.offset) > 1)}"
            longer, shorter = ("targets", "sources")[:: 1 if slip.offset > 0 else -1]
            error = f"the sides are misaligned: each translation stands {lines} too "
            error += "low." if slip.offset > 0 else "high."
            fix = (
                f"Near that line, the {longer} have {lines} too many, or the {shorter} too few. "
                "A line break inside a sentence, a header or a deleted line does that."
            )
            shown.append((min(row + slip.offset, self.size - 1), column))
        self.refuse((slip.start, column), f"{self.extent(slip)}, {error}", shown, fix)


def _short(text: str) -> str:
    """A corpus must not be able to write control codes to the terminal."""
    return "".join(c if c.isprintable() else " " for c in text[:120]) + "…" * (len(text) > 120)
