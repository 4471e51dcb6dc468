"""A run's folder: claimed by one process, and only ever continued with the settings that began it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from robust_mt.errors import RobustMTError
from robust_mt.files import write_text
from robust_mt.training.recipe import Recipe, load_recipe

FORMAT_VERSION = 1

LOCK, INPUTS, RECIPE, SUMMARY = ".lock", "inputs.json", "recipe.yaml", "summary.json"

# Keys that cannot change the trained weights, by name or prefix. Data and model are compared by content.
FREE_TO_CHANGE = (
    *("model", "train", "valid", "output_dir", "columns", "encoding", "streaming", "noise_like", "lexicon"),
    *("test", "max_test_pairs", "keep_stages", "save_total_limit", "save_steps", "trust_remote_code"),
    *(
        "push_to_hub",
        "hub_",
        "report_to",
        "run_name",
        "project",
        "trackio_",
        "disable_tqdm",
        "log_",
        "logging_",
    ),
    *("dataloader_", "ddp_timeout", "gradient_checkpointing", "activation_checkpointing"),
)


def check_usable(folder: Path) -> None:
    """Refuse a folder that holds anything but a run."""
    if folder.is_file():
        raise RobustMTError(f"{folder} is a file. --output-dir needs a new or empty folder.")
    if (folder / INPUTS).exists():
        return
    if others := [path.name for path in folder.glob("*") if not path.name.startswith((LOCK, f".{INPUTS}"))]:
        raise RobustMTError(f"{folder} holds other files, such as {others[0]}. Choose a new or empty folder.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RobustMTError(
            f"Another run is using {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _binding(values: dict[str, Any]) -> dict[str, Any]:
    def is_free(name: str) -> bool:
        return any(name.startswith(free) if free.endswith("_") else name == free for free in FREE_TO_CHANGE)

    return {name: value for name, value in values.items() if not is_free(name)}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise RobustMTError(f"{path} is damaged. Restore it, or start again in a new folder.") from None


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1))


def begin_or_continue(folder: Path, recipe: Recipe, inputs: dict[str, Any]) -> None:
    """Record what the run is made of, or check it against the record. `inputs` are fingerprints."""
    inputs = {"format_version": FORMAT_VERSION, **inputs}
    # A run that has produced nothing yet, say for want of memory, is free to start over with other settings.
    if any(folder.glob("stage-*/**/*.json")) or any(folder.glob("targets/*")):
        recorded = read_json(folder / INPUTS)
        if recorded["format_version"] > FORMAT_VERSION:
            raise RobustMTError(f"{folder} was written by a newer robust-mt. Upgrade to continue it.")
        old, new = _binding(load_recipe(folder / RECIPE).values), _binding(recipe.values)
        changes = [
            f"{k} was {old.get(k)!r}, now {new.get(k)!r}" for k in old | new if old.get(k) != new.get(k)
        ]
        changes += [f"the {name} changed" for name in inputs if recorded.get(name) != inputs[name]]
        if changes:
            raise RobustMTError(
                f"{folder} holds a run with other settings: {'; '.join(changes)}. "
                "Give the same settings to resume it, or choose another --output-dir."
            )
    write_json(folder / INPUTS, inputs)
    public = {name: value for name, value in recipe.values.items() if name != "hub_token"}
    write_text(folder / RECIPE, yaml.safe_dump(public, sort_keys=False, allow_unicode=True))
