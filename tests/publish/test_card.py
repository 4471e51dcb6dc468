import json
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from robust_mt import evaluate_robustness
from robust_mt.config.recipe import load_recipe
from robust_mt.decoding.engine import Engine
from robust_mt.models import load_translator
from robust_mt.models.adapters import add_lora
from robust_mt.noise.operations import OPERATIONS
from robust_mt.publish import push_run, write_model_card
from tests.models.helpers import toy_batch, train_a_step


def test_the_card_has_the_base_its_licence_and_the_scores(make_run):
    card = ModelCard.load(write_model_card(make_run(tests=["secret.tsv", "wmt/wmt14:de-en:test"])))
    data = card.data
    assert (data.base_model, data.license, data.language) == ("maker/base", "cc-by-4.0", ["en", "de"])
    bleu = {r.dataset_name: r.metric_value for r in data.eval_results if r.metric_type == "bleu"}
    assert len(bleu) == 6
    assert bleu["test set 1 (as given)"] == 29.5
    assert bleu["wmt/wmt14:de-en:test (paper, ratio 0.1)"] == 24.0
    assert "| test set 1 | as given | 30.0 | 29.5 (-0.5) | 60.0 | 59.5 (-0.5) |" in card.text
    assert "| test set 1 | custom noise 2, ratio 0.2 | 10.0 | 11.0 (+1.0) |" in card.text
    assert "secret" not in card.content


def test_the_checks_go_up_as_counts_with_no_sentence_or_name(
    make_run, hub, tiny_model, tmp_path, monkeypatch
):
    models = {name: load_translator(tiny_model("byt5"), "en", "de") for name in ("original", "robust")}

    def translate(engine, texts, *_, **__):
        lost = "%s" if engine.translator is models["robust"] else "\0"
        return [engine.join([])._replace(text=text.replace(lost, "")) for text in texts]

    monkeypatch.setattr(Engine, "translate", translate)
    (tmp_path / "secret.en").write_text("".join(f"The secret {'a' * n} is %s.\n" for n in range(1, 13)))
    run = make_run()
    report = evaluate_robustness(models, tmp_path / "secret.en", noise="none")
    (run / "report.json").write_text(json.dumps(report.data))
    push_run(run, "me/model")
    card, scores = (hub.commits[0][1][name].decode() for name in ("README.md", "scores.json"))
    assert "| test set 1 | lost placeholder | 0 of 12 | **12 of 12** (worse) | 0 of 12 | 0 of 12 |" in card
    assert "advises against shipping" in card and "checked with plain Transformers" in card
    assert "`robust-mt translate --model me/model`" in card
    assert len(json.loads(scores)["checks"]) == len(report.data["checks"])
    assert "secret" not in card + scores


def test_a_report_from_before_the_checks_goes_up_and_the_card_claims_none(make_run, hub):
    run = make_run()
    shutil.copy(Path(__file__).parents[1] / "report/report-0.1.0.json", run / "report.json")
    push_run(run, "me/model")
    card = hub.commits[0][1]["README.md"].decode()
    assert "## Before and after" in card and "## Checks" not in card
    assert "checked with" not in card and "decoded with the safeguards" not in card


def run_snippet(run, capsys):
    """What the card's snippet prints, and its variables."""
    (snippet,) = re.findall(r"^```python\n(.*?)^```", write_model_card(run).read_text(), re.S | re.M)
    scope = {}
    exec(snippet.replace("path/to/model", str(run / "model")), scope)
    return capsys.readouterr().out, scope


@pytest.mark.parametrize(
    ("family", "prefix", "lora"),
    [
        ("marian-multi", None, False),
        ("t5", 'it\'s "x"\n```\\ ', False),
        ("nllb", None, False),
        ("mbart", None, True),
    ],
)
def test_the_snippet_translates_as_the_package_does(family, prefix, lora, make_run, tiny_model, capsys):
    translator = load_translator(tiny_model(family), "en", "de", source_prefix=prefix)
    codec = translator.codec
    translator.model.generation_config.max_length = 10
    if lora:
        translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
        train_a_step(translator.model, toy_batch(codec))
    printed, scope = run_snippet(make_run(translator=translator), capsys)
    ids, _ = codec.pad(codec.encode_source([scope["text"]]))
    expected = translator.model.generate(input_ids=ids)
    assert scope["inputs"].input_ids.tolist() == ids.tolist()
    assert scope["model"].generate(ids).tolist() == expected.tolist()
    assert printed == codec.decode(expected)[0] + "\n"


