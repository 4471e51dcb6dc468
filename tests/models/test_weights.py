"""What is loaded, trained, saved and exported is the model that the user gave."""

import logging
import shutil
from unittest.mock import Mock

import pytest
import torch
import transformers as hf
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from robust_mt.models.adapters import add_lora
from robust_mt.models.quiet import quietly
from robust_mt.publish import export_model
from tests.models.helpers import network_logits, toy_batch, train_a_step
from tests.models.test_loading import edit_config
from tests.runs import run

HEAD, SHARED = "lm_head.weight", "model.shared.weight"


@pytest.fixture
def altered(tiny_model, tmp_path):
    """A copy of a tiny model that stores further weights, made from those that it has."""

    def alter(family, further):
        folder = shutil.copytree(tiny_model(family), tmp_path / "given")
        weights = load_file(folder / "model.safetensors")
        save_file(weights | further(weights), folder / "model.safetensors", {"format": "pt"})
        return folder

    return alter


def own_head(weights):
    return {HEAD: weights[SHARED].flip(1)}


def assert_same_logits(model, other, batch):
    torch.testing.assert_close(model(**batch).logits, other(**batch).logits, rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", ["marian", "mbart", "nllb"])
@pytest.mark.parametrize("way", ["plain", "merged", "adapter"])
def test_a_stored_head_survives_though_the_config_says_tied(family, way, altered, tmp_path, caplog):
    given = load_file((folder := altered(family, own_head)) / "model.safetensors")
    translator = load_translator(folder, "en", "de")
    assert caplog.text.count("output head that differs") == 1
    assert translator.network.head.weight.equal(given[HEAD])
    assert all(translator.network.embedding(s).weight.equal(given[SHARED]) for s in ("source", "target"))
    batch = toy_batch(translator.codec)
    if way != "plain":
        translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
    train_a_step(translator.model, batch)
    torch.testing.assert_close(network_logits(translator.network, batch), translator.model(**batch).logits)
    translator.save(tmp_path / "saved", merge=way != "adapter")
    for model in (
        hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "saved"),
        load_translator(tmp_path / "saved").model,
    ):
        assert_same_logits(model, translator.model, batch)


@pytest.mark.parametrize("settings", [{"trainable": "encoder"}, {"lora_rank": 2}])
def test_a_run_and_its_export_keep_a_stored_head(settings, altered, tmp_path, monkeypatch):
    ctranslate2 = pytest.importorskip("ctranslate2")
    monkeypatch.setattr("robust_mt.pipeline.run.write_report", lambda *_: None)
    given = load_file((folder := altered("marian", own_head)) / "model.safetensors")
    delivered = run(folder, tmp_path / "run", stage_steps=2, **settings).model_dir
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(delivered)
    assert model.lm_head.weight.equal(given[HEAD])
    assert all(
        stack.embed_tokens.weight.equal(given[SHARED]) for stack in (model.model.encoder, model.model.decoder)
    )

    export_model(delivered, tmp_path / "export")
    tokenizer = hf.AutoTokenizer.from_pretrained(delivered)
    pair = tokenizer("the red dog", text_target="der rote hund", return_tensors="pt")
    source, target = (tokenizer.convert_ids_to_tokens(ids[0]) for ids in (pair.input_ids, pair.labels))
    (scored,) = ctranslate2.Translator(str(tmp_path / "export")).score_batch([source], [target[:-1]])
    expected = model(**pair).logits[0, :, :-1].log_softmax(-1).gather(1, pair.labels.T)
    torch.testing.assert_close(torch.tensor(scored.log_probs), expected[:, 0], rtol=0, atol=1e-3)


def test_marians_trained_positions_are_saved(altered, tmp_path):
    table = torch.linspace(-1, 1, 512 * 32).view(512, 32)
    translator = load_translator(altered("marian", lambda _: {"model.decoder.embed_positions.weight": table}))
    translator.save(tmp_path / "saved")
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "saved")
    assert model.get_decoder().embed_positions.weight.equal(table)


def test_merging_an_adapter_on_a_tied_head_leaves_the_embeddings(tiny_model, tmp_path):
    translator = load_translator(tiny_model("marian"))
    config = LoraConfig(target_modules=["lm_head"], init_lora_weights=False)
    with pytest.warns(UserWarning, match="tie"):
        translator.model = get_peft_model(translator.model, config)
    translator.save(tmp_path)
    assert_same_logits(load_translator(tmp_path).model, translator.model, toy_batch(translator.codec))


