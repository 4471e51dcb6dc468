"""What may be published of a run.

Any text in a run can be a path, a token or a user's sentence. So numbers and switches pass, and text only
where its key is declared as a choice or as `PUBLIC`, or is named here, and it has that key's form.
"""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from robust_mt.config.fields import PUBLIC
from robust_mt.config.formula import parse_formula
from robust_mt.config.keys import DECLARED
from robust_mt.errors import RobustMTError
from robust_mt.layout import HELD_OUT, SELECTED_ON
from robust_mt.noise.loading import BUILT_IN, TOKEN_NOISES, part_names
from robust_mt.publish.run import FinishedRun

WITHHELD = "<withheld>"
WORD = re.compile(r"[A-Za-z][\w-]{0,39}")
HUB_DATASET = re.compile(r"([\w-]+)/[\w.-]+(?::[\w.-]*){0,2}")

# Keys of a report's rows whose value is one of our own names.
LABELS = {"model", "direction", "check", "name", "decoding", "outcome"}
# Leaving these out would quietly change the method, so they stay as a value that fails when it is used.
MARKED = {"noise", "noise_like", "lexicon", "source_prefix"}


def is_built_in(noise: Any) -> bool:
    return isinstance(noise, str | dict) and set(part_names(noise)) <= {*BUILT_IN, *TOKEN_NOISES}


def _is_formula(objective: Any) -> bool:
    try:
        return bool(parse_formula(str(objective)))
    except RobustMTError:
        return False


def _is_numeric(value: Any) -> bool:
    if isinstance(value, dict):
        return all(WORD.fullmatch(str(key)) and _is_numeric(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_numeric, value))
    if isinstance(value, str):
        # YAML reads `1e-4` as text.
        return bool(re.fullmatch(r"\d+(\.\d+)?e-\d+", value))
    return value is None or isinstance(value, int | float)


def _is_public(key: str, value: Any, run: FinishedRun) -> bool:
    if value is None:
        return True
    if key == "noise":
        return is_built_in(value)
    if key == "objective":
        return _is_formula(value)
    if key == "model":
        return value == run.base_model or bool(re.fullmatch(r"scratch:[a-z-]+", str(value)))
    if key == "source_prefix":
        # The model cannot be used without it, so its config has it anyway.
        return str(value).strip() == run.direction["source_prefix"].strip()
    is_word = key in DECLARED and DECLARED[key].has(PUBLIC, Literal)
    return _is_numeric(value) or (is_word and bool(WORD.fullmatch(str(value))))


def public_recipe(run: FinishedRun) -> tuple[dict[str, Any], list[str]]:
    """The settings that are safe to publish, and the names of those withheld."""
    withheld = set()

    def scrub(settings: dict[str, Any]) -> dict[str, Any]:
        public: dict[str, Any] = {}
        for key, value in settings.items():
            # Whoever reruns the recipe should not push to this repository.
            if not str(key).isidentifier() or "hub" in key.split("_"):
                continue
            if key == "stages" and value:
                public[key] = [scrub(stage) for stage in value]
            elif _is_public(key, value, run):
                public[key] = value
            else:
                withheld.add(key)
                public |= {key: WITHHELD} if key in MARKED else {}
        return public

    return scrub(run.recipe), sorted(withheld)


def is_hub_dataset(name: str) -> bool:
    match = HUB_DATASET.fullmatch(name)
    return match is not None and not Path(match[1]).exists()


def _is_public_test(name: str) -> bool:
    return name in (HELD_OUT, SELECTED_ON) or is_hub_dataset(name)


def public_rows(run: FinishedRun, table: str) -> list[dict[str, Any]]:
    """The report's `scores` or `checks`. Test sets and noises named after the user's files get a number."""
    scores = run.report.get("scores", [])
    tests = _aliases((row["test"] for row in scores), _is_public_test, "test set")
    noises = _aliases((row["noise"] for row in scores if row["ratio"]), is_built_in, "custom noise")
    return [
        {"test": tests.get(row["test"])}
        | ({"noise": noises[row["noise"]] if row["ratio"] else None} if table == "scores" else {})
        | {key: value for key, value in row.items() if _is_score(value) or _is_label(key, value)}
        for row in run.report.get(table, [])
        if row["model"] in ("original", "robust")
    ]


def bleu_signature(run: FinishedRun) -> str | None:
    signatures = {test.get("signatures", {}).get("bleu") for test in run.report.get("tests", [])} - {None}
    return ", ".join(sorted(filter(re.compile(r"nrefs:[\w:|.-]+").fullmatch, signatures))) or None


def _is_score(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _is_label(key: str, value: Any) -> bool:
    return key in LABELS and bool(re.fullmatch(r"[a-z_ ()-]{1,40}", str(value)))


def _aliases(names: Iterable[str], is_public: Callable[[str], bool], label: str) -> dict[str, str]:
    distinct = enumerate(dict.fromkeys(names), 1)
    return {name: name if is_public(name) else f"{label} {number}" for number, name in distinct}


def without_paths(config: Any) -> Any:
    """A model's or tokenizer's config without the records of where its files once were."""
    if not isinstance(config, dict):
        return config
    return {
        key: without_paths(value)
        for key, value in config.items()
        if not (isinstance(value, str) and key.endswith(("name_or_path", "_file", "_spm", "_dir")))
    }


def private_strings(run: FinishedRun) -> set[str]:
    """The run's absolute paths and its token, for a last look at whatever is about to go up."""

    def texts(value: Any) -> list[str]:
        if isinstance(value, dict):
            value = [*value, *value.values()]
        if isinstance(value, list):
            return [text for item in value for text in texts(item)]
        return value.split(",") if isinstance(value, str) else []

    paths = [str(run.model_dir.resolve().parent), *texts(run.recipe)]
    # A single part, such as /data, could be any word in a vocabulary.
    found = {text for text in paths if Path(text).is_absolute() and len(Path(text).parts) > 2}
    return found | set(texts(run.recipe.get("hub_token")))
