"""What the models are given: test sets, their twins, and the grid of noised copies."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from robust_mt.corpus.reading import Corpus, read_corpus, several
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.bootstrap import Estimate
from robust_mt.evaluation.labels import Entry, condition_label
from robust_mt.evaluation.metrics import corpus_score
from robust_mt.noise import load_noise

if TYPE_CHECKING:
    from robust_mt.models import Translator

logger = logging.getLogger(__name__)

MAX_SENTENCES = 100_000
NO_NOISE = "none"


@dataclass(eq=False)
class EvalSet:
    name: str
    sources: list[str]
    references: list[list[str]]  # one list for each reference set; none for source-only text
    line_numbers: Sequence[int] = ()  # of each source in its file
    data: Any = None  # what it was read from
    skipped: dict[str, int] = field(default_factory=dict)
    shortened: bool = False  # the file goes on after `max_sentences`
    role: str = "given"  # or "noisy", for real noisy text, or "normalised", for the twin of such text
    twin: "EvalSet | None" = None  # the normalised twin of real noisy text

    def __post_init__(self) -> None:
        self.given = Condition(self, NO_NOISE, 0.0, self.sources)
        self.conditions = [self.given]  # and then its noised copies

    def summary(self) -> Entry:
        return {
            "name": self.name,
            "sentences": len(self.sources),
            "references": len(self.references),
            "role": self.role,
            "twin": self.twin and self.twin.name,
            "skipped": self.skipped,
            "shortened": self.shortened,
        }

    def pair_with(self, normalised: "EvalSet") -> None:
        self.role, self.twin, self.given.clean = "noisy", normalised, normalised.given
        # Half-normalised text, which has a twin of its own, stays real noisy text.
        normalised.role = "noisy" if normalised.twin else "normalised"


@dataclass(eq=False)
class Condition:
    """One version of a test set's sources. Ratio 0 is the text as given."""

    test: EvalSet
    noise: str
    ratio: float
    sources: list[str]
    clean: "Condition | None" = None  # the same sentences without their noise, where those are known
    # By system. The first is the one that the others are compared with.
    outputs: dict[str, list[str]] = field(default_factory=dict)
    signs: dict[str, Entry] = field(default_factory=dict)
    estimates: dict[str, dict[str, Estimate]] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return condition_label(self.noise, self.ratio)


def distinct_names(names: Iterable[str], pattern: str = "{} ({})") -> list[str]:
    """Number the names that would clash, even on a file system that ignores case."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = pattern.format(name, number)
        taken[candidate.casefold()] = candidate
    return list(taken.values())


def check_size(corpus: Corpus, max_sentences: int | None, flag: str) -> None:
    if min(len(corpus.pairs), max_sentences or len(corpus.pairs)) > MAX_SENTENCES:
        raise RobustMTError(
            f"{corpus.name} has over {MAX_SENTENCES:,} sentences, which is the limit for a test set. "
            f"Take the first ones with {flag}; a few thousand give tight intervals."
        )


def read_test(data: Any, languages: Sequence[Any], max_sentences: int | None, **options: Any) -> EvalSet:
    limit = min(max_sentences or MAX_SENTENCES, MAX_SENTENCES)
    corpus = read_corpus(data, *languages, max_pairs=limit + 1, split="test", **options)
    shortened = len(corpus.pairs) > limit
    check_size(corpus, max_sentences, "--max-sentences")
    columns = corpus.pairs[:limit]
    references = [columns[name] for name in corpus.references]
    lines = corpus.line_numbers[:limit].tolist()
    return EvalSet(corpus.name, columns["source"], references, lines, data, dict(corpus.skipped), shortened)


def align(typed: EvalSet, normalised: EvalSet) -> None:
    """Check that two named twins hold the same sentences. One without references borrows the other's."""
    if (len(typed.sources), typed.skipped) != (len(normalised.sources), normalised.skipped):
        raise RobustMTError(
            f"{typed.name} and {normalised.name} cannot be twins: they have {len(typed.sources):,} and "
            f"{len(normalised.sources):,} usable sentences. Twins hold the same sentences in the same order."
        )
    if typed.references and normalised.references:
        if typed.references != normalised.references:
            raise RobustMTError(
                f"{typed.name} and {normalised.name} cannot be twins: their references differ."
            )
    elif typed.skipped:
        raise RobustMTError(
            f"{typed.name} and {normalised.name} have unusable lines, which may not be the same ones. "
            "Remove those lines, or give the references with both."
        )
    typed.references = normalised.references = typed.references or normalised.references


