"""The sentences most improved and most harmed, with the edits marked."""

from difflib import SequenceMatcher
from typing import Any

import numpy as np
import regex

from robust_mt.evaluation.conditions import Condition
from robust_mt.evaluation.metrics import Scorer
from robust_mt.evaluation.scoring import Scores

SHOWN = 5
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


def sentence_scores(scores: Scores, model: str, condition: Condition) -> np.ndarray | None:
    """Each output's chrF against its references or, without any, against the output for the clean source."""
    outputs, references = scores.outputs[model], condition.test.references
    if not references and not condition.clean:
        return None
    scorer = Scorer("chrf", references or [outputs[condition.clean or condition]], scores.target_lang)
    known = scores.estimates[model, condition].get("chrf")
    return np.array(
        [scorer.score(row) for row in (known.statistics if known else scorer.statistics(outputs[condition]))]
    )


def describe(scores: Scores, model: str, condition: Condition, index: int, change: float) -> dict[str, Any]:
    """One sentence as labelled lines of marked text."""
    clean, outputs = condition.clean or condition, scores.outputs[model]
    original, noised = mark_edits(clean.sources[index], condition.sources[index])
    lines = [("Source", noised)] if original == noised else [("Clean", original), ("Noisy", noised)]
    if model == scores.first:
        labels, before = ["From clean", "From noisy"], outputs[clean]
    else:
        labels, before = [scores.first, model], scores.outputs[scores.first][condition]
    lines += zip(labels, mark_edits(before[index], outputs[condition][index]), strict=True)
    lines += [
        ("Reference", mark_edits(texts[index], texts[index])[0]) for texts in condition.test.references[:1]
    ]
    return {"test": condition.test.name, "condition": condition.label, "change": change, "lines": lines}


def extremes(
    scores: Scores, model: str, changes: dict[Condition, np.ndarray], sign: int
) -> list[dict[str, Any]]:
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
    chosen: dict[tuple[str, int], dict[str, Any]] = {}
    for _, condition, index in real[: SHOWN // 2 + 1] + candidates:
        key = ((condition.test.twin or condition.test).name, index)
        if key not in chosen and len(chosen) < SHOWN:
            chosen[key] = describe(scores, model, condition, index, float(changes[condition][index]))
    return sorted(chosen.values(), key=lambda example: -sign * example["change"])


def find_examples(scores: Scores) -> list[dict[str, Any]]:
    """Lists of sentences: each model against the first or, for one model, noisy input against clean."""
    first = {condition: sentence_scores(scores, scores.first, condition) for condition in scores.conditions}
    scored = {condition: values for condition, values in first.items() if values is not None}
    if not scores.others:
        changes = {
            each: values - scored.get(each.clean, 100) for each, values in scored.items() if each.clean
        }
        return [{"title": "Most harmed by noise", "examples": extremes(scores, scores.first, changes, -1)}]
    found = []
    for model in scores.others:
        changes = {each: sentence_scores(scores, model, each) - values for each, values in scored.items()}
        for word, sign in (("improved", 1), ("harmed", -1)):
            found.append(
                {"title": f"Most {word} by {model}", "examples": extremes(scores, model, changes, sign)}
            )
    return found
