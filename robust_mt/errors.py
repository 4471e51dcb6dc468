"""Errors that the user can mend. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class RobustMTError(Exception):
    """An error in the input, the settings or the surroundings. The message names the cause and the fix."""


def unknown(kind: str, name: str, known: Iterable[str]) -> RobustMTError:
    """Build the error for a name that is not one of `known`, suggesting the near ones."""
    names = sorted(known)
    if near := get_close_matches(name, names, n=3):
        hint = f" Did you mean {' or '.join(map(repr, near))}?"
    else:
        hint = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 30 else ""
    return RobustMTError(f"Unknown {kind} {name!r}.{hint}")
