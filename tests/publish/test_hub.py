import json
import random
import shutil

import pytest
import torch
import yaml
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from robust_mt.cli import main
from robust_mt.config.keys import all_keys
from robust_mt.config.recipe import load_recipe
from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from robust_mt.models.adapters import add_lora
from robust_mt.publish import check_push, push_run, write_model_card
from tests.publish.stand_in import TOKEN
from tests.toy import toy_pairs


@pytest.mark.parametrize("family", ["marian", "marian-separate", "t5", "byt5", "m2m100", "nllb"])
def test_one_commit_holds_a_model_that_loads(family, make_run, hub, tmp_path, capsys):
    run = make_run(family)
    assert main(["push", str(run), "me/robust"]) == 0
    assert capsys.readouterr().out == f"{hub.url}/me/robust\n"
    ((repo, files),) = hub.commits
    assert hub.private == {repo: True} and repo == "me/robust"
    assert set(files) == {p.name for p in (run / "model").iterdir()} | {
        "README.md",
        "recipe.yaml",
        "scores.json",
    }
    assert b'name = "me/robust"' in files["README.md"]

    (tmp_path / "clone").mkdir()
    for name, content in files.items():
        (tmp_path / "clone" / name).write_bytes(content)
    translator = load_translator(run)
    inputs = AutoTokenizer.from_pretrained(tmp_path / "clone")(
        translator.codec.source_prefix + "the dog", text_target="der hund", return_tensors="pt"
    )
    assert inputs.input_ids.tolist() == translator.codec.encode_source(["the dog"])
    assert inputs.labels.tolist() == translator.codec.encode_target(["der hund"])
    clone = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "clone")
    assert torch.equal(clone(**inputs).logits, translator.model(**inputs).logits)


def test_no_token_path_or_sentence_goes_up(make_run, hub):
    stages = [{"name": "first", "noise": {"secret": 1, "paper": 2}}, {"noise": "paper=2,swap=1", "share": 3}]
    run = make_run(stages=stages, lexicon="secret", future_key={"depth": ["secret"]}, optim="adamw_torch")
    for name in "training_args.bin", "notes.txt", "outputs.json", "script.py":
        (run / "model" / name).write_text("secret")
    config = run / "model" / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"special_tokens_map_file": "/secret/map"}))
    push_run(run, "me/robust")

    ((_, files),) = hub.commits
    everything = b"".join([hub.received, *files.values()])
    assert b"secret" not in everything and TOKEN.encode() not in everything
    assert yaml.safe_load(files["recipe.yaml"]) == {
        "model": "maker/base",
        "learning_rate": 3e-5,
        "objective": "ce(noised) + alpha * kl(noised, clean)",
        "noise": "paper",
        "optim": "adamw_torch",
        "lexicon": "<withheld>",
        "stages": [{"name": "first", "noise": "<withheld>"}, stages[1]],
    }
    row = {
        "model": "robust",
        "test": "test set 1",
        "noise": "paper",
        "ratio": 0.1,
        "bleu": 24.0,
        "chrf": 54.0,
    }
    assert row in json.loads(files["scores.json"])["scores"]


def test_a_path_is_withheld_under_every_key(make_run, hub):
    rng = random.Random(0)
    paths = [
        "/secret",
        "~/secret",
        "a/secret",
        "secret.tsv",
        "..\\secret",
        "paper=1,secret/a=2",
        "paper=/secret",
    ]
    for _ in range(5):
        values = {key: rng.choice(paths) for key in all_keys() if key != "stages"}
        nested = {key: rng.choice([[path], {path: 1}, {"a": path}]) for key, path in values.items()}
        nested.pop("objective")
        push_run(make_run(**values, stages=[values, nested]), "me/robust")
        assert b"secret" not in b"".join(hub.commits[-1][1].values())


