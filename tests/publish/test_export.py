import copy

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from robust_mt.cli import main
from robust_mt.errors import RobustMTError
from robust_mt.models import Translator, load_translator
from robust_mt.publish import export_model

ctranslate2 = pytest.importorskip("ctranslate2")


def translate_with_export(folder, text):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    source = tokenizer.convert_ids_to_tokens(tokenizer(text).input_ids)
    (result,) = ctranslate2.Translator(str(folder)).translate_batch(
        [source], beam_size=1, max_decoding_length=12
    )
    return tokenizer.decode(tokenizer.convert_tokens_to_ids(result.hypotheses[0]), skip_special_tokens=True)


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_the_export_translates_as_stock_transformers_does(family, make_run, tmp_path, capsys):
    run, out = make_run(family), tmp_path / "out"
    assert main(["export", str(run), "--format", "ctranslate2", "--output-dir", str(out)]) == 0
    assert "16 of 16" in capsys.readouterr().err
    model, tokenizer = (
        AutoModelForSeq2SeqLM.from_pretrained(run / "model"),
        AutoTokenizer.from_pretrained(out),
    )
    output = model.generate(
        **tokenizer("the red dog", return_tensors="pt"), max_length=13, forced_eos_token_id=None
    )
    assert translate_with_export(out, "the red dog") == tokenizer.decode(output[0], skip_special_tokens=True)


@pytest.mark.parametrize("family", ["marian-multi", "mt5", "mbart", "m2m100", "nllb"])
def test_other_families_pass_the_check(family, tiny_model, tmp_path):
    texts = ["the dog", "the old cat sees the bird"]
    agreement = export_model(tiny_model(family), tmp_path, texts=texts, source_lang="en", target_lang="de")
    assert agreement.identical == 2 and agreement.difference < 1e-4


@pytest.mark.parametrize("quantization", [None, "int8"])
def test_an_export_that_differs_is_not_kept(quantization, tiny_model, tmp_path, monkeypatch):
    from robust_mt.decoding.ctranslate2 import convert

    def convert_another(translator, folder, quantization):
        model = copy.deepcopy(translator.model)
        with torch.no_grad():
            model.model.decoder.layers[-1].final_layer_norm.weight.neg_()
        convert(Translator("another", model, translator.codec), folder, quantization)

    monkeypatch.setattr("robust_mt.decoding.ctranslate2.convert", convert_another)
    with pytest.raises(RobustMTError, match="not kept"):
        export_model(tiny_model("marian"), tmp_path / "out", quantization=quantization, texts=["the dog"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("marian", {"format": "onnx"}, "Choose from: ctranslate2"),
        ("marian", {"quantization": "int9"}, "int8"),
        ("marian", {"texts": [" "]}, "no text"),
        ("marian-separate", {}, "one vocabulary"),
    ],
)
def test_what_cannot_be_exported_is_refused(family, options, message, tiny_model, tmp_path):
    with pytest.raises(RobustMTError, match=message):
        export_model(tiny_model(family), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(tiny_model, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(RobustMTError, match="in use"):
        export_model(tiny_model("marian"), tmp_path)
    assert (tmp_path / "config.json").read_text() == "mine"


@pytest.mark.hub
def test_a_real_model_survives_int8(tmp_path):
    translator = load_translator("google-t5/t5-small", "en", "de")
    export_model(translator, tmp_path, quantization="int8", texts=["The house is old.", "I like red apples."])
    assert (
        translate_with_export(tmp_path, translator.codec.source_prefix + "The house is old.")
        == "Das Haus ist alt."
    )
