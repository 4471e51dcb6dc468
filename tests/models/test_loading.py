import json
import shutil
from unittest.mock import Mock

import pytest
import torch
import transformers as hf
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError

from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from tests.models.helpers import network_logits, toy_batch, train_a_step


def test_a_trained_model_is_the_same_after_saving(translator, tiny_model, family, tmp_path):
    batch = toy_batch(translator.codec)
    train_a_step(translator.model, batch)
    translator.model.config.use_cache = False
    translator.save(tmp_path)
    stock = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert torch.equal(stock(**batch).logits, translator.model(**batch).logits)
    assert stock.config.use_cache
    assert load_translator(tmp_path).codec.direction == translator.codec.direction
    for file in tmp_path.iterdir():
        assert str(tiny_model(family).parents[1]).encode() not in file.read_bytes()


def test_stock_generate_uses_the_training_prefix_and_no_20_token_limit(translator, tmp_path):
    codec = translator.codec
    translator.save(tmp_path)
    model, tokenizer = (
        hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path),
        hf.AutoTokenizer.from_pretrained(tmp_path),
    )
    inputs = tokenizer(codec.source_prefix + "the dog", return_tensors="pt")
    assert inputs.input_ids.tolist() == codec.encode_source(["the dog"])

    def end_at_30(ids, scores):
        scores[:, tokenizer.eos_token_id] = 1e9 if ids.shape[1] == 30 else -torch.inf
        return scores

    (output,) = model.generate(**inputs, logits_processor=[end_at_30]).tolist()
    assert len(output) == 31
    prefix = codec.decoder_input(codec.encode_target([""])[0])
    assert output[: len(prefix)] == prefix


@pytest.mark.parametrize("family", ["mt5", "byt5"])
def test_an_untied_head_stays_untied(translator):
    assert not torch.equal(translator.network.head.weight, translator.network.embedding("target").weight)


def test_half_precision_checkpoints_load_as_float32_unless_asked(tiny_model, tmp_path):
    load_translator(tiny_model("marian"), dtype=torch.bfloat16).save(tmp_path)
    assert hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path).dtype == torch.bfloat16
    assert {p.dtype for p in load_translator(tmp_path).model.parameters()} == {torch.float32}


def test_loading_and_saving_are_silent_and_draw_no_random_numbers(family, tiny_model, tmp_path, capfd):
    folder, state = tiny_model(family), torch.get_rng_state()
    translator = load_translator(folder, "en", "de")
    translator.codec.encode_source(["dog " * 2000])
    translator.save(tmp_path)
    assert capfd.readouterr() == ("", "")
    assert torch.equal(torch.get_rng_state(), state)


def test_a_loaded_model_keeps_its_dtype_and_modes(tiny_model):
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(tiny_model("m2m100"), dtype=torch.float64).train()
    model.get_decoder().eval()
    with pytest.raises(RobustMTError, match="needs its tokenizer"):
        load_translator(model, "en", "de")
    translator = load_translator(
        model, "en", "de", tokenizer=hf.AutoTokenizer.from_pretrained(tiny_model("m2m100"))
    )
    assert (translator.name, model.dtype) == ("tiny-m2m100", torch.float64)
    assert model.get_encoder().training and not model.get_decoder().training
    assert load_translator(translator, "eng") is translator
    with pytest.raises(RobustMTError, match="loaded for en to de"):
        load_translator(translator, "en", "fr")


def test_a_run_folder_is_named_after_the_run(tiny_model, tmp_path):
    shutil.copytree(tiny_model("marian"), tmp_path / "my-run" / "model")
    assert load_translator(str(tmp_path / "my-run")).name == "my-run"


def edit_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "There is no folder"),
        (lambda folder: (folder / "config.json").unlink(), "holds no model"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load"),
        (lambda folder: (folder / "model.safetensors").unlink(), "Cannot load"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "Cannot load"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "holds no tokenizer"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "holds no tokenizer"),
        (lambda folder: edit_config(folder, num_layers=3), "lacks .* weights"),
        (lambda folder: hf.GPT2Config().save_pretrained(folder), "gpt2 model, not an encoder-decoder"),
    ],
)
def test_a_bad_folder_gets_a_clear_error(damage, message, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("t5"), tmp_path / "copy")
    damage(folder)
    with pytest.raises(RobustMTError, match=message):
        load_translator(str(folder), "en", "de")


def test_code_that_comes_with_a_model_is_not_run(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("t5"), tmp_path / "copy")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(folder, model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    with pytest.raises(RobustMTError, match="--trust-remote-code"):
        load_translator(folder, "en", "de")
    assert not (tmp_path / "ran").exists()


RESPONSE = Mock(status_code=404, headers={})


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (RepositoryNotFoundError("", response=RESPONSE), "neither a folder nor a model on the Hub"),
        (GatedRepoError("", response=RESPONSE), "is gated"),
        (LocalEntryNotFoundError(""), "Hub cannot be reached"),
    ],
)
def test_hub_failures_name_their_cause(error, message, monkeypatch):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", fail)
    with pytest.raises(RobustMTError, match=message):
        load_translator("someone/some-model", "en", "de")


@pytest.mark.hub
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
@torch.no_grad()
def test_real_checkpoints_translate_after_saving(name, tmp_path):
    translator = load_translator(name, "en", "de")
    codec, batch = translator.codec, toy_batch(translator.codec)
    own = translator.model(**batch).logits
    assert translator.name == name and translator.network.head is not None
    torch.testing.assert_close(network_logits(translator.network, batch), own)
    assert codec.encode_source(["a </s> ＜/s＞"])[0].count(codec.tokenizer.eos_token_id) == 1

    translator.save(tmp_path)
    model, tokenizer = (
        hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path),
        hf.AutoTokenizer.from_pretrained(tmp_path),
    )
    torch.testing.assert_close(model(**batch).logits, own)
    output = model.generate(**tokenizer(codec.source_prefix + "The house is old.", return_tensors="pt"))
    assert "Haus ist" in codec.decode(output)[0]