def test_an_edited_card_goes_up_unless_it_would_leak(make_run, hub):
    run = make_run()
    card = write_model_card(run)
    for leak in TOKEN, "/home/secret/train.tsv", str(run):
        card.write_text(f"Made with {leak}")
        with pytest.raises(RobustMTError, match=r"Nothing was uploaded.*README"):
            push_run(run, "me/robust")
    assert not hub.private
    card.write_text("Load path/to/model.")
    push_run(run / "model", "robust")
    assert hub.commits[0][1]["README.md"] == b"Load me/robust."


def test_an_adapter_names_its_base_on_the_hub(make_run, hub, tiny_model):
    translator = load_translator(tiny_model("marian"))
    translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
    with pytest.raises(RobustMTError, match="adapter for a local model"):
        push_run(make_run(translator=translator, summary={"base_model": None}), "me/robust")
    push_run(make_run(translator=translator), "me/robust")
    files = hub.commits[0][1]
    assert json.loads(files["adapter_config.json"])["base_model_name_or_path"] == "maker/base"
    assert str(tiny_model("marian")).encode() not in b"".join(files.values())


@pytest.mark.parametrize(("step", "status"), [("/repos/create", 403), ("/blobs/", 400), ("/commit/", 400)])
def test_a_failed_push_can_be_repeated(step, status, make_run, hub, capsys):
    command = ["push", str(make_run()), "me/robust", "--public"]
    hub.failures[step] = status
    assert main(command) == 1
    assert f"robust-mt {' '.join(command)}` tries again" in capsys.readouterr().err
    assert not hub.commits
    hub.failures.clear()
    assert main(command) == 0
    assert len(hub.commits) == 1 and hub.private == {"me/robust": False}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "There is no folder"),
        (lambda run: (run / "report.json").unlink(), "no finished run"),
        (lambda run: (run / "summary.json").write_text("{"), "damaged"),
        (lambda run: (run / "model" / "model.safetensors").unlink(), "not a whole model"),
    ],
)
def test_an_unfinished_run_is_not_pushed(damage, message, make_run, hub):
    damage(run := make_run())
    with pytest.raises(RobustMTError, match=message):
        push_run(run, "me/robust")
    assert not hub.private


def test_a_push_that_cannot_work_is_known_beforehand(hub, monkeypatch):
    def refusal(*args):
        with pytest.raises(RobustMTError) as error:
            check_push(*args)
        return str(error.value)

    for repo_id in "me/robust", "Team/robust", "robust":
        check_push(repo_id)
    assert not hub.private
    assert "no name for a Hub repository" in refusal("me/my model")
    assert "It can write to: me, team" in refusal("teem/robust")
    assert "does not accept your token" in refusal("me/robust", "hf_expired")
    hub.role = "read"
    assert "can only read" in refusal("me/robust")
    hub.failures["whoami"] = 400
    assert "refused the request" in refusal("me/robust")
    hub.failures["whoami"] = 404
    check_push("me/robust")
    monkeypatch.delenv("HF_TOKEN")
    assert "needs a Hugging Face token" in refusal("me/robust")


def test_training_ends_with_a_push(hub, tiny_model, tmp_path):
    data, run = tmp_path / "secret.tsv", tmp_path / "secret-run"
    pairs = toy_pairs(60, seed=0)
    data.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    options = f"--train {data} --output-dir {run} --num-stages 1 --stage-steps 2 --max-valid-pairs 4"
    push = f"--push-to-hub --hub-model-id me/robust --hub-token {TOKEN}"
    assert main(f"train data-switch --model {tiny_model('marian')} {options} {push}".split()) == 0
    ((_, files),) = hub.commits
    everything = b"".join(files.values())
    for private in "secret", TOKEN, str(tmp_path.parent), *(text for pair in pairs for text in pair):
        assert private.encode() not in everything
    assert b"| held-out | as given |" in files["README.md"] and b"`nrefs:1|" in files["README.md"]
    (tmp_path / "recipe.yaml").write_bytes(files["recipe.yaml"])
    assert (
        load_recipe(tmp_path / "recipe.yaml").values["stages"] == load_recipe("data-switch").values["stages"]
    )
