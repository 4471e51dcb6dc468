import json

import pytest

from robust_mt import RobustMTError, read_corpus
from robust_mt.config.recipe import load_recipe
from robust_mt.data.old_splits import old_split
from robust_mt.pipeline import splitting
from robust_mt.pipeline.inputs import audit_corpora, load_model, read_corpora
from robust_mt.training.arguments import stage_arguments
from tests.runs import RECIPE, assert_identical, at_step, run, saved_weights
from tests.toy import toy_pairs

SWAPPED = [pair[::-1] for pair in toy_pairs(200)]


@pytest.fixture
def sized(marian, tmp_path):
    def size(train, valid=None, test=None, **settings):
        recipe = load_recipe(
            RECIPE, output_dir=tmp_path, **{"num_train_epochs": 1, "max_length": 32} | settings
        )
        model, args = load_model(recipe, marian, None), stage_arguments(recipe.kinds[0], tmp_path)
        corpora = audit_corpora(recipe, read_corpora(recipe, model, train, valid, test))
        return splitting.split_corpora(recipe, args, model.codec, corpora)[1:]

    return size


@pytest.mark.parametrize("name", ["train", "valid", "test"])
def test_each_set_of_a_run_is_audited_unless_that_is_off(sized, name):
    sets = {"train": toy_pairs(100, 1), name: SWAPPED}
    with pytest.raises(RobustMTError, match="not English"):
        sized(**sets)
    assert sized(**sets, audit=False)[0].train


def test_bad_pairs_leave_the_training_set_and_stay_in_a_test_set(sized, caplog):
    test = [*toy_pairs(9, 1), ("Łódź", "Łódź")]
    splits, _ = sized([*toy_pairs(100), ("dog", "hund ő")], toy_pairs(5, 2), test)
    assert "hund ő" not in splits.train[0].pairs["target"] and "1 skipped with a target" in caplog.text
    assert len(splits.tests[0].pairs) == 10


@pytest.mark.parametrize("words", [40, 5000])
@pytest.mark.parametrize("sides", [1, 2])
def test_a_line_that_is_skipped_adds_nothing_to_the_budget(sized, words, sides):
    pairs, others = toy_pairs(300), (toy_pairs(5, 1), toy_pairs(5, 2))
    long = [("dog " * words, "hund " * words), *pairs]
    plain, longer = ([pair[:sides] for pair in rows] for rows in (pairs, long))
    assert sized(longer, *others)[1] == sized(plain, *others)[1]


def test_an_epoch_is_one_pass_over_what_is_trained_on(sized):
    splits, (_, available) = sized(toy_pairs(300))
    assert available == sum(len(target.split()) + 1 for target in splits.train[0].pairs["target"])


def test_only_the_part_of_a_large_corpus_that_a_run_can_use_is_prepared(sized, monkeypatch):
    monkeypatch.setattr(splitting, "ALWAYS_READ", 100)
    splits, (needed, available) = sized(toy_pairs(6000), max_train_tokens=1000)
    assert len(splits.train[0].pairs) < 2000 and available > 10 * needed == 10_000


def test_the_old_splits_are_those_of_the_first_release():
    corpus = read_corpus([(f"line {n}", f"Zeile {n}") for n in range(60)])
    splits = old_split([corpus], None, [], 50, seed=42)
    assert list(splits.valid["source"]) + list(splits.tests[0].pairs["source"]) == [
        f"line {n}" for n in (37, 43, 58, 51, 25, 4)
    ]
    assert len(splits.train[0].pairs) == 54


def test_an_old_run_on_its_test_text_is_told_so(caplog):
    corpus = read_corpus(toy_pairs(60))
    assert old_split([corpus], None, [corpus], 50, seed=42).train and "no real gain" in caplog.text


def test_a_run_begun_before_the_audit_resumes_on_its_own_pairs(marian, tmp_path, monkeypatch, no_report):
    def leave(**_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("robust_mt.pipeline.inputs.is_old_run", lambda _: True)
        whole = run(marian, tmp_path / "whole", SWAPPED)
        with pytest.raises(KeyboardInterrupt):
            run(marian, tmp_path / "cut", SWAPPED, callbacks=[at_step(2, 1, leave)])
    record = json.loads((path := tmp_path / "cut" / "inputs.json").read_text())
    del record["rules for choosing pairs"], record["recipe"]["audit"]
    path.write_text(json.dumps(record, indent=1))
    for _ in range(2):
        assert_identical(
            saved_weights(run(marian, path.parent, SWAPPED).model_dir), saved_weights(whole.model_dir)
        )
