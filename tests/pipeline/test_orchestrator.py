"""How stages follow each other, and which checkpoint each hands on."""

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from robust_mt import RobustMTError, load_translator, translate_texts
from robust_mt.training.validation import HybridValidation
from tests import reference
from tests.runs import (
    RECIPE,
    assert_identical,
    at_step,
    differ,
    on,
    run,
    saved_weights,
    weights_of,
)
from tests.tiny import FAMILIES
from tests.toy import toy_pairs

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def scores(monkeypatch):
    """Dictate the validation results, in the order that they are asked for: a score or (clean, noised)."""

    def dictate(*results):
        def validate(*_):
            result = left.pop(0)
            clean, noised = result if isinstance(result, tuple) else (result, result)
            return {"score": (clean + noised) / 2, "clean": clean, "noised": noised}

        left = list(results)
        monkeypatch.setattr(HybridValidation, "__call__", validate)

    return dictate


def snapshots(found):
    """Callbacks that keep the weights by (stage, step), with step 0 for a stage's start."""

    def keep(args, state, model, **_):
        found[args.stage, state.global_step] = weights_of(model)

    return [on("train_begin", keep), on("step_end", keep)]


def delivered(result):
    return weights_of(load_translator(result.model_dir).model)


@pytest.mark.parametrize("metric, best", [("bleu", 4), ("chrf", 4), ("loss", 2)])
def test_a_stage_starts_from_the_best_checkpoint_before_it(marian, tmp_path, scores, metric, best):
    scores(10, 30, 20, 5, 9, 7)
    seen = {}
    result = run(marian, tmp_path, stage_steps=6, metric_for_best_model=metric, callbacks=snapshots(seen))
    assert differ(seen[1, best], seen[1, 6])
    assert_identical(seen[2, 0], seen[1, best])
    assert_identical(delivered(result), seen[2, best])
    assert result.summary["stages"][1]["started_from"] == f"stage-1/checkpoint-{best}"


def test_each_stage_has_a_fresh_optimizer_schedule_and_curriculum_and_new_batches(marian, tmp_path):
    moments, batches = [], []

    def look(args, state, optimizer, train_dataloader, **_):
        moments.append(len(optimizer.state))
        batches.extend(frozenset(index for index, _ in keys) for keys in train_dataloader.batch_sampler)

    settings = {"noise_schedule": "no-sampling", "logging_steps": 1, "callbacks": [on("train_begin", look)]}
    first, second = (
        [(entry["learning_rate"], entry["noise_ratio"]) for entry in stage["history"] if "loss" in entry]
        for stage in run(marian, tmp_path, **settings).summary["stages"]
    )
    assert moments == [0, 0]
    assert first == second and len(set(first)) == 4
    assert len(set(batches)) == 8


@pytest.mark.parametrize("first, then", [("adversarial", "authentic"), ("authentic", "adversarial")])
def test_the_kinds_alternate_in_either_order_each_with_its_own_length(marian, tmp_path, first, then):
    trained = []
    watch = on("train_end", lambda args, state, **_: trained.append((args.objective, state.global_step)))
    run(marian, tmp_path, num_stages=3, first_stage=first, stage_steps=[2, 1], callbacks=[watch])
    kinds = {"adversarial": (reference.ADVERSARIAL, 2), "authentic": (reference.AUTHENTIC, 1)}
    assert trained == [kinds[first], kinds[then], kinds[first]]


