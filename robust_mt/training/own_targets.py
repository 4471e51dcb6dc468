"""The original model's own translations as targets, for text that has none."""

from functools import partial
from pathlib import Path

from accelerate import PartialState
from datasets import Dataset, concatenate_datasets
from tqdm.auto import tqdm

from robust_mt.evaluation.decoding import translate_texts
from robust_mt.files import replacing
from robust_mt.models import Translator
from robust_mt.training.processes import across_processes, on_main

LINES_A_PART = 4096


def _store(path: Path, sources: list[str], targets: list[str]) -> None:
    kept = [(source, target) for source, target in zip(sources, targets, strict=True) if target.strip()]
    with replacing(path) as place:
        Dataset.from_dict({"source": [s for s, _ in kept], "target": [t for _, t in kept]}).save_to_disk(
            place
        )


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
                targets = across_processes(partial(translate_texts, translator, precision=precision), sources)
                on_main(_store, path, sources, targets)
            parts.append(Dataset.load_from_disk(path))
            bar.update(len(sources))
    return concatenate_datasets(parts)
