"""The hybrid validation set of Miao et al. (2022): the validation pairs, and one fixed noised copy."""

from dataclasses import dataclass
from typing import Any

from robust_mt.data.batching import cut_batches
from robust_mt.data.collator import collate_ids
from robust_mt.decoding.engine import Engine
from robust_mt.evaluation.metrics import corpus_score
from robust_mt.losses.objective import Objective
from robust_mt.models import Translator
from robust_mt.models.inference import inference
from robust_mt.noise import Noise
from robust_mt.training.processes import across_processes


@dataclass
class HybridValidation:
    sources: list[str]
    noised: list[str]
    targets: list[str]
    metric: str = "bleu"
    num_beams: int = 1

    @classmethod
    def build(
        cls, pairs: Any, noise: Noise, ratio: float, seed: int, metric: str = "bleu", num_beams: int = 1
    ) -> "HybridValidation":
        sources = list(pairs["source"])
        noised = [noise(source, ratio, (seed, "validation", row)) for row, source in enumerate(sources)]
        return cls(sources, noised, list(pairs["target"]), metric, num_beams)

    def __call__(self, translator: Translator, precision: str = "fp32") -> dict[str, float]:
        """The metric on both halves together (`score`), and on each (`clean`, `noised`)."""
        if self.metric == "loss":
            with inference(translator.model, precision):
                clean, noised = (self._loss(translator, texts) for texts in (self.sources, self.noised))
            return {"score": (clean + noised) / 2, "clean": clean, "noised": noised}

        engine = Engine(translator, self.num_beams, precision)
        outputs = [each.text for each in across_processes(engine.translate, self.sources + self.noised)]
        half, language = len(self.sources), translator.codec.target_lang
        return {
            "score": corpus_score(self.metric, outputs, [self.targets * 2], language),
            "clean": corpus_score(self.metric, outputs[:half], [self.targets], language),
            "noised": corpus_score(self.metric, outputs[half:], [self.targets], language),
        }

    def _loss(self, translator: Translator, texts: list[str]) -> float:
        """Cross-entropy for each target token, without smoothing."""
        codec, device = translator.codec, translator.model.device
        encoded = zip(codec.encode_source(texts), codec.encode_target(self.targets), strict=True)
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
