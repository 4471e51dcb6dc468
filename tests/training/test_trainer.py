"""The trainer alone, as in a user's own script."""

import math
import pickle
import sys

import pytest
import torch
from torch import nn
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)
from transformers.integrations import INTEGRATION_TO_CALLBACK

from robust_mt import (
    Curriculum,
    CurriculumNoiseCollator,
    RobustMTError,
    RobustSeq2SeqTrainer,
    RobustTrainingArguments,
    load_noise,
    load_translator,
)
from robust_mt.training.arguments import spare_cores
from tests import reference
from tests.runs import (
    EN_DE,
    assert_equation_1,
    assert_identical,
    at_step,
    dataset,
    differ,
    first_gradient,
    make_trainer,
    on,
    ruin,
    weights_of,
)
from tests.tiny import FAMILIES
from tests.toy import toy_pairs
from tests.training.two_passes import TwoPasses, assert_two_pass_gradient


@pytest.mark.parametrize("family", ["marian", "t5"])
@pytest.mark.parametrize("sentences, accumulation", [(8, 1), (4, 2), (2, 4)])
def test_accumulated_batches_of_unequal_length_give_the_gradient_of_one(
    tiny_model, tmp_path, family, sentences, accumulation
):
    folder = tiny_model(family)
    sizes = {"per_device_train_batch_size": sentences, "gradient_accumulation_steps": accumulation}
    trainer = make_trainer(reference.in_float64(folder), tmp_path, toy_pairs(8), max_tokens=800, **sizes)
    batches = list(trainer.get_train_dataloader())[:accumulation]
    assert len({len(batch["target_positions"]) for batch in batches}) > 1 or accumulation == 1
    assert_equation_1(trainer, folder)


