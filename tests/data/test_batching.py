"""Token counts, and the batches that are planned from them."""

import logging
import pickle

import datasets
import numpy as np
import pytest

from robust_mt import RobustMTError, load_translator, read_corpus
from robust_mt.data import lengths
from robust_mt.data.batching import BatchPlan, StepSampler, cut_batches
from robust_mt.data.lengths import column, drop_too_long, measure
from tests.toy import toy_pairs

SEEDS = range(20)


def random_plan(seed, **options):
    rng = np.random.default_rng(seed)
    target = rng.integers(1, 60, rng.integers(1, 400))
    source = np.maximum(1, (target * rng.uniform(0.3, 4, len(target))).astype(int))
    budget = int(rng.integers(20, 600))
    return BatchPlan(source, target, budget, seed, **options), source, target, budget


def epoch(plan, number):
    return list(plan.batches(number * plan.batches_per_epoch, (number + 1) * plan.batches_per_epoch))


@pytest.mark.parametrize("seed", SEEDS)
def test_cuts_are_consecutive_full_and_within_the_budget(seed):
    sizes = np.random.default_rng(seed).integers(1, 50, 100).tolist()
    cuts = cut_batches(iter(sizes), 40)
    assert [size for cut in cuts for size in sizes[cut]] == sizes
    for cut in cuts:
        batch, longer = sizes[cut], sizes[cut.start : cut.stop + 1]
        assert len(batch) == 1 or len(batch) * max(batch) <= 40
        assert batch == longer or len(longer) * max(longer) > 40


def test_nothing_makes_no_batches():
    assert cut_batches([], 10) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_every_epoch_holds_each_example_once_within_the_limits(seed):
    plan, source, target, budget = random_plan(seed, max_sentences=12)
    for batches in epoch(plan, 0), epoch(plan, 3):
        assert sorted(index for batch in batches for index in batch) == list(range(len(target)))
        for batch in (batch for batch in batches if len(batch) > 1):
            assert len(batch) <= 12 and len(batch) * target[batch].max() <= budget
            assert len(batch) * (source[batch].max() - 1) <= 2 * budget


def test_batches_have_little_padding_and_differ_by_epoch_and_seed():
    target = np.random.default_rng(0).integers(5, 40, 5000)
    first, again, other = (BatchPlan(target, target, 400, seed) for seed in (0, 0, 1))
    batches = epoch(first, 0)
    assert target.sum() > 0.98 * sum(len(batch) * target[batch].max() for batch in batches)
    assert batches == epoch(again, 0)
    for different in epoch(first, 1), epoch(other, 0):
        assert len(set(map(frozenset, batches)) & set(map(frozenset, different))) < len(batches) / 10
    longest = [target[batch].max() for batch in batches]
    assert abs(np.corrcoef(longest, range(len(longest)))[0, 1]) < 0.2


@pytest.mark.parametrize("seed", SEEDS)
def test_the_budget_arithmetic_matches_the_batches(seed):
    plan, _, target, _ = random_plan(seed)
    count = 2 * plan.batches_per_epoch + 1
    totals = np.cumsum([0, *(target[batch].sum() for batch in plan.batches(0, count))]).tolist()
    assert [plan.tokens_before(number) for number in range(count + 1)] == totals
    assert [plan.batches_within(total) for total in totals] == list(range(count + 1))
    assert [plan.batches_within(total - 1) for total in totals[1:]] == list(range(count))


@pytest.mark.parametrize("seed", SEEDS)
def test_processes_share_each_step_equally_and_miss_nothing(seed):
    plan, *_ = random_plan(seed)
    steps, accumulation, processes, first = np.random.default_rng(seed).integers(1, [30, 4, 5, 50]).tolist()
    shares = [
        list(StepSampler(plan, steps, accumulation, rank, processes, first)) for rank in range(processes)
    ]
    assert {len(share) for share in shares} == {steps * accumulation}
    dealt = [batch for turn in zip(*shares, strict=True) for batch in turn]
    expected = enumerate(plan.batches(first, first + len(dealt)))
    assert dealt == [[(index, n // (accumulation * processes)) for index in batch] for n, batch in expected]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    monkeypatch.setattr(lengths, "FEWEST_TO_CACHE", 10)
    monkeypatch.setattr(lengths, "ROWS_AT_ONCE", 7)
    return read_corpus(toy_pairs(50)).pairs


@pytest.fixture(scope="module")
def codec(tiny_model):
    return load_translator(tiny_model("t5"), "en", "de").codec


@pytest.mark.parametrize("rows", [range(50), range(5, 30), [41, 3, 3, 17, 49, 0, 8, 9, 30, 31, 2]])
def test_lengths_are_the_tokenizers_whatever_rows_are_selected(corpus, codec, rows):
    pairs = corpus.select(rows)
    measured = measure(pairs, codec)
    sources = codec.tokenizer([f"translate English to German: {text}" for text in pairs["source"]]).input_ids
    targets = codec.tokenizer(text_target=list(pairs["target"])).input_ids
    assert column(measured, "source_length").tolist() == list(map(len, sources))
    assert measured[:] == {
        **pairs[:],
        "source_length": list(map(len, sources)),
        "target_length": list(map(len, targets)),
    }


def test_joined_corpora_are_measured_and_survive_pickling_for_workers(corpus, codec):
    joined = datasets.concatenate_datasets([corpus.select([9, 2, 30]), read_corpus(toy_pairs(20, 1)).pairs])
    measured = pickle.loads(pickle.dumps(datasets.concatenate_datasets([measure(joined, codec)] * 2)))
    assert list(measured["target"]) == list(joined["target"]) * 2
    assert column(measured, "target_length").tolist() == list(
        map(len, codec.encode_target(measured["target"]))
    )


def test_lengths_are_cached_for_their_tokenizer_and_the_texts_are_not_copied(
    corpus, codec, tiny_model, tmp_path, monkeypatch
):
    pairs = corpus.select(range(0, 50, 2))
    counted = measure(pairs, codec)[:]
    (cache,) = tmp_path.rglob("*.npy")
    cache.write_bytes(cache.read_bytes()[:-9])
    assert measure(pairs, codec)[:] == counted
    assert measure(pairs, load_translator(tiny_model("byt5"), "en", "de").codec)[:] != counted
    monkeypatch.setattr(codec, "encode_source", lambda _: pytest.fail("counted again"))
    assert measure(corpus.select(range(0, 50, 2)), codec)[:] == counted
    assert len(list(tmp_path.rglob("*.arrow"))) == 1


def test_pairs_that_are_too_long_are_skipped_and_counted(corpus, codec, caplog):
    measured = measure(corpus.shuffle(0, keep_in_memory=True), codec)
    limit = int(np.median(measured["source_length"]))
    short = [row for row in measured if row["source_length"] <= limit]
    with caplog.at_level(logging.WARNING):
        assert list(drop_too_long(measured, limit, "toy")) == short
    assert f"toy: skipped {50 - len(short)} of 50 pairs" in caplog.text
    with pytest.raises(RobustMTError, match="raise --max-length"):
        drop_too_long(measured, 2, "toy")
