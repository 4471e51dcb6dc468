"""Kills, signals, full disks, damage and mistakes: a clear message, and nothing lost."""

import os
import random
import shutil
import signal
import sys
import time

import psutil
import pytest
import torch

from benchmarks import kill_points
from robust_mt import RobustMTError, load_noise, read_corpus
from robust_mt.config.recipe import load_recipe
from robust_mt.models.scratch import SHAPES
from robust_mt.pipeline.inputs import new_model
from robust_mt.training import interruption
from robust_mt.training.checkpoints import is_intact
from tests.runs import (
    DEFAULT,
    EN_DE,
    RECIPE,
    Steps,
    assert_identical,
    at_step,
    differ,
    on,
    ruin,
    run,
    saved_weights,
    small_disk,
)
from tests.tiny import TINY
from tests.toy import toy_pairs

pytestmark = pytest.mark.usefixtures("no_report")

linux_cpu = pytest.mark.skipif(
    sys.platform != "linux" or torch.accelerator.is_available(), reason="forks, which needs Linux and no GPU"
)


class Crash(Exception):
    pass


def crash(**_):
    raise Crash


@pytest.fixture(scope="module")
def finished(with_dropout, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robust_mt.pipeline.run.write_report", lambda *_: None)
        return run(with_dropout, tmp_path_factory.mktemp("unbroken"))


@pytest.fixture
def resume(with_dropout, tmp_path, finished):
    """Give the same command again, check that it ends as an unbroken run does, and return its steps."""

    def again(**settings):
        steps = Steps()
        result = run(with_dropout, tmp_path, callbacks=[steps], **settings)
        assert_identical(saved_weights(result.model_dir), saved_weights(finished.model_dir))
        assert result.summary["target_tokens"] == finished.summary["target_tokens"]
        return steps.trained

    return again


@pytest.mark.parametrize("settings", [{"precision": "bf16", "rehearsal": 0.25}, {"lora_rank": 2}])
def test_the_default_recipe_resumes_to_the_same_weights(with_dropout, tmp_path, device, settings):
    settings = settings | {"use_cpu": device == "cpu"}

    def train(place, *callbacks):
        return run(with_dropout, tmp_path / place, callbacks=callbacks, **DEFAULT | settings).model_dir

    with pytest.raises(Crash):
        train("broken", at_step(1, 3, crash))
    steps = Steps()
    resumed = saved_weights(train("broken", steps))
    assert steps.trained[0] == (1, 3) and differ(saved_weights(with_dropout), resumed)
    assert_identical(resumed, saved_weights(train("unbroken")))


@pytest.fixture(scope="module")
def crashed(with_dropout, tmp_path_factory):
    """A run that died after saving both checkpoints of its second stage."""
    folder = tmp_path_factory.mktemp("crashed")
    with pytest.raises(Crash):
        run(with_dropout, folder, callbacks=[at_step(2, 4, crash, "train_end")])
    return folder


@pytest.fixture
def folder(crashed, tmp_path):
    return shutil.copytree(crashed, tmp_path, dirs_exist_ok=True)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@linux_cpu
def test_a_killed_run_resumes_bit_for_bit(with_dropout, tmp_path):
    job, rng = kill_points.tiny_run(with_dropout, alpha=1.5, num_stages=2, stage_steps=4), random.Random(0)
    unbroken = kill_points.attempt(job, tmp_path / "unbroken")
    for phase in ("training", "saving", "between stages"):
        kill_points.kill_and_resume(job, tmp_path / phase, unbroken, phase, rng)
        assert kill_points.result(tmp_path / phase) == kill_points.result(tmp_path / "unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_saves_the_step_first(with_dropout, tmp_path, resume, number):
    before = signal.getsignal(number)

    def twice(**_):
        signal.raise_signal(number)
        signal.raise_signal(number)

    with pytest.raises(KeyboardInterrupt, match="checkpoint is saved"):
        run(with_dropout, tmp_path, callbacks=[at_step(2, 0, twice, "step_begin")])
    assert signal.getsignal(number) == before
    assert resume() == [(2, 2), (2, 3), (2, 4)]


@linux_cpu
def test_a_signal_to_all_of_a_jobs_processes_spares_the_workers(with_dropout, tmp_path, resume):
    others = psutil.Process().children()

    def scheduler(**_):
        (worker,) = set(psutil.Process().children()) - set(others)
        # From a third process, as a job scheduler's would be.
        os.system(f"kill -TERM {worker.pid} {os.getpid()}; sleep 0.2")

    with pytest.raises(KeyboardInterrupt, match="checkpoint is saved"):
        run(with_dropout, tmp_path, dataloader_num_workers=1, callbacks=[at_step(2, 1, scheduler)])
    assert resume() == [(2, 2), (2, 3), (2, 4)]


def test_a_later_ctrl_c_stops_at_once(with_dropout, tmp_path, monkeypatch):
    monkeypatch.setattr(interruption, "SECONDS_OF_ECHO", 0)

    def impatient(**_):
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.02)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt, match="last complete checkpoint"):
        run(with_dropout, tmp_path, callbacks=[at_step(1, 1, impatient)])
    assert not list(tmp_path.glob("*/checkpoint-*"))


