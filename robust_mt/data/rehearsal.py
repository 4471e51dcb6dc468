"""Rehearsal: training pairs for what the model can do and the corpus does not ask of it.

A model that is taught to read through noise learns to correct whatever looks odd, an order number included,
and forgets the directions that it is not trained in. The original model supplies the targets of these pairs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle, islice
from random import Random

import regex
from datasets import Dataset, Features, Value

from robust_mt.data.made_up import SpanMaker, made_up_name
from robust_mt.models import Codec
from robust_mt.text.case import upper
from robust_mt.text.scripts import split_words
from robust_mt.text.sentences import join_parts
from robust_mt.text.spans import between, find_spans, protected_spans

# Each part's share of the rehearsal's target tokens.
SPANS, PROSE, DIRECTIONS, SENTENCES, CAPITALS = 0.34, 0.32, 0.1, 0.16, 0.08
# A sentence is translated once with this where its span goes, and is then filled several times.
GAP, OPEN, CLOSE, FILLINGS = "{0}", "<b>", "</b>", 3
SAMPLE_PAIRS, LONGEST_CARRIER = 20_000, 90
SPAN_TOKENS, PROSE_TOKENS = 7, 33

# `typed` is the noised view where that is not left to the noise, and `target_lang` is for other directions.
FEATURES = Features(dict.fromkeys(("source", "target", "typed", "target_lang"), Value("string")))

# Takes texts, a codec and a name to store the result under. It gives "" for a text that it cannot translate.
Teacher = Callable[[list[str], Codec, str], list[str]]
Row = dict[str, str]

_ends_sentence = regex.compile(r"\p{Sentence_Terminal}$").search
_WORD = regex.compile(r"(?<![\w'’-])\p{L}{3,}(?![\w'’-])")
_NOUN_PHRASE = regex.compile(
    r"\b(?:(?:[Tt]he|an?|[Mm]y|[Yy]our|[Oo]ur|his|this|der|das|eine?|une?|l[ea]|el|il) (\p{L}{3,}+)(?![-'’])"
    r"|(?<=\b(?:to|at|on|for|with|from|about) )(?:me|you|him|her|us|them|it|\p{Lu}\p{Ll}++)(?![\w'’]))"
)


def with_gap(text: str, rng: Random) -> str:
    """The sentence with a place for a span: as a noun, after one, at an end, or as tags around a word."""
    draw, phrases, words = rng.random(), list(_NOUN_PHRASE.finditer(text)), list(_WORD.finditer(text))
    if words and draw < 0.12:
        word = rng.choice(words)
        return f"{text[: word.start()]}{OPEN}{word[0]}{CLOSE}{text[word.end() :]}"
    if phrases and draw < 0.75:
        phrase = rng.choice(phrases)
        start = phrase.end() if phrase[1] and rng.random() < 0.4 else phrase.start()
        return f"{text[:start]}{' ' * (start == phrase.end())}{GAP}{text[phrase.end() :]}"
    pieces = split_words(text)
    if len(pieces) > 5 and rng.random() < 0.4:
        pieces[rng.randrange(1, len(pieces) - 2, 2)] = GAP
        return "".join(pieces)
    bare = text.rstrip(".")
    return rng.choice([f"{GAP} {text}", f"{GAP}: {text}", f"{bare} {GAP}", f"{bare} {GAP}", f"{bare}: {GAP}"])


def shouted(text: str, language: str) -> str:
    spans = find_spans(text)
    kept = [*(span.text for span in spans), ""]
    return "".join(
        upper(piece, language) + span for piece, span in zip(between(text, spans), kept, strict=True)
    )


@dataclass
class Rehearsal:
    """Makes pairs from a sample of the measured training `pairs`. `others` are the other directions."""

    codec: Codec
    others: Sequence[Codec]
    teacher: Teacher
    pairs: Dataset
    seed: int

    def __post_init__(self) -> None:
        self.rng = Random(f"{self.seed} rehearsal")
        rows = self.rng.sample(range(len(self.pairs)), min(len(self.pairs), SAMPLE_PAIRS))
        self.sample: list[dict] = self.pairs.__getitems__(rows)

    def rows(self, tokens: int) -> Dataset:
        """About `tokens` target tokens of rehearsal, or fewer if the model has no other direction."""
        rows = [
            *self._spans(tokens * SPANS),
            *self._sentences(tokens * SENTENCES),
            *self._capitals(tokens * CAPITALS),
            *(prose := list(self._prose(tokens * PROSE))),
        ]
        left = tokens * (DIRECTIONS + PROSE) - len(prose) * PROSE_TOKENS
        for other in self.others:
            sources = [pair["source"] for pair in self._draw(left / len(self.others), bool)]
            for number, row in enumerate(self._translated(sources, other, other.target_lang)):
                rows.append(row | {"typed": row["source"]} if number % 2 else row)
        return Dataset.from_dict({name: [row.get(name) for row in rows] for name in FEATURES}, FEATURES)

    def _draw(self, tokens: float, suits: Callable[[str], object], extra: int = 0) -> Iterator[dict]:
        """Pairs of about this many target tokens. None comes twice before all that suit have come."""
        suitable = [pair for pair in self.sample if suits(pair["source"])]
        while suitable and tokens > 0:
            for pair in self.rng.sample(suitable, len(suitable)):
                yield pair
                if (tokens := tokens - pair["target_length"] - extra) <= 0:
                    return

    def _spans(self, tokens: float) -> Iterator[Row]:
        rng = self.rng
        carriers = self._draw(
            tokens / FILLINGS,
            lambda text: len(text) <= LONGEST_CARRIER and not protected_spans(text),
            SPAN_TOKENS,
        )
        sources = [with_gap(pair["source"], rng) for pair in carriers]
        words = {word.lower() for pair in self.sample for word in _WORD.findall(pair["source"])}
        make = SpanMaker(sorted(word for word in words if word.isascii() and len(word) < 9), rng)
        for source, target in zip(sources, self.teacher(sources, self.codec, "spans"), strict=True):
            for _ in range(FILLINGS if target else 0):
                is_face = source.endswith(GAP) and target.endswith(GAP) and rng.random() < 0.4
                fillings = dict(
                    zip((GAP, OPEN, CLOSE), (make.face() if is_face else make(), *make.tags()), strict=True)
                )
                yield {"source": _filled(source, fillings), "target": _filled(target, fillings)}

    def _sentences(self, tokens: float) -> Iterator[Row]:
        pairs = self._draw(tokens, lambda text: len(text) <= 2 * LONGEST_CARRIER and _ends_sentence(text))
        languages = {"source": self.codec.source_lang, "target": self.codec.target_lang}
        while group := list(islice(pairs, self.rng.choice([2, 2, 3, 4]))):
            yield {side: join_parts([pair[side] for pair in group], code) for side, code in languages.items()}

    def _capitals(self, tokens: float) -> Iterator[Row]:
        """The teacher reads the sentence as it is, and the model in training reads it in capitals."""
        language = self.codec.source_lang
        for pair in self._draw(tokens, lambda text: len(text) <= LONGEST_CARRIER and text != text.upper()):
            yield {
                "source": pair["source"],
                "target": pair["target"],
                "typed": shouted(pair["source"], language),
            }

    def _prose(self, tokens: float) -> Iterator[Row]:
        """Long, formal sentences with no noise, in every direction. A narrow corpus would let them drift."""
        path, codecs = files(__package__) / f"prose.{self.codec.source_lang}.txt", [self.codec, *self.others]
        lines = path.read_text("utf-8").splitlines()[1:] if path.is_file() else []
        self.rng.shuffle(lines)
        count = min(len(lines), int(tokens / PROSE_TOKENS / len(codecs)))
        for number, codec in enumerate(codecs):
            own = islice(cycle(lines), number * count, (number + 1) * count)
            sources = [line.replace("@", made_up_name(self.rng).title()) for line in own]
            for row in self._translated(sources, codec, f"prose-{codec.target_lang}"):
                yield row | {"typed": row["source"]}

    def _translated(self, sources: list[str], codec: Codec, name: str) -> Iterator[Row]:
        for source, target in zip(sources, self.teacher(sources, codec, name), strict=True):
            if target:
                yield {"source": source, "target": target, "target_lang": codec.direction.target_lang}


def _filled(text: str, fillings: dict[str, str]) -> str:
    return regex.sub(r"\L<gaps>", lambda gap: fillings[gap[0]], text, gaps=list(fillings))
