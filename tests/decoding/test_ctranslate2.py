import pytest
import torch

ctranslate2 = pytest.importorskip("ctranslate2")

from robust_mt.decoding.ctranslate2 import CTranslate2Engine, convert  # noqa: E402
from robust_mt.errors import RobustMTError  # noqa: E402
from robust_mt.evaluation import evaluate_robustness, translate_texts  # noqa: E402
from robust_mt.models import load_translator  # noqa: E402
from robust_mt.publish import export_model  # noqa: E402
from tests.tiny import FAMILIES  # noqa: E402
from tests.toy import toy_pairs  # noqa: E402

TEXTS = [source for source, _ in toy_pairs(8, seed=3)]
REFUSED = {"marian-separate": "one vocabulary", "other": "pegasus"}


@pytest.mark.parametrize("family", [family for family in FAMILIES if family not in REFUSED])
def test_a_converted_model_translates_as_the_original_does(half_trained, family):
    translator = half_trained(family)
    texts = ["the dog", "old cat"] if family == "byt5" else TEXTS
    expected = translate_texts(translator, texts, raw=True)
    assert any(expected)
    assert translate_texts(translator, texts, raw=True, engine="ctranslate2", precision="fp32") == expected


@pytest.mark.parametrize(("family", "reason"), REFUSED.items())
def test_a_model_that_cannot_be_converted_is_refused(tiny_model, tmp_path, family, reason):
    with pytest.raises(RobustMTError, match=reason):
        convert(load_translator(tiny_model(family), "en", "de"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_marian_model_that_does_not_start_from_zeros_is_refused(half_trained, tmp_path):
    translator = half_trained("marian")
    translator.network.embedding("target").weight.data[translator.codec.pad_id] = 0.1
    with pytest.raises(RobustMTError, match="zeros"):
        convert(translator, tmp_path)


def test_a_converted_folder_works_with_the_stock_tokenizer_and_is_never_overwritten(toy_models, tmp_path):
    translator = load_translator(toy_models[0])
    convert(translator, tmp_path, "float32")
    tokenizer = translator.codec.tokenizer
    tokens = [tokenizer.convert_ids_to_tokens(tokenizer.encode(t)) for t in TEXTS]
    results = ctranslate2.Translator(str(tmp_path)).translate_batch(
        tokens, [["deu_Latn"]] * len(TEXTS), beam_size=1
    )
    expected = translate_texts(translator, TEXTS, raw=True)
    assert [tokenizer.convert_tokens_to_string(result.hypotheses[0][1:]) for result in results] == expected
    engine = CTranslate2Engine(translator, precision="fp32", folder=tmp_path)
    assert [translation.text for translation in engine.translate(TEXTS)] == expected
    with pytest.raises(RobustMTError, match="not empty"):
        convert(translator, tmp_path)


def test_bad_words_and_the_length_limit_hold(half_trained):
    translator = half_trained("marian")
    word = translate_texts(translator, TEXTS, raw=True)[0].split()[0]
    config = translator.model.generation_config
    config.bad_words_ids = [[translator.codec.pad_id], translator.codec.encode_target([word])[0][:1]]
    config.min_length = 500
    for translation in CTranslate2Engine(translator, num_beams=2).translate(TEXTS):
        assert translation.hit_limit
        assert word not in translation.text.split()


def test_the_report_names_the_engine(toy_models):
    fast, plain = (
        evaluate_robustness(toy_models[0], toy_pairs(40, seed=2), noise="none", engine=engine, num_beams=2)
        for engine in ("ctranslate2", "transformers")
    )
    assert fast.data["settings"]["engine"] == "ctranslate2"
    assert fast.data["settings"]["precision"] == {"fragile": "int8"}
    assert fast.scores[0]["chrf"] == pytest.approx(plain.scores[0]["chrf"], abs=3)


@pytest.mark.parametrize("family", ["marian", "t5", "nllb"])
def test_an_export_translates_as_its_model_does(half_trained, tmp_path, family):
    translator = half_trained(family)
    translator.save(tmp_path / "model")
    export_model(tmp_path / "model", tmp_path / "export")
    texts = [*TEXTS[:4], "the dog {name}. old cat 🙂"]
    assert translate_texts(tmp_path / "export", texts, precision="fp32") == translate_texts(translator, texts)
    with pytest.raises(RobustMTError, match="de"):
        translate_texts(tmp_path / "export", texts, target_lang="fr")


def test_without_its_cublas_an_export_runs_on_the_cpu(half_trained, tmp_path, monkeypatch, caplog):
    half_trained("marian").save(tmp_path / "model")
    export_model(tmp_path / "model", tmp_path / "export")
    expected = translate_texts(tmp_path / "export", TEXTS, device="cpu")
    monkeypatch.setattr("robust_mt.decoding.ctranslate2.CUBLAS", "libcublas.so.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert translate_texts(tmp_path / "export", TEXTS, device="cuda") == expected
    assert "install CUDA 12's cuBLAS" in caplog.text
