"""A run's folder: claimed by one process, and only ever continued with the settings that began it."""

import json
import logging
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml
from accelerate import PartialState
from filelock import FileLock, Timeout

from robust_mt.config.fields import FREE
from robust_mt.config.keys import find_key
from robust_mt.config.recipe import Recipe, load_recipe
from robust_mt.distributed import failing_on_all_ranks, on_main
from robust_mt.errors import RobustMTError
from robust_mt.files import replacing, write_text
from robust_mt.integrity import checksums, damaged_files, reading
from robust_mt.layout import INPUTS, LOCK, MODEL, RECIPE, REPORT, SEAL, STAGE_RECORD, SUMMARY, TARGETS
from robust_mt.training.checkpoints import remove

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# Among the fingerprints: 2 since corpora are audited and overlap is found in any spelling.
PAIR_RULES = "rules for choosing pairs"

# A run with none of these, say for want of memory, has trained nothing and may start over as another.
PRODUCTS = (MODEL, SUMMARY, f"stage-*/**/{SEAL}", f"stage-*/**/{STAGE_RECORD}")


def check_usable(folder: Path) -> None:
    """Refuse a folder that holds anything but a run."""
    if folder.is_file():
        raise RobustMTError(f"{folder} is a file. --output-dir needs a new or empty folder.")
    # A user's own file may have this name.
    if (folder / INPUTS).is_file() and (folder / INPUTS).read_bytes().startswith(b'{\n "format_version"'):
        return
    if others := [path.name for path in folder.glob("[!.]*") if path.name != "lost+found"]:
        raise RobustMTError(f"{folder} holds other files, such as {others[0]}. Choose a new or empty folder.")


def _lock(folder: Path, stack: ExitStack) -> None:
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RobustMTError(
            f"Another run is using {folder}. Wait for it, or choose another folder."
        ) from None
    stack.callback(lock.release)


def _check_shared(folder: Path) -> None:
    """Every process reads what the main one writes. A new name is in no network disk's cache."""
    probe = folder / on_main(lambda: f"{LOCK}-{uuid.uuid4().hex}")
    on_main(probe.touch)
    try:
        with failing_on_all_ranks():
            if not probe.exists():
                raise RobustMTError(f"{folder} is not the same folder on all nodes. Put it on a shared disk.")
    finally:
        probe.unlink(missing_ok=True)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Every process calls this. The system drops the lock when the main one ends, however it ends."""
    with ExitStack() as stack:
        with failing_on_all_ranks():
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise RobustMTError(
                    f"Cannot make {folder}: {error.strerror}. Choose another folder."
                ) from None
        on_main(_lock, folder, stack)
        if PartialState().num_processes > 1:
            _check_shared(folder)
        yield


def _binding(values: dict[str, Any]) -> dict[str, Any]:
    """The settings that a resumed run must keep, in the kinds of stage too."""
    kept = {name: value for name, value in values.items() if not find_key(name).has(FREE)}
    return kept | {"stages": list(map(_binding, kept["stages"]))} if kept.get("stages") else kept


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError):
        raise RobustMTError(f"{path} is damaged. Restore it, or start again in a new folder.") from None


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1))


def _recorded(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the fingerprints that the run began with."""
    recorded = read_json(folder / INPUTS)
    if recorded["format_version"] > FORMAT_VERSION:
        raise RobustMTError(f"{folder} was written by a newer robust-mt. Upgrade to continue it.")
    recorded.setdefault(PAIR_RULES, 1)
    # The user may have edited recipe.yaml, and be running it.
    return load_recipe(recorded["recipe"]).values, recorded


def _has_trained(folder: Path) -> bool:
    def fail(error: OSError) -> None:
        raise error

    # `glob` passes over a folder that it may not read, and such a run would seem free to start over.
    with reading(folder):
        for stage in folder.glob("stage-*/"):
            list(os.walk(stage, onerror=fail))
    return any(any(folder.glob(pattern)) for pattern in PRODUCTS)


def is_old_run(folder: Path) -> bool:
    """Whether the folder holds a run that has trained on pairs chosen by the first rules."""
    return _has_trained(folder) and _recorded(folder)[1][PAIR_RULES] == 1


def begin_or_continue(folder: Path, recipe: Recipe, inputs: dict[str, Any]) -> None:
    """Record what the run is made of, or check it against the record. `inputs` are fingerprints."""
    inputs = {"format_version": FORMAT_VERSION, **inputs}
    has_trained = _has_trained(folder)
    if has_trained or (folder / TARGETS).exists():
        before, recorded = _recorded(folder)
        old, new = _binding(before), _binding(recipe.values)
        changes = [
            f"{k} was {old.get(k)!r}, now {new.get(k)!r}" for k in old | new if old.get(k) != new.get(k)
        ]
        changes += [f"the {name} changed" for name in inputs if recorded[name] != inputs[name]]
        if changes and has_trained:
            raise RobustMTError(
                f"{folder} holds a run with other settings: {'; '.join(changes)}. "
                f"To resume it as it began, run `robust-mt train {folder / RECIPE}`. "
                "For a new run, choose another --output-dir."
            )
        if changes:
            # They are the translations of the text that the old settings chose.
            remove(folder / TARGETS)
        if before["max_test_pairs"] != recipe.values["max_test_pairs"]:
            (folder / REPORT).unlink(missing_ok=True)
    public = {name: value for name, value in recipe.values.items() if name != "hub_token"}
    write_json(folder / INPUTS, {**inputs, "recipe": public})
    write_text(folder / RECIPE, yaml.safe_dump(public, sort_keys=False, allow_unicode=True))


def is_finished(folder: Path) -> bool:
    """Whether the run has delivered a model that is still whole. Files that are not are set aside."""
    if not (folder / SUMMARY).exists():
        return False
    damaged = damaged_files(folder)
    for path in damaged:
        if path.exists():
            # The user may have changed it on purpose.
            aside = path.replace(folder / f"damaged-{path.name}")
            logger.warning("%s is damaged or changed. It is kept as %s.", path, aside)
    if damaged:
        logger.warning("The model in %s is not whole, so it is delivered again.", folder)
    return not damaged


def store_model(folder: Path, save: Callable[[Path], None]) -> dict[str, str]:
    """Write `model/` and return its checksums. What the user put in an earlier one, such as a card, stays."""
    model = folder / MODEL
    new = folder / f".{MODEL}.new" if model.exists() else model
    remove(folder / f".{MODEL}.new")
    with replacing(new) as partial:
        save(partial)
        written = checksums(partial)
    if new != model:
        for name in written:
            (new / name).replace(model / name)
        remove(new)
    return written