@pytest.mark.parametrize(
    ("settings", "cited"),
    [
        ({}, ["miao2022towards"]),
        ({"objective": "ce(clean)"}, []),
        ({"noise": "realistic", "noise_schedule": "fixed-ratio"}, []),
        ({"noise": "advgen", "noise_schedule": "curriculum"}, ["cheng2019robust"]),
        ({"noise": "switchout"}, ["wang2018switchout"]),
        (
            {
                "stages": [{"name": "a"}, {"name": "b", "noise": "advgen"}],
                "summary": {"stages": [{"name": "a"}, {"name": "b"}]},
            },
            ["miao2022towards", "cheng2019robust"],
        ),
    ],
)
def test_the_card_cites_the_methods_used(settings, cited, make_run):
    assert re.findall(r"@inproceedings{(\w+)", write_model_card(make_run(**settings)).read_text()) == cited


def card_of(make_run, name, **settings):
    recipe = load_recipe(name, **settings)
    stages = [{"name": recipe.kinds[index]["name"]} for index in recipe.order]
    values = {key: value for key, value in recipe.values.items() if key not in ("model", "test")}
    return write_model_card(make_run(summary={"stages": stages}, **values)).read_text()


@pytest.mark.parametrize(
    ("recipe", "cited"),
    [
        ("data-switch", ["miao2022towards"]),
        ("indisc", ["miao2022towards"]),
        ("plain", []),
        ("robust", []),
        ("advgen", ["cheng2019robust"]),
        ("switchout", ["wang2018switchout"]),
        ("data-switch-advgen", ["miao2022towards", "cheng2019robust"]),
    ],
)
def test_a_built_in_recipe_cites_its_papers(recipe, cited, make_run):
    assert re.findall(r"@inproceedings{(\w+)", card_of(make_run, recipe)) == cited


def test_the_card_lists_only_the_stages_and_the_noise_that_were_used(make_run):
    card = card_of(make_run, "robust", num_stages=1)
    assert "| learn |" in card and "| settle |" not in card
    assert "| main | `ce (clean)` |  |" in card_of(make_run, "plain", objective="ce (clean)")


def test_the_card_says_when_its_scores_are_on_the_selection_set(make_run):
    card = write_model_card(make_run(tests=["validation-selected-on"])).read_text()
    assert "| validation-selected-on | as given |" in card


@pytest.mark.parametrize("noise", ["secret", "typos=secret", {"typos": "secret"}])
def test_the_card_names_no_noise_of_the_users_own(noise, make_run, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "secret", OPERATIONS["keyboard"])
    assert "secret" not in write_model_card(make_run(noise=noise)).read_text()


def test_a_local_base_gives_its_licence_but_not_its_path(make_run, tmp_path):
    base = tmp_path / "secret-base"
    base.mkdir()
    (base / "README.md").write_text(
        "---\nlicense: other\nlicense_name: own\nlicense_link: secret/LICENSE\n---\n"
    )
    card = ModelCard.load(write_model_card(make_run(model=str(base), summary={"base_model": None})))
    assert (card.data.base_model, card.data.license, card.data.license_name) == (None, "other", "own")
    assert "secret" not in card.content


def test_a_licence_that_cannot_be_had_is_left_out(make_run, hub, caplog):
    hub.cards.clear()
    assert ModelCard.load(write_model_card(make_run())).data.license is None
    assert "licence could not be read" in caplog.text


def test_the_card_says_when_the_original_was_kept(make_run):
    card = write_model_card(make_run(summary={"delivered": "original"}, tests=[])).read_text()
    assert "unchanged" in card and "Trained from" not in card and "model-index" not in card


def test_a_card_is_renewed_unless_the_user_edited_it(make_run):
    write_model_card(make_run())
    path = write_model_card(make_run(summary={"target_tokens": 777}))
    assert "777 target tokens" in path.read_text()
    path.write_text(edited := path.read_text().replace("## Use", "## Mine"))
    assert write_model_card(path.parents[1]).read_text() == edited
