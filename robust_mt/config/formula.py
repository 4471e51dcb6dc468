"""Objectives as they are written in recipes: `ce(noised) + alpha * kl(noised, clean)`."""

import re
from dataclasses import dataclass

from robust_mt.errors import RobustMTError, unknown

VIEWS = ("clean", "noised", "detached", "teacher")

_FACTOR = r"(?:alpha|\d+\.?\d*(?:e-?\d+)?|\.\d+)"
_SUMMAND = re.compile(rf"((?:{_FACTOR}\*)*)(\w+)\((\w+(?:,\w+)*)\)")


@dataclass(frozen=True)
class Summand:
    weight: float
    term: str
    views: tuple[str, ...]


def parse_formula(formula: str, alpha: float = 1.0) -> list[Summand]:
    """Read a sum of weighted terms. Terms of weight zero are left out, and so cost nothing."""
    summands = []
    for part in "".join(formula.split()).split("+"):
        if not (match := _SUMMAND.fullmatch(part)):
            raise RobustMTError(
                f"Cannot read {part!r} in the objective {formula!r}. "
                "Write a sum such as: ce(noised) + 0.5 * alpha * kl(noised, clean)"
            )
        weight = 1.0
        for factor in match[1].split("*")[:-1]:
            weight *= alpha if factor == "alpha" else float(factor)
        views = tuple(match[3].split(","))
        for view in views:
            if view not in VIEWS:
                raise unknown("view", view, VIEWS)
        if weight:
            summands.append(Summand(weight, match[2], views))
    if not any(view in ("clean", "noised") for summand in summands for view in summand.views):
        raise RobustMTError(f"The objective {formula!r} trains nothing: it needs a clean or noised view.")
    return summands
