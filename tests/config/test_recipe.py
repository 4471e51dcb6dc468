import dataclasses
import subprocess
import sys

import pytest
from transformers import Seq2SeqTrainingArguments

from robust_mt import RobustMTError
from robust_mt.cli import main, parse
from robust_mt.cli.train import flag_settings
from robust_mt.config.keys import all_keys
from robust_mt.config.recipe import load_recipe
from robust_mt.config.stock import StockSettings


def from_flags(*words):
    args = parse(["train", *words])
    return load_recipe(args.recipe, **flag_settings(args))


def test_every_transformers_field_is_a_key():
    fields = {field.name for field in dataclasses.fields(Seq2SeqTrainingArguments) if field.init}
    stock = {name for name, key in all_keys().items() if key.home is StockSettings}
    assert stock == fields - {"output_dir"}


def test_flags_get_their_keys_types_and_win_over_the_recipe():
    values = from_flags(
        *("data-switch", "--learning-rate", "1e-4", "--warmup_steps=7", "--bf16", "--run-name", "007"),
        *("--source-lang", "no", "--stage-steps", "20,15", "--alpha", "0.5,1", "--train", "a", "b"),
        *("--lr-scheduler-kwargs", "{timescale: 5}", "--default-budget", "null", "--merge-lora", "false"),
    ).values
    expected = {
        "learning_rate": 1e-4,
        "warmup_steps": 7,
        "bf16": True,
        "run_name": "007",
        "source_lang": "no",
    }
    expected |= {"stage_steps": [20, 15], "alpha": [0.5, 1.0], "train": ["a", "b"], "merge_lora": False}
    expected |= {"lr_scheduler_kwargs": {"timescale": 5}, "default_budget": None}
    assert {name: values[name] for name in expected} == expected


def test_a_flag_wins_over_a_stages_own_value():
    recipe = {"stages": [{"name": "a", "noise": "swap"}, {"name": "b", "learning_rate": 1}]}
    assert [kind["noise"] for kind in load_recipe(recipe).kinds] == ["swap", "paper"]
    assert [kind["noise"] for kind in load_recipe(recipe, noise="typos").kinds] == ["typos", "typos"]


def test_a_noise_and_a_sample_to_fit_one_to_exclude_each_other():
    with pytest.raises(RobustMTError, match="one of them"):
        from_flags("--noise", "asr", "--noise-like", "chat.txt")


def test_a_noise_flag_wins_over_a_recipes_sample():
    assert load_recipe({"noise_like": "chat.txt"}, noise="ocr").run.noise_like is None


def test_a_length_flag_wins_over_a_recipes_other_length():
    assert from_flags("iwslt14-de-en").run.stage_steps == [200_000, 150_000]
    assert from_flags("iwslt14-de-en", "--max-steps", "100").run.stage_steps is None
    by_epochs = load_recipe({"stage_steps": 9, "max_steps": 9, "max_train_tokens": 9}, num_train_epochs=2)
    assert not any(map(by_epochs.values.get, ("stage_steps", "max_steps", "max_train_tokens")))


def test_null_unsets_a_list_of_corpora():
    assert from_flags("wmt14-en-de").run.test and from_flags("wmt14-en-de", "--test", "null").run.test is None


@pytest.mark.parametrize(
    ("flags", "precision"),
    [("--bf16 false", "fp32"), ("--fp16 false", "auto"), ("--bf16 false --fp16", "auto")],
)
def test_turning_bf16_off_does_not_leave_it_to_be_chosen(flags, precision):
    assert from_flags(*flags.split()).values["precision"] == precision


def test_stages_alternate_in_either_order():
    assert load_recipe("data-switch").order == [0, 1, 0, 1, 0]
    assert load_recipe("recipes/data-switch.yaml", first_stage="authentic", num_stages=3).order == [1, 0, 1]


