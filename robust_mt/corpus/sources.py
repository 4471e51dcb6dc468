"""From a DATA argument to the rows that it stands for."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import datasets

from robust_mt.corpus import hub
from robust_mt.corpus.columns import SAMPLE_ROWS, Wanted
from robust_mt.corpus.files import TABLES, read_aligned, read_file
from robust_mt.corpus.formats import UNREADABLE, file_format
from robust_mt.corpus.records import as_text, read_batches, read_records
from robust_mt.corpus.rows import Row, placed
from robust_mt.corpus.sides import expanded, is_file, is_named_for_target, siblings, sides_of_prefix
from robust_mt.errors import RobustMTError
from robust_mt.files import checksum

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
HUB_PREFIX = "hf://datasets/"


class Source(NamedTuple):
    name: str
    # Nothing is opened before the first row is asked for.
    rows: Iterator[Row]
    # JSON data that changes whenever the input does; None where only reading can tell, as with a pipe.
    version: Callable[[], object] = lambda: None
    # The files' last lines show whether their first ones are aligned.
    aligned: bool = False
    on_hub: bool = False


def locate(data: Any, wanted: Wanted, default_split: str, streaming: bool) -> Source:
    if not isinstance(data, str | os.PathLike):
        return _in_memory(data, wanted, default_split)
    text = os.fspath(data)
    if not text.strip():
        raise RobustMTError("The name of the data is empty. Give a file, a prefix or a dataset.")
    path = expanded(text)
    if is_file(path):
        return _tables(path.name, [str(path)], wanted)
    if not path.is_dir() or siblings(path):
        if sides := sides_of_prefix(path, wanted):
            return _aligned(path.name, sides, wanted)
        if "," in path.name or ("," in text and not path.parent.is_dir()):
            sides = [expanded(part.strip()) for part in text.split(",")]
            return _aligned("+".join(side.name for side in sides), sides, wanted)
    name, _, rest = (text, "", "") if path.is_dir() else text.removeprefix(HUB_PREFIX).partition(":")
    config, _, split = rest.partition(":")
    if not text.startswith(HUB_PREFIX) and expanded(name).is_dir():
        return _folder(expanded(name), config, split, default_split, wanted)
    not_local = _no_such_file(text, wanted)
    could_be_local = expanded(name).parent.is_dir() or file_format(name) in {*TABLES, *UNREADABLE, ".txt"}
    if not (HUB_NAME.fullmatch(name) and (text.startswith(HUB_PREFIX) or config or not could_be_local)):
        raise RobustMTError(f"{not_local} For a Hub dataset, write {HUB_PREFIX}OWNER/NAME[:CONFIG[:SPLIT]].")
    revision = hub.latest_revision(name, not_local)
    splits = hub.list_splits(name, revision, config, wanted)
    split = hub.choose_split(name, splits, split, default_split)
    rows = hub.read_split(name, revision, splits[split], wanted, streaming)
    return Source(_dataset_name(name, config, split), rows, lambda: [revision, splits[split]], on_hub=True)


def _no_such_file(text: str, wanted: Wanted) -> str:
    source, target = wanted.source_lang or "SOURCE_LANG", wanted.target_lang or "TARGET_LANG"
    near = " or ".join(map(str, siblings(expanded(text))))
    hint = f" Did you mean {near}?" if near else ""
    return f"{text}: no such file or folder, and no pair of files {text}.{source} and {text}.{target}.{hint}"


def _contents(paths: list[str]) -> object:
    """Names and hashes. Sizes and times would miss an edit that keeps both, as `cp -p` and `rsync` can."""
    files = [Path(path) for path in paths]
    try:
        return [[file.name, checksum(file)] for file in files] if all(map(Path.is_file, files)) else None
    except OSError as error:
        raise RobustMTError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _aligned(name: str, sides: list[Path], wanted: Wanted) -> Source:
    for side in sides:
        if not is_file(side):
            raise RobustMTError(f"{side}: no such file. SOURCE,TARGET takes the paths of files.")
    backwards = Wanted(wanted.target_lang, wanted.source_lang)
    if is_named_for_target(sides[0].name, wanted) and is_named_for_target(sides[1].name, backwards):
        raise RobustMTError(
            f"{sides[0]} comes first, but the source language is {wanted.source_lang}. "
            "Give the files as SOURCE,TARGET."
        )
    paths = [str(side) for side in sides]
    return Source(name, read_aligned(paths, wanted), lambda: _contents(paths), aligned=True)


def _tables(name: str, paths: list[str], wanted: Wanted) -> Source:
    rows = chain.from_iterable(read_file(path, wanted) for path in paths)
    return Source(name, rows, lambda: _contents(paths))


def _dataset_name(*parts: str) -> str:
    return ":".join(filter(None, parts))


def _folder(folder: Path, config: str, split: str, default_split: str, wanted: Wanted) -> Source:
    # Absolute, or `datasets` would take a folder called `csv` for its own loader.
    path = folder.resolve()
    if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
        with hub.loading(str(folder)):
            saved = datasets.load_from_disk(str(path))
        # A saved dataset has no configs, so `FOLDER:test` can only mean a split.
        split, config = split or config, ""
        parts = saved if isinstance(saved, datasets.DatasetDict) else {"": saved}
        splits = {key: [file["filename"] for file in part.cache_files] for key, part in parts.items()}
    elif any(file_format(file) in {*TABLES, ".txt"} for file in path.rglob("*")):
        splits = hub.list_splits(str(path), None, config, wanted)
    else:
        raise RobustMTError(
            f"{folder} is a folder with no dataset in it. Name a file or a prefix, as in {folder / 'train'}."
        )
    split = hub.choose_split(str(folder), splits, split, default_split)
    hub.check_shards(str(folder), splits[split])
    return _tables(_dataset_name(path.name, config, split), splits[split], wanted)


def _in_memory(data: Any, wanted: Wanted, default_split: str) -> Source:
    name = "data"
    if isinstance(data, datasets.DatasetDict | datasets.IterableDatasetDict):
        data = data[hub.choose_split(name, data, "", default_split)]
    if isinstance(data, datasets.Dataset | datasets.IterableDataset):
        name = data.info.dataset_name or name
        # As Arrow, whatever format the user has set, and without decoding audio or images.
        rows = read_batches(name, data.with_format("arrow").iter(SAMPLE_ROWS), wanted)
    elif not isinstance(data, list | tuple):
        raise RobustMTError(
            f"Cannot read a {type(data).__name__} as data. Give a path, a datasets.Dataset, "
            "or a list of (source, target) pairs or of source texts."
        )
    elif data and isinstance(data[0], dict):
        rows = read_records(name, enumerate(data, 1), wanted)
    else:
        items = (item if isinstance(item, list | tuple) else [item] for item in data)
        rows = ((n, [as_text(value, name, n) for value in item]) for n, item in enumerate(items, 1))
    return Source(name, placed([name], "row", rows))
