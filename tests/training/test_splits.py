import pytest

from robust_mt import RobustMTError, read_corpus
from robust_mt.training.splits import split


def corpus(numbers, form="line {}"):
    return read_corpus([(form.format(n), f"Zeile {n}") for n in numbers])


def sources(*datasets):
    return {source.lower() for pairs in datasets for source in pairs["source"]}


def test_held_out_sentences_are_not_trained_on_even_where_the_corpus_repeats_them():
    splits = split([corpus(range(600)), corpus(range(600), "LINE {}")], None, [], 30, seed=0)
    train = sources(*(part.pairs for part in splits.train))
    valid, test = sources(splits.valid), sources(splits.tests[0].pairs)
    assert len(valid) == 30 and len(test) > 30
    assert not (train & valid or train & test or valid & test)
    assert len(train | valid | test) == 600


def test_training_pairs_that_a_test_set_holds_are_skipped_and_counted(caplog):
    splits = split([corpus(range(100))], corpus(range(95, 105)), [corpus(range(-5, 3))], 50, seed=0)
    assert sources(splits.train[0].pairs) == {f"line {n}" for n in range(3, 95)}
    assert "Skipped 3 training pairs" in caplog.text and "Skipped 5 training pairs" in caplog.text


def test_the_normalised_twin_of_a_noisy_test_set_is_neither_trained_nor_selected_on():
    splits = split([corpus(range(100))], corpus(range(95, 110)), [corpus(range(90, 105), "lne {}")], 50, 0)
    assert sources(splits.train[0].pairs) == {f"line {n}" for n in range(90)}
    assert sources(splits.valid) == {f"line {n}" for n in range(105, 110)}


def test_a_test_set_given_for_validation_too_is_not_selected_on():
    test = corpus(range(500, 600))
    splits = split([corpus(range(100))], test, [test], 50, seed=0)
    valid = sources(splits.valid)
    assert len(valid) == 10 and not valid & sources(test.pairs, splits.train[0].pairs)


def test_a_sentence_that_the_validation_set_repeats_is_not_both_selected_and_reported_on():
    splits = split([corpus(range(9))], corpus([*range(100, 400)] * 2), [], 100, seed=0)
    assert splits.tests[0].name == "held-out"
    assert not sources(splits.valid) & sources(splits.tests[0].pairs)


def test_checkpoints_are_not_selected_on_test_sentences():
    splits = split([corpus(range(100))], None, [corpus(range(50))], 50, seed=0)
    assert not sources(splits.valid) & sources(splits.tests[0].pairs)


def test_the_report_says_so_when_it_has_only_the_pairs_that_were_selected_on():
    large = split([corpus(range(9))], corpus(range(100, 400)), [], 60, seed=0)
    assert not sources(large.valid) & sources(large.tests[0].pairs)
    small = split([corpus(range(9))], corpus(range(100, 110)), [], 60, seed=0)
    assert (len(small.valid), small.tests[0].name) == (10, "validation-selected-on")


def test_one_pair_is_too_few():
    with pytest.raises(RobustMTError, match="--valid"):
        split([corpus([1])], None, [], 50, seed=0)
