"""What the last release stored opens whole, and the programs of its manual run. Its code comes from git."""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from robust_mt import load_noise, robustify, translate_texts
from robust_mt.cli import main
from tests.runs import Steps, assert_identical, saved_weights, write_pairs
from tests.test_docs import run_example
from tests.toy import toy_pairs

RELEASE = "6bc8eef"
TEXTS = [source for source, _ in toy_pairs(6, seed=7)]

MAKE = """
import json, signal, sys
from transformers import TrainerCallback
import robust_mt
from robust_mt import export_model, fit_noise, load_translator, robustify, translate_texts

class Stop(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if (args.stage, state.global_step) == (2, 1):
            signal.raise_signal(signal.SIGTERM)

model, *texts = sys.argv[1:]
noise = fit_noise([text.upper() + "!!" for text in texts * 5], "en")
noise.save("profile.yaml")
sizes = dict(num_stages=2, stage_steps=3, max_tokens=64, max_valid_pairs=8, precision="fp32", use_cpu=True)
for recipe, own in ("robust", dict(selection="best", noise="profile.yaml")), ("data-switch", {}):
    settings = dict(recipe=recipe, **sizes, **own)
    robustify(model, "train.tsv", output_dir=f"{recipe}-finished", **settings)
    try:
        robustify(model, "train.tsv", output_dir=f"{recipe}-cut", callbacks=[Stop()], **settings)
    except KeyboardInterrupt:
        pass
export_model("robust-finished", "export")
outputs = translate_texts(load_translator("robust-finished"), texts)
json.dump([robust_mt.__file__, list(map(noise, texts)), outputs], open("expected.json", "w"))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("needs a clone with its history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    (folder / "robust_mt" / "recipes").symlink_to(folder / "recipes")
    return folder


@pytest.fixture(scope="module")
def stored(release, toy_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    write_pairs(folder / "train.tsv", toy_pairs(150, seed=6))
    command, env = (
        [sys.executable, "-c", MAKE, toy_models[0], *TEXTS],
        os.environ | {"PYTHONPATH": str(release)},
    )
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def losses(summary):
    return [entry["loss"] for stage in summary["stages"] for entry in stage["history"] if "loss" in entry]


@pytest.mark.parametrize("recipe", ["robust", "data-switch"])
def test_a_finished_run_opens_and_an_interrupted_one_ends_as_it_did(stored, monkeypatch, no_report, recipe):
    monkeypatch.chdir(stored)
    before, steps = json.loads(Path(f"{recipe}-finished/summary.json").read_text()), Steps()
    finished, resumed = (
        robustify(recipe=f"{recipe}-{name}/recipe.yaml", callbacks=[steps]) for name in ("finished", "cut")
    )
    assert finished.summary == before and steps.trained == [(2, 2), (2, 3)]
    assert losses(resumed.summary) == losses(before)
    assert_identical(saved_weights(resumed.model_dir), saved_weights(finished.model_dir))


def test_its_report_profile_model_and_export_give_the_same(stored, release, monkeypatch, capsys):
    monkeypatch.chdir(stored)
    maker, noised, outputs = json.loads(Path("expected.json").read_text())
    assert Path(maker).is_relative_to(release) and noised != TEXTS
    assert list(map(load_noise("profile.yaml", "en"), TEXTS)) == noised
    for model in "robust-finished", "export":
        assert translate_texts(model, TEXTS, raw=True, precision="fp32") == outputs
    report = Path("robust-finished/report.json").read_bytes()
    assert main(["train", "robust-finished/recipe.yaml"]) == 0 and "BLEU" in capsys.readouterr().out
    assert Path("robust-finished/report.json").read_bytes() == report


def test_every_python_example_of_its_manual_runs(
    release, tiny_model, tmp_path, monkeypatch, registries_restored
):
    def examples(root):
        pages = (path.read_text("utf-8") for path in root.glob("docs/*.md"))
        return {code for page in pages for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL)}

    old = examples(release)
    assert len(old) > 10
    # Today's manual runs the others.
    for number, code in enumerate(sorted(old - examples(Path(__file__).parents[1]))):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        run_example(code, tiny_model)
