"""Telling whole files from damaged ones. A file that cannot be read is neither, and is an error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from robust_mt.errors import RobustMTError
from robust_mt.files import checksum
from robust_mt.layout import ADAPTER_CONFIG, INPUTS, MODEL, SEAL, SUMMARY

# What a delivered model shares, byte for byte, with the checkpoint that it came from.
COPIED = ("model*.safetensors", "tokenizer*", "*vocab*", "*.spm", "*.model")


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """A missing right or a failing disk says nothing of the content, so no caller may take it for damage."""
    try:
        yield
    except OSError as error:
        raise RobustMTError(
            f"Cannot read {error.filename or folder}: {error.strerror or error}. Nothing was deleted. "
            "Check its permissions and its disk, and give the same command again."
        ) from None


def is_there(path: Path) -> bool:
    """Unlike `exists`, this fails for a link to a disk that is not mounted."""
    if path.is_symlink():
        path.stat()
    return path.exists()


def checksums(folder: Path) -> dict[str, str]:
    return {path.name: checksum(path) for path in folder.iterdir() if path.is_file() and path.name != SEAL}


def mapping_in(path: Path) -> dict[str, Any]:
    """The content of a JSON file, or nothing if it is missing or damaged."""
    try:
        content = json.loads(path.read_bytes()) if is_there(path) else {}
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def damaged_files(run: Path) -> list[Path]:
    """The files of a finished run's model that are missing, cut short or changed."""
    model = run / MODEL
    with reading(model):
        recorded = _delivered_checksums(run)
        shards = mapping_in(model / "model.safetensors.index.json").get("weight_map", {}).values()
        if is_there(model / ADAPTER_CONFIG) or is_there(model / "adapter_model.safetensors"):
            needed = [ADAPTER_CONFIG, "adapter_model.safetensors"]
        else:
            needed = ["config.json", *(shards or ["model.safetensors"])]
        names = sorted({*needed, "tokenizer_config.json", *recorded})
        return [model / name for name in names if not _is_whole(model / name, recorded.get(name))]


def require_whole(run: Path) -> None:
    if damaged := damaged_files(run):
        raise RobustMTError(
            f"{damaged[0]} is missing, damaged or changed, so this is not a whole model. Give the run's "
            "`train` command again, which delivers it anew. To use a model that you changed on purpose, "
            "copy its folder out of the run."
        )


def is_delivered(model: Path) -> bool:
    """Whether this folder is the model of a finished run."""
    return model.name == MODEL and all((model.parent / name).is_file() for name in (INPUTS, SUMMARY))


def _delivered_checksums(run: Path) -> dict[str, str]:
    summary = mapping_in(run / SUMMARY)
    if "checksums" in summary:
        return summary["checksums"]
    # Release 0.1.0 recorded them for its checkpoints alone.
    sealed = mapping_in(run / summary.get("delivered", "original") / SEAL)
    return {name: sealed[name] for name in sealed if any(fnmatch(name, pattern) for pattern in COPIED)}


def _is_whole(path: Path, expected: str | None) -> bool:
    if not is_there(path):
        return False
    if path.suffix == ".json":
        # Settings may be edited.
        return bool(mapping_in(path))
    if expected:
        return checksum(path) == expected
    try:
        # safetensors would report a file that it may not read as missing.
        with path.open("rb"), safe_open(path, "numpy"):
            return True
    except SafetensorError:
        return False