def test_the_clock_saves_between_validations(with_dropout, tmp_path, resume, monkeypatch):
    monkeypatch.setattr(interruption, "SECONDS_BETWEEN_SAVES", -1)
    with pytest.raises(Crash):
        run(with_dropout, tmp_path, callbacks=[at_step(2, 4, crash)])
    assert resume() == [(2, 4)]


@pytest.mark.parametrize("room", [0.001, 0.5, 1.5], ids=["config", "weights", "optimizer"])
def test_a_full_disk_keeps_the_last_checkpoint(with_dropout, tmp_path, resume, room):
    size = int(room * (with_dropout / "model.safetensors").stat().st_size)
    with small_disk() as limit, pytest.raises(RobustMTError, match="disk full"):
        run(with_dropout, tmp_path, callbacks=[at_step(2, 3, lambda **_: limit(size))])
    assert resume() == [(2, 3), (2, 4)]


def test_a_full_disk_at_delivery_loses_no_training(with_dropout, folder, resume):
    with small_disk() as limit, pytest.raises(RobustMTError, match="disk full"):
        run(with_dropout, folder, callbacks=[on("train_end", lambda *_, **__: limit(50_000))])
    assert not (folder / "model").exists()
    assert resume() == []


@pytest.mark.parametrize(
    "name", ["model.safetensors", "optimizer.pt", "trainer_state.json", "checksums.json"]
)
def test_a_damaged_checkpoint_is_passed_over(folder, resume, name, caplog):
    flip_a_byte(folder / "stage-2" / "checkpoint-4" / name)
    assert resume() == [(2, 3), (2, 4)]
    assert "checkpoint-4 is damaged" in caplog.text


def test_damage_to_what_a_stage_handed_on_is_named_with_its_cure(with_dropout, folder, resume):
    flip_a_byte(next(folder.glob("stage-1/*/model.safetensors")))
    with pytest.raises(RobustMTError, match=r"damaged or missing. Delete stage-1 and any later"):
        run(with_dropout, folder)
    for stage in folder.glob("stage-*"):
        shutil.rmtree(stage)
    assert len(resume()) == 8


@pytest.mark.parametrize("step", [3, 4], ids=["in training", "in validation"])
def test_a_non_finite_loss_keeps_the_last_good_checkpoint(with_dropout, tmp_path, step):
    with pytest.raises(RobustMTError, match="no longer finite, at step 4 of stage 1"):
        run(with_dropout, tmp_path, save_total_limit=1, callbacks=[at_step(1, step, ruin)])
    (kept,) = tmp_path.glob("*/checkpoint-*")
    assert is_intact(kept) and all(weight.isfinite().all() for weight in saved_weights(kept).values())