def test_yaml_as_people_write_it(tmp_path):
    path = tmp_path / "mine.yaml"
    text = "\ufeffextends: plain\nLearning-Rate: 1e-4\nsource_lang: no\neval_strategy: no\ncolumns: 2\n"
    path.write_bytes(text.replace("\n", "\r\n").encode())
    values = load_recipe(path).values
    assert (values["learning_rate"], values["source_lang"], values["eval_strategy"]) == (1e-4, "no", "no")
    assert (values["objective"], values["columns"]) == ("ce(clean)", "2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lerning_rate: 1", "Did you mean 'learning_rate'"),
        ("stages: [{objectve: x}]", "Did you mean 'objective'"),
        ("stages: [{max_tokens: 9}]", "whole run"),
        ("max_noise_ratio: 10", "less than or equal to 1"),
        ("num_stages: 0", "greater than 0"),
        ("learning_rate: fast", "valid number"),
        ("learning_rate: -1", "learning_rate"),
        ("gradient_accumulation_steps: 0", "gradient_accumulation_steps"),
        ("adam_beta1: 1.5", "less than 1"),
        ("data_seed: -1", "data_seed"),
        ("save_total_limit: -1", "save_total_limit"),
        ("extends: robust\noptim: adafactor", "--whitening null"),
        ("extends: plain\nalpha: [0.5, 1]", "no alpha to search"),
        ("stage_steps: [1, 2, 3]", "one for each"),
        ("first_stage: other", "first stage"),
        ("deepspeed: config.json", "FSDP"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: data-swich", "Did you mean 'data-switch'"),
        ("- a list", "key: value"),
        ("alpha: 1\nalpha: 2", "twice"),
        ("alpha: !!python/object/apply:os.getcwd []", "not plain YAML"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(RobustMTError, match=message):
        load_recipe(tmp_path / "mine.yaml")


def test_missing_options_are_named(capsys):
    assert main(["train", "--model", "m"]) == 1
    assert "--train and --output-dir" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "answer"),
    [("--help", "usage:"), ("train --help", "--max-noise-ratio"), ("train --learning-rate -1", "cannot be")],
)
def test_help_and_values_out_of_range_need_no_torch(words, answer):
    command = [sys.executable, "-X", "importtime", "-m", "robust_mt", *words.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert answer in result.stdout + result.stderr and "torch" not in result.stderr


@pytest.mark.parametrize(
    ("typed", "meant"), [("--lerning-rate", "--learning-rate"), ("--run-nme", "--run-name")]
)
def test_a_mistyped_flag_gets_the_near_one(typed, meant):
    with pytest.raises(RobustMTError, match=f"Did you mean '{meant}'"):
        from_flags(typed, "1")


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("max_tokens", "0500", 500),
        ("max_tokens", "1_000", 1000),
        ("seed", "0089", 89),
        ("stage_steps", "[010, 020]", [10, 20]),
        ("run_name", "1:30", "1:30"),
        ("run_name", "1.10", "1.10"),
        ("run_name", "off", "off"),
        ("output_dir", "2024-01-05", "2024-01-05"),
        ("output_dir", "007", "007"),
        ("source_lang", "NO", "NO"),
        ("streaming", "no", False),
        ("fsdp", "false", False),
        ("lr_scheduler_kwargs", "{min_lr: 1e-5, timescale: 0100}", {"min_lr": 1e-5, "timescale": 100}),
    ],
)
def test_a_value_means_the_same_in_a_file_and_in_a_flag(tmp_path, key, written, meant):
    (path := tmp_path / "recipe.yaml").write_text(f"extends: robust\n{key}: {written}\n")
    assert load_recipe(path).values[key] == from_flags(f"--{key}", written).values[key] == meant


@pytest.mark.parametrize(
    ("key", "written", "mentions"),
    [
        ("max_steps", "1:30", "'1:30'"),
        ("max_tokens", "0x10", "'0x10'"),
        ("max_tokens", "yes", "max_tokens"),
        ("max_train_tokens", "500.000", "500000 or 500"),
        ("eval_steps", "1.500", "1500 or 1.5"),
        ("learning_rate", "0,001", "'0,001'"),
        ("alpha", "0,5", "0.5 or"),
    ],
)
def test_a_number_that_could_be_read_two_ways_is_refused(tmp_path, key, written, mentions):
    (path := tmp_path / "recipe.yaml").write_text(f"{key}: {written}\n")
    for load in lambda: load_recipe(path), lambda: from_flags(f"--{key}", written):
        with pytest.raises(RobustMTError, match=mentions):
            load()


def test_two_spellings_of_one_key_are_refused(tmp_path):
    (path := tmp_path / "recipe.yaml").write_text("max_tokens: 1\nmax-tokens: 2\n")
    with pytest.raises(RobustMTError, match="max_tokens twice"):
        load_recipe(path)
