"""Short words that a model copies, sent in the place of what it must keep."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import regex

from robust_mt.decoding.segments import SLOT, Kept, Segment, fill
from robust_mt.text.scripts import UNSPACED

# Slots with nothing to translate between them share a stand-in: `<b>{name}</b>`, `%d/%d`.
_SLOTS = regex.compile(rf"{SLOT}(?:(?:\s*+|[^\w\s{SLOT}]{{1,3}}){SLOT})*+")
_LETTERED = r"[Xx]\d++"
_is_glued = regex.compile(rf"[\w--[{UNSPACED}]]", regex.V1).fullmatch
_UNNUMBERED = regex.compile(r"%(?!\d+\$|\(|\{|\d$)|\{\}")


def lettered(text: str) -> Iterator[str]:
    return (f"X{number}" for number in count(1))


def numbered(text: str) -> Iterator[str]:
    """A model that takes `X1` for a typing error still copies a number."""
    return (str(number) for number in count(4711, 1013) if str(number) not in text)


def _has_its_place(kept: Kept) -> bool:
    """Tags nest, and `%s` and `%d` are filled in from left to right."""
    return kept.kind == "tag" or (kept.kind == "placeholder" and bool(_UNNUMBERED.match(kept.typed)))


@dataclass
class _Group:
    written: str
    in_order: bool
    # Whether the stand-in needed a space to part it from a word, before and after. A hyphen may replace it.
    spaced: tuple[bool, bool]


class StandIns:
    """`source` is the segment as the model gets it, and `restore` undoes that in the model's output."""

    def __init__(self, segment: Segment, names: Iterator[str]) -> None:
        self.groups: dict[str, _Group] = {}
        waiting, text = iter(segment.kept), segment.text

        def stand_in(slots: regex.Match[str]) -> str:
            kept, name = [next(waiting) for _ in range(slots[0].count(SLOT))], next(names)
            before, after = (bool(_is_glued(text[i : i + 1])) for i in (slots.start() - 1, slots.end()))
            written = fill(slots[0], [each.written for each in kept])
            self.groups[name] = _Group(written, any(map(_has_its_place, kept)), (before, after))
            return " " * before + name + " " * after

        self.source = _SLOTS.sub(stand_in, text)
        names_used = "|".join([_LETTERED, *(name for name in self.groups if name.isdecimal())])
        self._pattern = regex.compile(rf"([ -]?)(?<![A-Za-z0-9])({names_used})(?![A-Za-z0-9])([ -]?)")

    def are_intact(self, output: str) -> bool:
        """Whether each stand-in is there once, and in its order where that matters."""
        found = [match[2].upper() for match in self._pattern.finditer(output)]
        if sorted(found) != sorted(self.groups):
            return False
        ordered = [name for name, group in self.groups.items() if group.in_order]
        return [name for name in found if self.groups[name].in_order] == ordered

    def restore(self, output: str) -> str:
        def written(match: regex.Match[str]) -> str:
            if not (group := self.groups.get(match[2].upper())):
                return match[0]
            before, after = group.spaced
            return match[1] * (not before) + group.written + match[3] * (not after)

        return self._pattern.sub(written, output) if self.groups else output
