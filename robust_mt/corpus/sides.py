"""Files whose names say that they are one side of a corpus, as `c.en` and `c.de` do."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from robust_mt.corpus.columns import ROLE_WORDS, SOURCE_WORDS, TARGET_WORDS, Wanted
from robust_mt.corpus.formats import file_format, uncompressed_name
from robust_mt.errors import RobustMTError

# A region or a script belongs to the code before it: `pt_BR`, `deu_Latn`.
_PARTS = re.compile(r"([^\W_]+(?:[_-](?:[A-Z]{2}|Latn|Cyrl|Arab|Deva|Han[st])(?![^\W_]))?)").split


def expanded(name: str | os.PathLike) -> Path:
    # The shell leaves the second `~` of `~/a.en,~/a.de` as it is.
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on `~typo`)


def is_file(data: Any) -> bool:
    """Pipes count too. `Path.exists` would raise on a long name."""
    path = expanded(data) if isinstance(data, str | os.PathLike) else Path()
    return os.path.exists(path) and not path.is_dir()  # noqa: PTH110


def _words(name: str, wanted: Wanted) -> Iterator[tuple[tuple[str, str], str]]:
    """The words of a name that stand for a language or a role: what is around each, and its label."""
    parts = _PARTS(name)
    for at in range(1, len(parts), 2):
        # `id` is Indonesian, but also the label of a word such as `user`.
        if (label := wanted.label(parts[at])) == "id" and not parts[at].lower().startswith(("id", "ind")):
            continue
        # Half of `en-de` names a corpus, and not a side.
        near = (at + 2 * step for step in (-1, 1) if parts[at + step] in ("-", "_"))
        if label and all(wanted.label(parts[i]) in (None, *ROLE_WORDS) for i in near if 0 < i < len(parts)):
            yield ("".join(parts[:at]), "".join(parts[at + 1 :])), label


def join_sides(corpora: list[Any], wanted: Wanted) -> list[Any]:
    """Make `c.en` and `c.de` the one corpus `c.en,c.de`, in whichever order the shell has put them."""
    groups: dict[tuple[str, ...], dict[int, str]] = {}
    for index, data in enumerate(corpora):
        for around, label in _words(os.path.normpath(data), wanted) if is_file(data) else ():
            groups.setdefault(around, {})[index] = label
    joined: dict[int, str | None] = {}
    for labels in groups.values():
        if not joined.keys() & labels and (sides := _in_order(labels, corpora, wanted)):
            joined |= dict.fromkeys(sides)
            joined[min(sides)] = ",".join(os.fspath(corpora[side]) for side in sides)
    return [joined.get(index, data) for index, data in enumerate(corpora) if joined.get(index, True)]


def _in_order(labels: dict[int, str], corpora: list[Any], wanted: Wanted) -> list[int]:
    """The source and its references, among files whose names differ in one word. Empty if they are not."""
    languages = {label for label in labels.values() if label not in ROLE_WORDS}
    source, target = wanted.bases
    if not wanted.languages and len(languages) == len(labels) == 2:
        return list(labels)
    sources = [index for index, label in labels.items() if label in (source, *SOURCE_WORDS)]
    others = [index for index in labels if index not in sources]
    targets = [index for index in others if labels[index] in (target or labels[others[0]], *TARGET_WORDS)]
    if len(sources) == 1 and targets == others != []:
        return sources + targets
    if sources and others:
        names = " and ".join(os.fspath(corpora[index]) for index in labels)
        raise RobustMTError(
            f"{names} look like the sides of one corpus, but each would be read as source text. "
            "Join the source and its translation with a comma and no space, as SOURCE,TARGET."
        )
    return []


def is_named_for_target(name: str, wanted: Wanted) -> bool:
    """Whether the last language in a file's name is the target's, as in `ref.de` or `german.txt`."""
    source, target = wanted.bases
    labels = [label for _, label in _words(name, wanted) if label in (source, target)]
    return source != target and labels[-1:] == [target]


def siblings(prefix: Path) -> list[Path]:
    """The files `PREFIX.X`, perhaps compressed."""
    files = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    return [f for f in files if uncompressed_name(f).rpartition(".")[0] == prefix.name != "" and is_file(f)]


def sides_of_prefix(prefix: Path, wanted: Wanted) -> list[Path]:
    files = siblings(prefix)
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
