"""The checks as a test of checkpoints, on the weights alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from robust_mt.decoding.engine import Engine
from robust_mt.evaluation.checks.lines import is_broken, line_errors
from robust_mt.evaluation.checks.probes import make_probes
from robust_mt.evaluation.checks.results import Result, Trial, judge_trials
from robust_mt.models import Translator
from robust_mt.models.directions import other_directions

SAMPLE = 8
# The safe decoder hides spans from the model, so a few of them show what it does, in far less time.
SAFE_SPANS = 45

Translate = Callable[[Translator, list[str]], list[str]]


def _greedily(translator: Translator, texts: list[str]) -> list[str]:
    return [each.text for each in Engine(translator).translate(texts)]


def run_trials(trials: Sequence[Trial], system: str, translator: Translator, translate: Translate) -> None:
    """Add a system's translations to each trial in a direction that it has."""
    directions = {each.codec.target_lang: each for each in (translator, *other_directions(translator))}
    for trial in trials:
        if trial.target_lang in directions:
            trial.outputs[system] = translate(directions[trial.target_lang], list(trial.sources))


class CheckSuite:
    """Tells on which checks a model is significantly worse than the original, with stock generation.

        suite = CheckSuite(original, validation_sources, seed=0)
        suite.failed(checkpoint)  # such as ["placeholder", "drift (en-fr)"], or [] if it may be delivered

    The original is decoded here, once, so its weights may change afterwards.

    Args:
        carriers: Lines of the user's source text, as many or as few as there are. Probes are made from them.
        translate: It is called for each direction, with the same texts in every process.
    """

    def __init__(
        self, original: Translator, carriers: Sequence[str], seed: int = 0, translate: Translate = _greedily
    ) -> None:
        self.translate = translate
        self.source_lang, self.target_lang = original.codec.source_lang, original.codec.target_lang
        self.probes = make_probes(carriers, self.source_lang, seed)
        able = [each for each in (original, *other_directions(original)) if self._translates(each)]
        self.nudged = {
            each.codec.target_lang: [] if each is original else self.translate(each, self.probes.nudged)
            for each in able
        }
        self.original = self.trials("raw")
        run_trials(self.original, "original", original, self.translate)

    def _translates(self, translator: Translator) -> bool:
        """A model that only babbles, as an untrained one does, has nothing to lose and is spared the rest."""
        sample = [*self.probes.capitals.values(), *self.probes.plain][:SAMPLE]
        languages = self.source_lang, translator.codec.target_lang
        lines = zip(sample, self.translate(translator, sample) if sample else [], strict=True)
        return not all(is_broken(line_errors(*line, *languages)) for line in lines)

    def trials(self, decoding: str) -> list[Trial]:
        """One for each direction, with no outputs yet. Drift is a matter of the weights, so it is raw."""
        raw = decoding == "raw"
        probes = self.probes if raw else replace(self.probes, with_spans=self.probes.with_spans[:SAFE_SPANS])
        return [
            Trial(
                self.source_lang,
                target,
                probes.texts if target == self.target_lang else probes.other_texts,
                decoding=decoding,
                capitals=probes.capitals,
                is_other=target != self.target_lang,
                nudged=nudged if raw else (),
            )
            for target, nudged in self.nudged.items()
        ]

    def results(self, translator: Translator) -> list[Result]:
        """The model's result on every check, with the lines behind it."""
        trials = [replace(trial, outputs=dict(trial.outputs)) for trial in self.original]
        run_trials(trials, "later", translator, self.translate)
        return [result for result in judge_trials(trials) if result.system == "later"]

    def failed(self, translator: Translator) -> list[str]:
        """The names of the checks on which the model is significantly worse than the original."""
        return [result.name for result in self.results(translator) if result.worse]
