"""Self-distillation: the original model's translations as targets, for text that has none."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.compute as pc
from accelerate import PartialState
from datasets import Dataset, concatenate_datasets
from tqdm.auto import tqdm

from robust_mt.data.lengths import where
from robust_mt.decoding.engine import Engine
from robust_mt.decoding.safe import SafeDecoder
from robust_mt.distributed import across_processes, on_main
from robust_mt.errors import RobustMTError
from robust_mt.files import replacing
from robust_mt.models import Codec, Translator

logger = logging.getLogger(__name__)

LINES_A_PART = 4096


def _store(path: Path, sources: list[str], targets: list[str]) -> None:
    with replacing(path) as place:
        Dataset.from_dict({"source": sources, "target": targets}).save_to_disk(place)


@dataclass
class Teacher:
    """Translates with the safe decoder. The results are kept in `folder`, so a resumed run has the same."""

    translator: Translator
    folder: Path
    precision: str

    def with_targets(self, texts: Dataset, name: str) -> Dataset:
        """The sources with their translations, without those in which something was lost."""
        pairs = self._pairs(texts, self.translator.codec, name)
        kept = pc.not_equal(pc.utf8_trim_whitespace(pairs.data.column("target")), "").to_numpy()
        if kept.mean() < 0.1:
            raise RobustMTError(
                f"The model cannot supply targets: of its {len(kept):,} translations of the {name} text, "
                f"{(~kept).sum():,} loop, are empty or leave something out. "
                "Check the model, the languages and --source-prefix, or give text with references."
            )
        if not kept.all():
            logger.info("Left out %d lines of the %s text, whose translation is faulty.", (~kept).sum(), name)
        return where(pairs, kept)

    def rehearse(self, texts: list[str], codec: Codec, name: str) -> list[str]:
        """A translation for each text, or "" where something was lost."""
        if not texts:
            return []
        pairs = self._pairs(Dataset.from_dict({"source": texts}), codec, f"rehearsal-{name}")[:]
        stored = dict(zip(pairs["source"], pairs["target"], strict=True))
        return [stored.get(text, "") for text in texts]

    def _pairs(self, texts: Dataset, codec: Codec, name: str) -> Dataset:
        engine = Engine(replace(self.translator, codec=codec), precision=self.precision)
        # A target in capitals would teach the model to spell, which it does badly.
        decoder = SafeDecoder(engine, keep_capitals=False)
        parts, quiet = [], not PartialState().is_main_process
        with tqdm(
            total=len(texts), desc=f"Translating {name}", unit="line", disable=quiet, delay=2, leave=False
        ) as bar:
            for start in range(0, len(texts), LINES_A_PART):
                path = self.folder / f"{name}-{start // LINES_A_PART:05d}"
                sources = texts[start : start + LINES_A_PART]["source"]
                if not on_main(path.exists):
                    # What it remembers would change the batches, and so the rounding, of a resumed run.
                    engine.decoded.clear()
                    outputs = across_processes(decoder.translate, sources)
                    on_main(_store, path, sources, ["" if each.lost else each.text for each in outputs])
                parts.append(Dataset.load_from_disk(path))
                bar.update(len(sources))
        return concatenate_datasets(parts)