def test_running_out_of_memory_gives_advice_and_resumes(with_dropout, tmp_path, resume):
    with pytest.raises(RobustMTError, match=r"Out of memory.*--gradient-checkpointing"):
        run(with_dropout, tmp_path, callbacks=[at_step(2, 3, lambda **_: torch.empty(2**60))])
    assert resume() == [(2, 3), (2, 4)]


def test_a_run_that_has_saved_nothing_may_start_over_with_other_settings(with_dropout, tmp_path, resume):
    with pytest.raises(Crash):
        run(with_dropout, tmp_path, max_tokens=4096, callbacks=[at_step(1, 1, crash)])
    assert len(resume()) == 8


def test_a_second_run_on_the_folder_is_refused(with_dropout, folder):
    refusals = []

    def intrude(*_, **__):
        with pytest.raises(RobustMTError, match="Another run is using") as refusal:
            run(with_dropout, folder)
        refusals.append(refusal)

    assert run(with_dropout, folder, callbacks=[on("train_end", intrude)]).model_dir.exists() and refusals


@pytest.mark.parametrize(
    "change, message",
    [
        ({"learning_rate": 0.5}, "learning_rate was 0.001, now 0.5"),
        ({"train": toy_pairs(121)}, "the training data changed"),
        ({"valid": toy_pairs(9, 1)}, "the validation data changed"),
    ],
)
def test_changed_settings_are_refused_and_change_nothing(with_dropout, folder, change, message):
    before = {
        path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file() and path.name != ".lock"
    }
    with pytest.raises(RobustMTError, match=message):
        run(with_dropout, folder, **change)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_another_model_is_refused_but_harmless_settings_are_not(tiny_model, folder, resume):
    with pytest.raises(RobustMTError, match="the model changed"):
        run(tiny_model("t5"), folder)
    assert resume(logging_steps=3, dataloader_num_workers=1, keep_stages=1) == []


def test_a_finished_run_without_its_stages_still_refuses_other_settings(with_dropout, finished, tmp_path):
    shutil.copytree(
        finished.output_dir, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("stage-*")
    )
    with pytest.raises(RobustMTError, match=r"alpha was 1.5"):
        run(with_dropout, tmp_path, alpha=1)


@pytest.mark.parametrize("changed", ["lexicon", "noise profile"])
def test_an_edited_noise_file_is_a_changed_setting(marian, tmp_path, changed):
    lexicon, profile = tmp_path / "words.tsv", tmp_path / "habits.yaml"
    lexicon.write_text("dog\tdoggo\n")
    load_noise("realistic", "en").save(profile)
    settings = {"lexicon": lexicon, "noise": f"{profile}=3,swap=1", "num_stages": 1, "stage_steps": 1}
    run(marian, tmp_path / "run", **settings)
    if changed == "lexicon":
        lexicon.write_text("dog\tdawg\n")
    else:
        load_noise("typos", "en").save(profile)
    with pytest.raises(RobustMTError, match=f"settings: the {changed} changed. "):
        run(marian, tmp_path / "run", **settings)


def test_editing_the_stored_recipe_is_a_changed_setting(with_dropout, folder):
    stored = folder / "recipe.yaml"
    stored.write_text(stored.read_text().replace("learning_rate: 0.001", "learning_rate: 0.002"))
    with pytest.raises(RobustMTError, match=r"learning_rate was 0.001, now 0.002"):
        run(with_dropout, folder, recipe=stored)


