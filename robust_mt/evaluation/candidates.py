"""The models of a report: loaded together, and run one at a time."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import torch

from robust_mt.decoding.engine import Engine, Translation, engine_class
from robust_mt.decoding.exports import is_export, load_export
from robust_mt.decoding.glossary import Glossary, as_glossary
from robust_mt.decoding.safe import SafeDecoder
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.analyses import SAMPLE_SIZE, analyse
from robust_mt.evaluation.checks.results import Trial
from robust_mt.evaluation.checks.suite import CheckSuite, run_trials
from robust_mt.evaluation.conditions import EvalSet, add_noise, distinct_names, find_twins, load_kinds
from robust_mt.evaluation.evidence import Evidence
from robust_mt.evaluation.labels import DECODINGS
from robust_mt.evaluation.signs import model_signs
from robust_mt.models import Translator, load_translator
from robust_mt.models.devices import choose_device
from robust_mt.models.inference import on_device

logger = logging.getLogger(__name__)

Languages = tuple[str | None, str | None]


@dataclass(frozen=True)
class Options:
    raw: bool
    glossary: Any
    engine: str
    num_beams: int
    precision: str | None
    device: str | None
    source_prefix: str | None
    trust_remote_code: bool


class Candidate:
    """A model under evaluation. Its engine decodes each distinct text once, whatever asks for it."""

    def __init__(self, model: Any, languages: Languages, options: Options) -> None:
        self.options, self.export, prefix = options, None, options.source_prefix
        self.device = choose_device(options.device)
        self.movable = not is_export(model) and (isinstance(model, str | Path) or bool(options.device))
        if is_export(model):
            self.export = load_export(
                model, self.device, options.num_beams, options.precision, *languages, prefix
            )
            self.translator = Translator(Path(model).resolve().name, None, self.export.codec)
        else:
            engine_class(options.engine).check(options.num_beams, options.precision)
            self.translator = load_translator(
                model, *languages, source_prefix=prefix, trust_remote_code=options.trust_remote_code
            )
            engine_class(options.engine).check_model(self.translator)
        self.label, self.codec = self.translator.name, self.translator.codec
        self.glossary: Glossary | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Models take turns on the device. With none named, a caller's own model stays where it is."""
        options, make = self.options, engine_class(self.options.engine)
        try:
            with on_device(self.translator.model, self.device) if self.movable else nullcontext():
                engine = self.export or make(self.translator, options.num_beams, options.precision)
                self.engine_name, self.precision = engine.name, engine.precision
                self.engines = {self.codec.target_lang: engine}
                yield
                self.engines.clear()
        except torch.OutOfMemoryError:
            raise RobustMTError(f"{self.label} does not fit in the GPU's memory. Add --device cpu.") from None

    def decode(self, decoding: str, direction: Translator, texts: Sequence[str]) -> list[Translation]:
        own, target = self.engines[self.codec.target_lang], direction.codec.target_lang
        engine = self.engines.setdefault(target, own.towards(direction.codec))
        glossary = self.glossary if engine is own else None
        return (engine if decoding == "raw" else SafeDecoder(engine, glossary)).translate(texts, self.label)

    def translate(self, decoding: str, direction: Translator, texts: Sequence[str]) -> list[str]:
        return [translation.text for translation in self.decode(decoding, direction, texts)]

    def examine(self, evidence: Evidence, seed: int) -> None:
        """Translate every condition in one sorted pass, and then what only the checks need."""
        conditions = [condition for test in evidence.tests for condition in test.conditions]
        sources = list(dict.fromkeys(source for condition in conditions for source in condition.sources))
        logger.info(f"Translating {len(sources):,} distinct lines and the checks' probes with {self.label}.")
        translations = self.decode("raw" if self.options.raw else "safe", self.translator, sources)
        known = dict(zip(sources, translations, strict=True))
        for each in conditions:
            own = [known[source] for source in each.sources]
            each.outputs[self.label] = [translation.text for translation in own]
            each.signs[self.label] = model_signs(self.codec, each, own)
        for how in DECODINGS:
            trials = [trial for trial in evidence.trials if trial.decoding == how]
            run_trials(trials, self.label, self.translator, partial(self.translate, how))
        precision = self.precision if self.engine_name == Engine.name else "fp32"
        for test in [] if self.export else evidence.tests:
            if analysis := analyse(self.translator, test, precision, seed):
                evidence.analyses.append({"model": self.label, **analysis})


def load_candidates(
    models: list[Any], labels: Sequence[str], languages: Languages, options: Options
) -> list[Candidate]:
    """Load all before decoding with any. A model that knows its languages tells those that do not."""
    loaded, failures = {}, []
    for index, model in enumerate(models):
        try:
            loaded[index] = Candidate(model, languages, options)
        except RobustMTError as error:
            failures.append(error)
        if failures and (all(languages) or len(failures) == len(models)):
            raise failures[0]
    directions = {(each.codec.source_lang, each.codec.target_lang): each.label for each in loaded.values()}
    if len(directions) > 1:
        names = "; ".join(f"{label}: {source} to {target}" for (source, target), label in directions.items())
        raise RobustMTError(f"Models in one report must translate in one direction, unlike these: {names}.")
    (known,) = directions
    candidates = [loaded.get(i) or Candidate(model, known, options) for i, model in enumerate(models)]
    glossary = as_glossary(options.glossary, languages=known)
    for each, label in zip(candidates, distinct_names(labels or [c.label for c in candidates]), strict=True):
        each.label, each.glossary = label, glossary
    return candidates


def examine_models(
    candidates: list[Candidate], tests: list[EvalSet], noise: list[Any], ratios: list[float], seed: int
) -> Evidence:
    first, *others = candidates
    source, target, options = first.codec.source_lang, first.codec.target_lang, first.options
    kinds = {test: load_kinds(noise, test, source) for test in tests}
    evidence = Evidence(source, target, tests, [])
    with first.running():
        raw = partial(first.translate, "raw")
        find_twins(tests, partial(raw, first.translator), target)
        for test in tests:
            if test.role != "noisy":
                for (name, kind), ratio in product(kinds[test].items(), ratios):
                    add_noise(test, name, kind, ratio, seed, first.translator)
        carriers = [line for test in tests if not test.twin for line in test.sources]
        suite = CheckSuite(first.translator, carriers, seed, translate=raw)
        for how in DECODINGS:
            evidence.trials += suite.trials(how)
            evidence.trials += [Trial(source, target, test.sources, {}, test, how) for test in tests]
        first.examine(evidence, seed)
    for candidate in others:
        with candidate.running():
            candidate.examine(evidence, seed)
    engines = list(dict.fromkeys(each.engine_name for each in candidates))
    evidence.settings = {
        "engine": " and ".join(engines),
        "engine_version": " and ".join(map(version, engines)),
        "precision": {each.label: each.precision for each in candidates},
        "raw": options.raw,
        "num_beams": options.num_beams,
        "seed": seed,
        "analysis_sample": SAMPLE_SIZE,
    }
    return evidence
