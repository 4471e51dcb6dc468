"""One whole run from the command line, with its report, and what can be done with its folder."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import datasets
import pytest
import sacrebleu
import yaml

from robust_mt import cli, load_noise, load_translator, robustify, translate_texts
from robust_mt.noise import fit_noise
from tests.runs import DEFAULT, RECIPE, Steps, assert_identical, on, run, saved_weights, write_pairs
from tests.toy import toy_pairs

TEST = toy_pairs(40, seed=2)

STOCK = """
import sys
sys.modules["robust_mt"] = sys.modules["peft"] = None
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
tokenizer, model = (auto.from_pretrained(sys.argv[1]) for auto in (AutoTokenizer, AutoModelForSeq2SeqLM))
ids = model.generate(**tokenizer(sys.argv[2:], padding=True, return_tensors="pt"))
print(*tokenizer.batch_decode(ids, skip_special_tokens=True), sep="\\n")
"""


@pytest.fixture(scope="module")
def toy(marian, tmp_path_factory):
    """A model that learned the toy task on clean text, then a data-switch run against typos."""
    root = tmp_path_factory.mktemp("toy")
    train, test = write_pairs(root / "train.tsv", toy_pairs(3000)), write_pairs(root / "test.tsv", TEST)
    plain = {**RECIPE, "stages": None, "objective": "ce(clean)", "stage_steps": 350, "eval_steps": 350}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robust_mt.pipeline.run.write_report", lambda *_: None)
        settings = {"learning_rate": 1e-2, "warmup_steps": 30, "max_tokens": 256, "test": test}
        original = run(marian, root / "plain", train, recipe=plain, **settings).model_dir
    flags = (
        "--noise typos --max-noise-ratio 0.5 --num-stages 2 --stage-steps 100,20 --eval-steps 50 --alpha 0.5"
    )
    flags += " --learning-rate 3e-3 --max-tokens 256 --max-valid-pairs 20 --precision fp32 --use-cpu"
    flags += " --selection best"
    command = ["train", "data-switch", "--model", str(original), "--train", train, "--test", test]
    command += ["--output-dir", str(root / "run"), *flags.split()]
    with (
        contextlib.redirect_stderr(io.StringIO()) as errors,
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        assert cli.main(command) == 0, errors.getvalue()
    return SimpleNamespace(
        original=original, folder=root / "run", command=command, out=out.getvalue(), errors=errors.getvalue()
    )


def bleu(model, sources, raw=True):
    outputs = translate_texts(load_translator(model), sources, raw=raw)
    return sacrebleu.corpus_bleu(outputs, [[target for _, target in TEST]]).score


def test_a_tiny_model_learns_the_toy_task_and_becomes_more_robust(toy):
    clean = [source for source, _ in TEST]
    noised = [load_noise("typos", "en")(source, 0.3, seed="not the run's") for source in clean]
    before, after = ([bleu(model, text) for text in (clean, noised)] for model in (toy.original, toy.folder))
    assert before[0] > 90 and after[0] > 90
    assert after[1] > before[1] + 10
    rows = json.loads((toy.folder / "report.json").read_text())["scores"]
    assert [row["bleu"] for row in rows if row["ratio"] == 0] == pytest.approx(
        [bleu(model, clean, raw=False) for model in (toy.original, toy.folder)], abs=0.01
    )


def test_the_folder_holds_what_the_docs_say(toy):
    names = {path.name for path in toy.folder.glob("[!.]*")}
    files = {"recipe.yaml", "inputs.json", "summary.json", "report.json", "report.html"}
    assert names == {"model", "stage-1", "stage-2", "outputs", *files}
    assert (toy.folder / "model" / "README.md").exists()
    summary = json.loads((toy.folder / "summary.json").read_text())
    assert summary["format_version"] == 1 and summary["train_seconds"] > 0
    assert 120 * 128 < summary["target_tokens"] <= 120 * 256
    assert [(stage["name"], stage["steps"]) for stage in summary["stages"]] == [
        ("adversarial", 100),
        ("authentic", 20),
    ]


def test_the_libraries_keep_quiet(toy):
    for chatter in (
        "shards",
        "Loading weights",
        "Counting tokens",
        "Flattening",
        "{'",
        "PAD/BOS/EOS",
        "Warning",
    ):
        assert chatter not in toy.errors + toy.out
    assert "Stage 2/2 (authentic), step 20: validation BLEU" in toy.errors


def test_preparing_the_text_leaves_no_bars_behind(marian, tmp_path, no_report, capsys):
    run(marian, tmp_path, **DEFAULT | {"num_stages": 1, "stage_steps": 1})
    assert "examples/s" not in capsys.readouterr().err
    assert datasets.is_progress_bar_enabled()


def test_the_model_translates_with_stock_transformers_alone(toy):
    sources = [source for source, _ in TEST[:5]]
    command = [sys.executable, "-X", "utf8", "-c", STOCK, str(toy.folder / "model"), *sources]
    printed = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    assert printed.splitlines() == translate_texts(load_translator(toy.folder), sources)


def test_a_finished_run_is_neither_trained_nor_decoded_again(toy, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("robust_mt.decoding.engine.Engine.generate", lambda *_: pytest.fail("decoded"))
    assert cli.main(toy.command) == 0
    assert capsys.readouterr().out == toy.out
    steps = Steps()
    robustify(recipe=toy.folder / "recipe.yaml", callbacks=[steps]).report.save(tmp_path)
    assert not steps.trained
    for path in (toy.folder / "report.html", *(toy.folder / "outputs").rglob("*.txt")):
        assert (tmp_path / path.relative_to(toy.folder)).read_bytes() == path.read_bytes()


def test_the_report_is_made_again_for_another_number_of_test_pairs(toy, tmp_path):
    folder = shutil.copytree(toy.folder, tmp_path / "moved")
    report = robustify(recipe=folder / "recipe.yaml", output_dir=folder, max_test_pairs=3).report
    assert {row["sentences"] for row in report.scores} == {3}


@pytest.mark.usefixtures("no_report")
def test_the_stored_recipe_reproduces_the_run(with_dropout, tmp_path):
    train = write_pairs(tmp_path / "train.tsv", toy_pairs(120))
    recipe = {name: value for name, value in RECIPE.items() if name not in ("stage_steps", "max_tokens")}
    first = run(with_dropout, tmp_path / "first", train, recipe=recipe, max_train_tokens=300, seed=7)
    stored = tmp_path / "first" / "recipe.yaml"
    assert yaml.safe_load(stored.read_text())["max_tokens"] > 0
    again = robustify(recipe=stored, output_dir=tmp_path / "again")
    assert_identical(saved_weights(again.model_dir), saved_weights(first.model_dir))
    assert 200 < again.summary["target_tokens"] <= 300


@pytest.mark.usefixtures("no_report")
def test_noise_like_trains_on_the_fitted_noise(marian, tmp_path):
    sample, noises = tmp_path / "chat.txt", []
    sample.write_text("".join(f"{source.upper()}!!!\n" for source, _ in toy_pairs(30)))
    watch = on(
        "train_begin", lambda *_, train_dataloader, **__: noises.append(train_dataloader.collate_fn.noise)
    )
    run(marian, tmp_path / "run", noise_like=sample, stage_steps=1, callbacks=[watch])
    fitted = fit_noise(sample.read_text().splitlines(), "en")
    texts = [f"{source.capitalize()}." for source, _ in TEST]
    assert [[noise(text) for text in texts] for noise in noises] == [[fitted(text) for text in texts]] * 2


def test_a_run_kept_to_the_cpu_scores_both_models_there(marian, tmp_path, monkeypatch):
    monkeypatch.setattr("robust_mt.evaluation.candidates.choose_device", lambda _: "cuda")
    run(marian, tmp_path, test=TEST[:2], num_stages=1, stage_steps=1)
    settings = json.loads((tmp_path / "report.json").read_text())["settings"]
    assert settings["precision"] == {"original": "fp32", "robust": "fp32"}


def test_the_default_recipe_runs_to_its_report(toy_models, tmp_path, device):
    settings = {"max_train_tokens": 3000, "max_test_pairs": 10, "use_cpu": device == "cpu"}
    seen = set()
    watch = on("step_end", lambda *_, model, **__: seen.add(model.device.type))
    result = robustify(toy_models[0], toy_pairs(300), output_dir=tmp_path, callbacks=[watch], **settings)
    assert seen == {device} and (tmp_path / "report.html").exists()
    assert bleu(result.model_dir, [source for source, _ in TEST]) > 80