def test_an_adapter_trained_on_an_adapter_keeps_both(tiny_model, tmp_path):
    folder = tiny_model("marian")
    for name in "first", "second":
        translator = load_translator(folder)
        translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
        train_a_step(translator.model, batch := toy_batch(translator.codec))
        translator.save(folder := tmp_path / name, merge=False)
    assert_same_logits(load_translator(folder).model, translator.model, batch)


def test_an_earlier_adapter_does_not_shadow_a_model_saved_in_its_folder(tiny_model, tmp_path):
    translator = load_translator(tiny_model("marian"))
    translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
    translator.save(tmp_path, merge=False)
    train_a_step(translator.model, batch := toy_batch(translator.codec))
    translator.save(tmp_path)
    assert_same_logits(load_translator(tmp_path).model, translator.model, batch)


def test_an_adapter_gets_the_revision_of_its_base_that_it_names(tiny_model, tmp_path, monkeypatch):
    translator = load_translator(tiny_model("marian"))
    config = LoraConfig(target_modules=["fc1"])
    translator.model = get_peft_model(translator.model, config, revision="v2")
    translator.save(tmp_path, merge=False)
    load = Mock(wraps=hf.AutoModelForSeq2SeqLM.from_pretrained)
    monkeypatch.setattr(hf.AutoModelForSeq2SeqLM, "from_pretrained", load)
    load_translator(tmp_path)
    assert load.call_args.kwargs["revision"] == "v2"


def test_an_adapter_that_lacks_a_weight_is_refused(tiny_model, tmp_path):
    translator = load_translator(tiny_model("marian"))
    translator.model = add_lora(translator.model, rank=2, alpha=4, dropout=0.0)
    translator.save(tmp_path, merge=False)
    weights = load_file(path := tmp_path / "adapter_model.safetensors")
    weights.popitem()
    save_file(weights, path)
    with pytest.raises(RobustMTError, match="whole adapter"):
        load_translator(tmp_path)


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("t5", {"num_layers": 1}, r"layers leave out, such as encoder.block.1"),
        ("marian", {"decoder_layers": 1}, r"layers leave out, such as model.decoder.layers.1"),
        ("marian", {"encoder_ffn_dim": 48}, r"6 weights of another size.*fc1"),
    ],
)
def test_weights_that_do_not_fit_the_config_are_refused(family, change, message, tiny_model, tmp_path):
    edit_config(folder := shutil.copytree(tiny_model(family), tmp_path / "copy"), **change)
    with pytest.raises(RobustMTError, match=message):
        load_translator(folder, "en", "de")


def test_weights_for_another_task_are_named(altered, caplog):
    load_translator(altered("marian", lambda _: {"v_head.weight": torch.ones(3)}))
    assert "does not use, such as v_head.weight" in caplog.text


def test_only_known_warnings_are_held_back(monkeypatch):
    shown, handler = [], logging.Handler()
    handler.emit = lambda record: shown.append(record.getMessage())
    monkeypatch.setattr(hf.logging.get_logger(), "handlers", [handler])
    warn = hf.logging.get_logger("transformers.modeling_utils").warning
    with quietly("handled"):
        warn("Some weights were newly initialized")
        warn("This is handled")
    warn("Now handled by nobody")
    assert shown == ["Some weights were newly initialized", "Now handled by nobody"]


@pytest.mark.parametrize("family", ["marian", "mbart", "nllb"])
def test_a_word_without_an_embedding_is_refused_and_a_spare_tag_is_not(family, tiny_model):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model(family))
    tokenizer.add_tokens(["<spare>"], special_tokens=True)
    translator = load_translator(tiny_model(family), "en", "de", tokenizer=tokenizer)
    (ids,) = translator.codec.encode_source(["the <spare> dog"])
    assert max(ids) < translator.network.embedding("source").num_embeddings
    tokenizer.add_tokens(["doggo"])
    with pytest.raises(RobustMTError, match=r"such as 'doggo', beyond.*resize_token_embeddings"):
        load_translator(tiny_model(family), "en", "de", tokenizer=tokenizer)


def test_a_language_without_an_embedding_is_refused(tiny_model):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model("nllb"))
    tokenizer.add_tokens(["gsw_Latn"], special_tokens=True)
    with pytest.raises(RobustMTError, match="such as 'gsw_Latn', beyond"):
        load_translator(tiny_model("nllb"), "en", "gsw", tokenizer=tokenizer)
