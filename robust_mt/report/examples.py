"""The lines that fail a check, and those most improved and most harmed, with the edits marked."""

from difflib import SequenceMatcher

import numpy as np
import regex

from robust_mt.evaluation.checks.results import Result
from robust_mt.evaluation.conditions import Condition
from robust_mt.evaluation.labels import DECODINGS, Entry, signed
from robust_mt.evaluation.metrics import Scorer

SHOWN = 3
MAX_CHARACTERS = 600
# A word, or one grapheme of anything else. Scripts without spaces are compared a grapheme at a time.
PIECE = regex.compile(r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=SA}]]+|\X")

Marked = list[tuple[str, bool]]


def mark_edits(old: str, new: str) -> tuple[Marked, Marked]:
    """Both texts as runs of (text, whether it differs from the other). A very long text is shortened."""
    a, b = (PIECE.findall(t if len(t) <= MAX_CHARACTERS else t[:MAX_CHARACTERS] + "…") for t in (old, new))
    edits = SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    return (
        [("".join(a[i:j]), tag != "equal") for tag, i, j, _, _ in edits if i < j],
        [("".join(b[i:j]), tag != "equal") for tag, _, _, i, j in edits if i < j],
    )


def unmarked(text: str) -> Marked:
    return mark_edits(text, text)[0]


def sentence_scores(condition: Condition, model: str, language: str) -> np.ndarray:
    """Each output's chrF against its references or, without any, against the output for the clean source."""
    references = condition.test.references or [(condition.clean or condition).outputs[model]]
    scorer, known = Scorer("chrf", references, language), condition.estimates[model].get("chrf")
    statistics = known.statistics if known else scorer.statistics(condition.outputs[model])
    return np.array([scorer.score(row) for row in statistics])


def describe(model: str, condition: Condition, index: int, change: float) -> Entry:
    """One sentence as labelled lines of marked text."""
    clean, first = condition.clean or condition, next(iter(condition.outputs))
    original, noised = mark_edits(clean.sources[index], condition.sources[index])
    lines = [("Source", noised)] if original == noised else [("Clean", original), ("Noisy", noised)]
    if model == first:
        labels, before = ["From clean", "From noisy"], clean.outputs[model]
    else:
        labels, before = [first, model], condition.outputs[first]
    lines += zip(labels, mark_edits(before[index], condition.outputs[model][index]), strict=True)
    lines += [("Reference", unmarked(texts[index])) for texts in condition.test.references[:1]]
    where = f"{condition.test.name}, {condition.label}"
    return {"title": f"{signed(change)} chrF", "where": where, "change": change, "lines": lines}


def extremes(model: str, changes: dict[Condition, np.ndarray], sign: int) -> list[Entry]:
    """The largest changes of one sign, each sentence once, and mostly from real noise if there is any."""
    candidates = []
    for condition, change in changes.items():
        # One word swings the score of a very short sentence from 0 to 100.
        weighted = sign * change * np.minimum([len(source) / 60 for source in condition.sources], 1)
        candidates += [
            (weighted[i], condition, int(i)) for i in np.argsort(-weighted)[:SHOWN] if weighted[i] > 0
        ]
    candidates.sort(key=lambda candidate: -candidate[0])
    real = [candidate for candidate in candidates if candidate[1].test.role == "noisy"]
    chosen: dict[tuple[str, int], Entry] = {}
    for _, condition, index in real[: SHOWN // 2 + 1] + candidates:
        key = ((condition.test.twin or condition.test).name, index)
        if key not in chosen and len(chosen) < SHOWN:
            chosen[key] = describe(model, condition, index, float(changes[condition][index]))
    return sorted(chosen.values(), key=lambda example: -sign * example["change"])


def failures(results: list[Result], model: str, first: str) -> list[Entry]:
    """A line for each check that a model fails where the first does not. Significant losses come first."""
    chosen: dict[str, Entry] = {}
    shown = set()
    for result in sorted(results, key=lambda r: (not r.worse, not r.trial.test, r.p_worse, -len(r.failed))):
        trial, failed = result.trial, result.failed if model == first else result.lost
        index = next((i for i in failed if trial.sources[i] not in shown), None)
        if result.system != model or index is None or result.name in (*chosen, "spans"):
            continue
        shown.add(source := trial.sources[index])
        outputs = mark_edits(trial.outputs[first][index], trial.outputs[model][index])
        lines = [("Source", unmarked(source)), *dict(zip((first, model), outputs, strict=True)).items()]
        where = f"{trial.test.name}, line {trial.test.line_numbers[index]}" if trial.test else "a probe"
        where += f", {DECODINGS[trial.decoding]}" if trial.decoding else ""
        chosen[result.name] = {"title": result.row()["name"], "where": where, "lines": lines}
    return list(chosen.values())[:SHOWN]


def find_examples(conditions: list[Condition], results: list[Result], language: str) -> list[Entry]:
    """Lists of lines: each model against the first or, for one model, noisy input against clean."""
    first, *others = conditions[0].outputs
    scored = {c: sentence_scores(c, first, language) for c in conditions if c.test.references or c.clean}
    groups = []
    for model in others or [first]:
        if others:
            changes = {c: sentence_scores(c, model, language) - values for c, values in scored.items()}
            groups.append((f"Most improved by {model}", "better", extremes(model, changes, 1)))
            failing, cause = f"Checks that {model} fails where {first} does not", model
        else:
            changes = {c: values - scored.get(c.clean, 100) for c, values in scored.items() if c.clean}
            failing, cause = "Failed checks", "noise"
        groups.append((failing, "worse", failures(results, model, first)))
        groups.append((f"Most harmed by {cause}", "worse", extremes(model, changes, -1)))
    return [{"title": title, "tone": tone, "examples": found} for title, tone, found in groups if found]
