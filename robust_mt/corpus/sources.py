"""From a DATA argument to the rows that it stands for."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets

from robust_mt.corpus import hub
from robust_mt.corpus.columns import SAMPLE_ROWS, Wanted
from robust_mt.corpus.files import arrow_records, read_aligned, read_file
from robust_mt.corpus.formats import TABLES, UNREADABLE, file_format, uncompressed_name
from robust_mt.corpus.records import as_text, read_records
from robust_mt.corpus.rows import Row, placed
from robust_mt.corpus.sides import is_named_for_target
from robust_mt.errors import RobustMTError

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
HUB_PREFIX = "hf://datasets/"


@dataclass(frozen=True)
class Options:
    wanted: Wanted
    encoding: str
    streaming: bool
    split: str


@dataclass(frozen=True)
class Source:
    name: str
    # Takes a counter for the rows that it leaves out.
    rows: Callable[[Counter[str]], Iterable[Row]]
    # JSON data that changes whenever the input does; None where only reading can tell, as with a pipe.
    version: Callable[[], object] = lambda: None
    # The files' last lines show whether their first ones are aligned.
    aligned: bool = False
    on_hub: bool = False


def locate(data: Any, options: Options) -> Source:
    if not isinstance(data, str | os.PathLike):
        return _in_memory(data, options)
    text = os.fspath(data)
    if not text.strip():
        raise RobustMTError("The name of the data is empty. Give a file, a prefix or a dataset.")
    path = _path(text)
    if _is_file(path):
        return _tables(path.name, [str(path)], options)
    if not path.is_dir() or _siblings(path):
        if sides := _sides_of_prefix(path, options.wanted):
            return _aligned(path.name, sides, options)
        if "," in path.name or ("," in text and not path.parent.is_dir()):
            sides = [_path(part.strip()) for part in text.split(",")]
            return _aligned("+".join(side.name for side in sides), sides, options)
    name, config, split = (text, "", "") if path.is_dir() else _parts(text)
    if not text.startswith(HUB_PREFIX) and _path(name).is_dir():
        return _folder(_path(name), config, split, options)
    not_local = _no_such_file(text, options.wanted)
    could_be_local = _path(name).parent.is_dir() or file_format(name) in {*TABLES, *UNREADABLE, ".txt"}
    if HUB_NAME.fullmatch(name) and (text.startswith(HUB_PREFIX) or config or not could_be_local):
        return _hub_dataset(name, hub.latest_revision(name, not_local), config, split, options)
    raise RobustMTError(f"{not_local} For a Hub dataset, write {HUB_PREFIX}OWNER/NAME[:CONFIG[:SPLIT]].")


def _path(text: str) -> Path:
    # The shell leaves the second `~` of `~/a.en,~/a.de` as it is.
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on `~typo`)


def _is_file(path: Path) -> bool:
    """Pipes count too."""
    return os.path.exists(path) and not path.is_dir()  # noqa: PTH110 (Path.exists raises on a long name)


def _parts(text: str) -> tuple[str, str, str]:
    name, _, rest = text.removeprefix(HUB_PREFIX).partition(":")
    config, _, split = rest.partition(":")
    return name, config, split


def _siblings(prefix: Path) -> list[Path]:
    """The files `PREFIX.X`, perhaps compressed."""
    files = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    return [f for f in files if uncompressed_name(f).rpartition(".")[0] == prefix.name != "" and _is_file(f)]


def _sides_of_prefix(prefix: Path, wanted: Wanted) -> list[Path]:
    files = _siblings(prefix)
    codes = [file_format(file)[1:] for file in files]
    if not any(map(wanted.label, codes)):
        return []
    present = ", ".join(file.name for file in files)
    if len(wanted.languages) < 2:
        raise RobustMTError(
            f"{prefix} is a prefix of {present}. Give --source-lang and --target-lang to choose the files, "
            "or name them as SOURCE,TARGET."
        )
    sides = []
    for language in wanted.languages:
        found = [files[i] for i in wanted.matches(codes, language)]
        if (plain := Path(f"{prefix}.{language}")) in found:
            found = [plain]
        if len(found) != 1:
            problem = f"several files could be {plain}" if found else f"no such file: {plain}"
            raise RobustMTError(
                f"{prefix}: {problem} (found {present}). "
                "Name the files as SOURCE,TARGET, or one file for source text alone."
            )
        sides += found
    return sides


def _no_such_file(text: str, wanted: Wanted) -> str:
    source, target = wanted.source_lang or "SOURCE_LANG", wanted.target_lang or "TARGET_LANG"
    near = " or ".join(map(str, _siblings(_path(text))))
    return f"{text}: no such file or folder, and no pair of files {text}.{source} and {text}.{target}." + (
        f" Did you mean {near}?" if near else ""
    )


def _contents(paths: Iterable[str | Path]) -> object:
    """Names and hashes. Sizes and times would miss an edit that keeps both, as `cp -p` and `rsync` can."""
    files = [Path(path) for path in paths]
    if not all(file.is_file() for file in files):
        return None
    hashes = []
    for file in files:
        try:
            with file.open("rb") as stream:
                hashes.append([file.name, hashlib.file_digest(stream, "sha256").hexdigest()])
        except OSError as error:
            raise RobustMTError(f"Cannot read {file}: {error.strerror}.") from error
    return hashes


def _aligned(name: str, sides: list[Path], options: Options) -> Source:
    for side in sides:
        if not _is_file(side):
            raise RobustMTError(f"{side}: no such file. SOURCE,TARGET takes the paths of files.")
    wanted = options.wanted
    backwards = Wanted(wanted.target_lang, wanted.source_lang)
    if is_named_for_target(sides[0].name, wanted) and is_named_for_target(sides[1].name, backwards):
        raise RobustMTError(
            f"{sides[0]} comes first, but the source language is {options.wanted.source_lang}. "
            "Give the files as SOURCE,TARGET."
        )
    paths = [str(side) for side in sides]
    return Source(
        name, lambda _: read_aligned(paths, wanted, options.encoding), lambda: _contents(paths), aligned=True
    )


def _read_files(paths: Iterable[str], options: Options, skipped: Counter[str]) -> Iterator[Row]:
    for path in paths:
        yield from read_file(path, options.wanted, options.encoding, skipped)


def _tables(name: str, paths: list[str], options: Options) -> Source:
    return Source(name, lambda skipped: _read_files(paths, options, skipped), lambda: _contents(paths))


def _dataset_name(name: str, config: str, split: str) -> str:
    return ":".join(filter(None, [name, config, split]))


def _folder(folder: Path, config: str, split: str, options: Options) -> Source:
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
        splits = hub.list_splits(str(path), None, config, options.wanted)
    else:
        raise RobustMTError(
            f"{folder} is a folder with no dataset in it. Name a file or a prefix, as in {folder / 'train'}."
        )
    split = hub.choose_split(str(folder), splits, split, options.split)
    hub.check_shards(str(folder), splits[split])
    return _tables(_dataset_name(path.name, config, split), splits[split], options)


def _hub_dataset(name: str, revision: str | None, config: str, split: str, options: Options) -> Source:
    splits = hub.list_splits(name, revision, config, options.wanted)
    split = hub.choose_split(name, splits, split, options.split)
    urls = splits[split]
    hub.check_shards(name, urls)

    def rows(skipped: Counter[str]) -> Iterator[Row]:
        with hub.loading(name):
            paths = urls if options.streaming else (hub.download(name, revision, url) for url in urls)
            yield from _read_files(paths, options, skipped)

    return Source(_dataset_name(name, config, split), rows, lambda: [revision, urls], on_hub=True)


def _records(name: str, records: Iterable[tuple[int, Any]], options: Options) -> Source:
    return Source(
        name, lambda skipped: placed([name], "row", read_records(name, records, options.wanted, skipped))
    )


def _in_memory(data: Any, options: Options) -> Source:
    name = "data"
    if isinstance(data, datasets.DatasetDict | datasets.IterableDatasetDict):
        data = data[hub.choose_split(name, data, "", options.split)]
    if isinstance(data, datasets.Dataset | datasets.IterableDataset):
        name = data.info.dataset_name or name
        # As Arrow, whatever format the user has set, and without decoding audio or images.
        records = arrow_records(data.with_format("arrow").iter(SAMPLE_ROWS))
        return _records(name, records, options)
    if not isinstance(data, list | tuple):
        raise RobustMTError(
            f"Cannot read a {type(data).__name__} as data. Give a path, a datasets.Dataset, "
            "or a list of (source, target) pairs or of source texts."
        )
    if data and isinstance(data[0], dict):
        return _records(name, enumerate(data, 1), options)
    rows = (item if isinstance(item, list | tuple) else [item] for item in data)
    texts = ((n, [as_text(value, name, n) for value in row]) for n, row in enumerate(rows, 1))
    return Source(name, lambda _: placed([name], "row", texts))
