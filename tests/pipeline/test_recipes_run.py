"""Each built-in recipe trains, and each baseline's objective equals its formula."""

import pytest
import torch
from torch.nn.functional import cosine_similarity, mse_loss

from robust_mt import Objective, robustify
from robust_mt.config.recipe import load_recipe, recipe_names
from robust_mt.training.arguments import stage_arguments
from robust_mt.training.methods import build_collator
from tests.reference import assert_same_loss, ce, forward, in_float64, kl, logits, toy_batch
from tests.runs import DEFAULT, run, saved_weights
from tests.tiny import FAMILIES
from tests.toy import toy_pairs

ALPHA, SMOOTHING = 1.5, 0.1


def smoothed(model, batch, *views):
    return sum(ce(logits(model, batch, view), batch, SMOOTHING) for view in views)


def encoder_states(model, batch, view):
    mask = batch["noised_attention_mask" if view == "noised" else "attention_mask"]
    states = forward(model, batch, view).encoder_last_hidden_state
    return [sentence[real == 1] for sentence, real in zip(states, mask, strict=True)]


def for_each_token(model, batch, distance):
    lengths = (batch["labels"] != -100).sum(1)
    rows = zip(
        encoder_states(model, batch, "clean"), encoder_states(model, batch, "noised"), lengths, strict=True
    )
    return sum(length * distance(a, b) for a, b, length in rows)


def indisc(model, batch):
    p, q = logits(model, batch, "clean"), logits(model, batch, "noised")
    return smoothed(model, batch, "clean", "noised") + ALPHA * (kl(p, q) + kl(q, p)) / 2


def indisc_mse(model, batch):
    pooled = for_each_token(model, batch, lambda a, b: mse_loss(a.mean(0), b.mean(0)))
    return smoothed(model, batch, "clean", "noised") + pooled


def mse(model, batch):
    a, b = (
        forward(model, batch, v).decoder_hidden_states[-1][batch["labels"] != -100]
        for v in ("clean", "noised")
    )
    return smoothed(model, batch, "noised") + ALPHA * len(a) * mse_loss(a, b)


FORMULAS = {
    "plain": lambda model, batch: smoothed(model, batch, "clean"),
    **dict.fromkeys(("ft", "mixed", "switch-only", "switchout"), lambda m, b: smoothed(m, b, "noised")),
    "indisc": indisc,
    "indisc-mse": indisc_mse,
    "mse": mse,
}


def first_stage(name, translator, tmp_path, **settings):
    args = stage_arguments(load_recipe(name, **settings).kinds[0], tmp_path)
    collator = build_collator(args, translator, None)
    return args, collator([{"source": s, "target": t} for s, t in toy_pairs(60)])


@pytest.mark.parametrize("family", ["marian", "t5"])
@pytest.mark.parametrize("name", FORMULAS)
def test_an_objective_equals_its_formula(tiny_model, tmp_path, family, name):
    translator = in_float64(tiny_model(family))
    args, batch = first_stage(name, translator, tmp_path)
    fast = Objective(args.objective, args.alpha, args.label_smoothing_factor)(translator.network, batch)
    assert_same_loss(translator.model, fast["loss"], FORMULAS[name](translator.model, batch), 1e-6)


def test_encoder_match_equals_its_formula(tiny_model):
    def nearest(a, b):
        distances = 1 - cosine_similarity(a[:, None], b[None], dim=-1)
        return (distances.min(0).values.mean() + distances.min(1).values.mean()) / 2

    translator = in_float64(tiny_model("marian"))
    model, batch = translator.model, toy_batch(translator)
    fast = Objective("encoder_match(clean, noised)")(translator.network, batch)["loss"]
    assert_same_loss(model, fast, for_each_token(model, batch, nearest))


def changed_rows(batch, name):
    clean, noised = batch[name], batch[f"noised_{name}"]
    width = min(clean.shape[1], noised.shape[1])
    return (clean[:, :width] != noised[:, :width]).any(1).float().mean().item()


def test_mixed_noises_half_of_the_examples_and_ft_all(tiny_model, tmp_path):
    translator = in_float64(tiny_model("t5"))
    assert changed_rows(first_stage("ft", translator, tmp_path)[1], "input_ids") == 1
    assert 0.3 < changed_rows(first_stage("mixed", translator, tmp_path)[1], "input_ids") < 0.7


def test_switchout_changes_both_inputs_but_no_prefix_tag_or_label(tiny_model, tmp_path):
    translator = in_float64(tiny_model("mbart"))
    codec, (_, batch) = translator.codec, first_stage("switchout", translator, tmp_path)
    for name, side in ("input_ids", "source"), ("decoder_input_ids", "target"):
        # At temperature 1, P(n = 0) is about 1 - 1/e.
        assert 0.2 < changed_rows(batch, name) < 0.55
        changed = batch[name] != batch[f"noised_{name}"]
        assert not {
            *batch[name][changed].tolist(),
            *batch[f"noised_{name}"][changed].tolist(),
        } & codec.reserved_ids(side)
    assert codec.decode(batch["labels"]) == [target for _, target in toy_pairs(60)]


def test_switchout_leaves_clean_the_examples_that_are_not_to_be_noised(tiny_model, tmp_path):
    _, batch = first_stage("switchout", in_float64(tiny_model("marian")), tmp_path, noise_probability=0)
    assert changed_rows(batch, "input_ids") == changed_rows(batch, "decoder_input_ids") == 0


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_runs(tiny_model, tmp_path, no_report, name):
    run = robustify(
        tiny_model("marian"),
        toy_pairs(40),
        recipe=name,
        valid=toy_pairs(3, seed=1),
        test=toy_pairs(3, seed=2),
        source_lang="en",
        target_lang="de",
        output_dir=tmp_path,
        num_stages=min(2, len(load_recipe(name).order)),
        stage_steps=2,
        warmup_steps=0,
        eval_steps=2,
        max_tokens=64,
        metric_for_best_model="loss",
        disable_tqdm=True,
    )
    losses = [
        entry["loss"] for stage in run.summary["stages"] for entry in stage["history"] if "loss" in entry
    ]
    assert len(losses) >= 2 and torch.tensor(losses).isfinite().all() and max(losses) > 0
    assert (run.model_dir / "config.json").exists()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_default_recipe_changes_the_encoder_alone(tiny_model, tmp_path, no_report, family):
    result = run(tiny_model(family), tmp_path, **DEFAULT | {"num_stages": 1, "stage_steps": 2})
    before, after = saved_weights(tiny_model(family)), saved_weights(result.model_dir)
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed and all("encoder." in name and "embed_tokens" not in name for name in changed)


def test_several_corpora_with_and_without_references_train_together(toy_models, tmp_path, no_report):
    texts = tmp_path / "more.en"
    texts.write_text("".join(f"{source}\n" for source, _ in toy_pairs(30, seed=3)))
    corpora = [toy_pairs(60, seed=1), toy_pairs(60, seed=2), texts]
    settings = {"stage_steps": 2, "max_tokens": 64, "metric_for_best_model": "loss", "disable_tqdm": True}
    run = robustify(
        toy_models[0], corpora, output_dir=tmp_path / "run", rehearsal=0, selection="best", **settings
    )
    assert run.summary["target_tokens"] > 0
    assert [path.name for path in (run.output_dir / "targets").iterdir()] == ["source-only-00000"]
