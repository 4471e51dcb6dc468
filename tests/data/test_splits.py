import pytest

from robust_mt import RobustMTError, read_corpus
from robust_mt.data.splits import split
from tests.toy import toy_pairs


def corpus(numbers, form="line {}"):
    return read_corpus([(form.format(n), f"Zeile {n}") for n in numbers])


def sources(*datasets):
    return {source.lower() for pairs in datasets for source in pairs["source"]}


def test_held_out_sentences_are_not_trained_on_even_where_the_corpus_repeats_them():
    splits = split([corpus(range(600)), corpus(range(600), "LINE {}")], None, [], 30, seed=0)
    train = sources(*(part.pairs for part in splits.train))
    valid, test = sources(splits.valid), sources(splits.tests[0].pairs)
    assert len(valid) == len(test) == 30
    assert not (train & valid or train & test or valid & test)
    assert len(train | valid | test) == 600


def test_training_pairs_that_a_test_set_holds_are_skipped_and_counted(caplog):
    splits = split([corpus(range(100))], corpus(range(95, 105)), [corpus([0, 1, 2, 777])], 50, seed=0)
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


@pytest.mark.parametrize(
    ("train", "valid", "sizes"),
    [(9, 300, (60, 60)), (9, 110, (55, 55)), (9, 10, (5, 5)), (900, 10, (10, 60)), (9, 1, (1, 2))],
)
def test_the_report_is_never_on_pairs_that_were_selected_on(train, valid, sizes):
    splits = split([corpus(range(train))], corpus(range(1000, 1000 + valid)), [], 60, seed=0)
    (test,) = splits.tests
    assert (len(splits.valid), len(test.pairs)) == sizes
    assert not sources(test.pairs) & sources(splits.valid, splits.train[0].pairs)


def test_a_few_references_are_shared_out_rather_than_reporting_on_text_that_has_none():
    splits = split([read_corpus([f"text {n}" for n in range(900)])], corpus(range(20)), [], 50, seed=0)
    assert (len(splits.valid), len(splits.tests[0].pairs["target"])) == (10, 10)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("given", ["test", "valid"])
@pytest.mark.parametrize(
    "twin",
    [
        "IT'S THE CAFÉ, GROSS!",
        "its the cafe gross",
        "It’s  the cafe\u0301 – groß …",
        "It 's the café , gross .",
    ],
)
def test_overlap_is_found_in_any_case_punctuation_spacing_or_accents(twin, given, side):
    train = read_corpus([("It's the café, gross.", "Eklig.")[:: 1 - 2 * side], *toy_pairs(40)])
    other = read_corpus([(twin, "Igitt.")[:: 1 - 2 * side], ("more", "mehr")])
    sets = (None, [other]) if given == "test" else (other, [corpus([1])])
    splits = split([train], *sets, 50, seed=0)
    assert "café" not in str([splits.train[0].pairs[:], splits.valid[:] if given == "test" else ""])


def test_texts_that_differ_in_a_vowel_sign_or_an_emoji_do_not_overlap():
    splits = split(
        [read_corpus(["कल", "👍", "が"])], read_corpus(["x"]), [read_corpus(["कील", "👎", "か"])], 9, 0
    )
    assert len(splits.train[0].pairs) == 3


def test_a_held_out_pair_takes_its_twins_with_it():
    splits = split([corpus(range(600)), corpus(range(600), "lne {}")], None, [], 30, seed=0)
    train = {target for part in splits.train for target in part.pairs["target"]}
    valid, test = set(splits.valid["target"]), set(splits.tests[0].pairs["target"])
    assert len(valid) == 30 and test and not (train & valid or train & test or valid & test)


def test_training_on_the_test_set_is_refused():
    with pytest.raises(RobustMTError, match="100 of the 100 training pairs are test text"):
        split([corpus(range(100))], None, [corpus(range(100), "Line {}.")], 50, seed=0)


def test_a_validation_set_that_is_the_training_set_is_held_out_of_it():
    splits = split([corpus(range(100))], corpus(range(100)), [], 50, seed=0)
    parts = [sources(pairs) for pairs in (splits.train[0].pairs, splits.valid, splits.tests[0].pairs)]
    assert list(map(len, parts)) == [90, 5, 5] and len(set.union(*parts)) == 100


def test_a_generic_reference_takes_no_other_sources_out_of_training():
    train = read_corpus([(f"yes {n}", "Ja.") for n in range(100)])
    splits = split([train], corpus([1]), [read_corpus([("yes 0", "Ja."), ("yep", "Ja!")])], 50, seed=0)
    assert len(splits.train[0].pairs) == 99


def test_a_repetitive_corpus_keeps_most_of_its_pairs():
    splits = split([corpus([0] * 2000 + [*range(200)] * 10)], None, [], 1000, seed=0)
    assert len(splits.train[0].pairs) >= 3600 and len(splits.valid) >= 15 and len(splits.tests[0].pairs) >= 15


def test_one_pair_is_too_few():
    with pytest.raises(RobustMTError, match="--valid"):
        split([corpus([1])], None, [], 50, seed=0)


TWINS = [
    (
        "I don't know if people are coming to the party tomorrow.",
        "i dont kno if ppl are coming to the party tmrw",
    ),
    ("Could you please send me the tracking number again?", "could u pls send me the tracking number again"),
    ("Talk to you later, everyone!", "ttyl y'all"),
    (
        "That was probably the best concert of my whole life.",
        "that was prolly the best concert of my whole lyf",
    ),
    (
        "Нам надо сегодня обязательно купить что-нибудь на ужин.",
        "нам надо седня обязательно купить че-нить на ужин",
    ),
]


@pytest.mark.parametrize("bare", ["train", "test"])
def test_respelled_twins_are_found_where_one_side_has_no_references(bare):
    clean, typed = ([(twin[side], f"Satz {n}") for n, twin in enumerate(TWINS)] for side in (0, 1))
    sets = {"train": clean + toy_pairs(40), "test": typed}
    sets[bare] = [source for source, _ in sets[bare]]
    splits = split([read_corpus(sets["train"])], corpus([1]), [read_corpus(sets["test"])], 50, seed=0)
    left = set(splits.train[0].pairs["source"])
    assert left.isdisjoint(source for source, _ in clean) and len(left) >= 37


def test_a_sentence_of_a_longer_test_text_is_not_trained_on():
    post = " ".join(clean for clean, _ in TWINS)
    train = read_corpus(["Could you please send me the tracking number again?", "Could you call me?"])
    splits = split([train], corpus([1]), [read_corpus([post])], 50, seed=0)
    assert splits.train[0].pairs["source"][:] == ["Could you call me?"]


def test_similar_sources_with_their_own_references_do_not_overlap():
    form = "Cotton shirt with long sleeves, size {}"
    splits = split([corpus(range(50), form)], corpus([99]), [corpus([77], form)], 50, seed=0)
    assert len(splits.train[0].pairs) == 50


def test_real_normalised_text_leaves_training_and_other_text_stays(corpora):
    twins, other, test = (
        read_corpus(corpora / name) for name in ("rocs-dev/norm.en", "reddit/train.en", "rocs-dev/raw.en")
    )
    *left, kept = split([twins, other], corpus([1]), [test], 50, seed=0).train
    sizes = sum(len(part.pairs) for part in left), len(kept.pairs)
    print(f"Left: {sizes[0]} of {len(twins.pairs)} twins, {sizes[1]} of {len(other.pairs)} other lines")
    assert sizes[0] < 0.03 * len(twins.pairs) and sizes[1] > 0.998 * len(other.pairs)
