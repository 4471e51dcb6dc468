import math
import pickle
import random

import pytest
import torch

from robust_mt import Curriculum, CurriculumNoiseCollator, load_noise, load_translator
from tests.toy import toy_pairs

PAIRS = toy_pairs(12)


def examples(step=5, steps=10, pairs=PAIRS):
    return [
        {"source": source, "target": target, "index": index, "step": step, "steps": steps}
        for index, (source, target) in enumerate(pairs)
    ]


def rows(batch, view="noised_"):
    pairs = zip(batch[f"{view}input_ids"], batch[f"{view}attention_mask"], strict=True)
    return [ids[mask.bool()].tolist() for ids, mask in pairs]


@pytest.fixture(scope="module")
def codec(tiny_model):
    return load_translator(tiny_model("marian")).codec


def collator(codec, noise="delete", ratio=0.4, schedule="fixed-ratio", **options):
    return CurriculumNoiseCollator(
        codec, noise and load_noise(noise, "en"), Curriculum(ratio, schedule), **options
    )


@pytest.mark.parametrize(
    "family, prefix", [("marian", ""), ("t5", "translate English to German: "), ("mbart", "")]
)
def test_the_clean_view_is_what_the_stock_tokenizer_and_model_make(tiny_model, family, prefix):
    translator = load_translator(tiny_model(family), "en", "de")
    batch, (sources, targets) = collator(translator.codec)(examples()), zip(*PAIRS, strict=True)
    tokenizer = translator.codec.tokenizer
    stock = tokenizer(
        [prefix + text for text in sources], text_target=list(targets), padding=True, return_tensors="pt"
    )
    real = stock["labels"] != tokenizer.pad_token_id
    assert all(torch.equal(batch[name], stock[name]) for name in ("input_ids", "attention_mask"))
    assert torch.equal(batch["labels"], stock["labels"].where(real, -100))
    assert torch.equal(batch["labels"].flatten()[batch["target_positions"]], stock["labels"][real])
    shifted = translator.model.prepare_decoder_input_ids_from_labels(batch["labels"].clone())
    assert torch.equal(batch["decoder_input_ids"][real], shifted[real])


@pytest.mark.parametrize("family", ["t5", "marian-multi", "m2m100"])
def test_noise_never_touches_the_prefix_the_tags_or_the_target(tiny_model, family):
    codec = load_translator(tiny_model(family), "en", "de").codec
    batch, before = collator(codec, "paper", 1.0)(examples()), codec.source_specials[0]
    assert before and rows(batch) != rows(batch, "")
    for noised, clean in zip(rows(batch), rows(batch, ""), strict=True):
        assert (noised[:before], noised[-1]) == (clean[:before], clean[-1])
    assert torch.equal(batch["labels"], collator(codec, None)(examples())["labels"])


def test_noise_is_a_pure_function_of_seed_stage_step_and_example(codec):
    expected = rows(collator(codec)(examples()))
    random.seed(1)
    in_a_worker = pickle.loads(pickle.dumps(collator(codec)))
    assert [rows(in_a_worker([example]))[0] for example in reversed(examples())] == expected[::-1]
    for other in (
        collator(codec, seed=1)(examples()),
        collator(codec, stage=2)(examples()),
        in_a_worker(examples(6)),
    ):
        assert rows(other) != expected


def test_the_steps_ratio_follows_equation_3_and_sets_the_number_of_edits(codec):
    collate, steps, shares = collator(codec, ratio=0.5, schedule="curriculum"), 400, []
    assert collate(examples(19, steps))["noise_ratio"] == 0
    for step in range(20, steps):
        batch = collate(examples(step, steps, PAIRS[:1]))
        # The bound is refreshed 20 times a stage.
        shares.append(batch["noise_ratio"] / (0.5 * math.sqrt(step // 20 / 20)))
        (clean,), (noised,) = rows(batch, ""), rows(batch)
        assert len(clean) - len(noised) == math.ceil(batch["noise_ratio"] * len(PAIRS[0][0].split()))
    # Kolmogorov's distance from U(0, 1), and its critical value at the 0.1% level.
    assert max(
        abs(share - rank / len(shares)) for rank, share in enumerate(sorted(shares))
    ) < 1.95 / math.sqrt(len(shares))
    assert 0.95 < max(shares) <= 1


def test_probability_leaves_a_share_of_the_examples_clean(codec):
    batch = collator(codec, probability=0.25)(examples(pairs=toy_pairs(400)))
    assert 70 < sum(map(list.__ne__, rows(batch), rows(batch, ""))) < 130


def test_a_source_that_noise_makes_too_long_stays_clean(codec, monkeypatch):
    free = collator(codec, "typos", 1.0)(examples())
    monkeypatch.setattr(codec, "max_length", limit := sorted(map(len, rows(free)))[5])
    expected = [n if len(n) <= limit else clean for n, clean in zip(rows(free), rows(free, ""), strict=True)]
    assert rows(collator(codec, "typos", 1.0)(examples())) == expected != rows(free)


def test_noised_only_needs_no_step_and_gives_a_models_own_arguments(codec):
    plain = [{"source": source, "target": target} for source, target in PAIRS]
    batch = collator(codec).noised_only(plain)
    assert batch.keys() == {"input_ids", "attention_mask", "decoder_input_ids", "labels"}
    assert rows(batch, "") == rows(collator(codec)(plain)) != codec.encode_source(s for s, _ in PAIRS)
