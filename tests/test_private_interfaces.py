"""Each private or undocumented part of a dependency that the package relies on.

A failure here after an upgrade says what has changed. Each test names the files that must follow it.
"""

import numpy as np
import pytest
import torch
import transformers as hf
from datasets import Dataset
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import estimate_ci
from safetensors.torch import load_file
from transformers.cache_utils import Cache, DynamicLayer


@pytest.fixture
def model_of(tiny_model):
    return lambda family: hf.AutoModelForSeq2SeqLM.from_pretrained(tiny_model(family))


@pytest.fixture
def tokenizer_of(tiny_model):
    return lambda family: hf.AutoTokenizer.from_pretrained(tiny_model(family))


def test_a_selection_is_its_table_and_the_rows_in_indices():
    """data/lengths.py"""
    whole = Dataset.from_dict({"text": list("abcd")})
    chosen = whole.select([3, 0])
    assert whole._indices is None and len(chosen.data) == 4
    rows = chosen._indices.column(0).to_numpy()
    assert rows.tolist() == [3, 0] and rows.itemsize == 8
    assert Dataset(whole.data, indices_table=chosen._indices)["text"][:] == ["d", "a"]


def test_a_datasets_fingerprint_is_kept_and_follows_its_selection():
    """data/lengths.py, and `Corpus.fingerprint`"""
    whole = Dataset(Dataset.from_dict({"text": list("abcd")}).data, fingerprint="given")
    first, again, other = (whole.select(rows)._fingerprint for rows in ([3, 0], [3, 0], [3, 1]))
    assert whole._fingerprint == "given" and first == again != other


@pytest.mark.parametrize("kind", ["eager", "sdpa"])
def test_a_config_says_which_attention_is_in_use(kind, model_of):
    """speedups/attention.py"""
    decoder = model_of("marian").get_decoder()
    decoder.set_attn_implementation(kind)
    assert decoder.config._attn_implementation == kind


def test_marian_saves_its_position_tables_with_no_keys_to_ignore(model_of, tmp_path):
    """models/translator.py, models/loading.py"""
    model = model_of("marian")
    model._keys_to_ignore_on_save = None
    model.save_pretrained(tmp_path)
    saved = load_file(tmp_path / "model.safetensors")["model.encoder.embed_positions.weight"]
    assert saved.equal(model.get_encoder().embed_positions.weight)


def test_the_bias_and_the_scale_of_the_logits_have_their_names(model_of):
    """models/network.py"""
    marian = model_of("marian")
    assert marian.final_logits_bias.shape == (1, marian.config.vocab_size)
    assert hf.T5Config().scale_decoder_outputs
    assert not hf.T5Config(tie_word_embeddings=False).scale_decoder_outputs


@pytest.mark.parametrize(
    ("family", "name", "side"),
    [
        ("marian", "spm_source", "text"),
        ("marian", "spm_target", "text_target"),
        ("m2m100", "sp_model", "text"),
    ],
)
def test_a_python_tokenizer_holds_its_sentencepiece_model(family, name, side, tokenizer_of):
    """models/segmenters.py"""
    tokenizer = tokenizer_of(family)
    ids = tokenizer(**{side: "hund dog"}, add_special_tokens=False).input_ids
    assert getattr(tokenizer, name).encode("hund dog", out_type=str) == tokenizer.convert_ids_to_tokens(ids)


def test_marian_holds_a_separate_target_vocabulary(tokenizer_of):
    """models/segmenters.py"""
    tokenizer = tokenizer_of("marian-separate")
    assert tokenizer.separate_vocabs
    assert tokenizer.target_encoder["▁hund"] == tokenizer(text_target="hund").input_ids[0]


def test_multilingual_tokenizers_list_their_languages(tokenizer_of):
    """models/segmenters.py, models/codec.py, models/direction.py"""
    m2m100, mbart, nllb = map(tokenizer_of, ("m2m100", "mbart", "nllb"))
    assert m2m100.lang_token_to_id["__de__"] == m2m100.lang_code_to_id["de"] == m2m100.get_lang_id("de")
    assert "de_DE" in mbart.lang_code_to_id
    assert all(hasattr(each, "set_src_lang_special_tokens") for each in (m2m100, mbart, nllb))


def test_a_tokenizer_is_saved_with_its_init_kwargs(tokenizer_of, tmp_path):
    """models/direction.py"""
    tokenizer = tokenizer_of("m2m100")
    tokenizer.src_lang = tokenizer.init_kwargs["src_lang"] = "fr"
    tokenizer.save_pretrained(tmp_path)
    assert hf.AutoTokenizer.from_pretrained(tmp_path).src_lang == "fr"


@pytest.mark.parametrize("metric", [BLEU(), CHRF()], ids=["bleu", "chrf"])
def test_a_sacrebleu_score_follows_from_the_sum_of_its_sentences_statistics(metric):
    """evaluation/metrics.py"""
    outputs, references = ["a b c d e", "f g h i"], [["a b c d x", "f g h i j"]]
    summed = np.sum(metric._extract_corpus_statistics(outputs, references), axis=0).tolist()
    expected = metric.corpus_score(outputs, references).score
    assert 0 < metric._compute_score_from_stats(summed).score == expected


def test_bleus_statistics_are_lengths_then_matches_then_totals():
    """`Consistency` in evaluation/metrics.py"""
    assert BLEU()._extract_corpus_statistics(["a b c x"], [["a b c d e"]]) == [[4, 5, 3, 2, 1, 0, 4, 3, 2, 1]]


def test_sacrebleu_gives_a_mean_and_half_of_the_95_percent_interval():
    """evaluation/bootstrap.py"""
    assert estimate_ci(np.arange(1000.0)) == pytest.approx((499.5, 475), abs=1)


def test_langcodes_has_its_tables():
    """models/codes.py"""
    from langcodes.data_dicts import LANGUAGE_ALPHA3, MACROLANGUAGES

    assert (LANGUAGE_ALPHA3["de"], MACROLANGUAGES["id"]) == ("deu", "ms")


def test_a_cache_layer_starts_empty_and_keeps_keys_and_values():
    """decoding/search.py"""
    cache, keys = Cache(layer_class_to_replicate=DynamicLayer), torch.ones(1, 2, 3, 4)
    cache.update(keys, -keys, 0)
    assert cache.layers[0].keys.equal(keys) and cache.layers[0].values.equal(-keys)
    layer = DynamicLayer()
    assert not layer.is_initialized
    layer.lazy_initialization(keys, keys)
    assert layer.is_initialized


def test_ctranslate2_converts_the_spec_that_load_returns(tiny_model, tmp_path):
    """decoding/ctranslate2.py"""
    converters = pytest.importorskip("ctranslate2.converters")

    class Renaming(converters.TransformersConverter):
        def _load(self):
            spec = super()._load()
            tokens = [f"token-{n}" for n in range(len(spec._vocabularies["source"][0]))]
            spec._vocabularies = {"source": [tokens], "target": [tokens]}
            return spec

    Renaming(str(tiny_model("t5"))).convert(str(tmp_path / "converted"))
    assert "token-1" in (tmp_path / "converted" / "shared_vocabulary.json").read_text()


def test_ctranslate2_lists_its_quantizations():
    """decoding/ctranslate2.py"""
    assert {"int8", "float16"} <= set(
        pytest.importorskip("ctranslate2.specs.model_spec").ACCEPTED_MODEL_TYPES
    )
