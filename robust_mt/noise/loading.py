"""From what a user names to a `Noise`."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import Any

from robust_mt.errors import RobustMTError, unknown
from robust_mt.noise.base import Mixture, Noise, warn_once
from robust_mt.noise.operations import OPERATIONS, Operation
from robust_mt.noise.paper import EDITS, PaperNoise, common_words
from robust_mt.noise.profile import PRESETS, Habit, Profile, read_profile
from robust_mt.noise.rewriting import EachWord, Lexicon, WordFunction
from robust_mt.noise.wordlists import as_lexicon, listed_languages
from robust_mt.noise.writer import WriterNoise
from robust_mt.text.languages import base_language

PAPER = {"paper": list(EDITS), **{edit: [edit] for edit in EDITS}}
# Users list what their own writers really do, so it should turn up often.
LEXICON_HABIT = Habit(rate=0.5)
BUILT_IN = frozenset([*PAPER, *PRESETS, *OPERATIONS])
# These perturb tokens, so only training has them.
TOKEN_NOISES = ("subword", "switchout", "similar-tokens", "gaussian", "advgen")


def load_noise(
    spec: str | Path | Mapping[Any, float] | Noise,
    language: str | None = None,
    *,
    lexicon: str | Path | Lexicon | None = None,
    vocabulary: Iterable[str] | None = None,
) -> Noise:
    """Build a noise from a preset's or operation's name, a profile's path, or a mix of them by weight.

    A mix is "realistic=3,ocr=1" or a mapping, whose keys may be `Noise` objects too. `lexicon` is a file of
    the user's own variants. `vocabulary` holds the texts from which `replace` draws its words.
    """
    if isinstance(spec, Noise):
        return spec
    weights = _weights(spec)
    language = base_language(language) if language else None
    lexicon = as_lexicon(lexicon, language)
    replaces = any("replace" in PAPER.get(part, ()) for part in weights)
    words = common_words(vocabulary) if replaces and vocabulary is not None else []
    parts = [_load_part(part, language, lexicon, words) for part in weights]
    if lexicon and not any(isinstance(part, WriterNoise) for part in parts):
        warn_once("The paper's noise uses no lexicon. Mix it in, as in --noise paper,lexicon.")
    if len(parts) == 1:
        return parts[0]
    name = ",".join(f"{part.name}={weight:g}" for part, weight in zip(parts, weights.values(), strict=True))
    return Mixture(name, parts, list(weights.values()))


def register_operation(name: str, change: WordFunction, summary: str = "") -> None:
    """Add an operation that mixes and profiles can name. `change(word, rng)` returns the noised word.

    It must draw only from `rng`, and be defined at the top of a module if data-loader workers are to get it.
    """
    if name in BUILT_IN or not re.fullmatch(r"[\w-]+", name):
        raise RobustMTError(
            f"Cannot register {name!r}: choose an unused name of letters, digits and hyphens."
        )
    OPERATIONS[name] = Operation(summary, EachWord(change))


def describe_noises() -> dict[str, dict[str, str]]:
    """Every name that `load_noise` knows, with a line on each."""
    presets = {name: read_profile(path).summary for name, path in PRESETS.items()}
    return {
        "Presets": {"paper": "words deleted, replaced or swapped, as in Miao et al. (2022)", **presets},
        "Operations": EDITS | {name: operation.summary for name, operation in OPERATIONS.items()},
    }


def writer_noise(name: str, profile: Profile, language: str | None, lexicon: Lexicon | None) -> WriterNoise:
    """Give a profile its language and lexicon, and tell the user what it has to go without."""
    if lexicon:
        profile = replace(profile, operations={"lexicon": LEXICON_HABIT, **profile.operations})
    noise = WriterNoise(name, profile, language, lexicon)
    if "lexicon" in noise.unavailable:
        raise RobustMTError(f"The noise {name!r} needs a lexicon file. Give one with --lexicon.")
    if noise.unavailable and not noise.habits:
        having = [code for code in listed_languages() if WriterNoise(name, profile, code, None).habits]
        raise RobustMTError(f"The noise {name!r} needs a word list: --source-lang {' or '.join(having)}.")
    if noise.unavailable and language not in listed_languages():
        cause = f"There are no word lists for {language!r}" if language else "No --source-lang was given"
        warn_once(
            f"{cause}, so the noise uses only the operations that suit the text's script. "
            f"Lists come with {', '.join(listed_languages())}; add your own with --lexicon."
        )
    return noise


def _parts(spec: object) -> list[tuple[Any, Any]]:
    if isinstance(spec, Mapping):
        return list(spec.items())
    if isinstance(spec, Path) or (isinstance(spec, str) and isfile(spec)):  # noqa: PTH113 (a long mix is no error)
        return [(spec, 1)]
    if not isinstance(spec, str):
        raise RobustMTError(f"A noise is a name or a mix such as 'realistic=3,ocr=1', not {spec!r}.")
    cells = (cell.partition("=") for cell in spec.split(",") if cell.strip())
    return [(name.strip(), weight if equals else 1) for name, equals, weight in cells]


def part_names(spec: object) -> list[str]:
    """The names and paths in a noise setting. A part whose weight is no number counts whole, as its text."""
    return [str(name) if _number(weight) >= 0 else f"{name}={weight}" for name, weight in _parts(spec)]


def _number(weight: Any) -> float:
    try:
        return float(weight)
    except (TypeError, ValueError):
        return math.nan


def _weights(spec: object) -> dict[Any, float]:
    weights: dict[Any, float] = {}
    for name, weight in _parts(spec):
        if not 0 <= (number := _number(weight)) < math.inf:
            raise RobustMTError(f"The weight of the noise {name!r} must be 0 or more, not {weight!r}.")
        if number:
            weights[name] = weights.get(name, 0) + number
    if not weights:
        raise RobustMTError("Name at least one noise with a weight above 0, such as 'realistic'.")
    return weights


def _load_part(part: Any, language: str | None, lexicon: Lexicon | None, words: list[str]) -> Noise:
    if isinstance(part, Noise):
        return part
    if part in PAPER:
        return PaperNoise(part, PAPER[part], words)
    if part in OPERATIONS:
        return writer_noise(part, Profile({part: Habit(rate=0.1)}, ratio=0.1), language, lexicon)
    path = PRESETS.get(part, Path(str(part)))
    if path.is_file():
        return writer_noise(path.stem, read_profile(path), language, lexicon)
    if path.suffix or len(path.parts) > 1:
        raise RobustMTError(f"There is no noise profile {path}.")
    raise unknown("noise", str(part), [*PAPER, *PRESETS, *OPERATIONS])
