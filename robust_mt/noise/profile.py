"""A profile: which habits writers have, and how often. Presets and fitted noises are profiles."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from robust_mt.errors import RobustMTError, unknown
from robust_mt.noise.operations import OPERATIONS
from robust_mt.plain_yaml import load_yaml

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}

_LEGEND = """\
# A noise profile for robust-mt. The figures hold at `ratio`, and scale with any other.
#   writers: the share of texts whose writer has the habit
#   rate:    how often such a writer follows it, where it applies
#   trait:   habits of one trait tend to come together
"""


def _check_share(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise RobustMTError(f"`{name}` must be a number from 0 to 1, not {value!r}.")


@dataclass(frozen=True)
class Habit:
    writers: float = 1.0
    rate: float = 1.0
    trait: str = ""

    def __post_init__(self) -> None:
        _check_share("writers", self.writers)
        _check_share("rate", self.rate)
        if not isinstance(self.trait, str):
            raise RobustMTError(f"`trait` must be a name, not {self.trait!r}.")


@dataclass(frozen=True)
class Profile:
    operations: dict[str, Habit]
    ratio: float = 0.1  # The share of words that change when the habits are as given.
    spread: float = 0.0  # How much writers differ in care: its standard deviation over its mean.
    protect: bool = True
    summary: str = ""

    def __post_init__(self) -> None:
        _check_share("spread", self.spread)
        _check_share("ratio", self.ratio)
        if self.ratio in (0, 1):
            raise RobustMTError("`ratio` must be above 0 and below 1.")
        if self.protect not in (True, False):
            raise RobustMTError(f"`protect` must be true or false, not {self.protect!r}.")
        for name in self.operations:
            if name not in OPERATIONS:
                raise unknown("operation", str(name), OPERATIONS)


def _settings(kind: type, given: object) -> dict[str, Any]:
    known = [field.name for field in fields(kind)]
    if not isinstance(given, dict):
        raise RobustMTError(f"Expected settings such as `{known[0]}: ...`, not {str(given)[:60]!r}.")
    for key in given:
        if key not in known:
            raise unknown("setting", str(key), known)
    return given


def read_profile(path: Path) -> Profile:
    try:
        with path.open("rb") as stream:
            settings = _settings(Profile, load_yaml(stream, lambda key, _: key in ("trait", "summary")))
        if not isinstance(operations := settings.pop("operations", None), dict):
            raise RobustMTError("It needs `operations`, with lines such as `keyboard: {rate: 0.05}`.")
        return Profile({name: Habit(**_settings(Habit, row)) for name, row in operations.items()}, **settings)
    except (RobustMTError, yaml.YAMLError) as error:
        raise RobustMTError(
            f"{path} is not a noise profile. {error} To make one from a sample of text, use --noise-like."
        ) from None


def write_profile(profile: Profile, path: Path) -> None:
    operations = {
        name: {key: value for key, value in vars(habit).items() if value != ""}
        for name, habit in profile.operations.items()
    }
    settings = {key: value for key, value in vars(profile).items() if key != "operations"}
    text = yaml.safe_dump(
        {**settings, "operations": operations}, sort_keys=False, default_flow_style=None, allow_unicode=True
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_LEGEND + text, encoding="utf-8")