@pytest.mark.parametrize("name", ["thesis.txt", "inputs.json"])
def test_a_folder_that_holds_something_else_is_left_alone(marian, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    for place, message in [("", "holds other files"), (name, "is a file"), (f"{name}/run", "Cannot make")]:
        with pytest.raises(RobustMTError, match=message):
            run(marian, tmp_path / place)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": 1}']


@pytest.mark.parametrize(
    "mistake, message",
    [
        ({"test": "no/such/file.tsv"}, "file.tsv"),
        ({"stages": [{}, {"noise": "typso"}]}, "typos"),
        ({"stages": [{}, {"objective": "cee(clean)"}]}, "cee"),
        ({"stages": [{}, {"lr_scheduler_type": "wavy"}]}, "wavy"),
        ({"stages": [{}, {"lr_scheduler_type": "cosine_with_min_lr"}]}, "min_lr"),
        ({"stages": [{}, {"lr_scheduler_kwargs": {"cycles": 2}}]}, "cycles"),
        ({"generation_num_beams": 99}, "beams"),
        ({"test": toy_pairs(51)}, "--max-test-pairs"),
        ({"recipe": "advgen", "noise_like": "chat.txt"}, "replace this recipe's advgen"),
        ({"report_to": "wandbb"}, "wandbb"),
        ({"noise_like": "no-such-chat.txt"}, "no-such-chat"),
        ({"push_to_hub": True}, "--hub-model-id"),
        ({"push_to_hub": True, "hub_model_id": "someone/model"}, "hf auth login"),
        ({"push_to_hub": True, "hub_model_id": "someone/model", "hub_revision": "dev"}, "main branch"),
        ({"model": "someone/not-in-the-cache"}, "Hub cannot be reached"),
        ({"model": "scratch:small", "objective": "kl(teacher, noised)"}, "nothing to teach"),
    ],
)
def test_mistakes_fail_before_any_folder_is_made(marian, tmp_path, monkeypatch, mistake, message):
    monkeypatch.setattr("robust_mt.evaluation.conditions.MAX_SENTENCES", 50)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(RobustMTError, match=message):
        run(**{"model": marian, "folder": tmp_path / "run"} | mistake)
    assert not (tmp_path / "run").exists()


def test_no_file_of_a_run_holds_the_token(marian, tmp_path):
    token, leaks = "hf_madeUpForThisTest", []

    def search(*_, **__):
        leaks.append(
            [path for path in tmp_path.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]
        )

    recipe = {**RECIPE, "hub_token": token}
    run(marian, tmp_path, recipe=recipe, stage_steps=1, callbacks=[on("save", search)])
    search()
    assert leaks == [[], [], []]


def test_a_budget_that_was_refused_after_translating_can_be_raised(toy_models, tmp_path, no_report):
    texts = read_corpus([source for source, _ in toy_pairs(400)])
    with pytest.raises(RobustMTError, match="Raise --max-train-tokens"):
        run(toy_models[0], tmp_path, texts, max_train_tokens=1)
    (stale := tmp_path / "targets" / "source-only-00000" / "stale").touch()
    assert run(toy_models[0], tmp_path, texts, max_train_tokens=2000, stage_steps=1).summary["target_tokens"]
    assert not stale.exists()


def test_a_mix_longer_than_a_file_name_trains(marian, tmp_path, no_report):
    noise = ",".join(["typos=1", "ocr=1"] * 25)
    assert run(marian, tmp_path, noise=noise, num_stages=1, stage_steps=1).summary["target_tokens"]


@pytest.mark.parametrize(("recipe", "warned"), [("plain", True), ("from-scratch", False)])
def test_a_new_model_is_told_of_a_pretrained_ones_learning_rate(monkeypatch, caplog, recipe, warned):
    monkeypatch.setitem(SHAPES, "small", TINY)
    new_model(load_recipe(recipe, **EN_DE), "scratch:small", [read_corpus(toy_pairs(40))])
    assert ("suits a pretrained model" in caplog.text) == warned


def test_a_run_from_scratch_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "small", TINY._replace(dropout=0.1))
    unbroken, steps = run("scratch:small", tmp_path / "unbroken", num_stages=1), Steps()
    with pytest.raises(Crash):
        run("scratch:small", tmp_path / "run", num_stages=1, callbacks=[at_step(1, 3, crash)])
    resumed = run("scratch:small", tmp_path / "run", num_stages=1, callbacks=[steps])
    assert steps.trained == [(1, 3), (1, 4)]
    assert_identical(saved_weights(resumed.model_dir), saved_weights(unbroken.model_dir))