def test_alpha_is_searched_in_the_first_stage_and_then_kept(marian, tmp_path, scores):
    scores(3, 1, 2, 1)
    starts, ends = [], []
    callbacks = [
        on("train_begin", lambda args, state, model, **_: starts.append((args.alpha, weights_of(model)))),
        on("train_end", lambda args, state, model, **_: ends.append(weights_of(model))),
    ]
    summary = run(marian, tmp_path, alpha="0.5,1,1.5", stage_steps=2, callbacks=callbacks).summary
    alphas, weights = zip(*starts, strict=True)
    assert alphas == (0.5, 1, 1.5, 1)
    assert_identical(weights[1:], (weights[0], weights[0], ends[1]))
    assert differ(ends[0], ends[1])
    first = summary["stages"][0]
    assert [trial["eval_score"] for trial in first["alpha_search"]] == [3, 1, 2]
    assert first["target_tokens"] == 3 * sum(entry.get("target_tokens", 0) for entry in first["history"])
    assert [path.parent.name for path in tmp_path.glob("stage-1/*/checkpoint-*")] == ["alpha-1"]


@pytest.mark.parametrize("lora_rank", [None, 2])
def test_safe_selection_delivers_the_original_when_nothing_beats_it(marian, tmp_path, scores, lora_rank):
    # The third is far better on noised text, but loses too much on clean text.
    scores((50, 30), (50, 29), (50, 30), (40, 90), (49, 20))
    result = run(marian, tmp_path, selection="safe", metric_for_best_model="chrf", lora_rank=lora_rank)
    assert not differ(saved_weights(marian), saved_weights(result.model_dir))
    assert result.summary["delivered"] == "original" and "unchanged" in result.summary["outcome"]


def test_safe_selection_passes_over_a_stage_that_did_harm(marian, tmp_path, scores):
    scores((50, 30), (50, 40), (50, 35), (50, 36))
    seen, settings = {}, {"num_stages": 3, "stage_steps": 2, "keep_stages": 1, "selection": "safe"}
    result = run(marian, tmp_path, metric_for_best_model="chrf", callbacks=snapshots(seen), **settings)
    assert_identical([seen[3, 0], delivered(result)], [seen[1, 2], seen[1, 2]])
    assert "step 2 of stage 1" in result.summary["outcome"]


def test_a_stage_that_loses_clean_quality_throughout_says_so(marian, tmp_path, scores, caplog):
    scores((50, 30), (40, 90), (50, 40))
    run(marian, tmp_path, stage_steps=2, selection="safe", metric_for_best_model="chrf")
    assert "(adversarial) gives nothing" in caplog.text and "(authentic) gives nothing" not in caplog.text


def test_a_callback_may_end_a_stage_early(marian, tmp_path):
    seen, stop = {}, at_step(1, 1, lambda control, **_: setattr(control, "should_training_stop", True))
    run(marian, tmp_path, callbacks=[*snapshots(seen), stop])
    assert (1, 2) not in seen
    assert_identical(seen[2, 0], seen[1, 1])


def test_disk_use_does_not_grow_with_the_number_of_stages(marian, tmp_path):
    counts = []
    count = on("save", lambda *_, **__: counts.append(len(list(tmp_path.glob("*/checkpoint-*")))))
    run(marian, tmp_path, num_stages=5, stage_steps=2, eval_steps=1, keep_stages=2, callbacks=[count])
    assert max(counts) == 4
    assert sorted(path.parts[-3] for path in tmp_path.glob("*/*/*.safetensors")) == ["stage-4", "stage-5"]
    assert not list(tmp_path.rglob("optimizer*"))


def test_without_references_the_original_supplies_the_targets(toy_models, tmp_path):
    sources, pairs = [source for source, _ in toy_pairs(40)], []
    watch = on("train_begin", lambda *_, train_dataloader, **__: pairs.extend(train_dataloader.dataset.pairs))
    recipe = {**RECIPE, "stages": None, "objective": "kl(teacher, noised)", "trainable": "encoder"}
    result = run(toy_models[0], tmp_path, [sources], recipe=recipe, callbacks=[watch])
    original = load_translator(toy_models[0])
    assert len(pairs) > 30 and {pair["source"] for pair in pairs} < set(sources)
    assert [pair["target"] for pair in pairs] == translate_texts(original, [pair["source"] for pair in pairs])
    before, after = weights_of(original.model), delivered(result)
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed and all(".encoder.layer" in name for name in changed)


