"""The hybrid validation set of Miao et al. (2022): the validation pairs, and one fixed noised copy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from robust_mt.data.batching import cut_batches
from robust_mt.data.collator import collate_ids
from robust_mt.decoding.engine import Engine
from robust_mt.decoding.safe import SafeDecoder
from robust_mt.decoding.sampling import Sampler
from robust_mt.distributed import across_processes
from robust_mt.evaluation.checks.suite import CheckSuite
from robust_mt.evaluation.metrics import corpus_score
from robust_mt.losses.objective import Objective
from robust_mt.models import Translator
from robust_mt.models.inference import inference
from robust_mt.noise import Noise

logger = logging.getLogger(__name__)

SAMPLES = 4


def count_failed(checks: CheckSuite, translator: Translator) -> int:
    if failed := checks.failed(translator):
        logger.info("This checkpoint is significantly worse than the original in: %s.", ", ".join(failed))
    return len(failed)


@dataclass
class HybridValidation:
    sources: list[str]
    noised: list[str]
    targets: list[str]
    metric: str = "bleu"
    num_beams: int = 1
    # For text with no references: several of the original's translations of each source, drawn at random.
    samples: Sequence[list[str]] = ()
    checks: CheckSuite | None = None

    @classmethod
    def build(
        cls, pairs: Any, noise: Noise, ratio: float, seed: int, metric: str = "bleu", num_beams: int = 1
    ) -> "HybridValidation":
        sources = list(pairs["source"])
        noised = [noise(source, ratio, (seed, "validation", row)) for row, source in enumerate(sources)]
        return cls(sources, noised, list(pairs["target"]), metric, num_beams)

    def sample_from(self, original: Translator, precision: str) -> None:
        """Make references that the original does not match by construction, as it does its own best guess.

        Its distribution is the best estimate at hand of what people would write. Against samples from it, an
        equally good rewording scores about the same, and a worse translation scores lower.
        """
        decoders = (SafeDecoder(Sampler(original, seed, precision)) for seed in range(SAMPLES))
        self.samples = [[t.text for t in across_processes(each.translate, self.sources)] for each in decoders]

    def checks_against(self, original: Translator, precision: str, seed: int) -> CheckSuite:
        """The checks, on probes that are made of the validation sources."""

        def translate(translator: Translator, texts: list[str]) -> list[str]:
            return self._translate(translator, texts, precision)

        return CheckSuite(original, self.sources, seed, translate=translate)

    def _translate(self, translator: Translator, texts: list[str], precision: str) -> list[str]:
        """Raw, since many users serve the weights without the safe decoder."""
        engine = Engine(translator, self.num_beams, precision)
        return [each.text for each in across_processes(engine.translate, texts)]

    def __call__(self, translator: Translator, precision: str = "fp32") -> dict[str, float]:
        """The metric on both halves together (`score`), on each (`clean`, `noised`), and the guards."""
        if self.metric == "loss":
            with inference(translator.model, precision):
                clean, noised = (self._loss(translator, t, self.targets) for t in (self.sources, self.noised))
                sampled = [self._loss(translator, self.sources, sample) for sample in self.samples]
            scores = {"score": (clean + noised) / 2, "clean": clean, "noised": noised}
        else:
            outputs = self._translate(translator, self.sources + self.noised, precision)
            half, language = len(self.sources), translator.codec.target_lang
            scores = {
                "score": corpus_score(self.metric, outputs, [self.targets * 2], language),
                "clean": corpus_score(self.metric, outputs[:half], [self.targets], language),
                "noised": corpus_score(self.metric, outputs[half:], [self.targets], language),
            }
            sampled = [
                corpus_score(self.metric, outputs[:half], [sample], language) for sample in self.samples
            ]
        if sampled:
            scores["sampled"] = fmean(sampled)
        if self.checks:
            scores["failed_checks"] = count_failed(self.checks, translator)
        return scores

    def _loss(self, translator: Translator, texts: list[str], targets: list[str]) -> float:
        """Cross-entropy for each target token, without smoothing."""
        codec, device = translator.codec, translator.model.device
        encoded = zip(codec.encode_source(texts), codec.encode_target(targets), strict=True)
        pairs = sorted(encoded, key=lambda pair: len(pair[1]))
        # A noised source, or a pair given to the trainer alone, may not fit the model's position table.
        pairs = [(source[: codec.max_length], target[: codec.max_length]) for source, target in pairs]
        objective = Objective("ce(clean)")

        def losses(cuts: list[slice]) -> list[float]:
            batches = (collate_ids(codec, *map(list, zip(*pairs[cut], strict=True))) for cut in cuts)
            on_device = ({name: t.to(device) for name, t in batch.items()} for batch in batches)
            return [objective(translator.network, batch)["ce"].item() for batch in on_device]

        sums = across_processes(losses, cut_batches((max(map(len, pair)) for pair in pairs), 2048))
        return sum(sums) / sum(len(target) for _, target in pairs)
