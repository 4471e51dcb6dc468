import random

import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from robust_mt.errors import RobustMTError
from robust_mt.evaluation.bootstrap import Bootstrap, compare
from robust_mt.evaluation.metrics import Consistency, Scorer, corpus_score
from robust_mt.text.errors import copies, loops
from tests.toy import toy_pairs

REFERENCES = [target for _, target in toy_pairs(60, seed=5)]


def damaged(texts, rate, seed):
    rng = random.Random(seed)
    pick = lambda word: word if rng.random() > rate else rng.choice(["", "x", "x y"])  # noqa: E731
    return [" ".join(map(pick, text.split())) for text in texts]


@pytest.mark.parametrize(("name", "oracle"), [("bleu", BLEU), ("chrf", CHRF)])
def test_scores_and_signatures_equal_sacrebleus_with_several_references(name, oracle):
    for seed in range(3):
        references = [damaged(REFERENCES, 0.2, (seed + 1) * 100 + i) for i in range(seed + 1)]
        outputs, metric, scorer = damaged(REFERENCES, 0.3, seed), oracle(), Scorer(name, references, "de")
        assert corpus_score(name, outputs, references, "de") == metric.corpus_score(outputs, references).score
        scorer.statistics(outputs)
        assert scorer.signature == str(metric.get_signature())


@pytest.mark.parametrize("language", ["zh", "zho_Hans", "zh_CN", "th", "ja"])
def test_bleu_finds_the_words_of_scripts_without_spaces(language):
    assert corpus_score("bleu", ["我们今天下午去公园散步"], [["我们今天下午去公园跑步"]], language) > 30


@pytest.mark.parametrize("references", [[["a"], ["b"]], ["a b", "c d"], []])
def test_transposed_references_are_refused(references):
    with pytest.raises(RobustMTError, match="each reference set"):
        corpus_score("bleu", ["a", "b"], references, "de")


def test_consistency_is_the_harmonic_mean_of_bleu_both_ways():
    clean, noisy = damaged(REFERENCES, 0.1, 0), damaged(REFERENCES, 0.4, 1)
    forward, reverse = (BLEU().corpus_score(a, [b]).score for a, b in [(noisy, clean), (clean, noisy)])
    scorer = Consistency(clean, "de")
    assert forward != reverse
    assert scorer.score(scorer.statistics(noisy).sum(axis=0)) == pytest.approx(
        2 / (1 / forward + 1 / reverse)
    )
    short = Consistency(["ja"], "de")
    assert short.score(short.statistics(["ja"])[0]) == pytest.approx(100)


@pytest.mark.parametrize(("name", "oracle"), [("bleu", BLEU), ("chrf", CHRF)])
def test_intervals_and_p_values_equal_sacrebleus_paired_bootstrap(name, oracle):
    systems = [("a", damaged(REFERENCES, 0.3, 0)), ("b", damaged(REFERENCES, 0.27, 1))]
    _, results = PairedTest(systems, {name: oracle()}, [REFERENCES], test_type="bs")()
    expected = list(results.values())[1]
    bootstrap, scorer = Bootstrap(len(REFERENCES)), Scorer(name, [REFERENCES], "de")
    ours = [bootstrap.estimate(scorer, outputs) for _, outputs in systems]
    assert [estimate.half_width for estimate in ours] == pytest.approx(
        [each.ci for each in expected], abs=1e-3
    )
    assert 0.01 < expected[1].p_value == pytest.approx(compare(*ours)["p_value"], abs=1e-3)


def significant(before, after, references):
    bootstrap, scorer = Bootstrap(len(references)), Scorer("bleu", [references], "de")
    return compare(bootstrap.estimate(scorer, before), bootstrap.estimate(scorer, after))["significant"]


def test_a_clear_gain_is_significant_but_identical_outputs_or_a_handful_of_sentences_never_are():
    poor = damaged(REFERENCES, 0.6, 0)
    assert significant(poor, REFERENCES, REFERENCES)
    assert not significant(poor, poor, REFERENCES)
    for size in (1, 3, 5):
        assert not significant(poor[:size], REFERENCES[:size], REFERENCES[:size])


def test_loops_and_copies_are_told_from_sound_translations():
    assert loops("I don't know", "ich weiß nicht, " + "ich, " * 8)
    assert loops("I don't know", "我不知道" * 7)
    assert not loops("no way " * 8, "niemals " * 8)
    assert not loops("the minister met the minister", "der Ministerpräsident traf den Ministerpräsidenten")
    assert copies("idk what u mean lol", "Idk what u mean, lol")
    assert not copies("Anna lives in a small house", "Anna wohnt in einem kleinen Haus")
