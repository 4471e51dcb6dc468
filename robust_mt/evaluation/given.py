"""Translations that exist already, lined up with their test set. Needs no model and no torch."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import langcodes

from robust_mt.corpus.lines import read_lines
from robust_mt.corpus.reading import read_corpus
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.checks.results import Trial
from robust_mt.evaluation.conditions import EvalSet, distinct_names
from robust_mt.evaluation.evidence import Evidence
from robust_mt.text.identification import language_probabilities
from robust_mt.text.languages import base_language

logger = logging.getLogger(__name__)


def _labelled(outputs: Any) -> dict[str, Any]:
    """Files go by their names, with their folders' if the names are the same."""
    if isinstance(outputs, Mapping):
        return {str(label): output for label, output in outputs.items()}
    paths = [Path(o if isinstance(o, str | Path) else f"system {n}") for n, o in enumerate(outputs, 1)]
    depth = 1 if len({path.name for path in paths}) == len(set(paths)) else 2
    return dict(zip(distinct_names("/".join(path.parts[-depth:]) for path in paths), outputs, strict=True))


def _read(output: Any, encoding: str) -> list[str]:
    if not isinstance(output, str | Path):
        return list(output)
    try:
        with Path(output).expanduser().open("rb") as stream:
            return list(read_lines(stream, str(output), encoding))
    except OSError as error:
        raise RobustMTError(f"Cannot read the translations in {output}: {error.strerror}.") from None


def _lined_up(label: str, lines: list[str], test: EvalSet, usable: list[bool]) -> list[str]:
    """The lines for the rows that are scored. Empty lines after the last of those rows do not count."""
    needed = len(usable) - usable[::-1].index(True)
    if len(lines) < needed or any(line.strip() for line in lines[len(usable) :]):
        fewer = "Its empty lines may have been removed, or it was cut short."
        more = "A translation may hold a line break, or the file a header."
        raise RobustMTError(
            f"{label} has {len(lines):,} lines, but {test.name} has {len(usable):,}, so they cannot be "
            f"lined up. {fewer if len(lines) < needed else more} Give one line for each row of the test set."
        )
    kept = [line for line, is_usable in zip(lines, usable, strict=False) if is_usable]
    return [" ".join(line.splitlines()).strip() for line in kept[: len(test.sources)]]


def _language(code: str | None, texts: list[str], flag: str) -> str:
    if code is None and (code := next(iter(language_probabilities(" ".join(texts))), None)):
        logger.info(f"Going by the text, {flag} is {code}.")
    if code is None or not langcodes.tag_is_valid(base_language(code)):
        raise RobustMTError(f"Give {flag} as a language code, such as de.")
    return base_language(code)


def examine_outputs(
    outputs: Any, test: EvalSet, languages: tuple[str | None, str | None], **reading: Any
) -> Evidence:
    rows = read_corpus(test.data, *languages, split="test", every_row=True, **reading).pairs
    usable = [all(row.values()) for row in rows]
    systems = test.given.outputs = {
        label: _lined_up(label, _read(output, reading["encoding"]), test, usable)
        for label, output in _labelled(outputs).items()
    }
    source = _language(languages[0], test.sources, "--source-lang")
    target = _language(languages[1], [*test.references, *systems.values()][0], "--target-lang")
    trial = Trial(source, target, test.sources, systems, test, decoding=None)
    return Evidence(source, target, [test], [trial])
