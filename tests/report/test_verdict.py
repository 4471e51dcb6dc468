"""The verdict on outputs whose quality is known, without any model."""

import pytest

from robust_mt.evaluation.conditions import EvalSet
from robust_mt.evaluation.evidence import Evidence
from robust_mt.report.examples import mark_edits
from robust_mt.report.report import make_report
from tests.toy import toy_pairs

SOURCES, GOOD = map(list, zip(*toy_pairs(40, seed=6), strict=True))
FAIR = [text.rsplit(" ", 1)[0] + " x" for text in GOOD]
POOR = [text.rsplit(" ", 2)[0] + " x y" for text in GOOD]


def twin_report(old, new):
    """Each model is its outputs for the typed text and for the normalised text."""
    typed, normalised = (
        EvalSet("typed", [s.upper() for s in SOURCES], [GOOD]),
        EvalSet("norm", SOURCES, [GOOD]),
    )
    typed.pair_with(normalised)
    for view, test in enumerate((typed, normalised)):
        test.given.outputs = {"old": old[view], "new": new[view]}
    return make_report(Evidence("en", "de", [typed, normalised], []))


@pytest.mark.parametrize(
    ("new", "headline", "better", "worse"),
    [
        ((FAIR, GOOD), "Ship new: it is significantly better than old on real noisy text.", 1, 0),
        ((FAIR, FAIR), "Do not ship new: it is significantly worse than old on clean text.", 1, 1),
        (([GOOD[0], *POOR[1:]], FAIR), "Do not ship new: it is significantly worse than old on clean", 0, 1),
        (([GOOD[0], *POOR[1:]], GOOD), "No reason to ship new: it is neither", 0, 0),
    ],
)
def test_a_loss_outweighs_a_gain_and_both_are_listed(new, headline, better, worse):
    data = twin_report((POOR, GOOD), new).data
    assert data["verdict"].startswith(headline)
    assert (len(data["better"]), len(data["worse"])) == (better, worse)


def test_getting_worse_on_normalised_text_closes_none_of_the_gap():
    def gap(old, new):
        return twin_report(old, new).data["gaps"][1]["bleu"]

    assert [gap((POOR, GOOD), (POOR, POOR))[key] for key in ("gap", "closed")] == [0, 0]
    assert gap((POOR, GOOD), (GOOD, GOOD))["closed"] == pytest.approx(1)
    assert gap((GOOD, GOOD), (POOR, GOOD))["closed"] is None


def test_the_examples_are_the_sentences_that_changed():
    new = [GOOD[0], "nichts", *POOR[2:]]
    improved, harmed = twin_report((POOR, GOOD), (new, GOOD)).examples
    for group, output in [(improved, new[0]), (harmed, new[1])]:
        (example,) = group["examples"]
        assert "".join(text for text, _ in dict(example["lines"])["new"]) == output


def test_edits_are_marked_by_word_or_without_spaces_by_character():
    assert mark_edits("see you soon", "see u soon")[1] == [("see ", False), ("u", True), (" soon", False)]
    assert mark_edits("去公园散步", "去公园跑步")[0] == [("去公园", False), ("散", True), ("步", False)]
