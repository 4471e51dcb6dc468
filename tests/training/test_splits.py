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
    assert "Skipped 8 training pairs" in caplog.text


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
