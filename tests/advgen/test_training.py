import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from robust_mt import RobustMTError, load_translator
from robust_mt.config.recipe import load_recipe
from tests.advgen.helpers import SMALL, assert_same_gradients
from tests.advgen.steps import ADVGEN, CASES, one_step
from tests.runs import assert_identical, differ, make_trainer, run, saved_weights, weights_of

LMS = "loss_hook.safetensors"


def assert_same_step(found, expected):
    assert any(name.startswith("loss_hook.source") for name in expected["gradient"])
    assert_same_gradients(found["gradient"], expected["gradient"])
    assert found["terms"] == pytest.approx(expected["terms"], rel=1e-5)


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_accumulation_and_checkpointing_give_the_step_of_one_batch(tiny_model, tmp_path, family):
    whole = one_step(tiny_model(family), tmp_path, 8, 1)
    assert set(whole["terms"]) == {"ce_clean", "ce_noised", "lm_source", "lm_target"}
    assert_same_step(one_step(tiny_model(family), tmp_path, 2, 4, gradient_checkpointing=True), whole)


def test_two_processes_give_the_step_of_one(tiny_model, tmp_path):
    model = tiny_model("marian")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [sys.executable, *launch, "-m", "tests.advgen.steps", model, tmp_path],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"},
        cwd=Path(__file__).parents[2],
        check=True,
        timeout=300,
    )
    for name, settings in CASES.items():
        expected = one_step(model, tmp_path, 8, 1, **settings)
        for rank in range(2):
            found = torch.load(tmp_path / f"rank-{rank}.pt")[name]
            assert found["processes"] == 2
            assert_same_step(found, expected)


def test_a_resumed_trainer_ends_with_the_same_model_and_lms(tiny_model, tmp_path):
    settings = ADVGEN | {"save_strategy": "steps", "save_steps": 2, "precision": "bf16"}
    unbroken, resumed = (make_trainer(tiny_model("t5"), tmp_path / name, **settings) for name in "ab")
    unbroken.train()
    resumed.train(str(tmp_path / "a" / "checkpoint-2"))
    assert_identical(weights_of(resumed.model), weights_of(unbroken.model))
    assert_identical(resumed.loss_hook.weights.state_dict(), unbroken.loss_hook.weights.state_dict())
    assert differ(*(load_file(tmp_path / "a" / f"checkpoint-{step}" / LMS) for step in (2, 4)))


def test_data_switch_stages_hand_the_lm_on_and_a_later_run_reuses_it(
    tiny_model, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("robust_mt.pipeline.run.write_report", lambda *_: None)
    caplog.set_level("INFO", "robust_mt")
    model = tiny_model("marian")
    first = run(model, tmp_path / "a", noise="advgen", logging_steps=1, noise_schedule="no-sampling", **SMALL)
    for stage in first.summary["stages"]:
        entries = [entry for entry in stage["history"] if "kl" in entry]
        assert [e["noise_ratio"] for e in entries] == pytest.approx(
            [0.3 * (n / 4) ** 0.5 for n in (1, 2, 3, 4)]
        )
        assert all(entry["lm_source"] > 0 for entry in entries)
    added = saved_weights(first.model_dir).keys() ^ saved_weights(model).keys()
    assert added == {f"model.{stack}.embed_positions.weight" for stack in ("encoder", "decoder")}
    assert not (first.model_dir / LMS).exists()

    reuse = {"advgen_lms": str(tmp_path / "a"), "advgen_lm_loss": False, "num_stages": 1}
    run(model, tmp_path / "b", noise="advgen", **reuse)
    assert caplog.text.count("Warming up") == 1
    before, after = (
        load_file(next(tmp_path.glob(f"{stage}/*/{LMS}"))) for stage in ("a/stage-2", "b/stage-1")
    )
    assert_identical(after, before)


@pytest.mark.parametrize(
    ("recipe", "lms", "changes"),
    [
        ("advgen", {"lm_source", "lm_target"}, (True, True)),
        ("advgen-source-only", {"lm_source"}, (True, False)),
        ("advgen-target-only", {"lm_target"}, (False, True)),
        ("advgen-no-lm-loss", set(), (True, True)),
        ("advgen-random", {"lm_source", "lm_target"}, (True, True)),
        ("data-switch-advgen", {"lm_source"}, (True, False)),
    ],
)
def test_a_recipe_changes_and_trains_what_its_name_says(tiny_model, tmp_path, recipe, lms, changes):
    keys = {k: v for k, v in load_recipe(recipe).kinds[0].items() if k.startswith(("advgen", "obj", "noise"))}
    translator = load_translator(tiny_model("marian"))
    trainer = make_trainer(translator, tmp_path, max_steps=1, **keys | SMALL)
    batch, seen = next(iter(trainer.get_train_dataloader())), {}
    for side in ("source", "target"):
        stack = translator.model.get_encoder() if side == "source" else translator.model.get_decoder()
        stack.register_forward_pre_hook(
            lambda _, __, kw, side=side: seen.update({side: kw["input_ids"]}), with_kwargs=True
        )
    trainer.train()
    clean = {"source": batch["input_ids"], "target": batch["decoder_input_ids"]}
    assert tuple(not seen[side][-len(ids) :].equal(ids) for side, ids in clean.items()) == changes
    assert {name for name in trainer.state.log_history[0] if name.startswith("lm_")} == lms


def test_what_cannot_work_is_refused_before_training(tiny_model, tmp_path, monkeypatch):
    with pytest.raises(RobustMTError, match="no saved LMs"):
        run(tiny_model("marian"), tmp_path / "run", noise="advgen", advgen_lms=str(tmp_path / "typo"))
    assert not (tmp_path / "run").exists()
    reentrant = {"gradient_checkpointing": True, "gradient_checkpointing_kwargs": {"use_reentrant": True}}
    with pytest.raises(RobustMTError, match="use_reentrant"):
        make_trainer(tiny_model("marian"), tmp_path, **ADVGEN, **reentrant).train()
    trainer = make_trainer(tiny_model("marian"), tmp_path, **ADVGEN)
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(RobustMTError, match="FSDP"):
        trainer.train()
