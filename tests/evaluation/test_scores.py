"""A report's columns, on translations that are given."""

import numpy as np
import pytest

from robust_mt import evaluate_robustness
from tests.toy import toy_pairs

PAIRS = toy_pairs(30, seed=5)
GOOD = [target for _, target in PAIRS]


def report_on(test, *outputs, **options):
    return evaluate_robustness(test=test, outputs=outputs, source_lang="en", target_lang="de", **options)


def test_length_is_counted_against_the_first_references_or_else_the_sources():
    test = [("abcd", "ab", "abcdefgh"), ("efghijkl", "cdef", "a")]
    assert report_on(test, ["abc", "defghi"]).scores[0]["length_ratio"] == 9 / 6
    assert report_on([["abcd", "efghijkl"]], ["abc", "defghi"]).scores[0]["length_ratio"] == 9 / 12


def test_loops_and_empty_outputs_are_shares_of_the_lines():
    lines = {
        "I don't know": "ich weiß nicht, " + "ich, " * 8,
        "no way " * 8: "niemals " * 8,  # the source repeats itself too
        "the dog": "",
        "the cat": " \u00a0",
        "the bird": "der Vogel",
    }
    (row,) = report_on([list(lines)], list(lines.values())).scores
    assert (row["repetition_rate"], row["empty_rate"]) == (1 / 5, 2 / 5)


METRIC = """
import datasets
import evaluate

class Metric(evaluate.Metric):
    def _info(self):
        features = dict.fromkeys(["sources", "predictions", "references"], datasets.Value("string"))
        return evaluate.MetricInfo("", "", features=datasets.Features(features))

    def _compute(self, sources, predictions, references):
        right = [float(a == b) for a, b in zip(predictions, references)]
        return %s
"""
RESULTS = {
    "like_comet": '{"mean_score": sum(right) / len(right), "scores": right}',
    "like_ter": '{"score": 100 * right.count(0) / len(right)}',
}


def with_metric(tmp_path, name, result, *outputs):
    (tmp_path / f"{name}.py").write_text(METRIC % result)
    return report_on(PAIRS, *outputs, metrics=tmp_path / f"{name}.py")


@pytest.mark.parametrize("name", RESULTS)
def test_a_further_metric_is_tested_and_a_loss_in_it_fails_the_gate(tmp_path, name):
    """BLEU and chrF cannot see a doubled space, but these metrics do."""
    spaced = [text.replace(" ", "  ") if i % 2 else text for i, text in enumerate(GOOD)]
    report = with_metric(tmp_path, name, RESULTS[name], GOOD, spaced, [spaced[0], spaced[1], *GOOD[2:]])
    _, half, one = report.scores
    scale = 100 if name == "like_ter" else 1
    assert half[name] == pytest.approx(0.5 * scale) and half["bleu_change"] == half["chrf_change"] == 0
    assert half[f"{name}_ci"] == pytest.approx(1.96 * np.sqrt(0.25 / 30) * scale, rel=0.15)
    assert (half[f"{name}_outcome"], one[f"{name}_outcome"]) == ("worse", "same")
    assert report.data["decisions"] == {"system 2": "reject", "system 3": "keep"}
    report.save(tmp_path / "report")


def test_a_metric_that_cannot_score_one_sentence_has_a_score_but_no_test(tmp_path):
    result = '{"score": sum(right) / len("".join(predictions))}'
    report = with_metric(tmp_path, "ratio_of", result, GOOD, [""] * 15 + GOOD[15:])
    row = report.scores[1]
    assert row["ratio_of"] == 15 / len("".join(GOOD[15:]))
    assert (row["ratio_of_ci"], row["ratio_of_significant"]) == (None, False)
    report.save(tmp_path / "report")
