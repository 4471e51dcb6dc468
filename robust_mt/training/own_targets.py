"""The original model's own translations as targets, for text that has none."""

import logging
from pathlib import Path

import pyarrow.compute as pc
from accelerate import PartialState
from datasets import Dataset, concatenate_datasets
from tqdm.auto import tqdm

from robust_mt.data.lengths import where
from robust_mt.decoding.engine import Engine, Translation
from robust_mt.errors import RobustMTError
from robust_mt.files import replacing
from robust_mt.models import Translator
from robust_mt.training.processes import across_processes, on_main

logger = logging.getLogger(__name__)

LINES_A_PART = 4096


def _store(path: Path, sources: list[str], targets: list[str]) -> None:
    with replacing(path) as place:
        Dataset.from_dict({"source": sources, "target": targets}).save_to_disk(place)


def _without_loops(outputs: list[Translation]) -> list[str]:
    """A translation that runs into the length limit is a loop, unless that is how this model always ends."""
    unusual = sum(output.hit_limit for output in outputs) < len(outputs) / 2
    return ["" if output.hit_limit and unusual else output.text for output in outputs]


def _without_empty(pairs: Dataset, name: str) -> Dataset:
    kept = pc.not_equal(pc.utf8_trim_whitespace(pairs.data.column("target")), "").to_numpy()
    if not kept.any():
        raise RobustMTError(
            f"The model translates every line of the {name} text as nothing, so it cannot supply targets. "
            "Check the model, the languages and --source-prefix, or give text with references."
        )
    if not kept.all():
        logger.warning(
            "Skipped %d lines of the %s text, whose translation is empty or endless.", (~kept).sum(), name
        )
    return where(pairs, kept)


def with_own_targets(
    texts: Dataset, translator: Translator, folder: Path, name: str, precision: str
) -> Dataset:
    """Translate the sources. Parts are kept in the run's folder, so a resumed run has the same targets."""
    parts, quiet = [], not PartialState().is_main_process
    with tqdm(total=len(texts), desc=f"Translating {name}", unit="line", disable=quiet, delay=2) as bar:
        for start in range(0, len(texts), LINES_A_PART):
            path = folder / f"{name}-{start // LINES_A_PART:05d}"
            sources = texts[start : start + LINES_A_PART]["source"]
            if not on_main(path.exists):
                outputs = across_processes(Engine(translator, precision=precision).translate, sources)
                on_main(_store, path, sources, _without_loops(outputs))
            parts.append(Dataset.load_from_disk(path))
            bar.update(len(sources))
    return _without_empty(concatenate_datasets(parts), name)
