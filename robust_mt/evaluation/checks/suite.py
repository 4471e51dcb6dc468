"""The checks as a test of checkpoints, on the weights alone."""

from collections.abc import Callable, Sequence

from robust_mt.decoding.engine import Engine
from robust_mt.evaluation.checks.lines import is_broken, line_faults
from robust_mt.evaluation.checks.probes import make_probes
from robust_mt.evaluation.checks.results import Result, Trial, judge_trials
from robust_mt.models import Translator
from robust_mt.models.directions import other_directions

SAMPLE = 8

Translate = Callable[[Translator, list[str]], list[str]]


class CheckSuite:
    """Tells on which checks a model is significantly worse than the original, with stock generation.

        suite = CheckSuite(original, validation_sources, seed=0)
        suite.failed(checkpoint)  # such as ["placeholder", "drift (en-fr)"], or [] if it may be delivered

    The original is decoded here, once, so its weights may change afterwards.

    Args:
        carriers: Lines of the user's source text, as many or as few as there are. Probes are made from them.
        translate: `translate(translator, texts) -> outputs`, in place of an `Engine` with `precision` and
            `num_beams`. It is called for each direction, with the same texts in every process.
    """

    def __init__(
        self,
        original: Translator,
        carriers: Sequence[str],
        seed: int = 0,
        precision: str | None = None,
        num_beams: int = 1,
        translate: Translate | None = None,
    ) -> None:
        def decode(translator: Translator, texts: list[str]) -> list[str]:
            return [each.text for each in Engine(translator, num_beams, precision).translate(texts)]

        self.translate = translate or decode
        self.source_lang, self.target_lang = original.codec.source_lang, original.codec.target_lang
        self.probes = make_probes(carriers, self.source_lang, seed)
        able = [each for each in (original, *other_directions(original)) if self._translates(each)]
        self.original = {each.codec.target_lang: self._outputs(each) for each in able}
        self.nudged = {
            each.codec.target_lang: self.translate(each, self.probes.nudged)
            for each in able
            if each is not original
        }

    def _translates(self, translator: Translator) -> bool:
        """A model that only babbles, as an untrained one does, has nothing to lose and is spared the rest."""
        sample, target = self.probes.plain[:SAMPLE], translator.codec.target_lang
        lines = zip(sample, self.translate(translator, sample) if sample else [], strict=True)
        return not all(is_broken(line_faults(*line, self.source_lang, target)) for line in lines)

    def _texts(self, target_lang: str) -> list[str]:
        return self.probes.texts if target_lang == self.target_lang else self.probes.other_texts

    def _outputs(self, translator: Translator) -> list[str]:
        return self.translate(translator, self._texts(translator.codec.target_lang))

    def results(self, translator: Translator) -> list[Result]:
        """The model's result on every check, with the lines behind it."""
        directions = {each.codec.target_lang: each for each in (translator, *other_directions(translator))}
        trials = [
            Trial(
                self.source_lang,
                target,
                self._texts(target),
                {"original": outputs, "later": self._outputs(directions[target])},
                capitals=self.probes.capitals,
                is_other=target != self.target_lang,
                nudged=self.nudged.get(target, ()),
            )
            for target, outputs in self.original.items()
        ]
        return [result for result in judge_trials(trials) if result.system == "later"]

    def failed(self, translator: Translator) -> list[str]:
        """The names of the checks on which the model is significantly worse than the original."""
        return [result.name for result in self.results(translator) if result.worse]