@pytest.mark.parametrize("family", FAMILIES)
def test_label_smoothing_is_right_for_every_family(tiny_model, tmp_path, family):
    folder = tiny_model(family)
    settings = {"max_tokens": 800, "label_smoothing_factor": 0.1, "dropout": 0}
    assert_equation_1(
        make_trainer(reference.in_float64(folder), tmp_path, toy_pairs(6), **settings), folder, 0.1
    )


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing`")
def test_activation_checkpointing_recomputes_with_the_same_dropout(with_dropout, tmp_path, monkeypatch):
    # Without checkpointing the masks would come from another generator.
    monkeypatch.setenv("ROBUST_MT_SPEEDUPS", "0")
    plain, recomputed = (
        make_trainer(with_dropout, tmp_path, gradient_checkpointing=on) for on in (False, True)
    )
    calls = []
    recomputed.model.get_encoder().layers[0].fc1.register_forward_hook(lambda *_: calls.append(1))
    torch.manual_seed(0)
    expected = first_gradient(plain)
    torch.manual_seed(0)
    torch.testing.assert_close(first_gradient(recomputed), expected)
    assert len(calls) == 2


def test_a_hook_with_two_passes_trains_its_own_weights_too(marian, tmp_path):
    extra, sizes = {"loss_hook": TwoPasses()}, {"per_device_train_batch_size": 4, "max_tokens": 800}
    translator = reference.in_float64(marian)
    trainer = make_trainer(translator, tmp_path, toy_pairs(8), extra, gradient_accumulation_steps=2, **sizes)
    assert_two_pass_gradient(trainer, marian)
    trainer.save_model(tmp_path / "saved")
    _, loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "saved", output_loading_info=True)
    assert not loaded["unexpected_keys"] and not hasattr(trainer.model, "loss_hook")


class Doubled(RobustSeq2SeqTrainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        loss, terms = super().compute_loss(model, inputs, True, num_items_in_batch)
        return (2 * loss, terms) if return_outputs else 2 * loss


@pytest.mark.parametrize("hook", [lambda: None, TwoPasses], ids=["objective", "two passes"])
def test_a_subclass_that_doubles_the_loss_trains_on_twice_the_loss(marian, tmp_path, hook):
    plain, doubled = (
        make_trainer(marian, tmp_path, None, {"loss_hook": hook()}, cls, gradient_accumulation_steps=2)
        for cls in (RobustSeq2SeqTrainer, Doubled)
    )
    assert_identical(first_gradient(doubled), {name: 2 * g for name, g in first_gradient(plain).items()})
    assert doubled.state.log_history[0]["loss"] == 2 * plain.state.log_history[0]["loss"]


def test_a_subclass_may_call_the_model_in_the_stock_way(marian, tmp_path):
    class Stock(RobustSeq2SeqTrainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            assert model.config.is_encoder_decoder
            return model(**{name: inputs[name] for name in ("input_ids", "attention_mask", "labels")}).loss

    stock = first_gradient(make_trainer(marian, tmp_path, cls=Stock))
    ours = first_gradient(make_trainer(marian, tmp_path, objective="ce(clean)"))
    # Ours gives the padding row of Marian's embeddings no gradient.
    torch.testing.assert_close(*({name: g[:-1] for name, g in each.items()} for each in (ours, stock)))


def test_workers_give_the_same_batches(marian, tmp_path):
    alone, helped = (
        list(make_trainer(marian, tmp_path, noise_schedule="curriculum", **workers).get_train_dataloader())
        for workers in ({}, {"dataloader_num_workers": 2})
    )
    assert len({batch["noise_ratio"] for batch in alone}) == 4
    assert_identical(helped, alone)


def test_each_step_is_noised_at_its_own_ratio_under_accumulation(marian, tmp_path):
    settings = {"noise_schedule": "no-sampling", "gradient_accumulation_steps": 2, "logging_steps": 1}
    trainer = make_trainer(marian, tmp_path, max_steps=5, **settings)
    trainer.train()
    ratios = [entry["noise_ratio"] for entry in trainer.state.log_history[:5]]
    assert ratios == pytest.approx([Curriculum(0.4).bound(step, 5) for step in range(5)])
    assert ratios == sorted(set(ratios))


def test_epochs_see_every_example_and_pace_saving_and_evaluation(marian, tmp_path):
    pairs, strategies = toy_pairs(30), {f"{name}_strategy": "epoch" for name in ("eval", "save", "logging")}
    ends = []
    watch = on("epoch_end", lambda args, state, **_: ends.append(state.epoch))
    extra = {"eval_dataset": dataset(toy_pairs(4, 1)), "callbacks": [watch]}
    settings = {"max_steps": -1, "num_train_epochs": 3, "metric_for_best_model": "loss", **strategies}
    trainer = make_trainer(marian, tmp_path, pairs, extra, **settings)
    trainer.train()
    tokens = sum(map(len, trainer.translator.codec.encode_target(target for _, target in pairs)))
    history = trainer.state.log_history
    assert [entry["target_tokens"] for entry in history if "loss" in entry] == [tokens] * 3
    assert [entry["epoch"] for entry in history if "eval_loss" in entry] == ends == [1, 2, 3]
    assert len(list(tmp_path.glob("checkpoint-*"))) == 3


def test_the_terms_reach_the_report_to_back_ends(marian, tmp_path, monkeypatch):
    entries = []

    class BackEnd(TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            entries.append(dict(logs))

    monkeypatch.setitem(INTEGRATION_TO_CALLBACK, "tensorboard", BackEnd)
    make_trainer(marian, tmp_path, report_to="tensorboard", logging_steps=2, stage=3).train()
    assert entries[0].keys() >= {"loss", "ce", "kl", "noise_ratio", "tokens_per_second", "learning_rate"}
    assert entries[0]["stage"] == 3 and entries[0]["noise_ratio"] == 0.4


def test_a_second_train_starts_a_fresh_optimizer_unless_it_is_the_callers(marian, tmp_path):
    def steps_after_training_twice(trainer):
        trainer.train()
        trainer.train()
        return {int(state["step"]) for state in trainer.optimizer.state.values()}

    assert steps_after_training_twice(make_trainer(marian, tmp_path)) == {4}
    translator = load_translator(marian, "en", "de")
    extra = {"optimizers": (torch.optim.AdamW(translator.model.parameters()), None)}
    assert steps_after_training_twice(make_trainer(translator, tmp_path, extra=extra)) == {8}


@pytest.mark.parametrize("hook", [lambda: None, TwoPasses], ids=["objective", "hook with weights"])
def test_a_resumed_trainer_ends_like_an_unbroken_one(with_dropout, tmp_path, hook):
    def train(resume, **settings):
        settings |= {
            "max_steps": 7,
            "gradient_accumulation_steps": 2,
            "save_strategy": "steps",
            "save_steps": 3,
        }
        trainer = make_trainer(with_dropout, tmp_path, extra={"loss_hook": hook()}, **settings)
        trainer.train(resume)
        return weights_of(trainer.model), weights_of(trainer.loss_hook.weights or nn.Identity())

    unbroken = train(None)
    assert_identical(train(str(tmp_path / "checkpoint-3"), dataloader_num_workers=1), unbroken)
    assert_identical(train(True), unbroken)


def test_a_script_trains_evaluates_predicts_and_saves(tiny_model, tmp_path):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model("t5"))
    tokenizer = AutoTokenizer.from_pretrained(tiny_model("t5"))
    args = RobustTrainingArguments(
        str(tmp_path), max_steps=3, predict_with_generate=True, generation_max_length=8, **EN_DE
    )
    train, valid = dataset(toy_pairs(40)), dataset(toy_pairs(5, 1))
    trainer = RobustSeq2SeqTrainer(
        model, args, train_dataset=train, eval_dataset=valid, processing_class=tokenizer
    )
    trainer.train()
    assert trainer.evaluate().keys() >= {"eval_bleu", "eval_clean", "eval_noised"}
    assert trainer.evaluate({"a": valid, "b": valid}).keys() >= {"eval_a_bleu", "eval_b_bleu"}
    predictions = trainer.predict(valid).predictions
    trainer.save_model()

    saved = AutoModelForSeq2SeqLM.from_pretrained(tmp_path).to(model.device)
    texts = [f"translate English to German: {source}" for source in valid["source"]]
    inputs = AutoTokenizer.from_pretrained(tmp_path)(texts, padding=True, return_tensors="pt")
    expected = saved.generate(**inputs.to(model.device), max_length=8)
    assert predictions[:, : expected.shape[1]].tolist() == expected.tolist()
    assert_identical(weights_of(saved), weights_of(model))
    assert saved.config.use_cache


def test_the_validation_loss_is_the_mean_cross_entropy_of_both_halves(marian, tmp_path):
    trainer = make_trainer(marian, tmp_path, metric_for_best_model="loss", label_smoothing_factor=0.1)
    valid = dataset(toy_pairs(6, 1))
    scores, batch = trainer.evaluate(valid), trainer.data_collator(list(valid))
    expected = reference.ce(reference.logits(trainer.model, batch, "clean"), batch) / len(
        batch["target_positions"]
    )
    assert scores["eval_clean"] == pytest.approx(expected.item(), rel=1e-5)
    assert scores["eval_noised"] != scores["eval_clean"]
    assert scores["eval_loss"] == (scores["eval_clean"] + scores["eval_noised"]) / 2


def test_the_best_model_is_loaded_at_the_end_with_its_untied_head(tiny_model, tmp_path):
    seen = {}
    watch = on("save", lambda args, state, model, **_: seen.update({state.global_step: weights_of(model)}))
    extra = {"eval_dataset": dataset(toy_pairs(6, 1)), "callbacks": [watch]}
    settings = {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": 2, "save_steps": 2}
    # Wanting a high loss makes the first checkpoint the best.
    trainer = make_trainer(
        tiny_model("mt5"),
        tmp_path,
        None,
        extra,
        load_best_model_at_end=True,
        greater_is_better=True,
        **settings,
    )
    trainer.train()
    assert differ(seen[2], seen[4])
    assert_identical(weights_of(trainer.model), seen[2])


@pytest.mark.parametrize("family", ["marian", "m2m100"])
def test_the_collator_serves_a_stock_trainer(tiny_model, tmp_path, family):
    translator, seen = load_translator(tiny_model(family), "en", "de"), []
    collator = CurriculumNoiseCollator(translator.codec, load_noise("delete"), Curriculum(0.5, "fixed-ratio"))
    pairs, before = toy_pairs(8), weights_of(translator.model)
    translator.model.register_forward_pre_hook(lambda _, args, inputs: seen.append(inputs), with_kwargs=True)
    args = Seq2SeqTrainingArguments(
        str(tmp_path), max_steps=1, remove_unused_columns=False, label_smoothing_factor=0.1, use_cpu=True
    )
    Seq2SeqTrainer(translator.model, args, collator.noised_only, dataset(pairs)).train()
    assert seen[0]["attention_mask"].sum() < sum(
        map(len, translator.codec.encode_source(s for s, _ in pairs))
    )
    assert differ(weights_of(translator.model), before)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_loaded_in_half_precision_is_trained_in_fp32(marian, tmp_path, dtype):
    trainer = make_trainer(load_translator(marian, "en", "de", dtype=dtype), tmp_path, max_steps=1)
    trainer.train()
    assert {weight.dtype for weight in trainer.model.parameters()} == {torch.float32}


def test_under_bf16_the_products_are_half_and_the_loss_is_not(marian, tmp_path):
    def first_loss(precision):
        trainer, types = make_trainer(marian, tmp_path, max_steps=1, precision=precision), []
        trainer.model.get_encoder().layers[0].fc1.register_forward_hook(lambda *io: types.append(io[2].dtype))
        return trainer.train().training_loss, types

    (half, types), (full, _) = first_loss("bf16"), first_loss("fp32")
    assert types == [torch.bfloat16]
    assert half == pytest.approx(full, rel=2e-3) and half != torch.tensor(half).bfloat16().item()


@pytest.mark.parametrize(
    "family, message", [("t5", "overflow"), ("mt5", "overflow"), ("marian", "needs a GPU")]
)
def test_fp16_is_refused_where_it_cannot_work(tiny_model, tmp_path, family, message):
    with pytest.raises(RobustMTError, match=message):
        make_trainer(tiny_model(family), tmp_path, precision="fp16")


def test_a_non_finite_loss_stops_training_before_the_next_save(marian, tmp_path):
    extra = {"callbacks": [at_step(1, 3, ruin)]}
    settings = {"save_strategy": "steps", "save_steps": 2, "save_total_limit": 1, "logging_strategy": "no"}
    with pytest.raises(RobustMTError, match="no longer finite, at step 4"):
        make_trainer(marian, tmp_path, extra=extra, **settings).train()
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-2"]


def test_pickled_arguments_hold_no_token(tmp_path):
    args = RobustTrainingArguments(str(tmp_path), hub_token="hf_made_up", alpha=0.7)
    assert b"hf_made_up" not in pickle.dumps(args)
    assert pickle.loads(pickle.dumps(args)).alpha == 0.7 and args.hub_token == "hf_made_up"


def test_a_wrong_dataset_or_class_of_arguments_is_named(marian, tmp_path):
    trainer = make_trainer(marian, tmp_path)
    model, tokenizer = trainer.model, trainer.processing_class
    with pytest.raises(RobustMTError, match="RobustTrainingArguments"):
        RobustSeq2SeqTrainer(model, Seq2SeqTrainingArguments(str(tmp_path)), processing_class=tokenizer)
    renamed = dataset(toy_pairs(2)).rename_column("target", "de")
    for role in ("train_dataset", "eval_dataset"):
        with pytest.raises(RobustMTError, match="no `target` column"):
            RobustSeq2SeqTrainer(model, trainer.args, processing_class=tokenizer, **{role: renamed})
    with pytest.raises(RobustMTError, match="no `target` column"):
        trainer.predict(renamed)


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
@pytest.mark.parametrize(("cores", "processes", "workers"), [(64, 8, 4), (16, 8, 1), (2, 4, 0)])
def test_a_gpu_gets_the_spare_cores_as_data_workers(tmp_path, monkeypatch, cores, processes, workers):
    assert RobustTrainingArguments(str(tmp_path), use_cpu=True).dataloader_num_workers == 0
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    assert spare_cores() == workers


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_a_gpu_in_half_precision_follows_the_cpu(marian, tmp_path, precision):
    on_gpu = make_trainer(marian, tmp_path, precision=precision, use_cpu=False).train().training_loss
    assert math.isclose(on_gpu, make_trainer(marian, tmp_path).train().training_loss, rel_tol=0.02)
