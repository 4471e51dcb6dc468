"""How scores, conditions and checks are named and written, wherever they are shown. Imports no library."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

Entry = dict[str, Any]

METRICS = {"bleu": "BLEU", "chrf": "chrF"}
TITLES = {**METRICS, "consistency": "consistency"}
DECODINGS = {"raw": "raw", "safe": "with safeguards"}


def figure(value: float, metric: str = "bleu") -> str:
    """A further metric, such as COMET, may run from 0 to 1."""
    return format(value, ".1f" if metric in TITLES else ".4f")


def signed(change: float, metric: str = "bleu") -> str:
    """A change that rounds to nothing has no sign."""
    size = figure(abs(change), metric)
    return f"{'-' if change < 0 else '+'}{size}" if float(size) else size


def condition_label(noise: str, ratio: float) -> str:
    return f"{noise} {ratio:g}" if ratio else "as given"


def grouped(entries: Iterable[Entry], *keys: str) -> dict[Any, list[Entry]]:
    groups: dict[Any, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(itemgetter(*keys)(entry), []).append(entry)
    return groups


def failing(checks: Iterable[Entry]) -> dict[str, list[Entry]]:
    """By name, the rows of the checks that are worth showing: drift, and those that a line fails."""
    named = grouped(checks, "name").items()
    return {
        name: rows for name, rows in named if any(row["failed"] or row["check"] == "drift" for row in rows)
    }
