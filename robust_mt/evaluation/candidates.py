"""The models of a report: loaded together, and run one at a time."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from robust_mt.decoding.engine import Engine, Translation
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.analyses import analyse, analysed_conditions
from robust_mt.evaluation.conditions import Condition
from robust_mt.models import Translator, load_translator

logger = logging.getLogger(__name__)


class Candidate:
    """A model under evaluation. It decodes each distinct source once, whichever conditions hold it."""

    def __init__(self, label: str, translator: Translator, movable: bool, make_engine: Any) -> None:
        self.label, self.translator, self.movable, self.make_engine = label, translator, movable, make_engine
        self.known: dict[str, Translation] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Models that we loaded take turns on the GPU. A caller's own stays where it is."""
        move = self.movable and torch.cuda.is_available()
        if move:
            self.translator.model.to("cuda")
        self.decoder = self.make_engine(self.translator)
        self.engine: Engine = getattr(self.decoder, "engine", self.decoder)
        self.precision = self.engine.precision
        try:
            yield
        except torch.OutOfMemoryError:
            raise RobustMTError(
                f"{self.label} ran out of GPU memory. Use fewer beams, or free the GPU."
            ) from None
        finally:
            del self.engine, self.decoder
            if move:
                self.translator.model.to("cpu")

    def translate(self, texts: Sequence[str]) -> list[str]:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            logger.info(f"Translating {len(new):,} distinct sentences with {self.label}.")
            self.known |= zip(new, self.decoder.translate(new, progress=self.label), strict=True)
        return [self.known[text].text for text in texts]

    def examine(self, conditions: list[Condition], seed: int) -> list[dict[str, Any]]:
        """Translate every condition in one sorted pass, and return the analyses."""
        self.translate([source for condition in conditions for source in condition.sources])
        precision = self.precision if self.engine.name == Engine.name else "fp32"
        found = (analyse(self.translator, each, precision, seed) for each in analysed_conditions(conditions))
        return [{"model": self.label, **analysis} for analysis in found if analysis]


def load_models(
    models: list[Any], languages: tuple[str | None, str | None], **options: Any
) -> list[Translator]:
    """Load all before decoding with any. A model that knows its languages tells those that do not."""
    if not models:
        raise RobustMTError("There is no model to evaluate. Give one with --model.")
    loaded: dict[int, Translator] = {}
    failures = []
    for index, model in enumerate(models):
        try:
            loaded[index] = load_translator(model, *languages, **options)
        except RobustMTError as error:
            if all(languages):
                raise
            failures.append(error)
    if not loaded:
        raise failures[0]
    directions = {(each.codec.source_lang, each.codec.target_lang) for each in loaded.values()}
    if len(directions) > 1:
        names = "; ".join(
            f"{t.name}: {t.codec.source_lang} to {t.codec.target_lang}" for t in loaded.values()
        )
        raise RobustMTError(
            f"Models in one report must translate in one direction, but these do not: {names}."
        )
    known = directions.pop()
    return [loaded.get(i) or load_translator(model, *known, **options) for i, model in enumerate(models)]