def test_pairs_that_are_too_long_never_reach_a_batch(marian, tmp_path, caplog):
    long, widths = [("dog " * n, "hund " * n) for n in range(20, 60)], []

    def look(*_, train_dataloader, **__):
        widths.extend(batch["input_ids"].shape[1] for batch in train_dataloader)

    corpora, callbacks = [toy_pairs(30) + long, toy_pairs(30, 1)], [on("train_begin", look)]
    sets = {"valid": toy_pairs(4, 2), "test": toy_pairs(4, 3)}
    run(marian, tmp_path, corpora, max_length=16, callbacks=callbacks, **sets)
    assert len(widths) == 8 and max(widths) <= 16
    assert "skipped 40 of" in caplog.text


def test_a_loaded_model_keeps_its_weights_and_is_trained_in_fp32(marian, tmp_path):
    translator = load_translator(marian, dtype=torch.bfloat16)
    before = weights_of(translator.model)
    result = run(translator.model, tmp_path, tokenizer=translator.codec.tokenizer, num_stages=1)
    assert_identical(weights_of(translator.model), before)
    assert {weight.dtype for weight in saved_weights(result.model_dir).values()} == {torch.float32}


WAYS = {
    "whole": {},
    "lora-checkpointing": {"lora_rank": 2, "gradient_checkpointing": True},
}


@pytest.mark.parametrize(
    "family, settings",
    [pytest.param(family, WAYS[way], id=f"{family}-{way}") for family in FAMILIES for way in WAYS]
    + [pytest.param("m2m100", {"gradient_checkpointing": True}, id="m2m100-checkpointing")]
    + [pytest.param("t5", {"lora_rank": 2, "merge_lora": False}, id="t5-adapter")],
)
def test_every_family_reloads_as_it_was_trained(tiny_model, tmp_path, family, settings):
    original = load_translator(tiny_model(family), "en", "de")
    batch, outputs = reference.toy_batch(original), []

    @torch.no_grad()
    def logits(model):
        return reference.logits(model.eval(), batch, "clean")

    watch = [
        on(event, lambda *_, model, **__: outputs.append(logits(model)))
        for event in ("train_begin", "train_end")
    ]
    result = run(original, tmp_path, toy_pairs(30), stage_steps=2, callbacks=watch, **settings)
    start, first_end, second_start, end = outputs
    assert_identical(second_start, first_end)
    # Weights that are mapped from a file are aligned differently, which changes the rounding of products.
    torch.testing.assert_close(start, logits(original.model), rtol=0, atol=1e-5)
    assert min((start - first_end).abs().max(), (first_end - end).abs().max()) > 1e-3
    if settings.get("merge_lora") is False:
        assert (result.model_dir / "adapter_model.safetensors").exists()
        reloaded = load_translator(result.model_dir).model
    else:
        reloaded = AutoModelForSeq2SeqLM.from_pretrained(result.model_dir)
    torch.testing.assert_close(logits(reloaded), end, rtol=0, atol=1e-5)


@pytest.mark.parametrize("setting", [{"eval_on_start": True}, {"save_strategy": "best"}])
def test_stock_settings_that_would_upset_the_selection_are_refused(marian, tmp_path, setting):
    with pytest.raises(RobustMTError, match=next(iter(setting))):
        run(marian, tmp_path / "run", **setting)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "rate"),
    [({}, 5e-4), ({"gradient_accumulation_steps": 8}, 1e-3), ({"learning_rate": 2e-3}, 2e-3)],
)
def test_small_steps_get_a_lower_rate_unless_one_is_given(marian, tmp_path, settings, rate):
    recipe = {**RECIPE, "full_rate_tokens": 4 * RECIPE["max_tokens"], "num_stages": 1, "stage_steps": 1}
    (stage,) = run(marian, tmp_path, recipe=recipe, **settings).summary["stages"]
    assert stage["history"][0]["learning_rate"] == rate