def read_tests(
    test: Any, noisy: Any, twins: Sequence[Any], languages: Sequence[Any], **options: Any
) -> list[EvalSet]:
    """Read every test set. One that is named twice, say as a test set and as a twin, counts once."""
    tests: list[EvalSet] = []

    def add(data: Any) -> EvalSet:
        new = read_test(data, languages, **options)
        for old in tests:
            if old.sources == new.sources and (not new.references or old.references == new.references):
                return old
        tests.append(new)
        return new

    for data in several(test, *languages):
        add(data)
    for data in several(noisy, *languages):
        add(data).role = "noisy"
    for pair in twins:
        typed, normalised = map(add, pair)
        if typed is normalised:
            raise RobustMTError(f"{typed.name} cannot be its own twin: the two sets have the same sources.")
        align(typed, normalised)
        typed.pair_with(normalised)
    if not tests:
        raise RobustMTError("There is nothing to evaluate on. Give a test set with --test.")
    for each, name in zip(tests, distinct_names(each.name for each in tests), strict=True):
        each.name = name
    return tests


def find_twins(tests: list[EvalSet], translate: Callable[[list[str]], list[str]], target_lang: str) -> None:
    """Pair the sets that share their references. The one that scores best is taken as normalised."""
    groups = defaultdict(list)
    for test in tests:
        if test.references and not test.twin:
            groups[tuple(map(tuple, test.references))].append(test)

    def rank(test: EvalSet) -> tuple[bool, float, float]:
        outputs = translate(test.sources)
        bleu, chrf = (
            corpus_score(metric, outputs, test.references, target_lang) for metric in ("bleu", "chrf")
        )
        return test.role == "normalised", bleu, chrf

    for group in groups.values():
        candidates = [test for test in group if test.role != "noisy"]
        if len(group) > 1 and candidates:
            normalised = max(candidates, key=rank)
            for test in group:
                if test is not normalised and test.role != "normalised":
                    test.pair_with(normalised)
                    logger.info(f"Taking {normalised.name} as the normalised twin of {test.name}.")


def load_kinds(specs: Sequence[Any], test: EvalSet, language: str) -> dict[str, Any]:
    """The noise kinds by name: each a `Noise`, or an attack with `perturb`."""
    kinds = []
    for spec in specs:
        if spec == "advgen":
            from robust_mt.advgen import AdversarialNoise

            spec = AdversarialNoise(train=None)
        kinds.append(
            spec if hasattr(spec, "perturb") else load_noise(spec, language, vocabulary=test.sources)
        )
    return dict(zip(distinct_names(kind.name for kind in kinds), kinds, strict=True))


def add_noise(test: EvalSet, name: str, kind: Any, ratio: float, seed: int, victim: "Translator") -> None:
    """Give a test set a noised copy of its sources."""
    if hasattr(kind, "perturb"):
        if victim.model is None:
            raise RobustMTError(f"An attack needs gradients, which the export {victim.name} does not have.")
        targets = test.references[0] if test.references else None
        texts = kind.perturb(victim, test.sources, targets, ratio, seed)
    else:
        texts = [kind(text, ratio, (seed, index)) for index, text in enumerate(test.sources)]
    # What is translated must be what the saved, line-aligned file holds.
    sources = [" ".join(text.splitlines()) for text in texts]
    test.conditions.append(Condition(test, name, ratio, sources, test.given))
