"""Files whose names say that they are one side of a corpus, as `c.en` and `c.de` do."""

import os
import re
from typing import Any

from robust_mt.corpus.columns import ROLE_WORDS, SOURCE_WORDS, TARGET_WORDS, Wanted
from robust_mt.errors import RobustMTError
from robust_mt.text.languages import base_language

# A region or a script belongs to the code before it: `pt_BR`, `deu_Latn`.
_PARTS = re.compile(r"([^\W_]+(?:[_-](?:[A-Z]{2}|Latn|Cyrl|Arab|Deva|Han[st])(?![^\W_]))?)").split


def is_file(data: Any) -> bool:
    # Path's own methods raise on a long name and on `~typo`.
    return isinstance(data, str | os.PathLike) and os.path.isfile(os.path.expanduser(data))  # noqa: PTH111, PTH113


def join_sides(corpora: list[Any], wanted: Wanted) -> list[Any]:
    """Make `c.en` and `c.de` the one corpus `c.en,c.de`, in whichever order the shell has put them."""
    groups: dict[tuple[str, ...], dict[int, str]] = {}
    for index, data in enumerate(corpora):
        if is_file(data):
            parts = _PARTS(os.path.normpath(data))
            for at in range(1, len(parts), 2):
                label = wanted.label(parts[at])
                # `id` is Indonesian, but also the label of a word such as `user`.
                if (
                    label
                    and (label != "id" or parts[at].lower().startswith(("id", "ind")))
                    and not _in_direction(parts, at, wanted)
                ):
                    groups.setdefault(("".join(parts[:at]), "".join(parts[at + 1 :])), {})[index] = label
    joined: dict[int, str | None] = {}
    for labels in groups.values():
        if not joined.keys() & labels and (sides := _in_order(labels, corpora, wanted)):
            joined |= dict.fromkeys(sides)
            joined[min(sides)] = ",".join(os.fspath(corpora[side]) for side in sides)
    return [joined.get(index, data) for index, data in enumerate(corpora) if joined.get(index, True)]


def _in_order(labels: dict[int, str], corpora: list[Any], wanted: Wanted) -> list[int]:
    """The source and its references, among files whose names differ in one word. Empty if they are not."""
    languages = {label for label in labels.values() if label not in ROLE_WORDS}
    source, target = (code and base_language(code) for code in (wanted.source_lang, wanted.target_lang))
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


def _in_direction(parts: list[str], at: int, wanted: Wanted) -> bool:
    """Whether a word is half of `en-de`, which names a corpus and not a side."""
    near = (at + 2 * step for step in (-1, 1) if parts[at + step] in ("-", "_"))
    labels = (wanted.label(parts[other]) for other in near if 0 < other < len(parts))
    return any(label and label not in ROLE_WORDS for label in labels)


def is_named_for_target(name: str, wanted: Wanted) -> bool:
    """Whether the last language in a file's name is the target's, as in `ref.de` or `german.txt`."""
    parts = _PARTS(name)
    words = (parts[at] for at in range(1, len(parts), 2) if not _in_direction(parts, at, wanted))
    source, target = (code and base_language(code) for code in (wanted.source_lang, wanted.target_lang))
    labels = [label for label in map(wanted.label, words) if label and label in (source, target)]
    return source != target and labels[-1:] == [target]
