"""Probes: the user's own sentences, the carriers, with what a model must not lose put into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle, islice
from random import Random

import regex

from robust_mt.evaluation.checks.shapes import SHAPES, make_span
from robust_mt.text.case import capitalise, upper
from robust_mt.text.errors import text_length
from robust_mt.text.languages import is_unspaced_language
from robust_mt.text.scripts import split_words
from robust_mt.text.sentences import join_parts, split_text
from robust_mt.text.spans import NUMBER, find_spans

# A loss is significant from about eight lines on, and a model may keep only half of a kind to begin with.
PER_KIND, PASSAGES, CAPITALS = 36, 24, 24
# What each of a model's other directions is given.
OTHER_PLAIN, OTHER_SPANS = 64, 20
LINES_READ, CARRIERS = 1000, 250
# In characters of English. Short carriers keep a pass cheap.
SHORTEST, LONGEST, LONGEST_WHOLE = 15, 45, 80

_ENDING = regex.compile(r"\p{Sentence_Terminal}*$", regex.REVERSE)


@dataclass(frozen=True)
class Probes:
    with_spans: list[str]
    passages: list[str]  # lines of two or three sentences
    plain: list[str]
    capitals: dict[str, str]  # a sentence in capitals, and the same in ordinary case

    @property
    def texts(self) -> list[str]:
        """All that the model's own direction translates."""
        return [*self.with_spans, *self.passages, *self.capitals.values(), *self.capitals]

    @property
    def other_texts(self) -> list[str]:
        """All that each of its other directions translates."""
        return [*self.plain, *self.with_spans[:OTHER_SPANS]]

    @property
    def nudged(self) -> list[str]:
        """The plain sentences without their last mark, or with one: a change that should not matter."""
        return [body if ending else f"{body}." for body, ending in map(_parts, self.plain)]


def _parts(sentence: str) -> tuple[str, str]:
    """The words, and the marks that end the sentence."""
    ending = _ENDING.search(sentence)
    start = ending.start() if ending else len(sentence)
    return sentence[:start], sentence[start:]


def _is_tidy(sentence: str) -> bool:
    return bool(_parts(sentence)[1]) and not sentence[0].islower() and not sentence.isupper()


def find_carriers(lines: Sequence[str], language: str, rng: Random, longest: int) -> list[str]:
    """Distinct sentences, or clauses of longer ones. The best come first: whole, tidy and free of spans."""
    sample = rng.sample(list(lines), min(len(lines), LINES_READ))

    def fits(text: str) -> bool:
        return len(text) <= longest and text_length(text, language) <= longest

    parts = dict.fromkeys(part for line in sample for part in split_text(line[:2000], language, fits))
    worded = [part for part in parts if any(map(str.isalpha, part))]
    return sorted(
        worded, key=lambda p: (text_length(p, language) < SHORTEST, bool(find_spans(p)), not _is_tidy(p))
    )[:CARRIERS]


def _with_spans(carrier: str, spans: dict[str, list[str]], rng: Random) -> str:
    """Each span goes where its kind is found in messages, by rules that need no grammar."""
    body, ending = _parts(carrier)
    pieces = split_words(body)
    words = [word + gap for word, gap in zip(pieces[1::2], pieces[2::2], strict=True)]
    before = after = ""
    for kind, (span, *closing) in spans.items():
        at = rng.randrange(len(words))
        if closing:
            words[at] = f"{span}{words[at].rstrip()}{closing[0]} "
        elif kind == "mention" and rng.random() < 0.6:
            before = f"{span} "
        elif kind in ("mention", "hashtag", "emoji"):
            after += f" {span}"
        elif kind in ("placeholder", "tag", "code", NUMBER) and rng.random() < 0.7:
            # The longest word is likely to be a noun, and the place before it suits a name or an amount.
            words.insert(
                max(range(len(words)), key=lambda i: len(words[i]) * words[i][0].isalpha()), f" {span} "
            )
        else:
            words[-1] = words[-1].rstrip()
            words.append(rng.choice([": {} ", " ({}) ", " {} ", " - {} "]).format(span))
    # A full stop of another script could be taken for a part of the span before it.
    gap = " " * (not ending.isascii() and words[-1].endswith(" "))
    return " ".join(f"{before}{''.join(words).strip()}{gap}{ending}{after}".split())


def _span_probes(carriers: Iterator[str], rng: Random) -> Iterator[str]:
    for number in range(PER_KIND):
        kinds = rng.sample(list(SHAPES), len(SHAPES))
        for pair in zip(kinds[::2], kinds[1::2], strict=True):
            yield _with_spans(next(carriers), {kind: make_span(kind, number, rng) for kind in pair}, rng)


def _closed(sentence: str, language: str) -> str:
    body, ending = _parts(sentence)
    return capitalise(body.rstrip(" ,;:，、"), language) + (
        ending or ("。" if is_unspaced_language(language) else ".")
    )


def make_probes(lines: Sequence[str], language: str, seed: int = 0) -> Probes:
    """Probes from any number of lines. A few are used again and again, with other spans and neighbours."""
    rng = Random(seed)
    short, whole = (find_carriers(lines, language, rng, longest) for longest in (LONGEST, LONGEST_WHOLE))
    if not short:
        return Probes([], [], [], {})
    closed = [_closed(sentence, language) for sentence in short[: 3 * PASSAGES]]
    groups = (rng.sample(closed, min(len(closed), 2 + number % 3 // 2)) for number in range(PASSAGES))
    cased = (sentence for sentence in short if upper(sentence, language) != sentence)
    # A robust model is meant to move on noisy text, so drift is best measured on text known to be clean.
    path = files(__package__) / f"plain.{language}.txt"
    return Probes(
        with_spans=list(dict.fromkeys(_span_probes(cycle(short), rng))),
        passages=list(dict.fromkeys(join_parts(group, language) for group in groups)),
        plain=(path.read_text("utf-8").splitlines()[1:] if path.is_file() else whole)[:OTHER_PLAIN],
        capitals={upper(sentence, language): sentence for sentence in islice(cased, CAPITALS)},
    )
