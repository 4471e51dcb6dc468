"""The verdict on outputs whose quality is known, without any model."""

import pytest

from robust_mt.evaluation.conditions import Condition, EvalSet
from robust_mt.evaluation.scoring import Scores
from robust_mt.report.examples import find_examples, mark_edits
from robust_mt.report.verdict import comparison_verdict
from tests.toy import toy_pairs

SOURCES, GOOD = map(list, zip(*toy_pairs(40, seed=6), strict=True))
FAIR = [text.rsplit(" ", 1)[0] + " x" for text in GOOD]
POOR = [text.rsplit(" ", 2)[0] + " x y" for text in GOOD]


def twin_scores(old, new):
    """Each model is its outputs for the typed text and for the normalised text."""
    typed, normalised = (
        EvalSet("typed", [s.upper() for s in SOURCES], [GOOD]),
        EvalSet("norm", SOURCES, [GOOD]),
    )
    typed.pair_with(normalised)
    clean = Condition(normalised, "none", 0, normalised.sources)
    conditions = [Condition(typed, "none", 0, typed.sources, clean), clean]
    outputs = {"old": old, "new": new}
    return Scores({name: dict(zip(conditions, texts, strict=True)) for name, texts in outputs.items()}, "de")


@pytest.mark.parametrize(
    ("new", "noisy", "clean"),
    [
        ((FAIR, GOOD), "significantly better", "not significantly different"),
        ((FAIR, FAIR), "significantly better", "significantly worse"),
        (([GOOD[0], *POOR[1:]], FAIR), "not significantly different", "significantly worse"),
    ],
)
def test_the_headline_gives_gains_and_losses_alike(new, noisy, clean):
    scores = twin_scores((POOR, GOOD), new)
    data = {"models": ["old", "new"], "comparisons": scores.comparisons(), "gaps": scores.gaps()}
    headline, _ = comparison_verdict(data, "new")
    assert headline == f"Against old, new is {noisy} on real noisy text, and {clean} on clean text."


def test_getting_worse_on_normalised_text_closes_none_of_the_gap():
    _, new = twin_scores((POOR, GOOD), (POOR, POOR)).gaps()
    assert (new["bleu"]["gap"], new["bleu"]["closed"]) == (0, 0)
    assert twin_scores((POOR, GOOD), (GOOD, GOOD)).gaps()[1]["bleu"]["closed"] == pytest.approx(1)
    assert twin_scores((GOOD, GOOD), (POOR, GOOD)).gaps()[1]["bleu"]["closed"] is None


def test_the_examples_are_the_sentences_that_changed():
    new = [GOOD[0], "nichts", *POOR[2:]]
    improved, harmed = find_examples(twin_scores((POOR, GOOD), (new, GOOD)))
    for group, output in [(improved, new[0]), (harmed, new[1])]:
        (example,) = group["examples"]
        assert "".join(text for text, _ in dict(example["lines"])["new"]) == output


def test_edits_are_marked_by_word_or_without_spaces_by_character():
    assert mark_edits("see you soon", "see u soon")[1] == [("see ", False), ("u", True), (" soon", False)]
    assert mark_edits("去公园散步", "去公园跑步")[0] == [("去公园", False), ("散", True), ("步", False)]
