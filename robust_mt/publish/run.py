"""A finished run, as its folder records it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from robust_mt.errors import RobustMTError
from robust_mt.integrity import require_whole
from robust_mt.layout import ADAPTER_CONFIG, CONFIG_KEY, DIRECTION_FILE, MODEL, RECIPE, REPORT, SUMMARY


@dataclass(frozen=True)
class FinishedRun:
    """Everything here is private until `scrub` has been through it."""

    model_dir: Path
    direction: dict[str, str]
    recipe: dict[str, Any]
    summary: dict[str, Any]
    report: dict[str, Any]

    @property
    def base_model(self) -> str | None:
        return self.summary.get("base_model")

    @property
    def is_adapter(self) -> bool:
        return (self.model_dir / ADAPTER_CONFIG).is_file()

    def kinds(self, recipe: dict[str, Any]) -> list[dict[str, Any]]:
        """Each kind of stage that was trained, as set by `recipe`: the run's, or the public part."""
        trained = [stage.get("name") for stage in self.summary.get("stages", [])]
        stages = zip(self.recipe.get("stages") or [{}], recipe.get("stages") or [{}], strict=True)
        return [recipe | shown for own, shown in stages if "name" not in own or own["name"] in trained]


def is_noised(kind: dict[str, Any]) -> bool:
    return "noised" in kind.get("objective", "noised")


def read_run(folder: str | Path) -> FinishedRun:
    """Read a run from its folder, or from its `model/`."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise RobustMTError(f"There is no folder {folder}. Give the --output-dir of a run.")
    if folder.resolve().name == MODEL and not (folder / MODEL).is_dir():
        folder = folder.resolve().parent
    model_dir = folder / MODEL
    if (model_dir / ADAPTER_CONFIG).is_file():
        direction = read_mapping(model_dir / DIRECTION_FILE)
    else:
        direction = read_mapping(model_dir / "config.json").get(CONFIG_KEY, {})
    if not direction:
        raise RobustMTError(f"{model_dir} is not a whole model that robust-mt saved. Give a run's folder.")
    recipe = read_mapping(folder / RECIPE, yaml.safe_load)
    summary, report = read_mapping(folder / SUMMARY), read_mapping(folder / REPORT)
    require_whole(folder)
    return FinishedRun(model_dir, direction, recipe, summary, report)


def read_mapping(path: Path, parse: Callable[[bytes], Any] = json.loads) -> dict[str, Any]:
    try:
        content = parse(path.read_bytes())
    except FileNotFoundError:
        raise RobustMTError(
            f"{path} is missing, so this is no finished run. To finish one, give its `train` command again."
        ) from None
    except (ValueError, yaml.YAMLError):
        content = None
    if not isinstance(content, dict):
        raise RobustMTError(f"{path} is damaged. Restore it from a copy.")
    return content
