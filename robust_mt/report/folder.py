"""A report's folder: the names of the saved texts, and writing without harm to what else is there."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import regex

from robust_mt.errors import RobustMTError
from robust_mt.evaluation.conditions import Condition, EvalSet, distinct_names
from robust_mt.files import write_text
from robust_mt.layout import REPORT, REPORT_PAGE

GENERATOR = "robust-mt"
# Both reports name their generator at the top, which tells them from a user's files of the same name.
MARKS = {
    REPORT: f'"generator": "{GENERATOR}"',
    REPORT_PAGE: f'name="generator" content="{GENERATOR}"',
}
# The list of the files in outputs/ that a report wrote, and so may replace.
INDEX = "outputs/.index"


def slugs(names: Iterable[str]) -> list[str]:
    """Distinct names that are safe in a path."""
    safe = (regex.sub(r"[^\w.-]+", "-", name)[:50].strip(".-") or "unnamed" for name in names)
    return distinct_names(safe, "{}-{}")


class Layout:
    """`outputs/TEST/` holds the references, and `outputs/TEST/CONDITION/` the sources and outputs."""

    def __init__(self, tests: list[EvalSet]) -> None:
        self.files: dict[str, list[str]] = {}
        self.references: dict[EvalSet, list[str]] = {}
        self.sources: dict[Condition, str] = {}
        self.outputs: dict[Condition, dict[str, str]] = {}
        for test, folder in zip(tests, slugs(test.name for test in tests), strict=True):
            self.references[test] = self._add(folder, [("reference", texts) for texts in test.references])
            names = slugs(condition.label for condition in test.conditions)
            for condition, name in zip(test.conditions, names, strict=True):
                texts = [("source", condition.sources), *condition.outputs.items()]
                self.sources[condition], *paths = self._add(f"{folder}/{name}", texts)
                self.outputs[condition] = dict(zip(condition.outputs, paths, strict=True))

    def _add(self, folder: str, texts: list[tuple[str, list[str]]]) -> list[str]:
        paths = [f"outputs/{folder}/{name}.txt" for name in slugs(name for name, _ in texts)]
        self.files |= zip(paths, (lines for _, lines in texts), strict=True)
        return paths


def refusal(path: Path, reason: str = "exists and is no part of a robust-mt report") -> RobustMTError:
    return RobustMTError(f"{path} {reason}. Choose another --output-dir, or move it away.")


def check_folder(folder: Path, with_training: bool) -> None:
    """Refuse a folder that a report could not be saved in, before any time is spent on making one."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise refusal(existing, "is not a folder that can be written to")
    for name, mark in MARKS.items():
        path = folder / name
        if not path.exists():
            continue
        content = path.read_bytes() if path.is_file() else b""
        if mark.encode() not in content[:500]:
            raise refusal(path)
        if not with_training and name == REPORT and b'\n  "training": {' in content:
            raise refusal(path, "is the report of a training run")
    outputs = folder / "outputs"
    if not (folder / INDEX).exists() and (outputs.is_file() or any(outputs.glob("[!.]*"))):
        raise refusal(outputs)


def write_outputs(folder: Path, files: dict[str, list[str]]) -> None:
    """Replace an earlier report's texts. The index is ahead of the files, so a killed save can be redone."""
    index = folder / INDEX
    earlier = set(index.read_text(encoding="utf-8").splitlines()) if index.exists() else set()
    for name in files.keys() - earlier:
        if (folder / name).exists():
            raise refusal(folder / name)
    write_text(index, "\n".join(sorted(earlier | files.keys())))
    for path in list((folder / "outputs").glob("*/**/*.txt")):
        name = path.relative_to(folder).as_posix()
        if name in earlier and name not in files:
            path.unlink()
            with suppress(OSError):  # It removes only folders that are empty.
                os.removedirs(path.parent)
    for name, lines in files.items():
        write_text(folder / name, "".join(f"{line}\n" for line in lines))
    write_text(index, "\n".join(sorted(files)))
