"""What cannot be read is never deleted, and what is damaged is never taken for whole."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from robust_mt import RobustMTError, load_translator
from robust_mt.publish import export_model, push_run
from tests.pipeline.test_resuming import Crash, crash, flip_a_byte
from tests.runs import Steps, at_step, run

pytestmark = pytest.mark.usefixtures("no_report")


def contents(folder):
    """Without the two files that name the folder, which a copy of the run writes anew."""
    files = (path for path in folder.rglob("*") if path.name not in ("recipe.yaml", "inputs.json"))
    return {path.relative_to(folder): path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(scope="module")
def runs(marian, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robust_mt.pipeline.run.write_report", lambda *_: None)
        run(marian, folder / "finished", num_stages=1)
        run(marian, folder / "lora", num_stages=1, lora_rank=2)
    with pytest.raises(Crash):
        run(marian, folder / "crashed", num_stages=1, callbacks=[at_step(1, 4, crash, "train_end")])
    return folder


def failing(function, path, number):
    """Permissions do not bind root, and no test has a failing disk."""

    def fail(place, *args, **kwargs):
        if place == path or place == str(path):
            raise OSError(number, os.strerror(number), str(path))
        return function(place, *args, **kwargs)

    return fail


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("crashed/stage-1/checkpoint-4/checksums.json", errno.EACCES),
        ("crashed/stage-1/checkpoint-4/optimizer.pt", errno.EIO),
        ("crashed/stage-1/checkpoint-4/model.safetensors", errno.ESTALE),
        ("finished/model/model.safetensors", errno.EACCES),
    ],
)
def test_a_file_that_cannot_be_read_is_kept(name, number, runs, marian, tmp_path):
    kind = name.partition("/")[0]
    before = contents(folder := shutil.copytree(runs / kind, tmp_path / kind))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RobustMTError, match=f"Cannot read .*{name}"):
        patch.setattr(Path, "open", failing(Path.open, tmp_path / name, number))
        run(marian, folder, num_stages=1)
    assert contents(folder) == before


def test_a_stage_that_cannot_be_listed_does_not_free_the_folder(runs, marian, tmp_path):
    before = contents(folder := shutil.copytree(runs / "crashed", tmp_path / "run"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RobustMTError, match="Cannot read"):
        patch.setattr(os, "scandir", failing(os.scandir, folder / "stage-1", errno.EACCES))
        run(marian, folder, num_stages=1, learning_rate=0.5)
    assert contents(folder) == before


def test_a_checkpoint_on_a_disk_that_is_away_is_kept(runs, marian, tmp_path):
    folder, steps = shutil.copytree(runs / "crashed", tmp_path / "run"), Steps()
    (link := folder / "stage-1" / "checkpoint-4").rename(tmp_path / "away")
    link.symlink_to(tmp_path / "disk")
    with pytest.raises(RobustMTError, match="Cannot read"):
        run(marian, folder, num_stages=1)
    (tmp_path / "away").rename(tmp_path / "disk")
    run(marian, folder, num_stages=1, callbacks=[steps])
    assert steps.trained == []


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    ("kind", "of_0_1_0", "name", "damage"),
    [
        ("finished", False, "model.safetensors", cut),
        ("finished", False, "source.spm", Path.unlink),
        ("finished", False, "vocab.json", cut),
        ("finished", True, "model.safetensors", Path.unlink),
        ("finished", True, "model.safetensors", flip_a_byte),
        ("lora", False, "model.safetensors", flip_a_byte),
        ("lora", True, "model.safetensors", cut),
    ],
)
def test_a_damaged_model_is_refused_and_delivered_again(kind, of_0_1_0, name, damage, runs, marian, tmp_path):
    folder, steps = shutil.copytree(runs / kind, tmp_path / "run"), Steps()
    (folder / "report.json").write_text("{}")
    (folder / "model" / "README.md").write_text("My own card")
    if of_0_1_0:
        summary = json.loads((folder / "summary.json").read_text())
        del summary["checksums"]
        (folder / "summary.json").write_text(json.dumps(summary))
    load_translator(folder)
    before = contents(folder / "model")

    damage(path := folder / "model" / name)
    left = path.exists() and path.read_bytes()
    for use in (
        lambda: load_translator(folder / "model"),
        lambda: export_model(folder, tmp_path / "export"),
        lambda: push_run(folder, "not a name"),
    ):
        with pytest.raises(RobustMTError, match=f"{name} is missing, damaged.*`train` command again"):
            use()
    run(marian, folder, num_stages=1, lora_rank=2 if kind == "lora" else None, callbacks=[steps])
    assert steps.trained == [] and contents(folder / "model") == before
    assert not left or (folder / f"damaged-{name}").read_bytes() == left
    load_translator(folder)


def test_a_damaged_model_with_no_checkpoint_is_trained_again(runs, marian, tmp_path):
    folder = shutil.copytree(runs / "finished", tmp_path / "run", ignore=shutil.ignore_patterns("stage-*"))
    cut(folder / "model" / "model.safetensors")
    run(marian, folder, num_stages=1)
    assert contents(folder / "model") == contents(runs / "finished" / "model")


def test_edited_settings_are_no_damage(runs, marian, tmp_path):
    folder = shutil.copytree(runs / "finished", tmp_path / "run")
    path = folder / "model" / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"num_beams": 3}))
    run(marian, folder, num_stages=1)
    assert load_translator(folder).model.generation_config.num_beams == 3
